"""A verdict with what the person on call needs around it."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta
from functools import cached_property
from itertools import pairwise
from statistics import median
from typing import NamedTuple

import polars as pl

from pipewhy.capture.sql_table import SqlTable
from pipewhy.compare.column_changes import with_column_use
from pipewhy.compare.comparison import GROUPS
from pipewhy.content.schemes import PARTIAL
from pipewhy.errors import PipewhyError, listed
from pipewhy.explain import limits
from pipewhy.explain.charts import Shares, Trend, shares_since, trend
from pipewhy.explain.code_change import CodeChange, code_change_of
from pipewhy.explain.column_dependencies import nodes
from pipewhy.explain.confirming_query import bad_beside_good, confirming_query, disagreement_query
from pipewhy.explain.diagnosis import STATEFUL, Diagnosis
from pipewhy.explain.effect import Effect, Period, effects
from pipewhy.explain.fault_days import bad_days
from pipewhy.explain.onsets import onsets
from pipewhy.explain.stored_table import StoredTable
from pipewhy.explain.symptom import Symptom, as_stated, symptom_of
from pipewhy.graph.columns import ANY, Hop, walk
from pipewhy.graph.columns.walk import Node
from pipewhy.graph.declaration import of_dashboard_kind
from pipewhy.lineage import LineageTree, impact
from pipewhy.lineage.frames import OwnsFrames
from pipewhy.triage import Finding, Step, Suspect
from pipewhy.triage.finding import GROSS, UNUSUAL
from pipewhy.triage.sentences import as_date, day_number, finding

#: The groups that triage puts before those of a comparison.
ROLES = ("origin", "inherited", "slight")

_MOST_FINDINGS = 3
#: The last capture is old after so many usual gaps between captures, and never within a day.
_GAPS_UNTIL_OLD, _NEVER_OLD = 2, timedelta(days=1)
#: These mostly come with a finding that is easier to read.
_TECHNICAL = ("size", "spread", "fractions", "cell", "parent")
_ALIKE = {"size": "mean", "spread": "mean", "cell": "mean"}
_GROUNDS = {
    "source": "It is a source, with nothing declared above it.",
    "code": "Its SQL changed at that checkpoint.",
    "run": "Its last run did not succeed.",
    "above": "The tables below it only pass on what they read.",
    "parent": "It no longer agrees with what it reads.",
    "stateful": "It keeps rows from run to run, so it can go wrong on usual inputs.",
}


@dataclass(frozen=True)
class NamedSuspect:
    """`since` is the first unusual checkpoint, and `last_good` the last usual one before it.

    A fault that the first capture already held has that as both.
    """

    id: str
    label: str
    since: str
    last_good: str
    columns: tuple[str, ...]
    #: What was seen, and then what makes this the place where it began.
    evidence: tuple[str, ...]
    grounds: tuple[str, ...]
    findings: tuple[Finding, ...]
    inherited: tuple[str, ...]
    history_steps: int
    #: False for an input that is only listed because it could not be cleared.
    is_read: bool
    #: The table in which the findings were made, which may lie below it.
    seen_in: str
    #: `new` if it began after the comparison's earlier checkpoint, and else `ongoing`.
    state: str = "new"
    #: The time of `since`. None where captures were replayed.
    since_at: datetime | None = None
    #: The checkpoint at which each of `findings` was first seen.
    onsets: tuple[str, ...] = ()
    #: How many captures had read `seen_in` before the one that was judged.
    earlier_captures: int = 0
    #: For a fault that its first capture held: how many of its own days it was judged against.
    earlier_days: int = 0

    @property
    def was_there_at_first(self) -> bool:
        return self.since == self.last_good

    @property
    def reasons(self) -> tuple[str, ...]:
        return (*self.evidence, *self.grounds)


class Drift(NamedTuple):
    """Something that moved within reason, or a break that has passed. It makes no suspect."""

    id: str
    label: str
    since: str
    finding: Finding


class Explanation(OwnsFrames):
    """About `artifact` and its ancestors, or without one about the whole pipeline."""

    def __init__(
        self,
        diagnosis: Diagnosis,
        artifact: str | None = None,
        column: str | None = None,
        *,
        is_latest: bool = True,
    ) -> None:
        #: False where the question is about a checkpoint before the newest.
        self.is_latest = is_latest
        self.diagnosis, self.artifact, self.column = diagnosis, artifact, column
        self.comparison, self.lineage = diagnosis.comparison, diagnosis.lineage
        graph = self.comparison.columns
        self._feeding = (
            walk(graph, [(artifact, column)], "reverse") if artifact and column else None
        )
        self._place = diagnosis.judged_place(artifact)
        found = self._found = diagnosis.verdict(artifact, self._feeding)
        self.verdict, self.captures_needed = found.verdict, found.captures_needed
        self.suspects = tuple(map(self._named, found.suspects))
        self.slight = found.slight

    def led_by(self, suspect: NamedSuspect) -> "Explanation":
        """The same, with `exposed`, `days` and the like about another of its suspects."""
        if (place := self.suspects.index(suspect)) == 0:
            return self
        other = Explanation(self.diagnosis, self.artifact, self.column, is_latest=self.is_latest)
        other._found = replace(self._found, suspects=self._found.suspects[place:])
        other.suspects = self.suspects[place:]
        return other

    @property
    def captured_at(self) -> datetime | None:
        """The time of the capture that was judged. None if the checkpoint is no capture."""
        return self.diagnosis.times[-1] if self.diagnosis.profiled else None

    def age(self, now: datetime | None = None) -> timedelta | None:
        """How long before `now`, by default the present, `captured_at` was."""
        return (now or datetime.now(UTC)) - self.captured_at if self.captured_at else None

    @cached_property
    def usual_gap(self) -> timedelta | None:
        """The median time between two captures. None with one capture, or replayed ones."""
        times = filter(None, self.diagnosis.times if self.diagnosis.is_timed else ())
        gaps = [(later - earlier).total_seconds() for earlier, later in pairwise(times)]
        return timedelta(seconds=median(gaps)) if gaps else None

    def is_old(self, now: datetime | None = None) -> bool:
        """Whether captures seem to have stopped, so that the verdict may be out of date."""
        age, gap = self.age(now), self.usual_gap or timedelta()
        return self.is_latest and age is not None and age > max(_GAPS_UNTIL_OLD * gap, _NEVER_OLD)

    def time_of(self, checkpoint_id: str) -> datetime | None:
        """The time of a checkpoint on the judged path. None where captures were replayed."""
        path, times = self.diagnosis.path, self.diagnosis.times
        is_known = self.diagnosis.is_timed and checkpoint_id in path
        return times[path.index(checkpoint_id)] if is_known else None

    @property
    def warnings(self) -> list[str]:
        """A message for each capture that could not be used."""
        return [
            f"The metrics of {name!r} are damaged, so that capture was left out: "
            "`pipewhy verify` says more."
            for name in self.diagnosis.left_out
        ]

    @cached_property
    def drift(self) -> tuple[Drift, ...]:
        """What moved at this step and does not page: each column's strongest, the newest first."""
        return tuple(each for each in self._moved if not each.finding.is_undecided)

    @cached_property
    def undecided(self) -> tuple[Drift, ...]:
        """What late rows or a status that matures could explain. Later captures will tell."""
        return tuple(each for each in self._moved if each.finding.is_undecided)

    @cached_property
    def not_judged(self) -> tuple[limits.NotJudged, ...]:
        """The tables that have too little past to be cleared, wholly or of being late."""
        blamed = {n for s in self.suspects if s.is_read for n in (s.id, *s.inherited)}
        steps = self.diagnosis.steps_at(self._place, self.diagnosis.scope(self.artifact))
        return tuple(
            each for each in limits.not_judged(self.diagnosis, steps) if each.id not in blamed
        )

    @cached_property
    def time_columns(self) -> tuple[limits.TimeColumn, ...]:
        """The column that dates each table's rows, and why it was chosen."""
        return tuple(limits.time_columns(self.diagnosis, self.diagnosis.scope(self.artifact)))

    @cached_property
    def onsets(self) -> pl.DataFrame:
        """For each suspect, heir and drifting table: when its finding began, by its rows' dates."""
        roles = {name: "inherited" for each in self.suspects for name in each.inherited}
        roles |= {each.id: "origin" for each in self.suspects if each.id == each.seen_in}
        steps = {name: step for name in roles if (step := self._step(name))}
        faults = (
            (name, roles[name], each)
            for name, step in steps.items()
            for each in step.findings
            if (each.is_break or each.is_undecided) and not each.is_muted
        )
        drift = ((each.id, "drift", each.finding) for each in self.drift)
        return self.lineage.described(onsets(self.diagnosis, (*faults, *drift)))

    @property
    def is_first_day(self) -> bool:
        """Whether the tables were judged by their own dates alone, with no earlier capture."""
        return bool(self.diagnosis.profiled) and self._place == 0

    @cached_property
    def _moved(self) -> tuple[Drift, ...]:
        blamed = {name for each in self.suspects for name in (each.id, *each.inherited)}
        # What began together with an inherited fault is one more sign of that fault.
        inherited = {(name, each.since) for each in self._found.suspects for name in each.inherited}
        scope, path = self.diagnosis.scope(self.artifact), self.diagnosis.path
        found: dict[tuple[str, str | None], Drift] = {}
        for name in self.diagnosis.steps_at(self._place, scope):
            for each in step.findings if (step := self._step(name)) else ():
                is_listed = each.is_drift or (each.is_break and name not in blamed)
                is_listed &= (name, each.since) not in inherited
                is_listed &= not (each.is_undecided and name in blamed)
                if is_listed and each.strength >= UNUSUAL and not each.is_muted:
                    drift = Drift(name, self.lineage.label(name), path[each.since or 0], each)
                    found.setdefault((name, each.column or each.segment), drift)
        added = self.comparison.divergence.candidates.filter(status="appeared")["id"]
        for name in sorted({*added} & {*scope}):
            new = finding("schema", None, UNUSUAL, sentence="The table is new.", is_drift=True)
            found[name, None] = Drift(name, self.lineage.label(name), self.comparison.after, new)
        order = {checkpoint: place for place, checkpoint in enumerate(path)}
        return tuple(
            sorted(
                found.values(),
                key=lambda d: (
                    -order[d.since],
                    len(self.diagnosis.parents(d.id)) > 0,
                    -d.finding.strength,
                    d.id,
                ),
            )
        )

    @cached_property
    def not_selected(self) -> list[str]:
        """The models that dbt's last run did not select, which are therefore not stale."""
        return sorted(
            self.diagnosis.runs.not_run(self._place) & {*self.diagnosis.scope(self.artifact)}
        )

    @cached_property
    def partly_read(self) -> list[str]:
        """The tables of which only the latest days were read, so that older rows are unjudged."""
        rows = self.comparison.new.rows.filter(pl.col("scheme").str.ends_with(PARTIAL))
        return (
            rows["artifact"]
            .filter(rows["artifact"].is_in(self.considered["id"].implode()))
            .to_list()
        )

    @cached_property
    def not_captured(self) -> pl.DataFrame:
        """The rows of `considered` that one of the two captures did not read."""
        is_read = (pl.col("before_status") == "read") & (pl.col("after_status") == "read")
        return self.considered.filter(~is_read.fill_null(False), group="unknown")

    def _step(self, artifact_id: str) -> Step | None:
        return self.diagnosis.step(artifact_id, self._feeding, self._place)

    @cached_property
    def rows(self) -> pl.DataFrame:
        """The comparison's rows, with the unusual in groups of their own that come first.

        `series` holds the statistic that spoke. A stale table is here though it is unchanged.
        """
        roles = dict.fromkeys(self.slight, "slight")
        roles |= {name: "inherited" for each in self.suspects for name in each.inherited}
        roles |= {each.id: "origin" for each in self.suspects}
        places = {each.id: place for place, each in enumerate(self.suspects)}
        marked = pl.DataFrame(
            [
                (
                    name,
                    role,
                    places.get(name),
                    next((each.series for each in self.findings(name) if each.series), ()),
                )
                for name, role in roles.items()
            ],
            schema={
                "id": pl.String,
                "role": pl.String,
                "place": pl.Int64,
                "series": pl.List(pl.Float64),
            },
            orient="row",
        )
        group = pl.coalesce("role", pl.col("group").cast(pl.String)).cast(
            pl.Enum([*ROLES, *GROUPS])
        )
        rows = self.comparison.rows.join(marked, on="id", how="left", maintain_order="left")
        if self.is_first_day:
            # A first capture is compared with itself, which shows no table to be unchanged.
            rows = rows.with_columns(status=pl.lit("unknown", rows.schema["status"]))
        return (
            rows.with_columns(group=group).sort("group", "place", maintain_order=True).drop("place")
        )

    @cached_property
    def considered(self) -> pl.DataFrame:
        """`rows`, for the artifacts that the question was about."""
        if self.artifact is None:
            return self.rows
        return self.rows.filter(pl.col("id").is_in(self.diagnosis.scope(self.artifact)))

    def findings(self, artifact_id: str) -> tuple[Finding, ...]:
        """What is unusual in one table, the most telling first."""
        named = [each for each in self._found.suspects if each.seen_in == artifact_id]
        if named:
            return telling(named[0].findings)
        step = self._step(artifact_id)
        own = step.findings if step else ()
        if self.origin_of(artifact_id):
            # Below a fault, what was undecided is likely that fault.
            own = tuple(replace(f, is_drift=False) if f.is_undecided else f for f in own)
        return telling(own)

    def origin_of(self, artifact_id: str) -> str | None:
        return next(
            (each.id for each in self.suspects if artifact_id in (each.id, *each.inherited)), None
        )

    def artifact_to_register(self, artifact_id: str) -> str:
        """The origin of its fault, or else itself. An exposed dashboard gives the first suspect."""
        origin = self.origin_of(artifact_id) or artifact_id
        is_dashboard = origin in self.exposed.filter(has_table=False)["id"]
        return self.suspects[0].id if is_dashboard else origin

    def trend(self, artifact_id: str, finding: Finding) -> Trend | None:
        """The finding's metric at each date, with its expected range."""
        return trend(self.diagnosis, finding)

    def histogram(self, artifact_id: str, finding: Finding) -> Shares | None:
        """The values of the finding's column, when it was last usual and now."""
        return shares_since(self.diagnosis, artifact_id, finding) if finding.is_of_values else None

    @cached_property
    def exposed(self) -> pl.DataFrame:
        """Below the first suspect, described, with whether each is `affected` and `stateful`.

        `role` and `columns` say how each uses what is unusual, and are null if it does not.
        """
        first = [each for each in self.suspects[:1] if each.id in self.lineage.graph.artifacts]
        rows = self._below
        # In any column, also where the question was about one.
        steps = self.diagnosis.steps_at(self._place, rows["id"].to_list())
        affected = [name for name, step in steps.items() if step.since is not None]
        if first and first[0].was_there_at_first:
            since = self._found.suspects[0]
            affected += [
                name
                for name, step in steps.items()
                if (undecided := [each for each in step.findings if each.is_undecided])
                and self.diagnosis.feeds.role(since.seen_in, since.findings, name, undecided)
            ]
        stateful = self.lineage.artifacts.filter(pl.col("materialized").is_in(STATEFUL))
        if first and self.comparison.columns.declared.exist:
            rows = with_column_use(rows, self.diagnosis.feeds.below(self._unusual_nodes))
        else:
            rows = rows.with_columns(role=pl.lit("unknown"), columns=pl.lit([ANY]))
        # Below a known fault, a figure needs less to count than it would to raise an alarm.
        moved = pl.col("id").is_in([each.id for each in self.effects if each.is_clear])
        return self.lineage.described(rows).with_columns(
            affected=pl.col("id").is_in(affected) | (moved & pl.col("role").is_not_null()),
            stateful=pl.col("id").is_in(stateful["id"].implode()),
            is_snapshot=pl.col("id").is_in(
                stateful.filter(materialized="snapshot")["id"].implode()
            ),
        )

    @cached_property
    def _below(self) -> pl.DataFrame:
        first = [each.id for each in self.suspects[:1] if each.id in self.lineage.graph.artifacts]
        changes = None if self.is_first_day else self.comparison.divergence
        return impact(self.lineage.index, first, changes).exposed

    @cached_property
    def column_path(self) -> list[Hop]:
        """From the first suspect to the column that was asked about, each with its own `note`."""
        reach = self._feeding
        if not (reach and self.suspects):
            return []
        name, lead = self.suspects[0].id, self.suspects[0].findings[0]
        own = lead.value_column if self.suspects[0].seen_in == name else None
        ends = [node for node in ((name, own), (name, ANY), (name, None)) if node in reach.hops]
        hops = reach.path_to(ends[0]) if ends else []
        notes = [None, *(hop.note for hop in hops)]
        return [hop._replace(note=note) for hop, note in zip(hops, notes, strict=False)]

    @property
    def _unusual_nodes(self) -> frozenset[Node]:
        """Where it is seen elsewhere, or a column is gone, any of its columns may be at fault."""
        first = self._found.suspects[0]
        found = nodes(first.id, (each for each in first.findings if each.strength >= UNUSUAL))
        columns = {None, *self.comparison.columns.columns(first.id)}
        is_placed = first.seen_in == first.id and found and {c for _, c in found} <= columns
        return found if is_placed else frozenset({(first.id, None)})

    @cached_property
    def path(self) -> list[str]:
        """From the first suspect to the artifact that was asked about, or to a dashboard."""
        if self.exposed.is_empty():
            return []
        tree = LineageTree(self.lineage.index, self.suspects[0].id)
        for ends in (
            self.exposed.filter(id=self.artifact or ""),
            self.exposed.drop_nulls("role").filter(of_dashboard_kind()),
            self.exposed.filter("affected"),
        ):
            if paths := [tree.path_to(name) for name in ends["id"].head(50)]:
                return self._through_affected(tree, max(paths, key=len))
        return []

    def _through_affected(self, tree: LineageTree, path: list[str]) -> list[str]:
        """Of the last table's inputs, one in which the fault shows says more."""
        affected = set(self.exposed.filter("affected")["id"])
        if len(path) < 3 or path[-2] in affected:
            return path
        inputs = affected.intersection(self.lineage.neighbours(path[-1], "reverse"))
        others = (tree.path_to(each) for each in sorted(inputs))
        return next(([*each, path[-1]] for each in others if path[-1] not in each), path)

    # The earlier names, kept for programs that use them.
    way = property(lambda self: self.path)
    column_way = property(lambda self: self.column_path)

    @cached_property
    def days(self) -> tuple[str, str] | None:
        """The first and the last day of the rows that it touches, where the profiles tell.

        Rows that are dated by their load count from the day on which they `happened`.
        """
        return self.dated and (self.happened[1] if self.happened else self.dated[0], self.dated[1])

    @cached_property
    def dated(self) -> tuple[str, str] | None:
        """The first and the last day of those rows in their table's time column."""
        if self.table is None:
            return None
        days = bad_days(self.diagnosis, self.table, self._found.suspects[0].findings)
        ends = [*(days or ()), *((self.symptom and self.symptom.bad) or ())]
        return (as_date(min(ends)), as_date(max(ends))) if ends else None

    @cached_property
    def happened(self) -> tuple[str, str] | None:
        """Where that column is a load's time: another, and its mean day in the first such rows."""
        return self.dated and self.diagnosis.happened(self.suspects[0].seen_in, self.dated[0])

    @cached_property
    def table(self) -> StoredTable | None:
        """The one in which the first suspect's fault was seen, if a capture has read it."""
        for first in self._found.suspects[:1]:
            if first.seen_in in self.diagnosis.profiled:
                return StoredTable(self.diagnosis, first.seen_in, self._place, first.since)
        return None

    @cached_property
    def symptom(self) -> Symptom | None:
        """What marks that table's wrong rows. None where no row shows the fault."""
        if self.table is None or self.table.now.columns.is_empty():
            return None
        findings = [each for each in self._found.suspects[0].findings if not each.is_muted]
        breaks = [each for each in findings if each.is_break]
        return symptom_of(self.diagnosis, self.table, breaks or findings)

    @cached_property
    def effects(self) -> list[Effect]:
        """On the figures of the first suspect, and of every table below it."""
        if not self.suspects:
            return []
        days = self.days and (day_number(self.days[0]), day_number(self.days[1]))
        period = Period(self._found.suspects[0].since, self._place, days)
        return effects(self.diagnosis, {self.suspects[0].id, *self._below["id"]}, period)

    @cached_property
    def code_change(self) -> CodeChange | None:
        """The edit of the first suspect's SQL with which its fault began."""
        for first in self._found.suspects[:1]:
            if "code" in first.grounds:
                return code_change_of(self.diagnosis, first.id, first.since)
        return None

    @cached_property
    def query(self) -> str | None:
        """It runs where the table lies, or in DuckDB for files."""
        return self.query_on(self.table.sql) if self.table else None

    def query_on(self, sql: SqlTable, segment: Sequence[str] = ()) -> str | None:
        """That query for the table as `sql` names it, narrowed to the conditions of `segment`."""
        table, symptom, findings = self.table, self.symptom, self.suspects[0].findings
        lead = findings[0]
        with suppress(PipewhyError):
            if table and symptom and symptom.good and segment:
                return bad_beside_good(sql, table, symptom, segment)
            if lead.kind == "parent" and lead.expected and not lead.days:
                return disagreement_query(sql, lead)
            if table and symptom:
                stated = filter(None, (as_stated(self.diagnosis, table, f) for f in findings))
                return confirming_query(sql, table, [*stated, symptom])
        lost = any(each.kind == "schema" for each in self.suspects[0].findings)
        return f"SELECT * FROM {sql.relation} AS t LIMIT 5" if lost else None

    def _named(self, suspect: Suspect) -> NamedSuspect:
        diagnosis, findings = self.diagnosis, telling(suspect.findings)
        step, read = self._step(suspect.seen_in), diagnosis.places_read(suspect.seen_in)
        elsewhere = (
            "" if suspect.seen_in == suspect.id else f"In {self.lineage.label(suspect.seen_in)}: "
        )
        own = (
            findings
            if not elsewhere or not (self.lineage.artifact(suspect.id) or {}).get("has_table")
            else ()
        )
        return NamedSuspect(
            suspect.id,
            self.lineage.label(suspect.id),
            diagnosis.path[suspect.since],
            diagnosis.path[max((n for n in read if n < suspect.since), default=suspect.since)],
            tuple(dict.fromkeys(each.column for each in own if each.column)),
            tuple(elsewhere + each.sentence for each in findings),
            tuple(self._grounds(suspect)),
            findings,
            suspect.inherited,
            step.baseline if step else 0,
            "unread" not in suspect.grounds,
            suspect.seen_in,
            "new"
            if suspect.since > diagnosis.last - max(len(self.comparison.path) - 1, 1)
            else "ongoing",
            self.time_of(diagnosis.path[suspect.since]),
            tuple(
                diagnosis.path[suspect.since if each.since is None else each.since]
                for each in findings
            ),
            sum(place < self._place for place in read),
            step.earlier_days if step else 0,
        )

    def _grounds(self, suspect: Suspect) -> Iterator[str]:
        if "unread" in suspect.grounds:
            is_read = self._step(suspect.id) is not None
            cause = (
                "has no earlier rows to be judged by"
                if is_read
                else "was not read at this checkpoint"
            )
            yield f"It {cause}, so it cannot be cleared."
            return
        step, has_code = (
            self._step(suspect.id),
            suspect.id in self.diagnosis.runs.has_code(self._place),
        )
        if step and step.change == "appended" and suspect.since == len(self.diagnosis.path) - 1:
            yield "Its old rows are unchanged."
        yield from (_GROUNDS[ground] for ground in suspect.grounds)
        if has_code and suspect.since and "code" not in suspect.grounds:
            yield "Its SQL did not change."
        if suspect.uncleared:
            yield (
                f"It reads {listed([self.lineage.label(n) for n in suspect.uncleared])}, which "
                "could not be cleared."
            )
        elif "source" not in suspect.grounds:
            yield "Nothing that it reads shows the same."


def telling(findings: Sequence[Finding]) -> tuple[Finding, ...]:
    """The most telling few breaks, with no more than two for a column."""
    breaks = [each for each in findings if each.is_break and not each.is_muted]
    breaks.sort(
        key=lambda each: (-min(each.strength, GROSS), each.kind in _TECHNICAL, -each.strength)
    )
    kept: list[Finding] = []
    for each in breaks:
        same = [other for other in kept if other.column == each.column]
        is_said = any(_ALIKE.get(o.kind, o.kind) == _ALIKE.get(each.kind, each.kind) for o in same)
        if len(same) < 2 and not (is_said and each.kind != "test"):
            kept.append(each)
    return tuple(kept[:_MOST_FINDINGS])
