"""A column's mean, its total, and where its dates lie."""

from collections.abc import Iterator
from functools import partial
from operator import attrgetter

import numpy as np
from numpy.typing import NDArray

from pipewhy.content.profiling.columns import as_date
from pipewhy.triage.finding import Finding, amount, between, rows_text
from pipewhy.triage.series import Series, Trial, by_step, gain, shown
from pipewhy.triage.surprise import Floats, median, surprise


class Moments:
    """Counts, sums and sums of squares, from which any stretch of rows has its mean."""

    def __init__(self, count: Floats, total: Floats, squares: Floats) -> None:
        self._parts = np.array([count, total, squares])
        self.count, self.total = count, total
        self.mean = total / np.where(count > 0, count, np.nan)
        added = by_step(count)
        self.new_mean = by_step(total) / np.where(added > 0, added, np.nan)

    def between(self, start: int, now: int) -> tuple[float, float]:
        count, total, _ = self._parts[:, now] - self._parts[:, start]
        return count, total / count if count > 0 else np.nan

    def spread(self, position: int) -> float:
        count, total, squares = self._parts[:, position]
        return float(np.sqrt(max(squares / count - (total / count) ** 2, 0))) if count > 0 else 0.0

    def spread_within_steps(self, trial: Trial) -> float:
        count, total, squares = self._parts[:, trial.usual] - self._parts[:, trial.usual - 1]
        filled = count > 0
        rest = (squares[filled] - total[filled] ** 2 / count[filled]).sum()
        return float(np.sqrt(max(rest, 0) / max(count[filled].sum(), 1)))


