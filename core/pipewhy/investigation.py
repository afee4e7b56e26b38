"""The one object that the command line and the app ask."""

import os
from collections.abc import Collection, Iterable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property, lru_cache, partial
from typing import Self, TypeAlias

import polars as pl

from pipewhy.capture import Progress
from pipewhy.compare import ArtifactDetails, Checks, Comparison, RowChanges
from pipewhy.compare.aligned_observations import AlignedObservations
from pipewhy.compare.artifact_details import artifact_details
from pipewhy.compare.fork import Fork
from pipewhy.compare.implied_checkpoints import with_implied_checkpoints
from pipewhy.compare.row_changes import row_changes
from pipewhy.errors import PipewhyError
from pipewhy.explain.diagnosis import MOST_CHECKPOINTS, Diagnosis
from pipewhy.explain.explanation import Explanation
from pipewhy.explain.incident_observations import observations_to_register
from pipewhy.explain.table_history import chronicle
from pipewhy.exports import config_for, read_config, read_exports
from pipewhy.graph import Config, PipelineGraph
from pipewhy.graph.applied_config import AppliedConfig
from pipewhy.graph.columns import ColumnGraph, ColumnReach, walk
from pipewhy.graph.info import Info, overview
from pipewhy.graph.names import fuzzy
from pipewhy.graph.tree_rows import TreeRows
from pipewhy.lineage import (
    IdArray,
    Impact,
    IncidentObservation,
    LineageTree,
    Reachability,
    impact,
    reachable,
)
from pipewhy.lineage.checkpoint_tree import forest
from pipewhy.lineage.downstream_impact import with_observed
from pipewhy.lineage.ids import text_series
from pipewhy.lineage.index import Direction
from pipewhy.lineage.timeline import Timeline
from pipewhy.source import Source
from pipewhy.workspace import Workspace, find_workspace
from pipewhy.workspace.incidents import Incidents, TrackedIncident

Location: TypeAlias = str | os.PathLike[str]

_RECENT_STEPS = 14


