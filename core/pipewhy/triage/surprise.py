"""How far a value lies outside a short history. 1 is the edge of the usual.

A pipeline has hundreds of statistics and a week of history, so each test needs both an effect
above a floor and a distance that the history's own spread, and the number of rows, cannot explain.
"""

import statistics
from functools import cache
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from pipewhy.triage.finding import HINT

Floats: TypeAlias = NDArray[np.float64]

WEEK = 7
#: The distance, in spreads, that is unusual after so many usual steps.
_STEPS, _SPREADS = (2, 3, 4, 6, 9, 14, 28), (14.0, 10.0, 8.0, 6.2, 5.4, 5.0, 4.6)


def median(values: Floats) -> float:
    """numpy's own takes twenty times as long on so few values."""
    return float(statistics.median(values.tolist())) if len(values) else float("nan")


@cache
def threshold(steps: int) -> float:
    return float(np.interp(steps, _STEPS, _SPREADS))


def caution(steps: int) -> float:
    """Floors are wider until a whole week has been seen, since weekends differ."""
    return 1.0 if steps >= WEEK else 1.35 if steps == WEEK - 1 else 1.8 if steps >= 4 else 2.4


def surprise(value: float, usual: Floats, noise: float, floor: float) -> float:
    """`noise` is the spread that chance gives `value`, and `floor` the least spread to assume."""
    usual = usual[np.isfinite(usual)]
    steps = len(usual)
    if steps < 2 or not np.isfinite(value):
        return 0.0
    beyond = max(value - usual.max(), usual.min() - value)
    if beyond <= 0:
        return 0.0
    centre, spread = _nearest_regime(value, usual)
    scale = threshold(steps) * max(spread, noise, floor * caution(steps), 1e-12)
    return float(min(abs(value - centre), 1.6 * beyond) / scale)


def _nearest_regime(value: float, usual: Floats) -> tuple[float, float]:
    """The mean and the spread; of the nearer group, where weekdays and weekends form two."""
    whole = float(usual.mean()), float(usual.std(ddof=1))
    if len(usual) < WEEK - 1:
        return whole
    ordered = np.sort(usual)
    cut = int(np.diff(ordered).argmax()) + 1
    low, high = ordered[:cut], ordered[cut:]
    within = np.sqrt((low.var() * len(low) + high.var() * len(high)) / (len(usual) - 2))
    if min(len(low), len(high)) < 2 or within > 0.4 * whole[1]:
        return whole
    # Two groups can be found in any few numbers, so their spread is not taken at its word.
    return float((low if value < whole[0] else high).mean()), float(
        max(1.4 * within, 0.35 * whole[1])
    )


def share_surprise(
    counts: Floats,
    total: float,
    usual: Floats,
    totals: Floats,
    least_odds: float,
    settled: Floats | None = None,
    clumping: float = 1.0,
) -> Floats:
    """`counts` of `total` rows have each feature, and in each usual step `usual` of `totals`.

    The result is negative where the share fell. `settled` holds the counts of older rows, with
    their total last, which tell how rare a rare feature is. `clumping` rows count as one.
    """
    steps = len(totals)
    pooled, everything = usual.sum(axis=0), totals.sum()
    expected = (pooled + 0.5) / (everything + 1)
    if settled is not None:
        older = (settled[:-1] + 0.5) / (settled[-1] + 1)
        expected = np.where(pooled == 0, np.minimum(expected, older), expected)
        expected = np.where(pooled == everything, np.maximum(expected, older), expected)
    distance = _root_deviance(counts, total, expected)
    if not np.abs(distance).max() >= HINT * threshold(steps + 2):
        return np.zeros(len(counts))
    wander = np.square(_root_deviance(usual, totals[:, None], expected)).sum(axis=0) / max(
        steps - 1, 1
    )
    wander *= max(1.0, total / totals.mean())
    significance = np.abs(distance) / (threshold(steps + 2) * np.sqrt(np.maximum(wander, clumping)))
    shares, share = usual / totals[:, None], counts / total
    nearest = np.where(distance > 0, shares.max(axis=0), shares.min(axis=0))
    # The most extreme usual step is taken only half at its word, as it may have had few rows.
    nearest = (nearest + expected) / 2
    odds = np.abs(_log_odds((counts + 0.25) / (total + 0.5)) - _log_odds(nearest))
    # A share that swings several-fold from day to day must swing much further.
    swing = _log_odds((usual + 1) / (totals[:, None] + 2)).std(axis=0) * (wander > 2.5)
    effect = odds / np.maximum(np.log(least_odds) * caution(steps), 0.7 * threshold(steps) * swing)
    outside = (share > shares.max(axis=0)) | (share < shares.min(axis=0))
    matters = outside & (np.abs(share - expected) >= 0.01)
    return np.sign(distance) * np.minimum(significance, effect) * matters  # type: ignore[no-any-return]


def _log_odds(share: Floats) -> Floats:
    return np.log(share / (1 - share))


def _root_deviance(counts: Floats, totals: Floats | float, expected: Floats) -> Floats:
    """The binomial's distance from its expectation, in the units of a normal's spread."""
    rest = np.maximum(totals - counts, 0)
    deviance = counts * np.log(np.maximum(counts, 1e-9) / (totals * expected))
    deviance += rest * np.log(np.maximum(rest, 1e-9) / (totals * (1 - expected)))
    return np.sign(counts - totals * expected) * np.sqrt(2 * np.maximum(deviance, 0))  # type: ignore[no-any-return]
