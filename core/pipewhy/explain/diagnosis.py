"""Gathers what triage needs from stored checkpoints, and holds its verdict."""

from bisect import bisect_left
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import replace
from datetime import datetime
from functools import cache, cached_property, lru_cache
from itertools import accumulate, pairwise
from statistics import median
from typing import NamedTuple

import polars as pl

from pipewhy.capture import Progress
from pipewhy.compare.checks import Checks
from pipewhy.compare.comparison import Comparison
from pipewhy.content.profiling import Profile
from pipewhy.content.profiling.columns import as_date
from pipewhy.explain.column_dependencies import ColumnDependencies, within
from pipewhy.graph import Declaration
from pipewhy.graph.columns import ColumnReach
from pipewhy.lineage import Observations, impact
from pipewhy.source import Source
from pipewhy.triage import (
    Assessment,
    Circumstances,
    Finding,
    Step,
    TableHistory,
    Verdict,
    assess,
    find_origin,
)
from pipewhy.triage.history import ENOUGH_STEPS

#: How far back it looks, so that its cost does not grow with the age of the workspace.
MOST_CHECKPOINTS = 36

#: Decoded profiles are large, and a table's are needed again only by the tables that read it.
_HISTORIES_KEPT = 300

STATEFUL = ("incremental", "snapshot")
_DATES = (
    r"\d{4}-?\d\d-?\d\d([T ]\d\d:\d\d[\d:.+Z-]*)?|\b[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}\b"
)


class _Seen(NamedTuple):
    table: str | None
    status: str
    scheme: str | None


