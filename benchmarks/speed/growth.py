"""What ten times the input costs."""

from datetime import UTC, datetime, timedelta
from itertools import count
from tempfile import TemporaryDirectory

from benchmarks.speed import graphs
from benchmarks.speed.measure import Race, prepared


def _size(result):
    return None


def importing(exports, workspace, size):
    from pipewhy.exports import read_exports
    from pipewhy.workspace import Workspace

    scratch, numbers = TemporaryDirectory(), count()
    return lambda: Workspace(f"{scratch.name}/{next(numbers)}").add(read_exports([exports])), _size


def _compared(workspace):
    from pipewhy.investigation import Investigation

    return Investigation.open(workspace).compare()


def diff(exports, workspace, size):
    _compared(workspace)
    return lambda: _compared(workspace).divergence.candidates, _size


def rank(exports, workspace, size):
    from pipewhy.lineage import observed_windows, rank_earliest

    found = _compared(workspace)
    divergence, steps = found.divergence, [found.old, found.new]
    return lambda: rank_earliest(divergence, observed_windows(divergence, steps)), _size


def impact(exports, workspace, size):
    from pipewhy import lineage

    found = _compared(workspace)
    return lambda: lineage.impact(found.lineage.index, [graphs.START], found.divergence), _size


def sightings(size):
    from pipewhy.lineage import IncidentGroup, IncidentObservation, IncidentPolicy

    start, policy = datetime(2025, 1, 1, tzinfo=UTC), IncidentPolicy()
    return [
        IncidentObservation(
            IncidentGroup("default", "", name, "changed", "utc", policy),
            *("day-1", "day-2", "old", "new", start, start + timedelta(1)),
        )
        for name in graphs.names(size)
    ]


def registration(exports, workspace, size):
    from pipewhy.lineage import IncidentRegistry

    seen = sightings(size // 10)
    return lambda: IncidentRegistry().register(seen), _size


def replay(exports, workspace, size):
    from pipewhy.lineage import IncidentRegistry

    stored = IncidentRegistry(sightings(size // 10)).export_arrays()
    return lambda: IncidentRegistry.from_arrays(stored), _size


def resolver(exports, workspace, size):
    from pipewhy.lineage import CheckpointRecord, resolve_checkpoint_lineage_path

    records = [
        CheckpointRecord(str(n), {"parent_checkpoint_id": str(n - 1) if n else None})
        for n in range(size)
    ]
    return lambda: resolve_checkpoint_lineage_path(records, str(size - 1)), _size


_WORKS = {
    importing: ("`import`", "1M artifacts", "100k"),
    diff: ("`diff`", "1M artifacts", "100k"),
    rank: ("`rank`, all tied", "1M artifacts", "100k"),
    impact: ("`impact`", "1M artifacts", "100k"),
    registration: ("Registering incidents", "100k observations", "10k"),
    replay: ("Replaying the registry", "100k observations", "10k"),
    resolver: ("Resolving a path", "1M checkpoints", "100k"),
}


def tenfold(data, scale):
    sizes = [int(graphs.ARTIFACTS * scale) // part for part in (1, 10)]
    inputs = [
        (graphs.exports_of(data, "layered", n), graphs.workspace_of(data, "layered", n), n)
        for n in sizes
    ]
    for work, (title, *names) in _WORKS.items():
        contenders = {n: prepared(work, *given) for n, given in zip(names, inputs, strict=True)}
        yield Race(title, contenders, (12,), most_runs=3)


RACES = (tenfold,)