class Averages:
    def __init__(self, series: Series, name: str, kind: str) -> None:
        self._series, self._name, self._kind = series, name, kind
        of = partial(series.of_column, name)
        self.low, self.high = of(attrgetter("low")), of(attrgetter("high"))
        self.plain = Moments(*(of(attrgetter(part)) for part in ("count", "sum", "squares")))
        self._logs = Moments(
            *(of(attrgetter(f"log_{part}")) for part in ("count", "sum", "squares"))
        )

    def judge(self, trial: Trial, flows: bool, is_label: bool) -> Iterator[Finding]:
        if self._kind == "time":
            yield from self._dates(trial, flows)
        elif self._kind != "number":
            return
        elif flows and not self.rises(trial):
            yield self._new_mean(trial, is_label)
        elif not flows and not is_label:
            yield from self._level(trial)
        if self._kind == "number" and self.low[trial.now] < 0 <= self.low[trial.states].min():
            yield self._first_negative(trial)

    def rises(self, trial: Trial) -> bool:
        """A serial number, a running total or a key of the latest customers."""
        means = self.plain.new_mean[trial.usual]
        highs = gain(self.high, trial.usual)
        return bool(len(means) >= 2 and ((np.diff(means) > 0).all() or (highs > 0).mean() >= 0.8))

    def clumping(self, trial: Trial, flows: bool) -> float:
        """How many rows move as one, as a day's weather does. Two kinds of day do not count."""
        means = self.plain.new_mean[trial.usual] if flows else self.plain.mean[trial.states]
        means = means[np.isfinite(means)]
        if self._kind != "number" or len(means) < 3 or self.rises(trial):
            return 1.0
        count = (
            median(gain(self.plain.count, trial.usual)) if flows else self.plain.count[trial.good]
        )
        spread = self.plain.spread_within_steps(trial) if flows else self.plain.spread(trial.good)
        apart = 1.48 * median(np.abs(means - median(means)))
        return (
            float(np.clip(count * (apart / spread) ** 2, 1, max(count / 6, 1))) if spread else 1.0
        )

    def counts_the_days(self, trial: Trial, flows: bool) -> bool:
        """Whole numbers that are nearly alike within each load, and step from load to load."""
        plain = self.plain
        count = median(gain(plain.count, trial.usual)) if flows else plain.count[trial.good]
        spread = plain.spread_within_steps(trial) if flows else plain.spread(trial.good)
        pace = np.diff(plain.new_mean[trial.usual] if flows else plain.mean[trial.states])
        return bool(
            self._kind == "number"
            and count >= 5
            and len(pace)
            and median(pace) > max(0.7, spread / 4)
        )

    def exceeds_added_rows(self, added: Floats) -> NDArray[np.bool_]:
        moved, slack = by_step(self.plain.total), 1e-6 * np.abs(self.plain.total)
        wide = 2 * added + 1 if self._kind == "number" else added
        return (moved > np.maximum(wide * self.high, 0) + slack) & (added > 0)

    def _new_mean(self, trial: Trial, is_label: bool) -> Finding:
        count, mean = self.plain.between(trial.start, trial.now)
        usual = self.plain.new_mean[trial.usual]
        spread, size = self.plain.spread(trial.good), abs(self.plain.mean[trial.good])
        # A few rows from a skewed column have a mean that no normal curve describes.
        noise = spread / np.sqrt(max(count, 1))
        strength = surprise(
            mean, usual, noise * (1 + spread / (size + spread + 1e-12)), 0.04 * max(size, spread)
        )
        # The mean of logarithms is not fooled by one huge value, and sees a fall as well as a rise.
        logs, log_mean = self._logs.between(trial.start, trial.now)
        if self.low[trial.good] >= 0 and logs > 0:
            noise = self._logs.spread(trial.good) / np.sqrt(logs)
            by_logs = surprise(
                log_mean, self._logs.new_mean[trial.usual], noise, 0.04 if logs >= 10 else 0.1
            )
            strength = max(by_logs, min(strength, 2 * by_logs))
        if self.low[trial.good] < 0 and count < 10:
            strength /= 2
        usual = usual[np.isfinite(usual)] if np.isfinite(usual).any() else np.zeros(1)
        verb = "averages" if count != 1 else "is"
        revised = (
            ", net of revisions" if self._series.edits(self._name, trial.start, trial.now) else ""
        )
        said = (
            f"{self._name} {verb} {amount(mean)} in {rows_text(count, 'new')}{revised}, "
            f"usually {between(usual.min(), usual.max())}."
        )
        return Finding(
            "mean",
            "values",
            self._name,
            strength / (2 if is_label else 1),
            said,
            series=shown(self.plain.new_mean),
        )

    def _level(self, trial: Trial) -> Iterator[Finding]:
        plain, now, span = self.plain, trial.now, self._series.span(trial.good, trial.now)
        count, size = max(plain.count[now], 1), abs(plain.mean[trial.good])
        spread = plain.spread(trial.good)
        tests = [(plain, 0.04 * max(size, spread))]
        if self.low[trial.good] >= 0:
            tests.append((self._logs, 0.04))
        strengths = []
        # In a rolling window a day's rows are a small part, and move the mean that much less.
        dilution = 0.25 if self._series.rolls(trial) else 1.0
        for moments, least in tests:
            floor = least * dilution
            means, drift = moments.mean, gain(moments.mean, trial.usual)
            # Where nothing is drawn anew, chance has no part, but one row may still be edited.
            redrawn = (drift != 0).mean() > 0.5
            noise = (
                moments.spread(trial.good)
                / (np.sqrt(count) if redrawn else count / 2)
                * dilution**0.5
            )
            moved = means[now] - means[trial.good] - (span - 1) * drift.mean()
            strengths.append(
                min(
                    1.5 * surprise(means[now], means[trial.states], noise, floor),
                    surprise(moved, drift, noise, floor * np.sqrt(max(span, 1)))
                    * (1.4 if redrawn else 1),
                )
            )
        usual = plain.mean[trial.states]
        said = (
            f"{self._name} averages {amount(plain.mean[now])}, "
            f"usually {between(usual.min(), usual.max())}."
        )
        strength = max(strengths[-1], min(strengths[0], 2 * strengths[-1]))
        yield Finding("mean", "values", self._name, strength, said, series=shown(plain.mean))
        growth = gain(plain.total, trial.usual) / self._series.spans(trial.usual)
        span = self._series.span(trial.start, now)
        only_grows = len(growth) >= 4 and growth.min() > max(growth.max() / 4, 0)
        if only_grows and span >= 0.5 and not self._series.slides(trial.good):
            grown = (plain.total[now] - plain.total[trial.start]) / span
            strength = surprise(np.log(max(grown, growth.min() / 100)), np.log(growth), 0, 0.15)
            said = (
                f"The total of {self._name} moved by {amount(grown)}, "
                f"usually by {between(growth.min(), growth.max())}."
            )
            yield Finding(
                "total",
                "values",
                self._name,
                min(strength, 3 if self._series.accumulates(trial) else 1.3),
                said,
                series=shown(by_step(plain.total)),
            )

    def _first_negative(self, trial: Trial) -> Finding:
        """Only where zero was a wall that many values stood near, or far below them all."""
        low, good = self.low[trial.now], trial.good
        depth = -low / max(self.plain.spread(good), 1e-12)
        strength = min(depth, 1.2) * min(1.0, self.plain.count[good] / 200)
        said = f"{self._name} goes down to {amount(low)}, and was never negative."
        return Finding("range", "values", self._name, strength, said, True, series=shown(self.low))

    def _dates(self, trial: Trial, flows: bool) -> Iterator[Finding]:
        series, good, now = self._series, trial.good, trial.now
        span = series.span(good, now)
        has_clock = (np.modf(self.high[trial.states])[0] != 0).any()
        for what, days in (
            ("latest", self.high),
            ("mean", self.plain.new_mean if flows else self.plain.mean),
        ):
            clock = series.clock
            if what == "mean" and flows:
                # Rows of several days at once have a mean that depends on which day had more.
                days = np.where(by_step(series.clock) == 1, days, np.nan)
            places = trial.states[np.isfinite(days[trial.states])]
            advance = np.diff(days[places]) / np.diff(clock[places])
            if len(advance) < 2 or not np.isfinite(days[now]) or trial.start != now - 1:
                continue
            pace = median(advance)
            if pace < 0.01 or advance.min() <= 0 or span < 0.5:
                continue
            noise, floor = 0.0, (0.15 if has_clock else 0.1) * max(pace, 1)
            if what == "mean":
                count = self.plain.between(now - 1, now)[0] if flows else self.plain.count[now]
                spread = self.plain.spread_within_steps(trial) if flows else self.plain.spread(good)
                noise = spread / np.sqrt(max(count, 1))
                floor = 0.015 if has_clock and spread > 0.05 else floor
            if abs(pace - round(pace)) < 0.1 * pace:
                # At whole days a step, each load has its place in the day.
                offsets = days - round(pace) * clock
                late = offsets[now] - median(offsets[places])
                strength = surprise(offsets[now], offsets[places], noise, floor)
                strength = min(
                    strength,
                    2
                    * surprise(
                        offsets[now] - offsets[places[-1]], np.diff(offsets[places]), noise, floor
                    ),
                )
            else:
                late = days[now] - days[places[-1]] - (clock[now] - clock[places[-1]]) * pace
                strength = surprise(late, advance - pace, 1.4 * noise, 2 * floor * np.sqrt(span))
            size = (
                f"{amount(abs(late))} days"
                if abs(late) >= 1.5
                else f"{amount(abs(late) * 24)} hours"
            )
            subject = (
                f"The latest {self._name} is {as_date(days[now])}, which is"
                if what == "latest"
                else f"{self._name} of the {'new ' * flows}rows is on average"
            )
            said = (
                f"{subject} {size} {'later' if late > 0 else 'earlier'} than its usual pace gives."
            )
            yield Finding(
                f"{what} date", "dates", self._name, strength, said, series=shown(by_step(days))
            )
