"""What a fault did to a table's figures: observed against expected, from the stored metrics."""

import warnings
from collections.abc import Collection, Iterator
from typing import Literal, NamedTuple

import msgspec
import numpy as np
import polars as pl

from pipewhy.explain.diagnosis import Diagnosis
from pipewhy.explain.stored_table import as_of
from pipewhy.metrics import Metrics
from pipewhy.metrics.column_roles import aggregate_for
from pipewhy.triage.forecast import Array
from pipewhy.triage.sentences import as_date

#: A new day is expected to be like the median of its weekday in so many good weeks.
_WEEKS = 3
#: An effect is clear beyond so many standard deviations, and this share of what was expected.
_CLEAR, _LEAST = 3, 0.005
#: A day that was this old at the last good capture got no more late rows.
_SETTLED = 4
#: Outside the fault's own dates, a settled day counts if it changed by this share.
_MUCH = 0.25
#: The calendar that is looked at: room for the periods of a weekly table.
_MOST_DAYS = 500


class Effect(msgspec.Struct, frozen=True):
    """One figure of one table. Without a `column` it is the count of rows."""

    id: str
    label: str
    column: str | None
    aggregate: Literal["count", "sum", "mean"]
    #: Over its `days`, over what the table `gained` since it was last good, or over the `whole`.
    over: Literal["days", "gained", "whole"]
    observed: float
    expected: float
    #: The standard deviation of `expected`.
    spread: float
    days: tuple[str, ...] = ()

    @property
    def share(self) -> float | None:
        """The difference, as a share of what was expected."""
        return (self.observed - self.expected) / abs(self.expected) if self.expected else None

    @property
    def is_clear(self) -> bool:
        """Whether the difference is beyond the figure's usual ups and downs."""
        least = max(_CLEAR * self.spread, _LEAST * abs(self.expected))
        return abs(self.observed - self.expected) > least


class Period(NamedTuple):
    """The places at which a fault began and is judged, and its first and last day."""

    since: int
    place: int
    days: tuple[int, int] | None


def effects(diagnosis: Diagnosis, ids: Collection[str], period: Period) -> list[Effect]:
    """Of each table's rows and of each of its quantities."""
    versions = diagnosis.metrics_of(ids)
    versions = Metrics(versions.tables, versions.columns, versions.segments.clear())
    read = versions.tables.filter(place=period.place)["table"]
    versions = versions.of_tables(read.to_list())
    with warnings.catch_warnings(), np.errstate(all="ignore"):
        # A series without good days has no median.
        warnings.simplefilter("ignore", RuntimeWarning)
        dated = list(_by_day(diagnosis, versions, period)) if period.days else []
        known = {(each.id, each.column) for each in dated}
        undated = _by_capture(diagnosis, versions, period)
        return [*dated, *(each for each in undated if (each.id, each.column) not in known)]


def _figures(columns: pl.DataFrame) -> pl.DataFrame:
    names = columns["column"].drop_nulls().unique()
    quantities = [each for each in names if aggregate_for(each)]
    averages = [each for each in names if aggregate_for(each) == "mean"]
    is_quantity = (pl.col("kind") == "number") & pl.col("column").is_in(quantities)
    is_mean = pl.col("column").is_in(averages).fill_null(False)
    value = pl.when(is_mean).then(pl.col("sum") / pl.col("count")).otherwise("sum")
    return columns.filter(pl.col("column").is_null() | is_quantity).with_columns(
        is_mean=is_mean, value=pl.when(pl.col("column").is_null()).then("rows").otherwise(value)
    )


