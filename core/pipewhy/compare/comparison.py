"""Compares two checkpoints on one path: what changed, in what order, and what the checks found."""

from collections.abc import Mapping, Sequence
from functools import cache, cached_property
from types import MappingProxyType
from typing import Any

import polars as pl

from pipewhy.compare.aligned_observations import AlignedObservations
from pipewhy.compare.checks import Checks
from pipewhy.compare.metadata_changes import metadata_changes
from pipewhy.compare.sql_diff import code_change
from pipewhy.graph import PipelineGraph
from pipewhy.graph.applied_config import AppliedConfig
from pipewhy.graph.columns import ColumnGraph
from pipewhy.lineage import (
    Observations,
    Ranking,
    divergence_candidates,
    impact,
    observed_windows,
    rank_earliest,
)
from pipewhy.lineage.divergence import CANDIDATE_STATUSES, UNCERTAIN_STATUSES, change_status
from pipewhy.lineage.downstream_impact import below_another
from pipewhy.lineage.frames import OwnsFrames, compact_constants, hconcat, row_of
from pipewhy.lineage.ids import looked_up
from pipewhy.metrics.profile import Profile
from pipewhy.source import Source

#: An artifact that was not observed is grouped by the first of these metadata changes that it has.
#: `signs`, a name that the JSON output fixes, stands for any other kind.
METADATA_GROUPS = ("added", "removed", "rewired", "code", "signs")
#: `upstream_most` candidates have no candidate upstream. That does not make them the cause.
GROUPS = ("upstream_most", "below", *METADATA_GROUPS, "unknown", "without_table", "unchanged")


