"""Keys that are no longer unique, and rows that occur twice."""

from collections.abc import Iterator, Sequence

import numpy as np

from pipewhy.content.profiling.choices import is_named_like_a_key
from pipewhy.triage.finding import Finding, percent, rows_text
from pipewhy.triage.series import Series, Trial, gain, shown
from pipewhy.triage.signals.column import Column
from pipewhy.triage.surprise import WEEK, Floats, surprise


class Repeats:
    def __init__(self, series: Series, columns: Sequence[Column]) -> None:
        self._series, self._columns = series, columns
        self._whole = np.array([each.repeats for each in series.profiles], np.float64)
        keys = {key for each in series.profiles for key in each.keys}
        self._keys = {
            key: np.array([each.keys.get(key) for each in series.profiles], np.float64)
            for key in sorted(keys)
        }

    def judge(self, trial: Trial) -> Iterator[Finding]:
        known = self._series.rows[trial.states].max()
        for key, repeats in self._keys.items():
            yield from self._broken(trial, key, repeats, True)
        for number, column in enumerate(self._columns):
            if column.name not in self._keys and column.kind in ("number", "text", "time"):
                named = number == 0 or is_named_like_a_key(column.name)
                if is_key := column.could_be_key(trial, named):
                    yield from self._broken(
                        trial,
                        column.name,
                        column.repeats,
                        is_key == "surely"
                        and known >= 4
                        and (number == 0 or column.kind != "text" or column.repeats[trial.now] > 2),
                    )
        whole = self._whole
        if whole[trial.states].max() == 0 and whole[trial.now] > 0:
            strength = min(4.0, whole[trial.now] / 2.5) * min(1.0, known / 20)
            said = (
                f"{rows_text(whole[trial.now])} repeat another in every column, and none did "
                "before."
            )
            yield Finding("duplicates", "rows", None, strength, said, True, series=shown(whole))
        elif (added := self._series.rows[trial.now] - self._series.rows[trial.start]) > 0:
            earlier = gain(whole, trial.usual) / np.maximum(gain(self._series.rows, trial.usual), 1)
            share = (whole[trial.now] - whole[trial.start]) / added
            if (
                share > earlier.max()
                and self._series.accumulates(trial)
                and len(earlier) >= WEEK - 2
            ):
                strength = surprise(
                    share, earlier, np.sqrt((earlier.max() + 1 / added) / added), 0.02
                )
                said = (
                    f"{percent(share)} of the new rows repeat another, usually up to "
                    f"{percent(earlier.max())}."
                )
                yield Finding("duplicates", "rows", None, strength, said, series=shown(whole))

    def _broken(self, trial: Trial, key: str, repeats: Floats, surely: bool) -> Iterator[Finding]:
        count = repeats[trial.now]
        if count > 0 and (repeats[trial.states] == 0).all():
            said = f"{key} was unique, and now repeats in {rows_text(count)}."
            strength = min(5.0, 1.5 + count / 2) if surely else min(3.0, count / 5)
            yield Finding("key", "rows", key, strength, said, True, series=shown(repeats))
