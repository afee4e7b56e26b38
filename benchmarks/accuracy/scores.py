"""The three figures, in per cent."""

import polars as pl

TWO_FAULTS = "two at once"


def with_marks(rows: pl.DataFrame) -> pl.DataFrame:
    """Each mark is null for the cases that it is not about."""
    faulty = pl.col("kind") != "healthy"
    named_it = pl.col("named").eq_missing(pl.col("origin"))
    return rows.with_columns(
        pl.when(faulty)
        .then(named_it & pl.col("named_since").eq_missing(pl.col("since")))
        .alias("right"),
        pl.when(faulty).then((pl.col("verdict") == "suspect") & ~named_it).alias("wrong suspect"),
        pl.when(~faulty)
        .then(pl.col("verdict").is_in(["suspect", "ambiguous"]))
        .alias("false alarm"),
        (pl.col("history") >= 14).alias("long history"),
    )


def scores(rows: pl.DataFrame, by: str) -> pl.DataFrame:
    return (
        rows.group_by(by)
        .agg(
            pl.col("right", "wrong suspect", "false alarm").mean().mul(100).round(1),
            faulty=pl.col("right").count(),
            healthy=pl.col("false alarm").count(),
        )
        .sort(by)
    )
