"""One table's profiles in order, and the question that every signal is asked about them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from math import isfinite
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from pipewhy.content.profiling import ColumnProfile, Profile
from pipewhy.content.profiling.partitions import Moves, moves
from pipewhy.triage.surprise import Floats

Positions: TypeAlias = NDArray[np.int64]


@dataclass(frozen=True, eq=False)
class Trial:
    """Is the way from `start` to `now` like the `usual` steps? All are positions in a series.

    A step is named by its end. `good` is the last position before anything was unusual.
    """

    start: int
    now: int
    good: int
    usual: Positions

    @cached_property
    def states(self) -> Positions:
        """The positions at either end of a usual step."""
        return np.union1d(self.usual, self.usual - 1)


class Series:
    """`clock` gives each profile's place in time, in units of the usual gap between captures."""

    def __init__(
        self, profiles: Sequence[Profile], clock: Sequence[float], steps: Sequence[int]
    ) -> None:
        self.profiles = profiles
        self.clock = np.array(clock, np.float64)
        #: Each profile's place on the path of checkpoints.
        self.steps = list(steps)
        self.axes = [{axis.column: axis for axis in each.axes} for each in profiles]
        self._moves: dict[tuple[str, int, int], Moves | None] = {}
        self._accumulates: dict[Trial, bool] = {}
        self.rows = np.array([profile.rows for profile in profiles], np.float64)

    def span(self, start: int, now: int) -> float:
        return max(float(self.clock[now] - self.clock[start]), 1e-3)

    def spans(self, steps: Positions) -> Floats:
        return np.maximum(self.clock[steps] - self.clock[steps - 1], 1e-3)

    def accumulates(self, trial: Trial) -> bool:
        """Whether it grows by adding rows, as against being replaced or edited in place."""
        if trial not in self._accumulates:
            added = gain(self.rows, trial.usual)
            grows = (added >= 0).all() and (added > 0).mean() >= 0.6
            self._accumulates[trial] = bool(grows and self._keeps[trial.usual].mean() >= 0.7)
        return self._accumulates[trial]

    def moves(self, axis: str, start: int, now: int) -> Moves | None:
        if (axis, start, now) not in self._moves:
            old, new = self.axes[start].get(axis), self.axes[now].get(axis)
            self._moves[axis, start, now] = (
                moves(old, new) if old and new and old.unit == new.unit else None
            )
        return self._moves[axis, start, now]

    def edits(self, column: str, start: int, now: int) -> bool:
        found = (self.moves(axis, start, now) for axis in self.axes[now])
        return any(each and column in each.edited and each.edited[column].any() for each in found)

    def slides(self, now: int) -> bool:
        """Whether a step dropped the oldest days, as a rolling window does."""
        by_day = [
            axis for axis in self.axes[now].values() if axis.unit == "day" and len(axis.rows) > 1
        ]
        return bool(by_day) and all(
            a.edges[0] > self.axes[now - 1].get(a.column, a).edges[0] for a in by_day
        )

    def rolls(self, trial: Trial) -> bool:
        """Whether it holds the last several days, and drops the oldest at each step."""
        day_axes = [axis for axis in self.axes[trial.good].values() if axis.unit == "day"]
        spread = any(max(axis.rows) < 0.4 * sum(axis.rows) for axis in day_axes)
        return spread and all(self.slides(step) for step in trial.usual[-3:])

    @cached_property
    def _keeps(self) -> NDArray[np.bool_]:
        """Where a step kept its old rows. A replaced table can grow twice running by chance."""
        keeps = [False]
        for now, added in enumerate(np.diff(self.rows), 1):
            found = (self.moves(axis, now - 1, now) for axis in self.axes[now])
            lost = [-each.row_change.clip(None, 0).sum() for each in found if each]
            slid = self.slides(now)
            # Without partitions, only growth that is large beside chance can tell.
            keeps.append(
                min(lost) <= added / 4 and not slid
                if lost
                else added == 1 or added**2 > self.rows[now] / 4
            )
        return np.array(keeps)

    def of_column(self, name: str, value: Callable[[ColumnProfile], float | None]) -> Floats:
        """NaN where the column is missing, or lacks the statistic."""
        found = (profile.columns.get(name) for profile in self.profiles)
        return np.array([None if column is None else value(column) for column in found], np.float64)


def gain(values: Floats, steps: Positions) -> Floats:
    return values[steps] - values[steps - 1]


def shown(values: Floats) -> tuple[float | None, ...]:
    return tuple([value if isfinite(value) else None for value in values.tolist()])


def by_step(values: Floats) -> Floats:
    return np.diff(values, axis=0, prepend=np.nan)
