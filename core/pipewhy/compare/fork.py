"""Compares two branches of checkpoints, each with their common ancestor and not with each other."""

from collections.abc import Sequence
from functools import cached_property
from typing import Protocol

import polars as pl

from pipewhy.compare.comparison import Comparison
from pipewhy.lineage.divergence import CANDIDATE_STATUSES
from pipewhy.lineage.frames import OwnsFrames

FORK_GROUPS = ("apart", "left", "right", "alike", "unknown", "neither")


class _Suspect(Protocol):
    @property
    def id(self) -> str: ...

    @property
    def inherited(self) -> tuple[str, ...]: ...


class _Verdict(Protocol):
    @property
    def suspects(self) -> Sequence[_Suspect]: ...


class Fork(OwnsFrames):
    def __init__(self, left: Comparison, right: Comparison) -> None:
        self.ancestor, self.left, self.right = left.before, left, right

    @cached_property
    def rows(self) -> pl.DataFrame:
        """Each artifact with its status on the `left` and `right`, sorted by its `group`.

        The status `signs` means that only its metadata is known to have changed.
        """
        left, right = pl.col("left"), pl.col("right")
        moved_left, moved_right = (
            side.is_in([*CANDIDATE_STATUSES, "signs"]) for side in (left, right)
        )
        same_end = (
            (left == right) & (left != "signs") & pl.col("end").eq_missing(pl.col("end_right"))
        )
        group = (
            pl.when(moved_left & moved_right)
            .then(pl.when(same_end).then(pl.lit("alike")).otherwise(pl.lit("apart")))
            .when(moved_left)
            .then(pl.lit("left"))
            .when(moved_right)
            .then(pl.lit("right"))
            .when((left == "unchanged") & (right == "unchanged"))
            .then(pl.lit("neither"))
            .otherwise(pl.lit("unknown"))
        )
        both = _side(self.left, "left").join(
            _side(self.right, "right"), "id", "full", coalesce=True
        )
        rows = both.with_columns(left.fill_null("unknown"), right.fill_null("unknown")).select(
            "id", left, right, label=pl.coalesce("label", "label_right"), group=group
        )
        return rows.with_columns(pl.col("group").cast(pl.Enum(FORK_GROUPS))).sort("group", "label")

    def marked(self, left: _Verdict | None, right: _Verdict | None) -> pl.DataFrame:
        """`rows`, with the status `unusual` where a verdict says so. Suspects lead each group."""
        rows, origins = self.rows, []
        for side, found in (("left", left), ("right", right)):
            suspects = found.suspects if found else ()
            origins += [each.id for each in suspects]
            is_unusual = pl.col("id").is_in(
                [n for each in suspects for n in (each.id, *each.inherited)]
            )
            rows = rows.with_columns(
                pl.when(is_unusual).then(pl.lit("unusual")).otherwise(side).alias(side)
            )
        is_usual = (pl.col("left") != "unusual") & (pl.col("right") != "unusual")
        return rows.sort("group", ~pl.col("id").is_in(origins), is_usual, "label")


def _side(comparison: Comparison, name: str) -> pl.DataFrame:
    has_metadata_change = pl.col("signs").is_not_null() & (pl.col("status") == "unknown")
    status = pl.when(has_metadata_change).then(pl.lit("signs")).otherwise("status").alias(name)
    ends = comparison.divergence.rows.select("id", end="after_fingerprint")
    return comparison.rows.select("id", "label", status).join(ends, on="id", how="left")
