"""A source's checkpoints: the lineage and config at each one, and the comparison of any two."""

from collections.abc import Mapping
from contextlib import suppress
from functools import cached_property, lru_cache, partial

import polars as pl

from pipewhy.compare.aligned_observations import AlignedObservations
from pipewhy.compare.checks import Checks
from pipewhy.compare.comparison import Comparison
from pipewhy.compare.fork import Fork
from pipewhy.compare.implied_checkpoints import with_implied_checkpoints
from pipewhy.errors import PipewhyError
from pipewhy.graph import Config, PipelineGraph
from pipewhy.graph.applied_config import AppliedConfig
from pipewhy.graph.columns import ColumnGraph
from pipewhy.graph.config import TableSettings
from pipewhy.graph.info import Info, overview
from pipewhy.lineage import Observations
from pipewhy.lineage.ids import text_series
from pipewhy.lineage.timeline import Timeline
from pipewhy.source import Source


class PipelineHistory:
    """Caches the last few graphs and comparisons, which the app asks for repeatedly."""

    def __init__(self, source: Source, config: Config, literal: bool) -> None:
        self.source = with_implied_checkpoints(source)
        self.timeline = Timeline(self.source.checkpoints(), self.source.observed())
        self._config = config
        self._merged = lru_cache(maxsize=4)(partial(PipelineGraph, literal=literal))
        self._config_at = lru_cache(maxsize=4)(self._apply_config)
        self._compared = lru_cache(maxsize=8)(self._compare_path)

    @cached_property
    def newest(self) -> str | None:
        with suppress(PipewhyError):
            return self.timeline.newest()
        return None

    @property
    def config_warnings(self) -> list[str]:
        return [problem.message for problem in self._config_at(None).problems]

    @property
    def table_settings(self) -> Mapping[str, TableSettings]:
        return self._config_at(None).tables

    def lineage(self, checkpoint_id: str | None = None) -> PipelineGraph:
        return self._config_at(checkpoint_id).lineage

    def info(self) -> Info:
        return overview(self.lineage(), self.timeline, self.newest, len(self.undeclared))

    def latest_observations(self) -> Observations | None:
        return self._aligned.at(self.newest) if self._aligned and self.newest else None

    @cached_property
    def undeclared(self) -> pl.Series:
        """The artifacts that the newest checkpoint observed and the lineage does not have."""
        latest = self.latest_observations()
        return text_series([]) if latest is None else _undeclared(latest, self.lineage())

    @cached_property
    def columns(self) -> ColumnGraph:
        latest = self.latest_observations()
        return ColumnGraph(self._config_at(None), latest.columns_of if latest else lambda _: None)

    def compare(self, before: str | None, after: str | None) -> Comparison:
        return self._compared(tuple(self.timeline.between(before, after)))

    def compare_if_possible(self, before: str | None, after: str | None) -> Comparison | None:
        try:
            path = self.timeline.between(before, after)
        except PipewhyError as error:
            if before is None and (after is None or error.code == "no_parent"):
                return None
            raise
        return self._compared(tuple(path))

    def fork(self, left: str, right: str | None) -> Fork:
        right = right or self.timeline.newest()
        if (ancestor := self.timeline.common_ancestor(left, right)) in (None, left, right):
            cause = "lie on one path" if ancestor else "have no common ancestor"
            raise PipewhyError("no_fork", f"{left!r} and {right!r} {cause}.")
        return Fork(self.compare(ancestor, left), self.compare(ancestor, right))

    def checks(self, after: str | None) -> Checks:
        after = self.timeline.row(after or self.timeline.newest())["checkpoint_id"]
        config = self._config_at(after)
        checks = Checks(self.source, config, self._observations(after, config.lineage))
        # A name that is missing only at an older checkpoint is not a misspelling.
        if after == self.newest:
            for problem in (*config.problems, *checks.misspellings()):
                raise problem
        return checks

    @cached_property
    def _aligned(self) -> AlignedObservations | None:
        if self.newest is None:
            return None
        return AlignedObservations(self.source, self.lineage(), self.newest)

    def _observations(self, checkpoint_id: str, lineage: PipelineGraph) -> Observations:
        return AlignedObservations(self.source, lineage, checkpoint_id).at(checkpoint_id)

    def _exported(self, checkpoint_id: str | None) -> PipelineGraph:
        """The lineage from the exports alone, without the config's edges."""
        return self._merged(tuple(self.source.declarations_at(checkpoint_id)))

    def _apply_config(self, checkpoint_id: str | None) -> AppliedConfig:
        lineage, observed_at = self._exported(checkpoint_id), checkpoint_id or self.newest
        undeclared = text_series([])
        if observed_at and (self._config.edges or self._config.tables):
            undeclared = _undeclared(self._observations(observed_at, lineage), lineage)
        return AppliedConfig(lineage, self._config, undeclared)

    def _compare_path(self, path: tuple[str, ...]) -> Comparison:
        exported = self._exported(path[0]), self._exported(path[-1])
        return Comparison(self.source, self._config_at(path[-1]), path, exported)


def _undeclared(observations: Observations, lineage: PipelineGraph) -> pl.Series:
    ids = observations.rows["artifact"].alias("id")
    return ids.filter(lineage.graph.artifacts.encode(ids).is_null())