def _by_day(diagnosis: Diagnosis, versions: Metrics, period: Period) -> Iterator[Effect]:
    assert period.days
    sides = [
        _figures(as_of(versions, place).columns.drop_nulls("period"))
        for place in (period.place, period.since - 1, period.since - 2)
    ]
    series = pl.concat(sides).unique(["table", "column"]).sort("table", "column")
    series = series.select("table", "column", "is_mean").with_row_index("n")
    if series.is_empty():
        return
    every = pl.concat(sides)["period"].to_numpy()
    last = max(every.max(), period.days[1])
    days = np.arange(max(every.min(), last - _MOST_DAYS), last + 1)
    now, before, earlier = (_grid(series, each, days) for each in sides)
    is_mean = series["is_mean"].to_numpy()[:, None]

    def newest(grid: Array) -> Array:
        return np.asarray(np.where(np.isnan(grid), -1, days).max(axis=1, keepdims=True))

    def filled(grid: Array, up_to: Array) -> Array:
        """Within a table's days, a day without rows sums to zero."""
        has_begun = np.logical_or.accumulate(~np.isnan(grid), axis=1)
        return np.where(np.isnan(grid) & has_begun & (days <= up_to) & ~is_mean, 0, grid)

    was_read = newest(before) >= 0
    step = np.nanmedian(np.diff(np.sort(np.where(np.isnan(now), np.nan, days))), axis=1)[:, None]
    step = np.nan_to_num(step, nan=1)
    then, today = (diagnosis.day_at(max(each, 0)) for each in (period.since - 1, period.place))
    waited = round(today - then) if then and today else period.place - period.since + 1
    due = np.maximum(newest(now), was_read * (newest(before) + waited))
    # The first day of which no good figure is known.
    is_closed = newest(before) + step <= (then or np.inf)
    unknown_from = np.where(was_read, newest(before) + is_closed, period.days[0])
    good = filled(np.where(was_read, before, now), unknown_from - 1)
    good[np.broadcast_to(days >= unknown_from, good.shape)] = np.nan
    # A row that was only just gone is no day without rows.
    oldest = np.where(np.isnan(now), np.inf, days).min(axis=1, keepdims=True)
    is_kept = (days >= oldest) | (days >= period.days[0])
    now = np.where(was_read & ~np.isnan(good) & np.isnan(now) & ~is_mean, 0, filled(now, due))

    forecast, noise = _forecast(good, days, unknown_from)
    is_settled = was_read & (days <= newest(before) - _SETTLED)
    # A day that was far from full at the last good capture was still filling.
    is_known = was_read & ~np.isnan(good) & (is_settled | ~(good < (1 - _MUCH) * forecast))
    expected = np.where(is_known, good, np.where(step <= 7, forecast, np.nan))
    noise = np.where(is_known, np.where(is_settled, 0, noise / _CLEAR), noise)
    gap = np.abs(now - expected)
    is_inside = (days + step > period.days[0]) & (days <= period.days[1])
    counts = is_inside | (is_settled & (gap > _MUCH * np.abs(expected)))
    counts &= ~np.isnan(gap) & is_kept & (days + step <= (today or np.inf)) & (days <= due)
    # A table whose old days change at every load, as one of customers does, is not dated by them.
    revised = np.nansum(np.abs(before - earlier) * is_settled, axis=1, keepdims=True)
    counts &= ~(revised > _MUCH * np.nanmedian(np.abs(before), axis=1, keepdims=True))
    largest = np.where(counts, gap, 0).max(axis=1, keepdims=True)
    has_moved = counts & (gap > _LEAST * np.abs(expected)) & ((gap > noise) | (gap > largest / 2))
    counts = np.where(has_moved.any(axis=1, keepdims=True), has_moved, counts)

    size = np.where(is_mean[:, 0], counts.sum(axis=1), 1)
    seen, usual, variance = (np.where(counts, e, 0).sum(axis=1) for e in (now, expected, noise**2))
    for n, name, column, averages in series.filter(counts.any(axis=1))[
        "n", "table", "column", "is_mean"
    ].iter_rows():
        yield Effect(
            name,
            diagnosis.lineage.label(name),
            column,
            "mean" if averages else "sum" if column else "count",
            "days",
            float(seen[n] / size[n]),
            float(usual[n] / size[n]),
            float(np.sqrt(variance[n]) / size[n]),
            tuple(map(as_date, days[counts[n]].tolist())),
        )