class Comparison(OwnsFrames):
    """The comparison of the first and last checkpoints of `path`, under the lineage at `after`.

    `exported` is the exported lineage at each of the two, and `metadata_changes` lists the
    differences between them.
    """

    def __init__(
        self,
        source: Source,
        rules: AppliedConfig,
        path: Sequence[str],
        exported: tuple[PipelineGraph, PipelineGraph],
    ) -> None:
        self.path = tuple(path)
        self.before, self.after = path[0], path[-1]
        self.rules, self.lineage = rules, rules.lineage
        self._aligned = AlignedObservations(source, self.lineage, self.after)
        self._captured = self._aligned.captured(self.before, self.after)
        self.old, self.new = self.observations(self.before), self.observations(self.after)
        self.exported, self.metadata_changes = exported, metadata_changes(*exported)
        #: The earlier name, kept for programs that use it.
        self.signs = self.metadata_changes
        self.columns = ColumnGraph(rules, self.new.columns_of)
        self._profiles = cache(source.profiles_at)
        self.checks = Checks(source, rules, self.new)
        self.divergence = divergence_candidates(
            self.lineage.index, self.old, self.new, self.checks.results
        )

    @property
    def is_observed(self) -> bool:
        return bool(self.old.rows.height or self.new.rows.height)

    def observations(self, checkpoint_id: str) -> Observations:
        """The observations of any checkpoint, under this comparison's artifact ids."""
        return self._aligned.at(checkpoint_id, self._captured)

    def lineage_with(self, artifact_id: str) -> PipelineGraph:
        """The graph, or the earlier one for an artifact that has been removed from it."""
        old, is_gone = self.exported[0], artifact_id not in self.lineage.graph.artifacts
        return old if is_gone and artifact_id in old.graph.artifacts else self.lineage

    def label(self, artifact_id: str) -> str:
        return self.lineage_with(artifact_id).label(artifact_id)

    def below(self, artifact_id: str) -> pl.DataFrame:
        """The artifacts downstream of this one, with their labels, kinds and owners."""
        lineage = self.lineage_with(artifact_id)
        starts = [artifact_id] if artifact_id in lineage.graph.artifacts else []
        return lineage.described(impact(lineage.index, starts).exposed)

    def row(self, artifact_id: str) -> dict[str, Any] | None:
        """The artifact's row in `rows`, or None."""
        return row_of(self.rows, artifact_id)

    def code_change(self, artifact_id: str) -> tuple[str, list[str]]:
        """Which SQL changed, `code` or `compiled`, and the lines of its unified diff."""
        return code_change(*self.exported, artifact_id)

    def profiles(self, artifact_id: str) -> list[Profile]:
        """The artifact's profiles before and after, leaving out any that is missing."""
        stored = (
            self._profiles(side.checkpoint_id).get((side.of(artifact_id) or {}).get("table") or "")
            for side in (self.old, self.new)
        )
        return [Profile.decode(data) for data in stored if data]

    @cached_property
    def ranking(self) -> Ranking:
        return rank_earliest(self.divergence, observed_windows(self.divergence, self._steps))

    @cached_property
    def reverted(self) -> pl.Series:
        """The artifacts that changed within the range and then changed back."""
        if len(self.path) < 3:
            return pl.Series("artifact", dtype=pl.String)
        sides = ("status", "fingerprint", "scheme")
        old = self.old.rows.select("artifact", pl.col(sides).name.prefix("before_"))
        seen = pl.concat(step.rows["artifact", *sides] for step in self._steps)
        change = change_status(after="")
        back = (change == "unchanged") & (
            change.is_in(CANDIDATE_STATUSES).cum_max().over("artifact")
        )
        found = seen.join(old, on="artifact", maintain_order="left").filter(back)
        return found["artifact"].unique().sort()

    @cached_property
    def _steps(self) -> list[Observations]:
        return [self.observations(step) for step in self.path]

    @cached_property
    def rows(self) -> pl.DataFrame:
        """The divergence's rows with display columns, sorted by their `group` in `GROUPS`."""
        rows = self.lineage.described(self.divergence.rows)
        if (gone := self.metadata_changes.filter(kind="removed").select("id")).height:
            gone = self.exported[0].described(gone.join(rows, on="id", how="anti"))
            unknown = gone.with_columns(status=pl.lit("unknown"), uncertainty=["not_observed"])
            rows = pl.concat([rows, unknown], how="diagonal")
        ids, codes = rows["id"], self.lineage.graph.artifacts.encode(rows["id"])

        def below(chosen: pl.Series) -> pl.Series:
            starts = codes.filter(chosen).drop_nulls().to_numpy()
            return (
                pl.Series(below_another(self.lineage.index, starts)).gather(codes).fill_null(False)
            )

        for side, observations in (("before", self.old), ("after", self.new)):
            seen = looked_up(observations.rows["artifact", "rows", "columns", "reason"], ids)
            rows = hconcat(rows, seen.select(pl.all().name.prefix(f"{side}_")))
        metadata = (
            self.metadata_changes.filter(pl.col("kind") != "same_count")
            .group_by("id")
            .agg(signs="kind")
        )
        for more in (self._check_outcomes(), metadata):
            rows = hconcat(rows, looked_up(more.sort("id"), ids))
        below_change = below(rows["status"].is_in(CANDIDATE_STATUSES))
        status = pl.col("status")
        first_kind = (
            pl.when(pl.col("signs").list.contains(kind)).then(pl.lit(kind))
            for kind in METADATA_GROUPS
        )
        group = (
            pl.when(status.is_in(CANDIDATE_STATUSES))
            .then(pl.when(below_change).then(pl.lit("below")).otherwise(pl.lit("upstream_most")))
            .when(status == "unchanged")
            .then(pl.lit("unchanged"))
            .when(pl.col("signs").is_not_null() & pl.col("after_status").is_null())
            .then(pl.coalesce(*first_kind, pl.lit("signs")))
            .when("has_table")
            .then(pl.lit("unknown"))
            .otherwise(pl.lit("without_table"))
        )
        unread = codes.filter(rows["status"].is_in(UNCERTAIN_STATUSES) & rows["has_table"])
        below_unread = pl.Series(self.lineage.index.below(unread.drop_nulls().to_numpy()))
        rows = rows.with_columns(
            group=group.cast(pl.Enum(GROUPS)),
            below_unread=below_unread.gather(codes).fill_null(False),
            schema_changed=pl.col("id").is_in(_schema_changed(rows).implode()),
            reason=pl.coalesce("after_reason", "before_reason"),
        ).drop("before_columns", "after_columns", "before_reason", "after_reason")
        # Drop these before the sort copies them. The divergence still has them.
        rows = rows.drop(f"{s}_{n}" for s in ("before", "after") for n in ("fingerprint", "scheme"))
        return compact_constants(rows).sort("group", pl.col("reason").is_null(), "label")

    def _check_outcomes(self) -> pl.DataFrame:
        """For each artifact, the outcomes of the `checks` at its edges."""
        found = [(end, c.outcome) for c in self.checks.results for end in (c.source, c.target)]
        outcomes = pl.DataFrame(found, schema={"id": pl.String, "checks": pl.String}, orient="row")
        return outcomes.group_by("id").agg(pl.col("checks").unique().sort())

    @cached_property
    def counts(self) -> Mapping[str, int]:
        """The size of each group, plus `changed` and `with_signs` (only metadata changed)."""
        counts = dict.fromkeys(GROUPS, 0) | dict(self.rows["group"].value_counts().iter_rows())
        metadata_only = sum(counts[group] for group in METADATA_GROUPS)
        changed = counts["upstream_most"] + counts["below"]
        return MappingProxyType({**counts, "changed": changed, "with_signs": metadata_only})


def _schema_changed(rows: pl.DataFrame) -> pl.Series:
    """The ids whose column names or types differ. An all-null column matches any type."""
    both = (
        rows["id", "status", "before_columns", "after_columns"]
        .drop_nulls()
        .filter(
            pl.col("status") != "incomparable", pl.col("before_columns") != pl.col("after_columns")
        )
    )
    was, now = (
        both.select("id", column=f"{side}_columns").explode("column").unnest("column")
        for side in ("before", "after")
    )
    old, new = pl.col("type"), pl.col("type_right")
    paired = was.join(now, on=["id", "name"], how="full", coalesce=True)
    return paired.filter(((old != new) & (old != "Null") & (new != "Null")).fill_null(True))["id"]
