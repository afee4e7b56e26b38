"""How many rows a table has or gains, and whether it moves at all."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from pipewhy.triage.finding import Finding, between, rows_text
from pipewhy.triage.series import Positions, Series, Trial, by_step, gain, shown
from pipewhy.triage.signals.column import Column
from pipewhy.triage.surprise import WEEK, Floats, median, surprise


class Volume:
    def __init__(self, series: Series, columns: Sequence[Column]) -> None:
        self._series, self._columns = series, columns

    def judge(self, trial: Trial) -> Iterator[Finding]:
        series = self._series
        span = series.span(trial.start, trial.now)
        if stale := self._stale(trial, span):
            yield stale
        elif first := self._first_change(trial):
            yield from (first, replace(self._size(trial), kind="size"))
        elif series.accumulates(trial):
            yield self._added(trial, span)
        else:
            yield self._size(trial)

    def _stale(self, trial: Trial, span: float) -> Finding | None:
        """A table that was reloaded with a new load time, and nothing else new, is stale too."""
        telling = [column for column in self._columns if not column.is_load_time(trial)]
        if (
            span < 0.5
            or not telling
            or any(each.differs(trial.start, trial.now) for each in telling)
        ):
            return None
        if self._series.rows[trial.now] == 0:
            return None
        if not all(any(each.differs(n - 1, n) for each in telling) for n in trial.usual):
            return None
        added = gain(self._series.rows, trial.usual)
        steps = len(added)
        # A table that gains or edits a row or two can have a quiet day by chance.
        regular = added.min() >= 4 or (added.min() > 0 and added.min() == added.max())
        moved = np.mean([[each.differs(n - 1, n) for each in telling] for n in trial.usual])
        sure = regular or (moved >= 0.5 and not self._series.accumulates(trial))
        strength = (4.2 if steps >= 4 else 1.1 if steps == 3 else 0.9) * (1 if sure else 0.3)
        said = f"It did not change, though it did at each of {steps} earlier steps."
        return Finding(
            "stale", "rows", None, strength, said, True, series=shown(by_step(self._series.rows))
        )

    def _first_change(self, trial: Trial) -> Finding | None:
        """Alone it is only a hint. It matters where something below is unusual."""
        telling = [column for column in self._columns if not column.is_load_time(trial)]
        if any(each.differs(n - 1, n) for each in telling for n in trial.usual):
            return None
        changed = [each.name for each in telling if each.differs(trial.good, trial.now)]
        if not changed:
            return None
        said = f"It changed, though it did at none of {len(trial.usual)} earlier steps."
        return Finding(
            "first change", "history", changed[0] if len(changed) == 1 else None, 0.6, said
        )

    def _like_today(self, trial: Trial, places: Positions, counts: Floats) -> Floats:
        """Without the quiet days of each week, if the counts show some and this is not one."""
        clock = self._series.clock
        quiet = counts < (counts.min() + counts.max()) / 2
        days = set(clock[places[quiet]] % WEEK)
        weekly = len(days) <= 2 and not days & set(clock[[*places[~quiet], trial.now]] % WEEK)
        apart = quiet.any() and counts[quiet].max() < 0.75 * counts[~quiet].min()
        return counts[~quiet] if weekly and apart and len(counts) > WEEK else counts

    def _added(self, trial: Trial, span: float) -> Finding:
        series = self._series
        added = series.rows[trial.now] - series.rows[trial.start]
        usual = gain(series.rows, trial.usual) / series.spans(trial.usual)
        by_day = shown(by_step(series.rows))
        if added < 0:
            said = f"It lost {rows_text(-added)}, and had only grown."
            strength = (
                1.5 * min(3.0, np.sqrt(-added)) if usual.min() >= 4 else -added / (3 + usual.mean())
            )
            return Finding("volume", "rows", None, strength, said, True, series=by_day)
        if trial.start == trial.now - 1 and span == 1:
            usual = self._like_today(trial, trial.usual, usual)
        typical = max((median(usual)), 1.0)
        # A rerun minutes later may add anything up to a whole step's rows.
        scale = span if span >= 0.5 else 1.0
        judged = added if span >= 0.5 else max(added, typical)
        strength = surprise(
            np.log(judged / scale + 0.5), np.log(usual + 0.5), 0.8 / np.sqrt(typical), _floor(usual)
        )
        if np.ptp(usual):
            strength = min(strength, _beyond_chance(judged, usual * scale))
        unsteady = _unsteady(added / scale, usual) if span >= 0.5 else 0
        said = (
            f"It gained {rows_text(added)}, usually "
            f"{between(usual.min() * span, usual.max() * span)}."
        )
        return Finding(
            "volume",
            "rows",
            None,
            max(strength, unsteady),
            said,
            unsteady > strength,
            series=by_day,
        )

    def _size(self, trial: Trial) -> Finding:
        rows = self._series.rows
        now, usual = rows[trial.now], self._like_today(trial, trial.states, rows[trial.states])
        noise = 0.6 / np.sqrt(usual.mean() + 1)
        # A small list may well gain or lose an entry or two.
        floor = max(_floor(usual), 0.6 / (usual.mean() + 1))
        logs = np.log(rows + 0.5)
        strength = min(
            surprise(logs[trial.now], np.log(usual + 0.5), noise, floor),
            2
            * surprise(
                logs[trial.now] - logs[trial.good], np.diff(np.log(usual + 0.5)), noise, floor
            ),
        )
        strength = max(strength, 3.0 * (now == 0 and usual.min() >= max(3, usual.max() / 3)))
        said = f"It has {rows_text(now)}, usually {between(usual.min(), usual.max())}."
        unsteady = _unsteady(now, usual)
        return Finding(
            "volume",
            "rows",
            None,
            max(strength, unsteady),
            said,
            unsteady > strength,
            series=shown(rows),
        )


def _beyond_chance(count: float, usual: Floats) -> float:
    """A handful of rows can be a third of the usual by chance, which their logarithm hides."""
    return float(2 * abs(np.sqrt(count + 0.375) - np.sqrt(usual.mean() + 0.375)) / 4)


def _floor(counts: Floats) -> float:
    """Up to five days may all be weekdays, and a weekend can have a third of their rows."""
    return 0.065 if len(counts) > 5 else 0.1


def _unsteady(now: float, usual: Floats) -> float:
    """Counts that are steadier than chance, such as 100, 101 and 99, are set by something."""
    mean, width = usual.mean(), np.ptp(usual)
    if (
        len(usual) < 3
        or mean < 10
        or width > (0.25 if len(usual) < 2 * WEEK else 1) * np.sqrt(mean)
    ):
        return 0.0
    return min(1.9, float(abs(now - mean) / max(6 * width, 0.12 * mean, 3)))
