"""Forecasts many series at once, one step at a time, and holds their breaks out of the baseline.

Each series has five simple forecasts. The one with the smallest errors so far speaks, and those
errors, with the noise that its number of rows explains, give the width of its expected range.
"""

from statistics import NormalDist
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]

#: A break is reported, and stays out of the baseline, for this many days at most.
BREAK_LASTS = 7
#: A series is judged once it has so many earlier values.
FEWEST_VALUES = 3

#: How fast each forecast follows the series: a mean, the last value, the last value and its
#: trend, and a slow and a quick level with an offset for each weekday.
_RATES = np.array([0.1, 1.0, 1.0, 0.15, 0.7])[:, None]
_VALUES_NEEDED = np.array([1, 1, 2, 1, 1])[:, None]
_TRENDING, _SEASONAL = 2, slice(3, None)
#: How much of the sampling noise of earlier values each forecast carries.
_CARRIED = np.array([0.15, 1.0, 1.8, 0.4, 0.9])[:, None]
#: The trend and a weekday's offset follow about this share of each new value.
_SLOW_RATE = 0.3
#: Old errors fade, so that about the last fifty count.
_MEMORY = 0.98
#: Real errors have heavy tails. They are taken as Student's t, with fewer degrees when few.
_DEGREES = np.arange(4, 11)
#: The place in `_DEGREES` for each count of errors, which fading keeps below this many.
_DEGREES_AT = np.clip(np.arange(round(1 / (1 - _MEMORY)) + 1) - 2, 0, len(_DEGREES) - 1)
#: The prior spread counts as this many errors.
_PRIOR_ERRORS = 2
#: A break goes on while it stays this far out, as a share of what began it.
_GOES_ON = 0.6
#: A value is no break if it is this near to last week's, last month's or the level before a
#: change, as a share of its distance from the forecast.
_SEEN_BEFORE = 0.35
#: Nor is a share or a spread that went as far at two ordinary steps of the last so many.
_LATELY = 14


class Series(NamedTuple):
    """`values`, `noise` and `days` have a row for each step, with NaN where there is no value."""

    values: Array
    #: The variance that sampling alone would give each value.
    noise: Array
    days: Array
    #: For each series: the tolerated chance of a false break at one step,
    chance: Array
    #: the smallest change that can be a break,
    floor: Array
    #: the spread to assume until it has errors of its own,
    prior: Array
    #: whether it may do again what it did a week or a month before,
    recurs: Array
    #: whether it is a size, which can grow without end, as a share or a spread cannot,
    is_size: Array
    #: and whether it lay unchanged before, so that one value is a baseline.
    is_settled: Array


class Forecast(NamedTuple):
    expected: Array
    #: Half the width of the expected range, and NaN where there is too little history.
    width: Array
    #: The step at which the break that a value belongs to began, or -1.
    onset: Array


def forecast(series: Series, lasts: int = BREAK_LASTS) -> Forecast:
    """A break becomes the baseline once it `lasts` for so many days."""
    steps, count = series.values.shape
    model, each = _Model(series), np.arange(count)
    nothing = np.full((steps, count), np.nan)
    result = Forecast(nothing, nothing.copy(), np.full((steps, count), -1))
    days, noises = np.nan_to_num(series.days).astype(np.int64), np.nan_to_num(series.noise)
    weekdays, month_days = days % 7, _days_of_month(days)
    last_week, last_month = np.full((7, count), np.nan), np.full((32, count), np.nan)
    onset, began, sign, former = np.full(count, -1), *np.full((3, count), np.nan)
    for step in np.flatnonzero(~np.isnan(series.values).all(axis=1)):
        value, weekday, month_day = series.values[step], weekdays[step], month_days[step]
        known = ~np.isnan(value)
        guesses, expected, width, by_weekday = model.predict(weekday, noises[step])
        error, limit = value - expected, np.maximum(width, series.floor)
        near = np.fmin(_SEEN_BEFORE * np.abs(error), limit)
        was_restored = np.abs(value - former) < near
        earlier = np.array([last_week[weekday, each], last_month[month_day, each]])
        was_seen = series.recurs & (np.abs(value - earlier) < near).any(axis=0) | was_restored
        lately = slice(max(step - _LATELY, 0), step)
        as_far = (value - series.values[lately]) * np.sign(error) < near
        as_far &= result.onset[lately] < 0
        was_seen |= ~series.is_size & ~by_weekday & (as_far.sum(axis=0) >= 2)
        goes_on = (onset >= 0) & (error * sign > _GOES_ON * limit)
        starts = (np.abs(error) > limit) & ~goes_on & ~was_seen
        has_lasted = goes_on & (days[step] - began >= lasts)
        model.widen((onset >= 0) & known & ~goes_on, limit / 2)
        model.shift(moved := has_lasted | (was_restored & (np.abs(error) > limit)), error)
        former = np.where(moved, np.where(has_lasted, expected, np.nan), former)
        onset = np.where(starts, step, np.where((goes_on & ~has_lasted) | ~known, onset, -1))
        began, sign = np.where(starts, days[step], began), np.where(starts, np.sign(error), sign)
        model.learn(known & (onset < 0) & ~moved, value, guesses, weekday, noises[step])
        model.steps_held = np.where(onset < 0, 0, model.steps_held + known)
        for values, key in ((last_week, weekday), (last_month, month_day)):
            values[key[known], each[known]] = value[known]
        result.expected[step] = expected
        result.width[step] = np.where(was_seen & (onset < 0), np.fmax(width, np.abs(error)), width)
        result.onset[step] = np.where(known, onset, -1)
    return result


