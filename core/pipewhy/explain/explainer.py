"""Turns a question about an artifact or a pair of checkpoints into a verdict or a table history."""

from datetime import timedelta
from functools import lru_cache

import polars as pl

from pipewhy.capture import Progress
from pipewhy.compare import Comparison
from pipewhy.compare.artifact_queries import ArtifactQueries
from pipewhy.compare.pipeline_history import PipelineHistory
from pipewhy.errors import PipewhyError
from pipewhy.explain.charts import suspects_by_checkpoint
from pipewhy.explain.diagnosis import FEWEST_CHECKPOINTS, FEWEST_DAYS, MOST_CHECKPOINTS, Diagnosis
from pipewhy.explain.explanation import Explanation
from pipewhy.explain.table_history import column_history, table_history
from pipewhy.source import Source

#: With the main path, so many fit the cache of diagnoses.
_MOST_BRANCHES = 3


class Explainer:
    """Caches the last few diagnoses, because judging every table is the slow part."""

    def __init__(self, history: PipelineHistory) -> None:
        self._history = history
        self.diagnosis = lru_cache(maxsize=4)(self._diagnose)

    def explanation(
        self,
        comparison: Comparison,
        artifact: str | None = None,
        column: str | None = None,
        progress: Progress | None = None,
    ) -> Explanation:
        artifact_id = None if artifact is None else self._resolve(artifact, comparison)
        if column is not None:
            if artifact_id is None:
                raise PipewhyError("usage", "A column needs the artifact that it belongs to.")
            former = comparison.old.columns_of(artifact_id)
            column = comparison.columns.column_named(artifact_id, column, former)
        diagnosis = self.diagnosis(comparison)
        diagnosis.assess_all(progress, artifact_id)
        is_latest = comparison.after == self._history.newest
        return Explanation(diagnosis, artifact_id, column, is_latest=is_latest)

    def comparison(self, before: str | None, after: str | None) -> Comparison:
        """A first checkpoint is compared with itself."""
        after = after or self._history.timeline.newest()
        if self._history.timeline.row(after)["pruned"]:
            cause = f"{after!r} was pruned, so nothing is left to judge. Its incidents are kept."
            raise PipewhyError("pruned_checkpoint", cause)
        return self._history.compare_if_possible(before, after) or self._at(after)

    def unusual_checkpoints(self, main: Diagnosis) -> dict[str, list[str]]:
        found = suspects_by_checkpoint(main, ())
        rows = self._history.timeline.rows.drop_nulls("capture_number")
        is_leaf = ~pl.col("checkpoint_id").is_in(rows["parent"].drop_nulls().implode())
        leaves = rows.filter(is_leaf, ~pl.col("pruned"), pl.col("checkpoint_id") != main.path[-1])
        for leaf in leaves.top_k(_MOST_BRANCHES, by="capture_number")["checkpoint_id"]:
            found |= suspects_by_checkpoint(self.diagnosis(self._at(leaf)), {*main.path, *found})
        return {checkpoint: ids for checkpoint, ids in found.items() if ids}

    def table_history(self, artifact: str, after: str | None) -> tuple[str, pl.DataFrame]:
        comparison = self._at(after)
        artifact_id = self._resolve(artifact, comparison)
        return artifact_id, table_history(self.diagnosis(comparison), artifact_id)

    def column_history(
        self, artifact: str, column: str, after: str | None
    ) -> tuple[str, pl.DataFrame]:
        comparison = self._at(after)
        artifact_id = self._resolve(artifact, comparison)
        return artifact_id, column_history(self.diagnosis(comparison), artifact_id, column)

    def accept(
        self, source: Source, artifact: str, after: str | None, note: str | None, who: str | None
    ) -> tuple[str, str]:
        comparison = self._at(after)
        artifact_id = self._resolve(artifact, comparison)
        source.accept(artifact_id, comparison.after, note, who)
        self.diagnosis.cache_clear()
        return artifact_id, comparison.after

    def resolve(self, artifact: str) -> str:
        """The id that `artifact` names now, or named at a recent checkpoint."""
        if self._history.newest is None:
            return self._history.lineage().resolve(artifact)
        return self._resolve(artifact, self._at(None))

    def _at(self, checkpoint_id: str | None) -> Comparison:
        checkpoint_id = checkpoint_id or self._history.timeline.newest()
        return self._history.compare(checkpoint_id, checkpoint_id)

    def _diagnose(self, comparison: Comparison) -> Diagnosis:
        timeline = self._history.timeline
        path = timeline.ancestry(comparison.after, MOST_CHECKPOINTS)
        times = [timeline.row(checkpoint_id)["created_at"] for checkpoint_id in path]
        since = times[-1] and times[-1] - timedelta(FEWEST_DAYS)
        lately = sum(bool(since and time and time >= since) for time in times)
        most = max(FEWEST_CHECKPOINTS, lately)
        return Diagnosis(self._history.source, comparison, path[-most:], times[-most:])

    def _resolve(self, artifact: str, comparison: Comparison) -> str:
        """Also finds a table that exists only at an earlier checkpoint of the path."""
        undeclared = ArtifactQueries(self._history, comparison).undeclared()
        known = {*undeclared, *self.diagnosis(comparison).profiled}
        return comparison.lineage.resolve(artifact, sorted(known))
