"""Plain observations: the fingerprint of each artifact at each checkpoint."""

from collections.abc import Sequence
from dataclasses import replace

import polars as pl

from pipewhy.exports.plain.table import PlainTable, error_at, stack, text_columns, with_times
from pipewhy.lineage.observations import READ_STATUSES
from pipewhy.source import EXPORTED_OBSERVATION_COLUMNS


def observations(tables: Sequence[PlainTable]) -> pl.DataFrame:
    """Sorted by checkpoint and artifact. Equal rows count once, and unequal ones are an error."""
    columns = list(EXPORTED_OBSERVATION_COLUMNS)
    if not tables:
        return pl.DataFrame(schema=EXPORTED_OBSERVATION_COLUMNS)
    rows = stack([_observations(table) for table in tables], "observations")
    rows = rows.unique(columns, keep="first", maintain_order=True)
    rows = rows.sort("checkpoint", "artifact", maintain_order=True)
    conflicts = rows.filter(~pl.struct("checkpoint", "artifact").is_first_distinct())
    if conflicts.height:
        checkpoint, artifact = conflicts["checkpoint", "artifact"].row(0)
        cause = f"{artifact!r} has another, different observation at {checkpoint!r}"
        raise error_at(conflicts, 0, tables, "duplicate_observation", cause)
    return rows[columns]


def _observations(table: PlainTable) -> PlainTable:
    table = with_times(text_columns(table, "checkpoint", "artifact"), "observed_at")
    status, clock = pl.col("status"), pl.col("clock")
    implied = pl.when(pl.col("fingerprint").is_null()).then(pl.lit("not_read"))
    spelled = status.str.strip_chars().str.to_lowercase().str.replace_all(r"[ -]", "_")
    folded_clock = clock.str.to_lowercase()
    rows = table.rows.with_columns(
        status=pl.coalesce(spelled, implied, pl.lit("read")),
        clock=pl.when((folded_clock == "utc") | (clock.is_null() & pl.col("zoned")))
        .then(pl.lit("utc"))
        .when(folded_clock != "unknown")
        .then(clock),
    )
    table = replace(table, rows=rows)
    table.refuse(
        ~status.is_in(READ_STATUSES),
        "invalid_observation",
        "the status {status!r} is not read, absent, failed or not_read",
    )
    table.refuse(
        (status == "read") & pl.col("fingerprint").is_null(),
        "invalid_observation",
        "{artifact!r} was read but has no fingerprint",
    )
    return table