class Investigation:
    """Answers from one workspace or one set of exports, as they were when it was opened.

    Wherever an artifact is asked for, its id, its table's name or its short name will do.
    """

    def __init__(
        self,
        source: Source,
        warnings: Sequence[str] = (),
        config: Config | None = None,
        *,
        literal: bool = False,
    ) -> None:
        self._stored = source
        self._revision = source.revision() if isinstance(source, Workspace) else None
        self.source = with_implied_checkpoints(source)
        self.config = config or Config()
        self.timeline = Timeline(self.source.checkpoints(), self.source.observed())
        self._warnings = tuple(warnings)
        self._merged = lru_cache(maxsize=4)(partial(PipelineGraph, literal=literal))
        self._rules = lru_cache(maxsize=4)(self._rules_at)
        self._diagnosed = lru_cache(maxsize=4)(self._diagnose)
        self._compared = lru_cache(maxsize=8)(self._compare)

    @classmethod
    def open(
        cls,
        workspace: Location | None = None,
        *,
        config: Location | None = None,
        literal: bool = False,
    ) -> Self:
        """The given workspace, else the one in `PIPEWHY_WORKSPACE`, else the nearest."""
        folder = find_workspace(workspace)
        return cls(Workspace(folder), config=config_for(folder, config), literal=literal)

    @classmethod
    def from_exports(
        cls, paths: Iterable[Location], *, config: Location | None = None, literal: bool = False
    ) -> Self:
        """Exports read in place. Nothing is written."""
        exports = read_exports(paths)
        return cls(
            exports, exports.warnings, read_config(config) if config else None, literal=literal
        )

    @property
    def warnings(self) -> tuple[str, ...]:
        """What was left out of the exports or of the config, and why."""
        return (*self._warnings, *(problem.message for problem in self._rules(None).problems))

    def is_outdated(self) -> bool:
        """Whether the workspace has grown or been pruned since this was opened."""
        return isinstance(self._stored, Workspace) and self._stored.revision() != self._revision

    @property
    def incidents(self) -> Incidents:
        return self._workspace().incidents

    def lineage(self, checkpoint_id: str | None = None) -> PipelineGraph:
        """The graph as it stood at a checkpoint, by default as it stands now."""
        return self._rules(checkpoint_id).lineage

    def info(self) -> Info:
        return overview(self.lineage(), self.timeline, self.newest, len(self._undeclared))

    @cached_property
    def newest(self) -> str | None:
        """The newest checkpoint, or None if there is none or no way to tell."""
        with suppress(PipewhyError):
            return self.timeline.newest()
        return None

    def path(self, leaf: str | None = None) -> list[str]:
        return self.timeline.path(leaf)

    def forest(self) -> pl.DataFrame:
        return forest(self.timeline)

    def compare(self, before: str | None = None, after: str | None = None) -> Comparison:
        """`after` defaults to the newest checkpoint, and `before` to its parent."""
        return self._compared(tuple(self.timeline.between(before, after)))

    def compare_if_possible(
        self, before: str | None = None, after: str | None = None
    ) -> Comparison | None:
        """As `compare`, but None where there is no default pair, or `after` has no parent."""
        try:
            path = self.timeline.between(before, after)
        except PipewhyError as error:
            if before is None and (after is None or error.code == "no_parent"):
                return None
            raise
        return self._compared(tuple(path))

    def fork(self, left: str, right: str | None = None) -> Fork:
        """Two branches since their common ancestor. `right` defaults to the newest checkpoint."""
        right = right or self.timeline.newest()
        if (ancestor := self.timeline.common_ancestor(left, right)) in (None, left, right):
            cause = "lie on one path" if ancestor else "have no common ancestor"
            raise PipewhyError("no_fork", f"{left!r} and {right!r} {cause}.")
        return Fork(self.compare(ancestor, left), self.compare(ancestor, right))

    def search(
        self, text: str, comparison: Comparison | None = None, most: int = 20
    ) -> pl.DataFrame:
        """The artifacts that fit a fuzzy name best, described."""
        lineage = self._lineage_of(comparison)
        others = lineage.described(self.undeclared(comparison).to_frame())
        return fuzzy(text, pl.concat([lineage.artifacts[others.columns], others]), most)

    def resolve(self, artifact: str, comparison: Comparison | None = None) -> str:
        lineage = self._lineage_of(comparison, artifact)
        if artifact in lineage.graph.artifacts:
            return artifact
        return lineage.resolve(artifact, self.undeclared(comparison))

    def undeclared(self, comparison: Comparison | None = None) -> pl.Series:
        """The artifacts that were observed and that no export declares."""
        if comparison is None:
            return self._undeclared.clone()
        ids = comparison.divergence.rows["id"]
        return ids.filter(comparison.lineage.graph.artifacts.encode(ids).is_null())

    def reach(
        self,
        artifact: str,
        *,
        direction: Direction = "forward",
        relations: Collection[str] | None = None,
        include_self: bool = False,
    ) -> Reachability:
        start = self.resolve(artifact)
        index = self.lineage().index_with(start)
        return reachable(
            index, start, direction=direction, relations=relations, include_self=include_self
        )

    def columns(self, comparison: Comparison | None = None) -> ColumnGraph:
        """The column edges at a comparison's later checkpoint, by default as they stand now."""
        return comparison.columns if comparison else self._columns

    def reach_column(
        self,
        artifacts: Iterable[str],
        column: str,
        *,
        direction: Direction = "forward",
        comparison: Comparison | None = None,
    ) -> ColumnReach:
        """The columns that this column of these artifacts feeds, or with `reverse` is fed by."""
        graph = self.columns(comparison)
        ids = sorted({self.resolve(name, comparison) for name in text_series(artifacts)})
        return walk(graph, [(each, graph.column_named(each, column)) for each in ids], direction)

    def outline(
        self,
        artifact: str,
        direction: Direction = "forward",
        comparison: Comparison | None = None,
        relations: Collection[str] | None = None,
    ) -> TreeRows:
        root = self.resolve(artifact, comparison)
        lineage = self._lineage_of(comparison, root)
        tree = LineageTree(lineage.index_with(root), root, direction, relations)
        return TreeRows(tree, lineage, comparison.divergence if comparison else None)

    def artifacts(self, comparison: Comparison | None = None) -> pl.DataFrame:
        """Every artifact, described, with `observed` and its counts of `inputs` and `outputs`."""
        lineage = self._lineage_of(comparison)
        rows = pl.concat(
            [lineage.degrees(), self.undeclared(comparison).to_frame()], how="diagonal"
        ).fill_null(0)
        return lineage.described(with_observed(rows, comparison.divergence if comparison else None))

    def impact(self, artifacts: Iterable[str], comparison: Comparison | None = None) -> Impact:
        """Without a comparison, everything exposed is `unknown`."""
        lineage = self._lineage_of(comparison)
        starts = sorted({self.resolve(name, comparison) for name in text_series(artifacts)})
        declared = [start for start in starts if start in lineage.graph.artifacts]
        found = impact(lineage.index, declared, comparison.divergence if comparison else None)
        # Nothing says what an undeclared table feeds.
        coverage = found.coverage if declared == starts else "unknown"
        return replace(found, starts=IdArray(text_series(starts)), coverage=coverage)

    def describe(self, artifact: str, comparison: Comparison | None = None) -> ArtifactDetails:
        artifact_id = self.resolve(artifact, comparison)
        if comparison:
            steps = self.timeline.ancestry(comparison.after, _RECENT_STEPS)
            steps = steps if len(steps) > 1 else list(comparison.path)
            recent = [comparison.observations(step) for step in steps]
        else:
            recent = [self._latest.at(self.newest)] if self._latest and self.newest else []
        return artifact_details(
            artifact_id, self._lineage_of(comparison, artifact_id), comparison, recent
        )

    def checks(self, after: str | None = None) -> Checks:
        """The checks at a checkpoint, by default the newest. A misspelt declaration is an error."""
        after = self.timeline.row(after or self.timeline.newest())["checkpoint_id"]
        rules = self._rules(after)
        checks = Checks(
            self.source, rules, AlignedObservations(self.source, rules.lineage, after).at(after)
        )
        # What only an older checkpoint lacks is not misspelt.
        if after == self.newest:
            for problem in (*rules.problems, *checks.misspellings()):
                raise problem
        return checks

    def rows(self, artifact: str, comparison: Comparison, key: Sequence[str] = ()) -> RowChanges:
        """Added, removed and changed rows. The key defaults to the config's, then to dbt's."""
        return row_changes(self.source, comparison, self.resolve(artifact, comparison), key)

    def diagnosis(self, comparison: Comparison) -> Diagnosis:
        """Each table against its own history, up to the comparison's later checkpoint."""
        return self._diagnosed(comparison)

    def _diagnose(self, comparison: Comparison) -> Diagnosis:
        path = self.timeline.ancestry(comparison.after, MOST_CHECKPOINTS)
        times = [self.timeline.row(step)["created_at"] for step in path]
        return Diagnosis(self.source, comparison, path, times)

    def why(
        self,
        artifact: str | None = None,
        *,
        column: str | None = None,
        before: str | None = None,
        after: str | None = None,
        progress: Progress | None = None,
    ) -> Explanation:
        """The likeliest origin, among an artifact and its ancestors or overall."""
        after = after or self.timeline.newest()
        # A first checkpoint has nothing to be compared with, and that is an answer too.
        comparison = self.compare_if_possible(before, after) or self.compare(after, after)
        artifact_id = None if artifact is None else self._resolve_lately(artifact, comparison)
        if column is not None:
            if artifact_id is None:
                raise PipewhyError("usage", "A column needs the artifact that it belongs to.")
            former = comparison.old.columns_of(artifact_id)
            column = comparison.columns.column_named(artifact_id, column, former)
        self.diagnosis(comparison).assess_all(progress, artifact_id)
        return Explanation(self.diagnosis(comparison), artifact_id, column)

    def history(self, artifact: str, after: str | None = None) -> tuple[str, pl.DataFrame]:
        """The artifact's id, and a row for each recent checkpoint, oldest first."""
        after = after or self.timeline.newest()
        comparison = self.compare(after, after)
        artifact_id = self._resolve_lately(artifact, comparison)
        return artifact_id, chronicle(self.diagnosis(comparison), artifact_id)

    def accept(
        self,
        artifact: str,
        after: str | None = None,
        note: str | None = None,
        who: str | None = None,
    ) -> tuple[str, str]:
        """Mark an artifact's change as intended, which starts a new baseline. Gives both ids."""
        after = after or self.timeline.newest()
        artifact_id = self._resolve_lately(artifact, self.compare(after, after))
        self._workspace().accept(artifact_id, after, note, who)
        self._diagnosed.cache_clear()
        return artifact_id, after

    def sightings(
        self, comparison: Comparison, artifacts: Iterable[str] = ()
    ) -> list[IncidentObservation]:
        """What `incidents.register` takes: these artifacts' changes, by default all changes."""
        wanted = sorted({self.resolve(name, comparison) for name in text_series(artifacts)})
        return observations_to_register(self.diagnosis(comparison), self.config.policy, wanted)

    def incidents_of(self, explanation: Explanation) -> list[TrackedIncident]:
        """Whether it has happened before: the incidents of its suspects, the latest first."""
        named = {each.id for each in explanation.suspects}
        kept = self.incidents.all() if named and isinstance(self._stored, Workspace) else []
        return [each for each in reversed(kept) if each.artifact in named]

    def inherited_from(self, seen: IncidentObservation) -> tuple[str, ...]:
        """An incident's impact: the tables that were unusual below it, where it was the origin."""
        comparison = self.evidence_of(seen)
        suspects = self.diagnosis(comparison).verdict().suspects if comparison else ()
        return next((each.inherited for each in suspects if each.id == seen.group.artifact), ())

    def evidence_of(self, seen: IncidentObservation) -> Comparison | None:
        """The comparison that an incident's observation came from; None where that is gone."""
        with suppress(PipewhyError):
            comparison = self.compare(seen.before, seen.after)
            row = comparison.divergence.rows.filter(id=seen.group.artifact)
            found = row["before_fingerprint", "after_fingerprint"].rows()
            if found == [(seen.before_fingerprint, seen.after_fingerprint)]:
                return comparison
        return None

    def _resolve_lately(self, artifact: str, comparison: Comparison) -> str:
        """Also a table that only an earlier checkpoint of the path has."""
        known = {*self.undeclared(comparison), *self.diagnosis(comparison).profiled}
        return comparison.lineage.resolve(artifact, sorted(known))

    def _workspace(self) -> Workspace:
        if not isinstance(self._stored, Workspace):
            raise PipewhyError(
                "no_workspace", "That is kept in a workspace: `pipewhy import` the exports first."
            )
        return self._stored

    def _rules_at(self, checkpoint_id: str | None) -> AppliedConfig:
        lineage = self._merged(tuple(self.source.declarations_at(checkpoint_id)))
        observed_at = checkpoint_id or self.newest
        undeclared = text_series([])
        if observed_at and (self.config.edges or self.config.tables):
            seen = (
                AlignedObservations(self.source, lineage, observed_at)
                .at(observed_at)
                .rows["artifact"]
            )
            undeclared = seen.filter(lineage.graph.artifacts.encode(seen).is_null())
        return AppliedConfig(lineage, self.config, undeclared)

    def _lineage_of(self, comparison: Comparison | None, artifact_id: str = "") -> PipelineGraph:
        return comparison.lineage_with(artifact_id) if comparison else self.lineage()

    def _compare(self, path: tuple[str, ...]) -> Comparison:
        old, new = (self._merged(tuple(self.source.declarations_at(path[end]))) for end in (0, -1))
        return Comparison(self.source, self._rules(path[-1]), path, (old, new))

    @cached_property
    def _columns(self) -> ColumnGraph:
        seen = self._latest.at(self.newest) if self._latest and self.newest else None
        return ColumnGraph(self._rules(None), seen.columns_of if seen else lambda _: None)

    @cached_property
    def _latest(self) -> AlignedObservations | None:
        return (
            None
            if self.newest is None
            else AlignedObservations(self.source, self.lineage(), self.newest)
        )

    @cached_property
    def _undeclared(self) -> pl.Series:
        if self._latest is None or self.newest is None:
            return text_series([])
        seen = self._latest.at(self.newest).rows["artifact"].alias("id")
        return seen.filter(self.lineage().graph.artifacts.encode(seen).is_null())
