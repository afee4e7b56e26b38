"""OpenLineage events: a dataset is an artifact, and each run joins its inputs to its outputs."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

import msgspec
import polars as pl

from pipewhy.content import fingerprint
from pipewhy.declared.declaration import Declaration, fact_frames
from pipewhy.errors import without_credentials
from pipewhy.exports.files import Document, shaped
from pipewhy.exports.times import lenient_instant
from pipewhy.lineage import LineageContext

_ENDINGS = {"COMPLETE": "success", "FAIL": "error", "ABORT": "aborted"}


class _Named(msgspec.Struct):
    namespace: str
    name: str
    facets: Any = None

    @property
    def id(self) -> str:
        return f"{without_credentials(self.namespace)}/{self.name}"


class _RunReference(msgspec.Struct, rename="camel"):
    run_id: str | None = None


class _Event(msgspec.Struct, rename="camel"):
    event_type: Any = None
    event_time: Any = None
    run: _RunReference | None = None
    job: dict[str, Any] | None = None
    dataset: _Named | None = None
    inputs: list[_Named] | None = None
    outputs: list[_Named] | None = None


@dataclass
class _Run:
    """The events of one run add up, since each may list only some of its datasets."""

    jobs: set[str] = field(default_factory=set)
    inputs: set[str] = field(default_factory=set)
    outputs: set[str] = field(default_factory=set)
    states: list[tuple[datetime, str]] = field(default_factory=list)

    def add(self, event: _Event) -> None:
        if event.job:
            job = f"{event.job.get('namespace', '')}/{event.job.get('name', '')}"
            self.jobs.add(without_credentials(job))
        self.inputs.update(dataset.id for dataset in event.inputs or ())
        self.outputs.update(dataset.id for dataset in event.outputs or ())
        if event.run and (time := lenient_instant(event.event_time)):
            self.states.append((time, str(event.event_type).upper()))

    @property
    def job(self) -> str | None:
        return min(self.jobs, default=None)

    def outcome(self) -> tuple[str, datetime, datetime | None]:
        """Its status, start and end. OTHER may follow the end, and is no ending."""
        started = min(self.states)[0]
        endings = [(time, _ENDINGS[state]) for time, state in self.states if state in _ENDINGS]
        ended, status = max(endings, default=(None, "not ended"))
        return status, started, ended


def is_event(value: Any) -> bool:
    if not isinstance(value, dict) or "checkpoint_id" in value:
        return False
    if any(isinstance(value.get(key), dict) for key in ("run", "job", "dataset")):
        return True
    return bool({"eventType", "eventTime"} & value.keys()) or any(
        isinstance(value.get(key), list) and all(isinstance(item, dict) for item in value[key])
        for key in ("inputs", "outputs")
    )


def declaration(documents: Sequence[Document]) -> Declaration:
    """Events show only the jobs that sent them, so coverage is unknown."""
    runs: defaultdict[str | int, _Run] = defaultdict(_Run)
    datasets: dict[str, _Named] = {}
    aliases: set[tuple[str, str]] = set()
    for number, document in enumerate(documents):
        if not is_event(document.value):
            raise document.error("invalid_export", "this is not an OpenLineage event")
        event = shaped(document.value, _Event, document.path, document.place)
        # An event without a run stands alone.
        runs[(event.run and event.run.run_id) or number].add(event)
        for dataset in filter(None, [event.dataset, *(event.inputs or ()), *(event.outputs or ())]):
            datasets[dataset.id] = min(datasets.get(dataset.id, dataset), dataset, key=_by_name)
            aliases.update((dataset.id, alias) for alias in _symlinks(dataset))
    artifacts = pl.DataFrame(
        [
            (name, "dataset", found.name, found.name, without_credentials(found.namespace))
            for name, found in datasets.items()
        ],
        schema=dict.fromkeys(("id", "kind", "name", "table", "container"), pl.String),
        orient="row",
    )
    edges = _edges(runs.values())
    facts = fact_frames(aliases=sorted(aliases), runs=_latest_runs(runs.values()))
    # No stream of events replaces another, so each is an origin of its own.
    content = fingerprint(pl.concat([artifacts, edges, *facts.values()], how="diagonal"))
    return Declaration.of(f"openlineage:{content}", LineageContext(), artifacts, edges, facts)


def _by_name(dataset: _Named) -> str:
    return dataset.name


def _edges(runs: Iterable[_Run]) -> pl.DataFrame:
    """One edge for each source, target and job, however often the job ran."""
    shapes = {(tuple(sorted(run.inputs)), tuple(sorted(run.outputs)), run.job) for run in runs}
    ends = pl.List(pl.String)
    return (
        pl.DataFrame(
            [(list(inputs), list(outputs), job) for inputs, outputs, job in shapes],
            schema={"source": ends, "target": ends, "evidence_id": pl.String},
            orient="row",
        )
        .explode("source", empty_as_null=False)
        .explode("target", empty_as_null=False)
        .unique()
        .sort(pl.all())
    )


def _latest_runs(runs: Iterable[_Run]) -> Iterator[tuple[Any, ...]]:
    writes = sorted(
        (
            (run.outcome(), run.job or "", output)
            for run in runs
            if run.states
            for output in run.outputs
        ),
        key=lambda write: (write[0][2] or write[0][1], write[0][0], write[1]),
    )
    latest = {output: (job, *outcome) for outcome, job, output in writes}
    return ((output, *run) for output, run in latest.items())


def _symlinks(dataset: _Named) -> Iterator[str]:
    facet = dataset.facets.get("symlinks") if isinstance(dataset.facets, dict) else None
    identifiers = facet.get("identifiers") if isinstance(facet, dict) else None
    for link in identifiers if isinstance(identifiers, list) else ():
        if isinstance(link, dict) and "namespace" in link and "name" in link:
            yield _Named(str(link["namespace"]), str(link["name"])).id
