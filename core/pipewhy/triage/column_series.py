"""Forecasts the series of many columns at once, and picks the steps that stand out."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from pipewhy.triage.finding import HINT
from pipewhy.triage.forecast import BREAK_LASTS, FEWEST_VALUES, Array, Series, forecast
from pipewhy.triage.loads import Loads
from pipewhy.triage.measures import SIZES, Measure, measures, typical
from pipewhy.triage.samples import Samples

#: About so many series of each column can raise a false alarm independently.
_SERIES_A_COLUMN = 3
#: New rows move the figures of a whole table that grows by so many times less than their own.
_DILUTED = 2
#: What came before a break, and had less than this share of its size, is not its beginning.
_FORERUNNER = 0.03
#: Only a series with a recent jump of so many usual jumps is forecast. That spares nine in ten.
_WORTH_A_FORECAST = 4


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


def judged(
    loads: Loads, views: Sequence[Samples], *, every: bool = False, lasts: int = BREAK_LASTS
) -> list[Judged]:
    """The series that moved lately, or `every` one, each with its forecast."""
    chosen, parts = [], []
    height = max(len(samples["day"]) for samples in views)
    for samples in views:
        is_new = samples["place"] > samples.baseline
        for measure in measures(samples) if every or is_new.any() else ():
            kept = np.arange(len(measure.owners))
            if not len(kept) or not len(kept := kept if every else _moved(measure, is_new)):
                continue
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
                    measure.prior
                    / np.where(loads.grows[tables] & (samples.view == "whole"), _DILUTED, 1),
                    np.full(len(kept), True),
                    np.full(len(kept), measure.metric in SIZES),
                    loads.is_lookup[tables] & (samples.view == "whole"),
                )
            )
            chosen += [(samples, measure, position) for position in kept.tolist()]
    if not chosen:
        return []
    series = Series(*(np.concatenate(each, axis=-1) for each in zip(*parts, strict=True)))
    found = forecast(series, lasts)
    heights = np.array([len(samples["day"]) for samples, *_ in chosen])
    found = found._replace(onset=np.where(found.onset < 0, -1, found.onset - (height - heights)))
    is_out = np.abs(series.values - found.expected) >= HINT * np.maximum(found.width, series.floor)
    wanted = np.flatnonzero(is_out.any(axis=0) | every)
    return [
        Judged(*chosen[n], *(each[-heights[n] :, n] for each in found)) for n in wanted.tolist()
    ]


def _moved(measure: Measure, is_new: Array) -> Array:
    values, is_new = measure.values, is_new[:, measure.owners]
    jumps = np.abs(np.diff(values, axis=0, prepend=np.nan))
    earlier = np.where(is_new, np.nan, jumps)
    has_past = (~np.isnan(earlier)).sum(axis=0) >= 2 * FEWEST_VALUES
    least = np.maximum(has_past * _WORTH_A_FORECAST * typical(earlier), HINT * measure.floor + 1e-9)
    return np.flatnonzero((is_new & ~np.isnan(values) & ~(jumps <= least)).any(axis=0))


def steps_to_report(series: Judged) -> Array:
    """Those of its latest break, or else its strongest recent step if that is a hint."""
    places = series.field("place")
    is_new = places > series.samples.baseline[series.owner]
    if (breaks := is_new & (series.onset >= 0)).any():
        # One load can bring several, as when a shift in time spills over midnight.
        latest = breaks & (places == places[breaks][-1])
        onset = series.onset[np.where(latest, series.field("rows"), -1).argmax()]
        steps = np.flatnonzero(series.onset == onset)
        # A run that began in the table's earliest periods is as old as they are.
        if not is_new[steps[0]]:
            return steps[:0]
        moved = np.abs(series.real(series.values[steps]) - series.real(series.expected[steps]))
        return steps[np.argmax(moved >= _FORERUNNER * moved.max()) :]
    strengths = series.strengths * is_new
    is_hint = strengths.max() >= HINT and series.measure.metric != "cell"
    return np.array([strengths.argmax()] if is_hint else [], int)
