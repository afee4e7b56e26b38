"""What a table gained between two captures, beside the same hours of earlier days."""

from functools import cached_property

import numpy as np
import polars as pl

from pipewhy.triage.forecast import Array
from pipewhy.triage.loads import MOST_JITTER, Loads

#: How many days back the same hours are looked at: nine of each weekday.
DAYS_BACK = 63


class Schedule:
    def __init__(self, loads: Loads) -> None:
        self._loads, days = loads, loads.days
        self._back = np.arange(DAYS_BACK, -1, -1)[:, None]
        wanted = days - self._back
        after = np.searchsorted(days, wanted, side="right").clip(1, len(days)) - 1
        other = np.minimum(after + 1, len(days) - 1)
        nearest = np.where(
            np.abs(days[other] - wanted) < np.abs(days[after] - wanted), other, after
        )
        #: For each number of days back, down to none, the capture at each one's time of day, or -1.
        self.earlier = np.where(np.abs(days[nearest] - wanted) <= loads.jitter, nearest, -1)
        self.earlier[-1] = np.arange(len(days))
        week = self.earlier[-8:-1]
        regular = (week >= 0).any(axis=0) | np.isin(np.arange(len(days)), week)
        #: A rerun at another time of day is not one of the schedule's captures.
        self.is_regular = regular | (regular.mean() < 0.5)
        unknown = np.isnan(loads.gains)
        self._totals = [
            np.cumsum(each, axis=1)
            for each in (np.where(unknown, 0, loads.gains), loads.loaded, unknown)
        ]

    def between(self, tables: Array, starts: Array, ends: Array) -> tuple[Array, Array, Array]:
        """For each day back and table: the rows gained, the loads, and the rows dated then.

        The first two are NaN unless both ends were captured, and the last without periods.
        """
        first, last = self.earlier[:, starts], self.earlier[:, ends]
        gained, loaded, unknown = (
            each[tables, last] - each[tables, first] for each in self._totals
        )
        read = self._loads.read
        seen = (
            (first >= 0)
            & (last > first)
            & read[tables, first]
            & read[tables, last]
            & (unknown == 0)
        )
        days = self._loads.days
        dated = self._dated(tables, days[ends] - days[starts], days[ends])
        return np.where(seen, gained, np.nan), np.where(seen, loaded, np.nan), dated

    @cached_property
    def arrivals(self) -> tuple[Array, Array]:
        """For each table: how many days after a period its rows come, and the periods in a load."""
        loads, gain = self._loads, pl.col("rows") - pl.col("before")
        first = np.maximum(loads.first_with_periods, loads.start)
        later = loads.periods.filter(
            pl.col("place") > first[loads.periods["table"].to_numpy()], gain > 0
        )
        main = pl.col("period").filter(gain >= gain.max() / 2).max()
        each = later.group_by("table", "place").agg(main, new=(pl.col("before") == 0).sum())
        usual = (
            each.with_columns(lag=loads.days[each["place"].to_numpy()] - each["period"].to_numpy())
            .group_by("table")
            .agg(pl.col("lag", "new").median())
        )
        found = np.full((2, len(loads.names)), np.nan)
        found[:, usual["table"].to_numpy()] = usual["lag", "new"].to_numpy().T
        found[:, ~loads.has_periods] = np.nan
        return found[0], found[1]

    @cached_property
    def _running_rows(self) -> Array:
        """For each table and number of days before its newest period, the rows from then on."""
        loads = self._loads
        counts = loads.periods.filter(pl.col("rows") > 0)
        tables = counts["table"].to_numpy()
        age = np.minimum(loads.newest[tables, -1] - counts["period"].to_numpy(), 2 * DAYS_BACK)
        rows, oldest = (
            np.zeros((len(loads.names), 2 * DAYS_BACK + 1)),
            np.zeros(len(loads.names), int),
        )
        rows[tables, age] = counts["rows"].to_numpy()
        np.maximum.at(oldest, tables, age)
        # The oldest period may be cut off, and nothing is known before it.
        rows[np.arange(rows.shape[1]) >= oldest[:, None]] = np.nan
        return np.pad(rows.cumsum(axis=1), ((0, 0), (1, 0)))

    def _dated(self, tables: Array, spans: Array, ends: Array) -> Array:
        """The tables hold their own past: the rows of the days that such a load would have had."""
        lag, whole_days = self.arrivals[0][tables], np.rint(spans).astype(int)
        fits = ~np.isnan(lag) & (whole_days > 0) & (np.abs(spans - whole_days) < MOST_JITTER)
        age = (
            self._loads.newest[tables, -1]
            - np.rint(ends - np.nan_to_num(lag)).astype(int)
            + self._back
        )
        running, most = self._running_rows, 2 * DAYS_BACK + 1
        rows = (
            running[tables, (age + whole_days).clip(0, most)] - running[tables, age.clip(0, most)]
        )
        return np.where(fits & (self._back > 0), rows, np.nan)
