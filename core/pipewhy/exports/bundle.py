"""Everything that some exports hold, in memory."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import polars as pl

from pipewhy.declared import Declaration
from pipewhy.lineage.frames import INSTANT, TEXT, Columns, OwnsFrames
from pipewhy.lineage.observations import OBSERVATION_COLUMNS

CHECKPOINT_COLUMNS: Columns = {
    "checkpoint_id": TEXT,
    "parent": TEXT,
    # Its producer wrote a parent that is neither text nor null.
    "invalid_parent": pl.Boolean(),
    "created_at": INSTANT,
    # The whole record as its producer wrote it, in JSON.
    "record": TEXT,
    # Its place in the order of captures; null for a checkpoint that came from an export.
    "capture_number": pl.Int64(),
    # Its observations were removed, and only its record is kept.
    "pruned": pl.Boolean(),
}
EXPORTED_OBSERVATION_COLUMNS: Columns = {"checkpoint": TEXT, **OBSERVATION_COLUMNS}
#: Fields of a record: its store forgets old checkpoints, and it is the store's current one.
MAY_EXPIRE, CURRENT = "pipewhy:parent_may_expire", "pipewhy:current"
ACCEPTANCE_COLUMNS: Columns = {
    "artifact": TEXT,
    "checkpoint_id": TEXT,
    "at": INSTANT,
    "who": TEXT,
    "note": TEXT,
}
OBSERVED_COLUMNS: Columns = {
    "checkpoint_id": TEXT,
    "read": pl.Int64(),
    "failed": pl.Int64(),
    "observed_at": INSTANT,
}


def rows_of(checkpoint_id: str, observations: pl.DataFrame) -> pl.DataFrame:
    """One checkpoint's part of observations that are sorted by checkpoint."""
    ids = observations["checkpoint"]
    start, end = (ids.search_sorted(checkpoint_id, side) for side in ("left", "right"))
    return observations.slice(start, end - start)


@dataclass(frozen=True, eq=False)
class Exports(OwnsFrames):
    """`observations` is sorted by checkpoint. `warnings` says what was left out, and why."""

    declarations: Sequence[Declaration] = ()
    records: pl.DataFrame = field(default_factory=lambda: pl.DataFrame(schema=CHECKPOINT_COLUMNS))
    observations: pl.DataFrame = field(
        default_factory=lambda: pl.DataFrame(schema=EXPORTED_OBSERVATION_COLUMNS)
    )
    warnings: Sequence[str] = ()

    def checkpoints(self) -> pl.DataFrame:
        return self.records

    def observed(self) -> pl.DataFrame:
        return self._observed

    def observations_at(self, checkpoint_id: str) -> pl.DataFrame:
        return rows_of(checkpoint_id, self.observations)

    def declarations_at(self, checkpoint_id: str | None) -> Sequence[Declaration]:
        return self.declarations

    def imported(self) -> Sequence[Declaration]:
        return self.declarations

    def profiles_at(self, checkpoint_id: str) -> Mapping[str, bytes]:
        return {}

    def acceptances(self) -> pl.DataFrame:
        return pl.DataFrame(schema=ACCEPTANCE_COLUMNS)

    def retained_rows(self, name: str) -> pl.DataFrame | None:
        return None

    @cached_property
    def _observed(self) -> pl.DataFrame:
        return summarise(self.observations)


def summarise(observations: pl.DataFrame) -> pl.DataFrame:
    """`OBSERVED_COLUMNS`: how many artifacts each checkpoint read or failed to, and when last."""
    return observations.group_by(checkpoint_id="checkpoint").agg(
        read=(pl.col("status") == "read").sum().cast(pl.Int64),
        failed=(pl.col("status") == "failed").sum().cast(pl.Int64),
        observed_at=pl.col("observed_at").max(),
    )
