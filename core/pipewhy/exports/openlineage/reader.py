"""Builds one declaration from a set of OpenLineage events."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from datetime import datetime
from typing import Any

import polars as pl

from pipewhy.content import fingerprint
from pipewhy.exports.files import Document, as_struct
from pipewhy.exports.openlineage import assertions, columns, edges
from pipewhy.exports.openlineage.events import Dataset, Event, Run, at, datasets_in, is_event
from pipewhy.exports.times import BEFORE_ALL, lenient_instant
from pipewhy.graph.declaration import Declaration, fact_frames
from pipewhy.graph.stores import table_name
from pipewhy.lineage import LineageContext

#: The most pairs of an input and an output that one run may have.
MOST_PAIRS = 1_000_000

_STATE_ORDER = {"START": 0, "RUNNING": 1, "OTHER": 3}


def declaration(documents: Sequence[Document], failures: Sequence[str] = ()) -> Declaration:
    """Events show only the jobs that sent them, so coverage is unknown at best."""
    runs: defaultdict[str | int, Run] = defaultdict(Run)
    datasets: dict[str, Dataset] = {}
    for number, (time, event, document) in enumerate(_in_order(documents)):
        # An event without a run stands alone.
        run = runs[(event.run and event.run.run_id) or number]
        run.add(event, time)
        if len(run.read) * len(run.outputs) > MOST_PAIRS:
            raise document.error(
                "too_large", f"a run has over {MOST_PAIRS:,} pairs of an input and an output"
            )
        datasets |= {dataset.id: dataset for dataset in event.datasets}
    named = [
        each
        for run in runs.values()
        for target, inputs in edges.explicit_inputs(run)
        for each in (target, *inputs)
    ]
    named += [former for run in runs.values() for _, former in edges.renames(run)]
    unlisted = {
        each.id: each for each in named if isinstance(each, Dataset) and each.id not in datasets
    }
    facts = fact_frames(
        preferred=_sorted(
            {
                (*edge[:2], run.job, edge[2])
                for run in runs.values()
                for edge in edges.preferred(run)
            }
        ),
        columns=columns.schemas(runs.values()),
        event_columns=_sorted(columns.column_edges(runs.values())),
        symlinks=_sorted(_symlinks(runs.values())),
        runs=_sorted(_writes(runs)),
        sizes=_sorted(_sizes(runs.values())),
        versions=_sorted(_versions(runs.values())),
        tests=_sorted(assertions.results(runs.values())),
        unlisted=_sorted((name, each.namespace, each.name) for name, each in unlisted.items()),
    )
    artifacts, literal = _artifacts(datasets), _inputs_times_outputs(runs.values())
    # Event sets add up and never replace each other, so each gets its own origin.
    content = fingerprint(pl.concat([artifacts, literal, *facts.values()], how="diagonal"))
    context = LineageContext(
        coverage="partial" if failures else "unknown", failures=tuple(failures)
    )
    return Declaration.of(f"openlineage:{content}", context, artifacts, literal, facts)


def _in_order(documents: Sequence[Document]) -> list[tuple[datetime | None, Event, Document]]:
    """Parse the events and sort them by time, since files may hold them in any order."""
    events = []
    for document in documents:
        if not is_event(document.value):
            raise document.error("invalid_export", "this is not an OpenLineage event")
        event = as_struct(document.value, Event, document.path, document.place)
        events.append((lenient_instant(event.event_time), event, document))
    return sorted(
        events,
        key=lambda each: (
            each[0] or BEFORE_ALL,
            _STATE_ORDER.get(str(each[1].event_type), 2),
            str(each[1].event_type),
        ),
    )


def _artifacts(datasets: Mapping[str, Dataset]) -> pl.DataFrame:
    return pl.DataFrame(
        [
            (name, "dataset", each.name, table_name(each.namespace, each.name), each.namespace)
            for name, each in datasets.items()
        ],
        schema=dict.fromkeys(("id", "kind", "name", "table", "container"), pl.String),
        orient="row",
    )


def _inputs_times_outputs(runs: Iterable[Run]) -> pl.DataFrame:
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


def _symlinks(runs: Iterable[Run]) -> Iterator[tuple[str, str, str]]:
    """Every symlink that was ever reported, unless the facet was deleted afterwards."""
    facets_by_time = [
        (run.reported_at.get((name, "symlinks"), BEFORE_ALL), name, facets["symlinks"])
        for run in runs
        for name, facets in run.facets.items()
        if isinstance(facets.get("symlinks"), dict)
    ]
    deleted = {
        name: time
        for time, name, facet in sorted(facets_by_time, key=lambda each: each[0])
        if facet.get("_deleted")
    }
    for time, name, facet in facets_by_time:
        if name not in deleted or time > deleted[name]:
            yield from (
                (name, link.namespace, link.name) for link in datasets_in(at(facet, "identifiers"))
            )


def _writes(runs: Mapping[str | int, Run]) -> Iterator[tuple[Any, ...]]:
    """One row for each output of each run. `batch` is the topmost parent run, such as the DAG's."""
    for run_id, run in runs.items():
        batch = run_id
        for _ in range(len(runs) if run.outputs and run.started_at else 0):
            if batch not in runs or (parent := runs[batch].parent) in (None, batch):
                break
            batch = parent or batch
        for output in run.outputs if run.started_at else ():
            action = at(run.facets[output], "lifecycleStateChange", "lifecycleStateChange")
            written = _count(at(run.facets[output], "outputStatistics", "rowCount"))
            yield (
                output,
                run.job,
                run.status,
                run.started_at,
                run.ended_at,
                str(batch),
                written,
                action if isinstance(action, str) and not run.has_subset(output) else None,
            )


def _sizes(runs: Iterable[Run]) -> Iterator[tuple[str, int, datetime]]:
    for run in runs:
        for name, facet, time in _reported(run, "dataQualityMetrics"):
            if (rows := _count(at(facet, "rowCount"))) is not None and not run.has_subset(name):
                yield name, rows, lenient_instant(at(facet, "captureDate")) or time


def _versions(runs: Iterable[Run]) -> Iterator[tuple[str, str, datetime]]:
    for run in runs:
        for name, facet, time in _reported(run, "version"):
            if isinstance(version := at(facet, "datasetVersion"), str):
                yield name, version, time


def _reported(run: Run, facet: str) -> Iterator[tuple[str, Any, datetime]]:
    """One facet of each dataset. Outputs of a run that did not succeed are skipped."""
    for name, facets in run.facets.items():
        time = run.ended_at if name in run.outputs else run.reported_at.get((name, facet))
        if facet in facets and time and (name not in run.outputs or run.status == "success"):
            yield name, facets[facet], time


def _count(value: Any) -> int | None:
    """A producer may write a whole number as `12.0` or as text."""
    if isinstance(value, str | float) and (whole := re.fullmatch(r"(\d{1,19})(\.0+)?", str(value))):
        value = int(whole[1])
    return value if type(value) is int and 0 <= value < 2**63 else None


def _sorted(rows: Iterable[tuple[Any, ...]]) -> list[tuple[Any, ...]]:
    return sorted(set(rows), key=lambda row: [(cell is None, cell) for cell in row])
