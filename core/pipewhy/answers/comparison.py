"""Two checkpoints on one path, compared."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from types import MappingProxyType

import polars as pl

from pipewhy.answers.aligned import Aligned
from pipewhy.answers.source import Source
from pipewhy.declared import Lineage
from pipewhy.lineage import (
    Observations,
    Ranking,
    divergence_candidates,
    impact,
    observed_windows,
    rank_earliest,
)
from pipewhy.lineage.divergence import CANDIDATE_STATUSES
from pipewhy.lineage.frames import OwnsFrames

#: Candidates below no other candidate come first. That is a place in the graph, and no cause.
GROUPS = ("upstream_most", "below", "unknown", "without_table", "unchanged")


class Comparison(OwnsFrames):
    """The graph is the one that stood at `after`."""

    def __init__(self, source: Source, lineage: Lineage, path: Sequence[str]) -> None:
        self.path = tuple(path)
        self.before, self.after = path[0], path[-1]
        self.lineage = lineage
        self._aligned = Aligned(source, lineage, self.after)
        self._captured = self._aligned.captured(self.before, self.after)
        self.old, self.new = self.observations(self.before), self.observations(self.after)
        self.divergence = divergence_candidates(lineage.index, self.old, self.new)

    def observations(self, checkpoint_id: str) -> Observations:
        """What any checkpoint saw, under this comparison's ids."""
        return self._aligned.at(checkpoint_id, self._captured)

    @cached_property
    def ranking(self) -> Ranking:
        steps = [self.observations(step) for step in self.path]
        return rank_earliest(self.divergence, observed_windows(self.divergence, steps))

    @cached_property
    def rows(self) -> pl.DataFrame:
        """The divergence's rows, described, and sorted by their `group` in `GROUPS`."""
        changed = self.divergence.candidates["id"]
        declared = changed.filter(self.lineage.graph.artifacts.encode(changed).is_not_null())
        below = pl.col("id").is_in(impact(self.lineage.index, declared).exposed["id"].implode())
        rows = self.lineage.described(self.divergence.rows)
        for side, observations in (("before", self.old), ("after", self.new)):
            seen = observations.rows.select(
                pl.col("artifact").alias("id"),
                pl.col("rows", "columns", "reason").name.prefix(f"{side}_"),
            )
            rows = rows.join(seen, on="id", how="left")
        status = pl.col("status")
        group = (
            pl.when(status.is_in(CANDIDATE_STATUSES))
            .then(pl.when(below).then(pl.lit("below")).otherwise(pl.lit("upstream_most")))
            .when(status == "unchanged")
            .then(pl.lit("unchanged"))
            .when("has_table")
            .then(pl.lit("unknown"))
            .otherwise(pl.lit("without_table"))
        )
        was, now = (pl.col(f"{side}_columns").list.sort() for side in ("before", "after"))
        return (
            rows.with_columns(
                group=group.cast(pl.Enum(GROUPS)),
                schema_changed=((was != now) & (status != "incomparable")).fill_null(False),
                reason=pl.coalesce("after_reason", "before_reason"),
            )
            .sort("group", pl.col("reason").is_null(), "label")
            .drop("before_columns", "after_columns", "before_reason", "after_reason")
        )

    @cached_property
    def counts(self) -> Mapping[str, int]:
        """How many artifacts each group has, and how many `changed` in any way."""
        counts = dict.fromkeys(GROUPS, 0) | dict(self.rows["group"].value_counts().iter_rows())
        return MappingProxyType({**counts, "changed": counts["upstream_most"] + counts["below"]})
