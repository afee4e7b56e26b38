"""Judges the values in each column against their forecasts, and tells breaks from drift."""

import calendar
import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from pipewhy.triage.finding import GROSS, HINT, UNUSUAL, Finding
from pipewhy.triage.forecast import FEWEST_VALUES, Array, Forecast, Series, forecast
from pipewhy.triage.loads import Loads
from pipewhy.triage.measures import Measure, measures, typical
from pipewhy.triage.samples import Samples
from pipewhy.triage.sentences import as_date, finding

#: About so many series of each column can raise a false alarm independently.
_SERIES_A_COLUMN = 3
#: Only a series with a recent jump of so many usual jumps is forecast. That spares nine in ten.
_WORTH_A_FORECAST = 4
#: Fewer rows than this, or a smaller share of all, can be stray ones.
_STRAY_ROWS, _STRAY_SHARE = 5, 0.01
#: A change of mix is a break from this share of all rows, if it also triples or thirds a category.
_LARGE_SHARE, _LARGE_FACTOR = 0.2, 3
#: Text may gain a character or two as ids grow, and a break makes it this much longer.
_MUCH_LONGER = 1.5
_PLACEHOLDER = re.compile(r"(?i)\s*(|-+|\?+|n/?a|nan|null|none|unknown|undefined|other|-1)\s*")
_DATE_PART = re.compile(
    "(?i)\\d|^(" + "|".join(filter(None, [*calendar.month_abbr, *calendar.day_abbr])) + ")"
)


class Judged(NamedTuple):
    """One series, with its forecast. All arrays have a value for each step."""

    samples: Samples
    measure: Measure
    position: int
    expected: Array
    width: Array
    onset: Array

    @property
    def owner(self) -> int:
        return int(self.measure.owners[self.position])

    @property
    def table(self) -> int:
        return int(self.samples.tables[self.owner])

    @property
    def subject(self) -> tuple[int, str, str, str | None]:
        labels = self.measure.labels
        label = None if labels is None else labels[self.position]
        return self.table, self.samples.names[self.owner], self.measure.metric, label

    @property
    def values(self) -> Array:
        return self.measure.values[:, self.position]

    @property
    def strengths(self) -> Array:
        limit = np.maximum(self.width, self.measure.floor)
        distance: Array = np.abs(self.values - self.expected) / limit
        return np.nan_to_num(distance, posinf=0)

    def field(self, name: str) -> Array:
        return self.samples[name][:, self.owner]

    def real(self, values: Array) -> Array:
        return self.measure.restore(values, self.position)


def judged(loads: Loads, views: Sequence[Samples], *, every: bool = False) -> list[Judged]:
    """The series that moved lately, or `every` one, each with its forecast."""
    chosen, parts = [], []
    height = max(len(samples["day"]) for samples in views)
    for samples in views:
        baseline = loads.first_with_periods if samples.view == "periods" else loads.first
        is_new = samples["place"] > np.maximum(
            baseline[samples.tables], max(loads.start, loads.recent - 1)
        )
        for measure in measures(samples) if every or is_new.any() else ():
            kept = np.arange(len(measure.owners)) if every else _moved(measure, is_new)
            owners = measure.owners[kept]
            tables = samples.tables[owners]
            siblings = np.bincount(measure.owners, minlength=len(samples.tables))[owners]
            tests = 2 * _SERIES_A_COLUMN * loads.pipeline.column_count * siblings
            padding = ((height - len(is_new), 0), (0, 0))
            grids = (measure.values[:, kept], measure.noise[:, kept], samples["day"][:, owners])
            parts.append(
                (
                    *(np.pad(each, padding, constant_values=np.nan) for each in grids),
                    loads.false_alarms[tables] / tests,
                    np.full(len(kept), measure.floor),
                    np.full(len(kept), measure.prior),
                    loads.has_rested[tables] & (samples.view == "whole"),
                )
            )
            chosen += [(samples, measure, position) for position in kept.tolist()]
    if not chosen:
        return []
    found: Forecast = forecast(
        Series(*(np.concatenate(each, axis=-1) for each in zip(*parts, strict=True)))
    )
    return [
        Judged(*series, *(each[-len(series[0]["day"]) :, number] for each in found))
        for number, series in enumerate(chosen)
    ]


def _moved(measure: Measure, is_new: Array) -> Array:
    values, is_new = measure.values, is_new[:, measure.owners]
    jumps = np.abs(np.diff(values, axis=0, prepend=np.nan))
    earlier = np.where(is_new, np.nan, jumps)
    has_past = (~np.isnan(earlier)).sum(axis=0) >= 2 * FEWEST_VALUES
    least = np.maximum(has_past * _WORTH_A_FORECAST * typical(earlier), HINT * measure.floor + 1e-9)
    return np.flatnonzero((is_new & ~np.isnan(values) & ~(jumps <= least)).any(axis=0))


def steps_to_report(loads: Loads, series: Judged) -> Array:
    """Those of its latest break, or else its strongest recent step if that is a hint."""
    view, places = series.samples.view, series.field("place")
    baseline = (loads.first_with_periods if view == "periods" else loads.first)[series.table]
    is_new = places > max(baseline, loads.start, loads.recent - 1)
    if (breaks := is_new & (series.onset >= 0)).any():
        steps = np.flatnonzero(series.onset == series.onset[breaks][-1])
        # A run that began in the table's earliest periods is as old as they are.
        return steps if is_new[steps[0]] else steps[:0]
    strengths = series.strengths * is_new
    return np.array([strengths.argmax()] if strengths.max() >= HINT else [], int)


