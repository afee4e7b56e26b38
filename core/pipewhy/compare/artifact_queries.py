"""Finds artifacts by name, and lists what lies above and below them with what was observed."""

from collections.abc import Collection, Iterable
from contextlib import suppress
from dataclasses import replace

import polars as pl

from pipewhy.compare.artifact_details import ArtifactDetails, artifact_details
from pipewhy.compare.column_changes import column_tree, observed_columns, with_column_use
from pipewhy.compare.comparison import Comparison
from pipewhy.compare.pipeline_history import PipelineHistory
from pipewhy.graph import PipelineGraph
from pipewhy.graph.columns import ColumnGraph, ColumnReach, walk
from pipewhy.graph.names import fuzzy
from pipewhy.graph.tree_rows import TreeRows
from pipewhy.lineage import (
    IdArray,
    Impact,
    LineageTree,
    Observations,
    Reachability,
    impact,
    reachable,
)
from pipewhy.lineage.downstream_impact import with_observed
from pipewhy.lineage.ids import UnknownArtifactError, text_series
from pipewhy.lineage.index import Direction

_RECENT_CHECKPOINTS = 14


class ArtifactQueries:
    """Uses the lineage at the comparison's later checkpoint, or without one the current lineage."""

    def __init__(self, history: PipelineHistory, comparison: Comparison | None) -> None:
        self._history, self._comparison = history, comparison
        self._divergence = comparison.divergence if comparison else None

    def resolve(self, name: str) -> str:
        """A model that was removed is still found in the earlier graph."""
        lineage = self._lineage(name)
        if name in lineage.graph.artifacts:
            return name
        try:
            return lineage.resolve(name, self.undeclared())
        except UnknownArtifactError:
            if self._comparison:
                with suppress(UnknownArtifactError):
                    return self._comparison.exported[0].resolve(name)
            raise

    def resolve_all(self, names: Iterable[str]) -> list[str]:
        return sorted({self.resolve(name) for name in text_series(names)})

    def search(self, text: str, most: int) -> pl.DataFrame:
        lineage = self._lineage()
        others = lineage.described(self.undeclared().to_frame())
        return fuzzy(text, pl.concat([lineage.artifacts[others.columns], others]), most)

    def undeclared(self) -> pl.Series:
        if self._divergence is None:
            return self._history.undeclared.clone()
        ids = self._divergence.rows["id"]
        return ids.filter(self._lineage().graph.artifacts.encode(ids).is_null())

    def all(self) -> pl.DataFrame:
        lineage = self._lineage()
        rows = pl.concat([lineage.degrees(), self.undeclared().to_frame()], how="diagonal")
        return lineage.described(with_observed(rows.fill_null(0), self._divergence))

    def details(self, name: str) -> ArtifactDetails:
        artifact_id = self.resolve(name)
        return artifact_details(
            artifact_id, self._lineage(artifact_id), self._comparison, self._recent()
        )

    def reach(
        self, name: str, direction: Direction, relations: Collection[str] | None, include_self: bool
    ) -> Reachability:
        start = self.resolve(name)
        index = self._lineage().index_with(start)
        return reachable(
            index, start, direction=direction, relations=relations, include_self=include_self
        )

    def tree(self, name: str, direction: Direction, relations: Collection[str] | None) -> TreeRows:
        root = self.resolve(name)
        lineage = self._lineage(root)
        tree = LineageTree(lineage.index_with(root), root, direction, relations)
        return TreeRows(tree, lineage, self._divergence)

    def impact(self, names: Iterable[str], column: str | None) -> Impact:
        starts = self.resolve_all(names)
        # Only the earlier graph says what a removed table fed.
        lineage = self._lineage(starts[0] if len(starts) == 1 else "")
        declared = [start for start in starts if start in lineage.graph.artifacts]
        found = impact(lineage.index, declared, self._divergence)
        # The lineage does not say what an undeclared table feeds.
        coverage = found.coverage if declared == starts else "unknown"
        found = replace(found, starts=IdArray(text_series(starts)), coverage=coverage)
        if column is None:
            return found
        reach = self.reach_column(starts, column, "forward")
        return replace(found, exposed=with_column_use(found.exposed, reach))

    def columns(self) -> ColumnGraph:
        return self._comparison.columns if self._comparison else self._history.columns

    def reach_column(self, names: Iterable[str], column: str, direction: Direction) -> ColumnReach:
        graph = self.columns()
        starts = [(each, graph.column_named(each, column)) for each in self.resolve_all(names)]
        return walk(graph, starts, direction)

    def column_tree(self, reach: ColumnReach) -> pl.DataFrame:
        return column_tree(reach, self._lineage(), self._comparison)

    def column_statuses(self, name: str, columns: Iterable[str]) -> dict[str, str]:
        artifact_id, observed = self.resolve(name), observed_columns(self._comparison)
        return {column: observed(artifact_id, column) for column in columns}

    def _lineage(self, artifact_id: str = "") -> PipelineGraph:
        if self._comparison is None:
            return self._history.lineage()
        return self._comparison.lineage_with(artifact_id)

    def _recent(self) -> list[Observations]:
        if self._comparison is None:
            latest = self._history.latest_observations()
            return [] if latest is None else [latest]
        path = self._history.timeline.ancestry(self._comparison.after, _RECENT_CHECKPOINTS)
        path = path if len(path) > 1 else list(self._comparison.path)
        return [self._comparison.observations(checkpoint_id) for checkpoint_id in path]
