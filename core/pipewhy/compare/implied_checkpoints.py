"""Checkpoints inferred from dbt builds or from batches of runs, where none was recorded.

They have no observations, so comparing them shows only metadata changes.
"""

import json
from collections.abc import Mapping, Sequence
from dataclasses import replace
from datetime import datetime
from functools import lru_cache

import polars as pl

from pipewhy.exports import Exports
from pipewhy.graph import Declaration, overlay
from pipewhy.lineage.timeline import CHECKPOINT_COLUMNS
from pipewhy.source import Source

_TIMED_FACTS = {
    "runs": pl.coalesce("ended_at", "started_at"),
    "sizes": pl.col("at"),
    "tests": pl.col("at"),
    "versions": pl.col("at"),
}


def with_implied_checkpoints(source: Source) -> Source:
    if source.checkpoints().height or source.observed().height:
        return source
    declared = source.imported()
    moments = _builds(declared) or _batches(declared)
    return _Implied(declared, moments) if len(moments) > 1 else source


class _Implied(Exports):
    _times: Mapping[str, datetime]

    def __init__(
        self, declared: Sequence[Declaration], moments: Mapping[datetime, Mapping[str, str | None]]
    ) -> None:
        rows, times = [], {}
        parent: str | None = None
        for time, fields in sorted(moments.items(), key=lambda each: each[0]):
            name = f"{time:%Y%m%d-%H%M%S}"
            name = f"{name}.{time:%f}" if name in times else name
            rows.append((name, parent, False, time, json.dumps(fields), None, False))
            times[name], parent = time, name
        super().__init__(declared, pl.DataFrame(rows, CHECKPOINT_COLUMNS, orient="row"))
        object.__setattr__(self, "_times", times)

    def declarations_at(self, checkpoint_id: str | None) -> Sequence[Declaration]:
        return _as_of(tuple(self.declarations), self._times[checkpoint_id or max(self._times)])


def _built_at(declaration: Declaration) -> datetime | None:
    return declaration.facts["build"]["at"][0] if "build" in declaration.facts else None


def _builds(declared: Sequence[Declaration]) -> dict[datetime, dict[str, str | None]]:
    """The builds of the projects that were built more than once, by time."""
    builds = [each for each in declared if _built_at(each)]
    origins = [each.origin for each in builds]
    return {
        build["at"]: {"dbt build of": build["id"], "invocation": build["invocation"]}
        for each in builds
        if origins.count(each.origin) > 1
        for build in each.facts["build"].to_dicts()
    }


def _batches(declared: Sequence[Declaration]) -> dict[datetime, dict[str, str | None]]:
    runs = [each.facts["runs"].drop_nulls("batch") for each in declared if "runs" in each.facts]
    if not runs:
        return {}
    ends = pl.concat(runs).group_by("batch").agg(pl.col("job").min(), at=_TIMED_FACTS["runs"].max())
    return {
        at: {"run": batch, "a job in it": job} for batch, job, at in ends.sort("batch").iter_rows()
    }


@lru_cache(maxsize=8)
def _as_of(declared: tuple[Declaration, ...], time: datetime) -> list[Declaration]:
    """Each project's last build up to `time`, and the OpenLineage events up to `time`."""
    builds = sorted(
        (each for each in declared if _built_at(each)), key=lambda each: _built_at(each) or time
    )
    earliest = overlay(reversed(builds))
    built = [each for each in builds if (_built_at(each) or time) <= time]
    others = [
        each if not each.origin.startswith("openlineage:") else _until(each, time)
        for each in declared
        if each not in builds
    ]
    return overlay(earliest, built, others)


def _until(declaration: Declaration, time: datetime) -> Declaration:
    facts = {
        kind: rows.filter(_TIMED_FACTS[kind] <= time) if kind in _TIMED_FACTS else rows
        for kind, rows in declaration.facts.items()
    }
    return replace(declaration, facts=facts)