class Diagnosis:
    """`path` ends at the comparison's `after`. Tables are assessed when they are first needed."""

    def __init__(
        self,
        source: Source,
        comparison: Comparison,
        path: Sequence[str],
        times: Sequence[datetime | None],
    ) -> None:
        self.comparison, self.path, self.lineage = comparison, tuple(path), comparison.lineage
        self.times = tuple(times)
        self._source, self._clock = source, _clock(times)
        self.feeds = ColumnDependencies(comparison.columns)
        self._profiles = cache(source.profiles_at)
        self.history: Callable[[str], TableHistory] = lru_cache(_HISTORIES_KEPT)(self._history)
        self.assessment: Callable[[str], Assessment] = cache(self._assess)
        self._checks: Callable[[int], Checks] = cache(self._checks_at)

    @cached_property
    def profiled(self) -> frozenset[str]:
        """The artifacts that some capture on the path has read."""
        return frozenset(self._tables)

    def assess_all(self, progress: Progress | None = None, artifact_id: str | None = None) -> None:
        """The slow part of a verdict. `progress` hears how far it is, and may raise to stop it."""
        scope = self.scope(artifact_id)
        for done, name in enumerate(scope):
            if progress:
                progress(done, len(scope), name)
            self.step(name)

    def verdict(
        self, artifact_id: str | None = None, feeding: ColumnReach | None = None
    ) -> Verdict:
        """Overall, or among an artifact and its ancestors, or among the columns `feeding` one."""
        scope = self.scope(artifact_id)
        steps = {name: step for name in scope if (step := self.step(name, feeding))}
        known = self._circumstances({*scope, *self._ancestors(*steps)})
        verdict = find_origin(self.lineage.index, steps, known, len(self.path) - 1, self.feeds.role)
        if verdict.verdict == "insufficient_evidence" and any(
            self.assessment(n).restarted for n in steps
        ):
            return replace(verdict, verdict="nothing_unusual", captures_needed=0)
        unread = artifact_id and artifact_id not in steps and known[artifact_id].has_table
        if not steps or (unread and not verdict.suspects):
            captured = max((len(self.history(name).series.steps) for name in scope), default=0)
            return Verdict("insufficient_evidence", (), max(1, ENOUGH_STEPS + 2 - captured))
        return verdict

    def days_added(self, artifact_id: str, since: int) -> tuple[str, str] | None:
        """The days whose partitions gained or lost rows from a place on the path until now."""
        series = self.history(artifact_id).series
        start, now = bisect_left(series.steps, since) - 1, len(series.steps) - 1
        for name, axis in series.axes[now].items():
            moves = series.moves(name, start, now) if axis.unit == "day" and start >= 0 else None
            if moves and len(axis.rows) > 1 and series.rows[now] != series.rows[start]:
                moved = [*moves.edges[:-1][moves.row_change != 0], moves.edges[-1]]
                return as_date(max(min(moved), axis.edges[0])), as_date(axis.edges[-1] - 1)
        return None

    def scope(self, artifact_id: str | None) -> list[str]:
        if artifact_id is None:
            return sorted(self.profiled)
        return sorted({artifact_id, *self._ancestors(artifact_id)})

    def step(self, artifact_id: str, feeding: ColumnReach | None = None) -> Step | None:
        """Its last step; over a longer range, the last unusual one if that has passed."""
        if artifact_id not in self.profiled:
            return None
        steps, last = self.assessment(artifact_id).steps, len(self.path) - 1
        places = range(last, max(last - len(self.comparison.path) + 1, 0), -1)
        unusual = (steps[n] for n in places if n in steps and steps[n].since is not None)
        step = next(unusual, steps.get(last))
        step = step and self._with_checks(artifact_id, step)
        return within(feeding, artifact_id, step) if step and feeding else step

    def parents(self, artifact_id: str) -> list[str]:
        """The tables that it reads, also through models that have none."""
        found, waiting = {artifact_id: False}, [artifact_id]
        for name in waiting:
            for parent in self._inputs.get(name, ()):
                if parent not in found:
                    found[parent] = (self.lineage.artifact(parent) or {})["has_table"]
                    waiting += [] if found[parent] else [parent]
        return sorted(name for name, has_table in found.items() if has_table)

    @cached_property
    def code_changes(self) -> Mapping[str, list[int]]:
        """For each artifact whose code is known, where on the path it changed."""
        versions = [_code(tuple(self._source.declarations_at(step))) for step in self.path]
        changes: dict[str, list[int]] = {name: [] for name in versions[-1]}
        for name, places in changes.items():
            inlined = [
                p
                for p in self._inputs.get(name, ())
                if not (self.lineage.artifact(p) or {})["has_table"]
            ]
            compiled = []
            for place, (old, new) in enumerate(pairwise(versions), 1):
                if name in old and name in new:
                    if old[name][0] != new[name][0]:
                        places.append(place)
                    elif None not in (old[name][1], new[name][1]) and old[name][1] != new[name][1]:
                        compiled += (
                            [] if any(old.get(p) != new.get(p) for p in inlined) else [place]
                        )
            # Compiled SQL that changes on most days embeds something of the day.
            places += compiled if len(compiled) <= len(versions) // 3 else []
        return changes

    @cached_property
    def seen(self) -> list[Observations]:
        return [self.comparison.observations(step) for step in self.path]

    @cached_property
    def _tables(self) -> dict[str, dict[int, _Seen]]:
        tables: dict[str, dict[int, _Seen]] = {}
        for place, seen in enumerate(self.seen):
            rows = seen.rows.filter(pl.col("table").is_not_null() | (pl.col("status") == "absent"))
            for artifact, *row in rows["artifact", *_Seen._fields].iter_rows():
                tables.setdefault(artifact, {})[place] = _Seen(*row)
        return {
            name: each for name, each in tables.items() if any(seen.table for seen in each.values())
        }

    @cached_property
    def _inputs(self) -> dict[str, list[str]]:
        graph, artifacts = self.lineage.graph, self.lineage.artifacts
        wanted = (artifacts["id"].is_in(list(self.profiled)) | ~artifacts["has_table"]).to_numpy()
        needed = graph.edges_at(wanted[graph.target_codes].nonzero()[0])
        return dict(needed.group_by("target").agg(pl.col("source").unique().sort()).iter_rows())

    @cached_property
    def _accepted(self) -> tuple[dict[str, set[int]], dict[str, set[int]]]:
        own: dict[str, set[int]] = {}
        below: dict[str, set[int]] = {}
        for name, checkpoint_id in self._source.acceptances()[
            "artifact", "checkpoint_id"
        ].iter_rows():
            if checkpoint_id in self.path:
                own.setdefault(name, set()).add(place := self.path.index(checkpoint_id))
                declared = [name] if name in self.lineage.graph.artifacts else []
                for other in impact(self.lineage.index, declared).exposed["id"]:
                    below.setdefault(other, set()).add(place)
        return own, below

    def _history(self, artifact_id: str) -> TableHistory:
        tables = self._tables.get(artifact_id, {})
        # Another engine has other hashes, and every old row would look rewritten.
        scheme = next((each.scheme for each in reversed(tables.values()) if each.scheme), None)
        names = {place: each.table for place, each in tables.items() if each.scheme == scheme}
        stored = (
            self._profiles(step).get(names.get(place) or "") for place, step in enumerate(self.path)
        )
        return TableHistory(
            [Profile.decode(data) if data else None for data in stored],
            self._clock,
            [place for place, each in tables.items() if each.status == "absent"],
            self._accepted[0].get(artifact_id, ()),
            self._accepted[1].get(artifact_id, ()),
            ignore=self.comparison.rules.settings(artifact_id).ignore,
        )

    def _assess(self, artifact_id: str) -> Assessment:
        parents = [name for name in self.parents(artifact_id) if name in self.profiled]
        return assess(
            self.history(artifact_id), {self.lineage.label(p): self.history(p) for p in parents}
        )

    def _ancestors(self, *names: str) -> list[str]:
        artifacts = self.lineage.graph.artifacts
        starts = artifacts.codes_of(pl.Series(names, dtype=pl.String))
        return artifacts.where(self.lineage.index.reverse.reached_from(starts)).to_list()

    def _circumstances(self, names: Collection[str]) -> dict[str, Circumstances]:
        failed = set(self.lineage.facts("runs").filter(status="error")["id"])
        faithful = {
            c.target
            for c in self.comparison.checks.results
            if (c.content, c.outcome) == ("same", "pass")
        }
        found = {}
        for name in names:
            declared = self.lineage.artifact(name) or {}
            found[name] = Circumstances(
                declared.get("has_table", True),
                self._last_columns(name),
                self.code_changes.get(name),
                declared.get("materialized") in STATEFUL,
                name in failed,
                name in faithful,
            )
        return found

    def _last_columns(self, artifact_id: str) -> list[str]:
        places = (
            n for n, each in self._tables.get(artifact_id, {}).items() if each.status == "read"
        )
        return self.seen[max(places, default=-1)].columns_of(artifact_id)

    def _checks_at(self, place: int) -> Checks:
        if place == len(self.path) - 1:
            return self.comparison.checks
        return Checks(self._source, self.comparison.rules, self.seen[place])

    def _with_checks(self, artifact_id: str, step: Step) -> Step:
        """A check that passed within the last week, and fails now, is a finding of its target."""
        last = len(self.path) - 1
        for check in self.comparison.checks.at(artifact_id):
            if check.target != artifact_id or check.outcome != "fail":
                continue
            for place in range(last - 1, max(last - 8, -1), -1):
                if self._checks(place).outcome_of(check.edge_id) == "pass":
                    source, why = self.lineage.label(check.source), check.reasons[0].message
                    said = f"Its check against {source} passed, and now fails. {why}"
                    finding = Finding("check", "check", None, 4, said, invariant=True)
                    findings = tuple(
                        sorted((finding, *step.findings), key=lambda each: -each.strength)
                    )
                    return replace(
                        step, findings=findings, since=min(place + 1, step.since or last)
                    )
        return step