def _grid(series: pl.DataFrame, figures: pl.DataFrame, days: Array) -> Array:
    rows = figures.filter(pl.col("period") >= days[0])
    rows = rows.join(series, ["table", "column"], nulls_equal=True)
    grid = np.full((series.height, len(days)), np.nan)
    grid[rows["n"].to_numpy(), rows["period"].to_numpy() - days[0]] = rows["value"].to_numpy()
    return grid


def _forecast(good: Array, days: Array, unknown_from: Array) -> tuple[Array, Array]:
    """Each day's figure from the good days before it, and each series' usual error."""
    # The oldest day may be cut off, or hold a backfill.
    is_oldest = np.cumsum(~np.isnan(good), axis=1) == 1
    padded = np.pad(np.where(is_oldest, np.nan, good), ((0, 0), (1, 0)), constant_values=np.nan)

    def at(wanted: Array) -> Array:
        return np.take_along_axis(padded, (wanted - days[0] + 1).clip(0, len(days)), axis=1)

    weeks_ahead = ((days - unknown_from) // 7).clip(0)
    by_weekday = np.nanmedian([at(days - 7 * (weeks_ahead + n + 1)) for n in range(_WEEKS)], axis=0)
    lately = unknown_from - np.arange(7 * _WEEKS, 0, -1)
    level = np.nanmedian(at(lately), axis=1, keepdims=True)
    errors = [np.abs(at(lately) - each) for each in (at(lately - 7), level)]
    # Half of a normal error's sizes lie below two thirds of its deviation.
    weekly, daily = (
        1.5 * np.nanmedian(np.where(at(lately) == 0, np.nan, each), axis=1, keepdims=True)
        for each in errors
    )
    noise = np.nan_to_num(np.where(np.isnan(weekly), daily, weekly), nan=0)
    return np.where(np.isnan(by_weekday), level, by_weekday), noise


def _by_capture(diagnosis: Diagnosis, versions: Metrics, period: Period) -> Iterator[Effect]:
    """A table without whole days is expected to move on as it did from capture to capture."""
    totals = _figures(versions.columns.filter(pl.col("period").is_null()))
    counts = versions.tables.select("table", "place", is_mean=False, value=pl.col("rows") * 1.0)
    figures = pl.concat([totals.select("column", *counts.columns), counts], how="diagonal")
    # A total is stored only where its table changed.
    figures = (
        figures.select("table", "column", "is_mean")
        .unique()
        .join(versions.tables["table", "place"], "table")
        .join(figures.drop("is_mean"), ["table", "column", "place"], "left", nulls_equal=True)
        .filter(pl.col("place") <= period.place)
        .sort("table", "column", "place")
    )
    value, is_good = pl.col("value").forward_fill(), pl.col("place") < period.since
    gains = value.diff().filter(is_good).drop_nulls().tail(7 * _WEEKS)
    found = figures.group_by("table", "column", "is_mean", maintain_order=True).agg(
        now=value.last(),
        before=value.filter(is_good).last(),
        gain=gains.median().fill_null(0),
        noise=gains.std(),
        steps=(~is_good).sum(),
    )
    for name, column, is_mean, now, before, gain, noise, steps in (
        found.fill_nan(None).drop_nulls(["now", "before"]).iter_rows()
    ):
        noise = abs(before) * _MUCH / _CLEAR if noise is None else noise
        grows = not is_mean and abs(gain) > noise and abs(now) > abs(before) * (1 - _LEAST)
        yield Effect(
            name,
            diagnosis.lineage.label(name),
            column,
            "mean" if is_mean else "sum" if column else "count",
            "gained" if grows else "whole",
            now - before * grows,
            gain * steps + before * (not grows),
            noise * steps**0.5,
        )