class _Model:
    def __init__(self, series: Series) -> None:
        count = series.values.shape[1]
        self._each, self._prior = np.arange(count), _PRIOR_ERRORS * series.prior**2
        self._is_size = series.is_size
        self._needed = np.where(series.is_settled, 1, FEWEST_VALUES)
        self._levels, self._squares, self._errors = np.zeros((3, len(_RATES), count))
        self._offsets, self._visits = np.zeros((2, 7, count)), np.zeros((7, count))
        self._values, self._trend, self._noise, self.steps_held = np.zeros((4, count))
        chances, which = np.unique(series.chance, return_inverse=True)
        self._z2 = np.array([NormalDist().inv_cdf(each / 2) ** 2 for each in chances])[which]
        # Within a few percent of Student's quantile, which would cost the import of scipy.stats.
        degrees = _DEGREES[:, None]
        self._t2 = degrees * np.expm1(self._z2 * (degrees - 1.5) / (degrees - 1) ** 2)

    def predict(self, weekday: Array, noise: Array) -> tuple[Array, Array, Array, Array]:
        """Every forecast, the best one, its width and whether it is one by weekday."""
        guesses, errors = self._levels.copy(), self._errors
        guesses[_TRENDING] += self._trend * (1 + self.steps_held)
        guesses[_SEASONAL] += self._offsets[:, weekday, self._each]
        sampled = errors * (1 + _CARRIED) * self._noise
        beyond_sampling = (np.maximum(self._squares - sampled, 0) + self._prior) / (
            errors + _PRIOR_ERRORS
        )
        # Rows that follow a schedule vary less than a sample would.
        unseen = _PRIOR_ERRORS * (1 + _CARRIED) * self._noise + 1e-30
        dispersion = (self._squares + unseen) / (sampled + unseen)
        t2 = self._t2[_DEGREES_AT[errors.astype(int)], self._each]
        sampling = noise + _CARRIED * self._noise
        widths = t2 * beyond_sampling + sampling * np.minimum(self._z2, t2 * dispersion)
        widths[1:][errors[1:] < FEWEST_VALUES - 0.5] = np.inf
        widths[_TRENDING, ~self._is_size] = np.inf
        widths[_SEASONAL, self._visits[weekday, self._each] == 0] = np.inf
        best = widths.argmin(axis=0), self._each
        width = np.where(self._values >= self._needed, np.sqrt(widths[best]), np.nan)
        return guesses, guesses[best], width, best[0] >= _SEASONAL.start

    def learn(
        self, which: Array, value: Array, guesses: Array, weekday: Array, noise: Array
    ) -> None:
        visits = self._visits[weekday, self._each]
        errors = np.where(which, value - guesses, 0)
        counts = which & (self._values >= _VALUES_NEEDED)
        counts[_SEASONAL] &= visits > 0
        self._count(counts, errors)
        self._values += which
        rate = which / np.maximum(self._values, 1)
        slow = which * np.maximum(_SLOW_RATE, 1 / np.maximum(self._values - 1, 1))
        self._trend += np.where(
            self._values > 1, slow * errors[_TRENDING] / (1 + self.steps_held), 0
        )
        self._noise += np.maximum(rate, which * (1 - _MEMORY)) * (noise - self._noise)
        # A weekday's first value sets its offset, and says nothing of the level.
        moves = np.maximum(_RATES, rate) * errors
        moves[_SEASONAL] *= (visits > 0) | (self._values == 1)
        offset_rate = np.maximum(_SLOW_RATE, 1 / (visits + 1))
        self._offsets[:, weekday, self._each] += offset_rate * (errors - moves)[_SEASONAL]
        self._levels += moves
        self._levels[_TRENDING] = np.where(which, value, self._levels[_TRENDING])
        self._visits[weekday, self._each] += which

    def widen(self, which: Array, error: Array) -> None:
        """A break that passed may have been a storm, so it counts as one large error."""
        if which.any():
            self._count(which & (self._errors > 0), np.where(which, error, 0))

    def shift(self, which: Array, change: Array) -> None:
        self._levels += np.where(which, change, 0)

    def _count(self, which: Array, errors: Array) -> None:
        kept = np.where(which, _MEMORY, 1)
        self._squares = self._squares * kept + which * errors**2
        self._errors = self._errors * kept + which


def _days_of_month(days: Array) -> Array:
    """From 1, with 0 for a month's last day."""
    # A step without a value has day 0, and the calendar since then would take long to lay out.
    last = int(days.max(initial=0))
    first = int(days.min(initial=last, where=days != 0))
    tomorrows = np.arange(first + 1, last + 2).astype("datetime64[D]")
    of_month = (tomorrows - tomorrows.astype("datetime64[M]")).astype(int)
    return np.where(days == 0, 1, of_month[(days - first).clip(0)])