def as_finding(loads: Loads, series: Judged, steps: Array) -> Finding | None:
    _, column, metric, label = series.subject
    view, places, strengths = series.samples.view, series.field("place"), series.strengths
    at = steps[strengths[steps].argmax()]
    limit = max(series.width[at], series.measure.floor)
    ends = series.expected[at] + np.array([0, -limit, limit])
    seen, usual, low, high = series.real(np.append(series.values[at], ends)).tolist()
    if _is_calendar(series, at, seen, usual):
        return None
    goes_on = places[steps].max() >= loads.last_load[series.table, -1]
    # Bad rows stay in their period until they are mended, but a storm is over when it is over.
    stays = view == "periods" and strengths[at] >= GROSS
    is_break = series.onset[at] >= 0 and _is_break(series, at, seen, usual)
    days, known = series.field("day"), ~np.isnan(series.values)
    rows = series.field("rows")
    return finding(
        metric,
        column,
        max(strengths[at], UNUSUAL) if is_break else strengths[at],
        since=int(places[steps].min()),
        observed=round(seen, 12),
        expected=(round(low, 12), round(high, 12)),
        rows=int(rows[at] if view == "whole" else rows[steps].sum()),
        segment=label,
        detail="new rows" if view == "added" else "",
        effect=abs(seen - usual) / (abs(usual) or 1),
        days=(as_date(days[steps[0]]), as_date(days[steps[-1]])) if view == "periods" else None,
        series=tuple(series.real(series.values[known]).tolist()),
        series_days=tuple(days[known].tolist()),
        is_drift=not (is_break and (goes_on or stays)),
    )


def _is_break(series: Judged, at: int, seen: float, usual: float) -> bool:
    """Whether a change that is beyond the forecast is also one that the world does not make."""
    _, _, metric, label = series.subject
    rows, moved = series.field("rows")[at], abs(seen - usual)
    is_all = seen > 1 - 1e-9 and metric == "nulls"
    is_many = (moved * rows >= _STRAY_ROWS - 0.5 and moved >= _STRAY_SHARE) or is_all
    is_large = moved >= _LARGE_SHARE and max(seen, usual) >= _LARGE_FACTOR * min(seen, usual)
    if metric in ("nulls", "malformed", "zeros", "negatives"):
        return bool(is_many and (seen > usual or seen < 1e-9))
    if metric in ("fractions", "case"):
        return bool(is_many and (is_large or (metric == "case" and min(usual, 1 - usual) < 1e-3)))
    if metric == "mean" and label and seen > usual:
        return seen >= _MUCH_LONGER * usual
    if metric != "value":
        return True
    owners, labels, amounts = series.samples.values
    siblings = amounts[:, owners == series.owner]
    if seen < 1e-9:
        # In a table with one row for each key, every key counts.
        is_key = series.field("distinct")[at - 1] >= rows / 2
        has_left = ((siblings[:at] > 0).sum(axis=0) >= FEWEST_VALUES) & ~(
            siblings[max(at - 1, 0) :] > 0
        ).any(axis=0)
        return bool((is_many or is_key) and has_left.sum() < 2)
    if usual < 1e-6 and is_many:
        others = {
            each.strip().casefold()
            for each in labels.filter(owners == series.owner)
            if each != label
        }
        if _PLACEHOLDER.fullmatch(label or "") or (label or "").strip().casefold() in others:
            return True
        # Where values keep coming, as campaigns do, one more is no news.
        firsts = (siblings > 0).argmax(axis=0)
        is_large &= len(set(firsts[firsts < at])) <= 2
    return bool(is_many and is_large)


def _is_calendar(series: Judged, at: int, seen: float, usual: float) -> bool:
    """A month, a year or a batch's label is the same in all of a step's rows, and moves on."""
    _, _, metric, label = series.subject
    if series.samples.view == "added":
        return False
    known = series.field("rows") > 0
    if metric == "value" and (series.field("distinct")[known] == 1).all():
        return bool(_DATE_PART.search(label or ""))
    low, high = series.field("low")[known], series.field("high")[known]
    if metric in ("mean", "size") and (low == high).all() and not series.field("fractions")[at]:
        is_stepwise = (np.diff(low) == 0).mean() >= 0.7
        return bool(is_stepwise and (abs(seen - usual) < 1.5 or round(seen) == 1))
    return False


def frozen(loads: Loads, samples: Samples) -> Iterator[tuple[int, Finding]]:
    """Columns whose total had moved at every step, and that repeat the step before exactly."""
    moves = np.abs(np.diff(samples["sum"], axis=0))
    same = (np.diff(samples["digest"], axis=0) == 0) & (moves == 0)
    fits = samples.of_kind("number") & (samples["rows"][-1] >= _STRAY_ROWS)
    for owner in np.flatnonzero(
        fits & (samples["low"] < samples["high"])[-1] & same[-1:].any(axis=0)
    ):
        first = len(same) - int(np.append(same[::-1, owner], False).argmin())
        earlier = moves[:first, owner][~np.isnan(moves[:first, owner])]
        since = int(samples["place"][first + 1, owner])
        is_whole = not samples["fractions"][-1, owner]
        if (
            len(earlier) > 2 * FEWEST_VALUES
            and earlier.min() > is_whole * _STRAY_ROWS
            and since >= loads.recent
        ):
            rows = int(samples["rows"][-1, owner])
            yield (
                samples.tables[owner],
                finding("frozen", samples.names[int(owner)], since=since, rows=rows),
            )
