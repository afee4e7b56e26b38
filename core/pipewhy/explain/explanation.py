"""A verdict with what the person on call needs around it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import polars as pl

from pipewhy.compare.column_changes import with_column_use
from pipewhy.compare.comparison import GROUPS
from pipewhy.errors import listed
from pipewhy.explain.charts import Shares, Trend, shares_since, trend
from pipewhy.explain.column_dependencies import nodes
from pipewhy.explain.confirming_query import confirming_query
from pipewhy.explain.diagnosis import STATEFUL, Diagnosis
from pipewhy.graph.columns import ANY, Hop, walk
from pipewhy.graph.columns.walk import Node
from pipewhy.graph.declaration import DASHBOARD_KINDS
from pipewhy.lineage import LineageTree, impact
from pipewhy.lineage.frames import OwnsFrames
from pipewhy.triage import Finding, Suspect
from pipewhy.triage.finding import UNUSUAL

#: The groups that triage puts before those of a comparison.
ROLES = ("origin", "inherited", "slight")

_MOST_FINDINGS = 3
_GROUNDS = {
    "source": "It is a source, with nothing declared above it.",
    "code": "Its SQL changed at that checkpoint.",
    "run": "Its last run ended in an error.",
    "parent": "It no longer agrees with what it reads.",
    "stateful": "It keeps rows from run to run, so it can go wrong on usual inputs.",
}


@dataclass(frozen=True)
class NamedSuspect:
    """`since` is the first unusual checkpoint, and `last_good` the last usual one before it."""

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

    @property
    def reasons(self) -> tuple[str, ...]:
        return (*self.evidence, *self.grounds)


class Explanation(OwnsFrames):
    """About `artifact` and its ancestors, or without one about the whole pipeline."""

    def __init__(
        self, diagnosis: Diagnosis, artifact: str | None = None, column: str | None = None
    ) -> None:
        self.diagnosis, self.artifact, self.column = diagnosis, artifact, column
        self.comparison, self.lineage = diagnosis.comparison, diagnosis.lineage
        graph = self.comparison.columns
        self._feeding = (
            walk(graph, [(artifact, column)], "reverse") if artifact and column else None
        )
        found = self._found = diagnosis.verdict(artifact, self._feeding)
        self.verdict, self.captures_needed = found.verdict, found.captures_needed
        self.suspects = tuple(map(self._named, found.suspects))
        self.slight = found.slight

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
        step = self.diagnosis.step(artifact_id, self._feeding)
        named = any(each.id == artifact_id for each in self._found.suspects)
        return telling(step.findings if step and (named or step.since is not None) else ())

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
        """The finding's statistic at each checkpoint, with its usual range."""
        return trend(self.diagnosis, artifact_id, finding)

    def histogram(self, artifact_id: str, finding: Finding) -> Shares | None:
        """The values of the finding's column, when it was last usual and now."""
        return shares_since(self.diagnosis, artifact_id, finding) if finding.is_of_values else None

    @cached_property
    def exposed(self) -> pl.DataFrame:
        """Below the first suspect, described, with whether each is `affected` and `stateful`.

        `role` and `columns` say how each uses what is unusual, and are null if it does not.
        """
        first = [each for each in self.suspects[:1] if each.id in self.lineage.graph.artifacts]
        rows = impact(
            self.lineage.index, [each.id for each in first], self.comparison.divergence
        ).exposed
        # In any column, also where the question was about one.
        steps = {n: self.diagnosis.step(n) for n in rows["id"] if n in self.diagnosis.profiled}
        affected = [name for name, step in steps.items() if step and step.since is not None]
        stateful = self.lineage.artifacts.filter(pl.col("materialized").is_in(STATEFUL))["id"]
        if first and self.comparison.columns.said.exist:
            rows = with_column_use(rows, self.diagnosis.feeds.below(self._unusual_nodes))
        else:
            rows = rows.with_columns(role=pl.lit("unknown"), columns=pl.lit([ANY]))
        return self.lineage.described(rows).with_columns(
            affected=pl.col("id").is_in(affected), stateful=pl.col("id").is_in(stateful.implode())
        )

    @cached_property
    def column_way(self) -> list[Hop]:
        """From the first suspect to the column that was asked about, each with its own `note`."""
        reach = self._feeding
        if not (reach and self.suspects):
            return []
        name, lead = self.suspects[0].id, self.suspects[0].findings[0]
        own = lead.value_column if self.suspects[0].seen_in == name else None
        ends = [node for node in ((name, own), (name, ANY), (name, None)) if node in reach.hops]
        way = reach.way_to(ends[0]) if ends else []
        notes = [None, *(hop.note for hop in way)]
        return [hop._replace(note=note) for hop, note in zip(way, notes, strict=False)]

    @property
    def _unusual_nodes(self) -> frozenset[Node]:
        """Where it is seen elsewhere, or a column is gone, any of its columns may be at fault."""
        first = self._found.suspects[0]
        found = nodes(first.id, (each for each in first.findings if each.strength >= UNUSUAL))
        columns = {None, *self.comparison.columns.columns(first.id)}
        is_placed = first.seen_in == first.id and found and {c for _, c in found} <= columns
        return found if is_placed else frozenset({(first.id, None)})

    @cached_property
    def way(self) -> list[str]:
        """From the first suspect to the artifact that was asked about, or to a dashboard."""
        if self.exposed.is_empty():
            return []
        tree = LineageTree(self.lineage.index, self.suspects[0].id)
        kind = pl.col("kind").str.to_lowercase()
        for ends in (
            self.exposed.filter(id=self.artifact or ""),
            self.exposed.drop_nulls("role").filter(kind.is_in(DASHBOARD_KINDS)),
            self.exposed.filter("affected"),
        ):
            if ways := [tree.way_to(name) for name in ends["id"].head(50)]:
                return max(ways, key=len)
        return []

    @cached_property
    def days(self) -> tuple[str, str] | None:
        """The first and the last day of the rows that it touches, where the profiles tell."""
        if not self.suspects:
            return None
        first = self._found.suspects[0]
        named = next((each.days for each in first.findings if each.days), None)
        return named or self.diagnosis.days_added(first.seen_in, first.since)

    @cached_property
    def query(self) -> str | None:
        if not self.suspects:
            return None
        first = self._found.suspects[0]
        profiles = self.diagnosis.history(first.seen_in).series.profiles
        seen = self.comparison.new.of(first.seen_in) or {}
        return confirming_query(
            seen.get("full_name") or self.lineage.label(first.seen_in),
            telling(first.findings)[0],
            profiles[-1],
        )

    def _named(self, suspect: Suspect) -> NamedSuspect:
        diagnosis, findings = self.diagnosis, telling(suspect.findings)
        step, read = (
            diagnosis.step(suspect.seen_in),
            diagnosis.history(suspect.seen_in).series.steps,
        )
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
            diagnosis.path[max((place for place in read if place < suspect.since), default=0)],
            tuple(dict.fromkeys(each.column for each in own if each.column)),
            tuple(elsewhere + each.sentence for each in findings),
            tuple(self._grounds(suspect)),
            findings,
            suspect.inherited,
            step.baseline if step else 0,
            "unread" not in suspect.grounds,
            suspect.seen_in,
        )

    def _grounds(self, suspect: Suspect) -> Iterator[str]:
        if "unread" in suspect.grounds:
            yield "It was not read at this checkpoint, so it cannot be cleared."
            return
        step, changes = self.diagnosis.step(suspect.id), self.diagnosis.code_changes.get(suspect.id)
        if step and step.change == "appended" and suspect.since == len(self.diagnosis.path) - 1:
            yield "Its old rows are unchanged."
        yield from (_GROUNDS[ground] for ground in suspect.grounds)
        if changes is not None and "code" not in suspect.grounds:
            yield "Its SQL did not change."
        if suspect.uncleared:
            yield (
                f"It reads {listed([self.lineage.label(n) for n in suspect.uncleared])}, which "
                "was not read."
            )
        elif "source" not in suspect.grounds:
            yield "Nothing that it reads shows the same."


def telling(findings: Sequence[Finding]) -> tuple[Finding, ...]:
    """The strongest few, with no more than two for a column. Means and values read best."""
    strong = [each for each in findings if each.strength >= min(UNUSUAL, findings[0].strength)]
    lead = strong[0].column if strong else None
    strong.sort(key=lambda each: not (each.kind in ("mean", "value") and each.column == lead))
    kept: list[Finding] = []
    for each in strong:
        if sum(other.column == each.column for other in kept) < 2:
            kept.append(each)
    return tuple(kept[:_MOST_FINDINGS])
