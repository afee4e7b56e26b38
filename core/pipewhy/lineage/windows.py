"""When each candidate changed, as far as observations can say."""

from collections.abc import Iterable, Sequence

import polars as pl

from pipewhy.errors import PipewhyError
from pipewhy.lineage.divergence import CANDIDATE_STATUSES, Divergence, change_status
from pipewhy.lineage.frames import INSTANT, TEXT, conform, smallest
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
    """Windows `(after, until]`, each bound to a candidate of one divergence.

    The old content was last seen at `after`, and the new first at `until`. `clocks` declares the
    clock domains. A null `clock` is an unknown one, and a row without both times has no window.
    """

    def __init__(self, divergence: Divergence, rows: pl.DataFrame, clocks: Iterable[str]) -> None:
        self._clocks = tuple(sorted({clocks} if isinstance(clocks, str) else set(clocks)))
        rows = conform(
            rows, WINDOW_COLUMNS, required=("id", "clock", "after", "until"), what="windows"
        )[list(WINDOW_COLUMNS)].sort("id")
        if rows["id"].has_nulls():
            raise PipewhyError("invalid_window", "A window names no artifact.")
        name = pl.col("id")
        faults = {
            "is not of a candidate": ~name.is_in(divergence.candidates["id"].implode()),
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
        return self._rows.clone()

    @property
    def clocks(self) -> tuple[str, ...]:
        return self._clocks

    def belong_to(self, divergence: Divergence) -> bool:
        own = self._divergence
        return own is divergence or (
            (own.before, own.after) == (divergence.before, divergence.after)
            and own.rows.equals(divergence.rows)
        )


def observed_windows(divergence: Divergence, path: Sequence[Observations]) -> ObservationWindows:
    """Each candidate's window, from the observations along the path from before to after.

    It runs from the last checkpoint that showed the old content to the next that showed other
    content, so a failed read in between widens it. Ends on two clocks give an unknown clock, and
    an end that is not later than the start gives no window.
    """
    if not path or (path[0].checkpoint_id, path[-1].checkpoint_id) != (
        divergence.before,
        divergence.after,
    ):
        raise PipewhyError(
            "invalid_window",
            f"The path must run from {divergence.before!r} to {divergence.after!r}.",
        )
    seen = pl.concat(
        step.rows.select(
            *("status", "fingerprint", "scheme", "observed_at", "clock"),
            id="artifact",
            step=pl.lit(number, pl.UInt32),
            checkpoint=pl.lit(step.checkpoint_id, TEXT),
        )
        for number, step in enumerate(path)
    )
    old = divergence.candidates.select("id", "^before_.*$")
    seen = seen.join(old, on="id").with_columns(change=change_status(after="")).sort("step")
    last_old = seen.filter(change="unchanged").select(
        "id", "clock", old_step="step", after="observed_at", after_checkpoint="checkpoint"
    )
    ends = (
        seen.filter(pl.col("change").is_in(CANDIDATE_STATUSES))
        .join(last_old.unique("id", keep="last"), on="id", suffix="_old", maintain_order="left")
        .filter(pl.col("step") > pl.col("old_step"))
        .unique("id", keep="first")
    )
    one_clock = pl.col("clock").eq_missing(pl.col("clock_old"))
    in_order = pl.col("after") < pl.col("observed_at")
    rows = ends.select(
        "id",
        "after_checkpoint",
        until_checkpoint="checkpoint",
        clock=pl.when(one_clock).then("clock"),
        after=pl.when(in_order).then("after"),
        until=pl.when(in_order).then("observed_at"),
    )
    return ObservationWindows(divergence, rows, rows["clock"].drop_nulls().unique())