def _clock(times: Sequence[datetime | None]) -> list[float]:
    """Whole usual gaps, so that a run which starts a little late counts as one step."""
    known = [time for time in times if time]
    gaps = [(b - a).total_seconds() for a, b in pairwise(known)]
    # Captures that were made seconds apart are replays, and their times mean nothing.
    if len(known) < len(times) or not gaps or min(gaps) < 0 or median(gaps) < 600:
        return list(map(float, range(len(times))))
    units = (gap / median(gaps) for gap in gaps)
    return list(
        accumulate(
            (unit if unit < 0.5 else float(max(1, round(unit))) for unit in units), initial=0.0
        )
    )


@lru_cache(maxsize=2 * MOST_CHECKPOINTS)
def _code(declarations: tuple[Declaration, ...]) -> dict[str, tuple[str, int | None]]:
    """Each artifact's source digest, and a hash of its compiled SQL without dates or run ids."""
    found: dict[str, tuple[str, int | None]] = {}
    for facts in (each.facts for each in declarations if "code" in each.facts):
        compiled: dict[str, int] = {}
        if "compiled" in facts:
            timeless = pl.col("text").str.replace_all(_DATES, "").hash()
            compiled = dict(facts["compiled"].select("id", timeless).iter_rows())
        found |= {
            name: (digest, compiled.get(name))
            for name, digest in facts["code"]["id", "digest"].iter_rows()
        }
    return found
