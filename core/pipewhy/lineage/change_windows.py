"""The time window in which each candidate changed, from the observations on either side of it."""

from collections.abc import Iterable, Sequence

import polars as pl

from pipewhy.errors import PipewhyError
from pipewhy.lineage.divergence import CANDIDATE_STATUSES, Divergence, change_status
from pipewhy.lineage.frames import (
    INSTANT,
    TEXT,
    compact_constants,
    conform,
    hconcat,
    smallest,
    sorted_by,
)
from pipewhy.lineage.ids import looked_up
from pipewhy.lineage.observations import Observations

WINDOW_COLUMNS: dict[str, pl.DataType] = {
    "id": TEXT,
    "clock": TEXT,
    "after": INSTANT,
    "until": INSTANT,
    "after_checkpoint": TEXT,
    "until_checkpoint": TEXT,
}


class ObservationWindows:
    """The time window `(after, until]` in which each candidate of a divergence changed.

    The old content was last seen at `after`, and the new content was first seen at `until`.

    Args:
        divergence: The comparison whose candidates these are.
        rows: `id`, `clock`, `after` and `until`, and optionally `after_checkpoint` and
            `until_checkpoint`. A null `clock` is unknown. A row that lacks a time has no window.
        clocks: The names of the clocks that `rows` may use.
    """

    def __init__(self, divergence: Divergence, rows: pl.DataFrame, clocks: Iterable[str]) -> None:
        self._clocks = tuple(sorted({clocks} if isinstance(clocks, str) else set(clocks)))
        rows = conform(
            rows, WINDOW_COLUMNS, required=("id", "clock", "after", "until"), what="windows"
        )
        rows = sorted_by(compact_constants(rows[list(WINDOW_COLUMNS)]), "id")
        if rows["id"].has_nulls():
            raise PipewhyError("invalid_window", "A window names no artifact.")
        name = pl.col("id")
        statuses = looked_up(divergence.rows["id", "status"], rows["id"])["status"]
        faults = {
            "does not belong to a candidate": ~pl.lit(
                statuses.is_in(CANDIDATE_STATUSES).fill_null(False)
            ),
            "is given twice": name == name.shift(),
            "is on a clock that was not declared": ~pl.col("clock").is_in(self._clocks),
            "does not end after it starts": pl.col("until") <= pl.col("after"),
        }
        for cause, where in faults.items():
            if (artifact := smallest(rows, where, "id")) is not None:
                raise PipewhyError("invalid_window", f"The window for {artifact!r} {cause}.")
        self._divergence = divergence
        self._rows = rows

    @property
    def rows(self) -> pl.DataFrame:
        """The windows, sorted by `id`."""
        return self._rows.clone()

    @property
    def clocks(self) -> tuple[str, ...]:
        """The names of the declared clocks, sorted."""
        return self._clocks

    def belong_to(self, divergence: Divergence) -> bool:
        """Return whether these windows were made for this divergence, or for an equal one."""
        own = self._divergence
        return own is divergence or (
            (own.before, own.after) == (divergence.before, divergence.after)
            and own.rows.equals(divergence.rows)
        )


def observed_windows(divergence: Divergence, path: Sequence[Observations]) -> ObservationWindows:
    """Work out when each candidate of `divergence` changed, and return the windows.

    `path` has the observations of each checkpoint from `divergence.before` to `divergence.after`. A
    window runs from the last checkpoint that showed the old content to the next one that showed
    other content, so a failed read in between widens it. If its ends are on different clocks, its
    clock is unknown. If its end is not after its start, there is no window.
    """
    if not path or (path[0].checkpoint_id, path[-1].checkpoint_id) != (
        divergence.before,
        divergence.after,
    ):
        raise PipewhyError(
            "invalid_window",
            f"The path must run from {divergence.before!r} to {divergence.after!r}.",
        )
    ends = divergence.candidates.select("id", "^before_.*$").with_columns(
        pl.lit(None, dtype).alias(side + name)
        for side in ("old_", "new_")
        for name, dtype in (("checkpoint", TEXT), ("observed_at", INSTANT), ("clock", TEXT))
    )
    is_old = pl.col("change") == "unchanged"
    is_first_new = pl.col("change").is_in(CANDIDATE_STATUSES) & pl.col("new_checkpoint").is_null()
    for step in path:
        seen = step.rows["artifact", "status", "fingerprint", "scheme", "observed_at", "clock"]
        now = hconcat(ends, looked_up(seen, ends["id"])).with_columns(
            change=change_status(after=""), checkpoint=pl.lit(step.checkpoint_id, TEXT)
        )
        ends = now.with_columns(
            expression.alias(side + name)
            for name in ("checkpoint", "observed_at", "clock")
            for side, expression in (
                ("old_", pl.when(is_old).then(name).otherwise("old_" + name)),
                ("new_", pl.when(is_first_new).then(name).when(~is_old).then("new_" + name)),
            )
        )[ends.columns]
    one_clock = pl.col("old_clock").eq_missing(pl.col("new_clock"))
    in_order = pl.col("old_observed_at") < pl.col("new_observed_at")
    rows = ends.drop_nulls(["old_checkpoint", "new_checkpoint"]).select(
        "id",
        after_checkpoint="old_checkpoint",
        until_checkpoint="new_checkpoint",
        clock=pl.when(one_clock).then("new_clock"),
        after=pl.when(in_order).then("old_observed_at"),
        until=pl.when(in_order).then("new_observed_at"),
    )
    return ObservationWindows(divergence, rows, rows["clock"].drop_nulls().unique())
