"""One column: what its new rows are like, or where it is restated, what all its rows are like."""

import calendar
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Literal

import numpy as np

from pipewhy.content.profiling.choices import is_named_like_a_key
from pipewhy.triage.finding import HINT, Family, Finding, between, percent, rows_text
from pipewhy.triage.series import Series, Trial, by_step, gain, shown
from pipewhy.triage.signals.averages import Averages
from pipewhy.triage.signals.histograms import Histogram, histograms
from pipewhy.triage.surprise import share_surprise

_FAMILIES: dict[str, Family] = {"time": "dates", "number": "values"}
_CALENDAR_WORDS = {
    word.casefold()
    for words in (calendar.month_name, calendar.month_abbr, calendar.day_name, calendar.day_abbr)
    for word in words
}


class Column:
    def __init__(self, series: Series, name: str) -> None:
        self._series, self.name = series, name
        self._profiles = [each.columns.get(name) for each in series.profiles]
        kinds = [column.kind for column in self._profiles if column and column.kind != "other"]
        self.kind = max(sorted(set(kinds)), key=kinds.count, default="other")
        self._sound = np.array(
            [
                bool(column and (column.kind == self.kind or column.nulls == each.rows))
                for column, each in zip(self._profiles, series.profiles, strict=True)
            ]
        )
        self.repeats = series.of_column(name, lambda column: column.repeats)
        self._missing = series.of_column(name, lambda column: column.nulls + column.malformed)
        self.averages = Averages(series, name, self.kind)
        self._histograms = histograms(self._profiles, self.kind)

    def judge(self, trial: Trial, table_clumping: float) -> Iterator[Finding]:
        if not (self._sound[trial.states].all() and self._sound[[trial.start, trial.now]].all()):
            return
        if not self.differs(trial.good, trial.now):
            return
        flows = self.flows(trial)
        if flows and self._series.rows[trial.now] < self._series.rows[trial.start]:
            return
        yield from self._nulls(trial, flows)
        if self.is_load_time(trial) or self._names_the_batch(trial, flows):
            return
        is_label = is_named_like_a_key(self.name) and self.kind == "number"
        if self._is_whole(trial) and self.averages.counts_the_days(trial, flows):
            return
        yield from self.averages.judge(trial, flows, is_label)
        clumping = max(table_clumping, self.averages.clumping(trial, flows))
        for histogram in self._histograms:
            if not (is_label and histogram.name != "value" and self.averages.rises(trial)):
                yield from self._shares(trial, flows, histogram, clumping)

    def differs(self, start: int, now: int) -> bool:
        old, new = self._profiles[start], self._profiles[now]
        return (old and (old.digest, old.nulls)) != (new and (new.digest, new.nulls))

    def is_load_time(self, trial: Trial) -> bool:
        """All its rows have nearly one time, which moves with each run."""
        if self.kind != "time":
            return False
        low, high = self.averages.low[trial.states], self.averages.high[trial.states]
        has_clock = (np.modf(high)[0] != 0).any()
        return bool(has_clock and (high - low < 1 / 24).all() and (np.diff(low) > 0).all())

    def flows(self, trial: Trial) -> bool:
        """Whether its usual step only adds values, so that differences describe the new rows."""
        if not self._series.accumulates(trial):
            return False
        return bool(self._only_adds[trial.usual].mean() >= 0.7)

    def could_be_key(self, trial: Trial, named: bool) -> Literal["surely", "perhaps", ""]:
        """Measurements are often all different by luck, and that is no key."""
        if self.kind == "text":
            return "surely" if named else "perhaps"
        last = self._profiles[trial.good]
        if last is None or last.low is None or last.high is None:
            return ""
        fractions = last.bins.get("roundness", {}).get(0) or set(last.bins.get("hour", {})) - {0}
        lucky_collisions = last.count**2 / (2 * (last.high - last.low + 1))
        return "surely" if not fractions and (named or lucky_collisions > 8) else ""

    @cached_property
    def _only_adds(self) -> np.ndarray[tuple[int], np.dtype[np.bool_]]:
        added = by_step(self._series.rows)
        lost = np.maximum(-by_step(self._missing), 0)
        for histogram in self._histograms:
            lost = np.fmax(lost, np.maximum(-by_step(histogram.counts), 0).sum(axis=1))
        # An edited number may stay in its bin, but it then moves the sum by more than rows can.
        return (lost <= 0.25 * added + 1) & ~self.averages.exceeds_added_rows(added)

    def _is_whole(self, trial: Trial) -> bool:
        last = self._profiles[trial.good]
        return last is not None and 0 not in last.bins.get("roundness", {0: 1})

    def _names_the_batch(self, trial: Trial, flows: bool) -> bool:
        """A month, a weekday or a batch number: one value for each load, now and then another."""
        histogram = next((h for h in self._histograms if h.name == "value"), None)
        if histogram is None or np.isnan(histogram.counts[[trial.now, *trial.states]]).any():
            return False
        loads = histogram.loads(np.array([*trial.usual, trial.now]), flows)
        loads = loads[loads.sum(axis=1) > 0]
        if not len(loads) or (loads.max(axis=1) < 0.8 * loads.sum(axis=1)).any():
            return False
        was, now = (str(histogram.labels[n]) for n in loads.argmax(axis=1)[[0, -1]])
        if self.kind == "number":
            return abs(float(now) - float(was)) <= 31 and was != now
        dated = any(letter.isdigit() for letter in now) or now.casefold() in _CALENDAR_WORDS
        all_alike = (loads.max(axis=1) == loads.sum(axis=1)).all()
        varies = len(set(loads.argmax(axis=1)[:-1])) > 1 or (self.kind == "boolean" and all_alike)
        return was != now and bool(dated or varies)

    def _nulls(self, trial: Trial, flows: bool) -> Iterator[Finding]:
        missing, rows, profile = self._missing, self._series.rows, self._profiles[trial.now]
        what = "null or malformed" if profile and profile.malformed else "null"
        if missing[trial.states].max() == 0 and (count := missing[trial.now]):
            # The chance that the first gaps should all fall among the latest rows.
            latest = (
                max(rows[trial.now] - rows[trial.good], 1) / rows[trial.now]
                if flows
                else 1 / len(trial.states)
            )
            strength = count * -np.log10(min(latest, 0.9)) / 3.5
            said = f"{self.name} is {what} in {rows_text(count)}, and never was before."
            yield Finding(
                "nulls", "nulls", self.name, min(strength, 5), said, True, series=shown(missing)
            )
            return
        if flows:
            counts, totals = (
                np.append(gain(x, trial.usual), x[trial.now] - x[trial.start])
                for x in (missing, rows)
            )
        else:
            counts, totals = (x[[*trial.states, trial.now]] for x in (missing, rows))
        total, filled = totals[-1], totals[:-1] > 0
        if total <= 0 or filled.sum() < 2:
            return
        counts = counts.clip(0, totals.clip(0))
        earlier, sizes = counts[:-1][filled], totals[:-1][filled]
        strength = share_surprise(counts[-1:], total, earlier[:, None], sizes, 3.5)[0]
        if abs(strength) >= HINT:
            shares = earlier / sizes
            said = (
                f"{self.name} is {what} in {percent(counts[-1] / total)} of "
                f"{rows_text(total, 'new' * flows)}, "
                f"usually in {between(100 * shares.min(), 100 * shares.max())}%."
            )
            series = (
                by_step(missing) / np.maximum(by_step(rows), 1)
                if flows
                else missing / np.maximum(rows, 1)
            )
            yield Finding("nulls", "nulls", self.name, abs(strength), said, series=shown(series))

    def _shares(
        self, trial: Trial, flows: bool, histogram: Histogram, clumping: float
    ) -> Iterator[Finding]:
        if found := histogram.most_surprising(trial, flows, clumping):
            said = (
                f"{self.name} {found.feature} in {percent(found.share)} of "
                f"{rows_text(found.total, 'new' * flows)}, "
                + (
                    f"usually in {between(100 * found.low, 100 * found.high)}%."
                    if found.high
                    else "and usually in none."
                )
            )
            yield Finding(
                histogram.name,
                _FAMILIES.get(self.kind, "labels"),
                self.name,
                found.strength,
                said,
                series=found.series,
            )


class Columns:
    def __init__(self, columns: Sequence[Column]) -> None:
        self._columns = columns

    def judge(self, trial: Trial) -> Iterator[Finding]:
        measures = [
            each
            for each in self._columns
            if each.kind == "number" and not is_named_like_a_key(each.name)
        ]
        found = sorted(each.averages.clumping(trial, each.flows(trial)) for each in measures)
        # Where most measures clump, so may one that has been quiet so far, such as rainfall.
        clumping = found[len(found) // 2] if len(found) >= 3 else 1.0
        for column in self._columns:
            yield from column.judge(trial, clumping)
