"""Ranks candidates by when they changed. Overlapping or equal windows are never put in order."""

from dataclasses import dataclass

import polars as pl

from pipewhy.errors import PipewhyError
from pipewhy.lineage.change_windows import ObservationWindows
from pipewhy.lineage.divergence import Divergence
from pipewhy.lineage.frames import OwnsFrames, hconcat
from pipewhy.lineage.ids import IdArray, looked_up


@dataclass(frozen=True)
class ClockDomain:
    """The ranking on one `clock`. `earliest` has the candidates that no other precedes."""

    clock: str
    earliest: IdArray

    @property
    def resolved(self) -> bool:
        """Whether exactly one candidate on this clock can be the earliest."""
        return len(self.earliest) == 1


@dataclass(frozen=True)
class Ranking(OwnsFrames):
    """The result of `rank_earliest`.

    Attributes:
        rows: Every candidate, by clock and then by window, with the unranked last. It has the
            window's columns, `earliest`, `best_rank`, `worst_rank` and `timing`: `distinct`,
            `tied`, `overlapping`, `unknown_clock` or `no_window`. Rows with equal windows are
            sorted by id, which says nothing about which changed first.
        domains: The earliest candidates on each clock.
        unranked: The candidates without a window or without a known clock.
    """

    divergence: Divergence
    rows: pl.DataFrame
    domains: tuple[ClockDomain, ...]
    unranked: IdArray

    @property
    def resolved(self) -> bool:
        """Whether one candidate is known to precede all the others."""
        return len(self.domains) == 1 and self.domains[0].resolved and not self.unranked


def rank_earliest(divergence: Divergence, windows: ObservationWindows) -> Ranking:
    """Order the candidates of `divergence` by their `windows`, and return a `Ranking`.

    A precedes B only if both are on the same clock and `A.until <= B.after`.
    """
    if not windows.belong_to(divergence):
        raise PipewhyError("invalid_window", "The windows were bound to another divergence.")
    rows = divergence.candidates["id", "status"]
    rows = hconcat(rows, looked_up(windows.rows, rows["id"]))
    timed = pl.col("after").is_not_null() & pl.col("until").is_not_null()
    rankable = timed & pl.col("clock").is_not_null()
    rankable_rows = rows.filter(rankable)
    ranked = [
        _rank_domain(rankable_rows.filter(clock=each))
        for each in rankable_rows["clock"].unique().sort()
    ]
    unranked = rows.filter(~rankable)
    unranked = unranked.with_columns(
        best_rank=pl.lit(None, pl.Int64),
        worst_rank=pl.lit(None, pl.Int64),
        earliest=pl.lit(False),
        timing=pl.when(timed).then(pl.lit("unknown_clock")).otherwise(pl.lit("no_window")),
    )
    domains = tuple(
        ClockDomain(domain["clock"][0], IdArray(domain.filter("earliest")["id"].sort()))
        for domain in ranked
    )
    return Ranking(divergence, pl.concat([*ranked, unranked]), domains, IdArray(unranked["id"]))


def _rank_domain(rows: pl.DataFrame) -> pl.DataFrame:
    after, until = pl.col("after"), pl.col("until")
    best, worst = pl.col("best_rank"), pl.col("worst_rank")
    # The rows are in the order of their ids already.
    order = rows["after", "until"].with_row_index().sort("after", "until", "index")["index"]
    same = (after == after.shift()) & (until == until.shift())
    return (
        (rows if order.is_sorted() else rows[order])
        .with_columns(
            best_rank=until.sort().search_sorted(after, side="right").cast(pl.Int64) + 1,
            # Every window that starts before this one ends, itself included, could come first.
            worst_rank=after.search_sorted(until, side="left").cast(pl.Int64),
        )
        .with_columns(
            earliest=best == 1,
            timing=pl.when(same | same.shift(-1))
            .then(pl.lit("tied"))
            .when(best < worst)
            .then(pl.lit("overlapping"))
            .otherwise(pl.lit("distinct")),
        )
    )
