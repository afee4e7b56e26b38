"""A table against one that it reads. Their ratio is steady even where both swing by the day."""

from collections.abc import Iterator, Sequence

import numpy as np

from pipewhy.content.profiling.choices import is_named_like_a_key
from pipewhy.triage.finding import Finding, amount, between, rows_text
from pipewhy.triage.series import Series, Trial, by_step, gain, shown
from pipewhy.triage.signals.column import Column
from pipewhy.triage.surprise import Floats, median, surprise

ENOUGH_TIES = 4
#: Two totals are tied if the logarithm of their ratio has kept within this range.
_TIED = 1e-4


class Parent:
    def __init__(
        self, series: Series, columns: Sequence[Column], label: str, parent: Series, *, joins: bool
    ) -> None:
        self._series, self._label, self._joins = series, label, joins
        places = [parent.steps.index(step) if step in parent.steps else -1 for step in series.steps]

        def aligned(values: Floats) -> Floats:
            return np.append(values, np.nan)[places]

        self._rows = aligned(parent.rows)
        self._own = {
            each.name: each.averages.plain.total
            for each in columns
            if each.kind == "number" and not is_named_like_a_key(each.name)
        }
        names = {
            name
            for each in parent.profiles
            for name, column in each.columns.items()
            if column.kind == "number"
        }
        self._theirs = {
            name: aligned(parent.of_column(name, lambda column: column.sum))
            for name in sorted(names)
        }
        self._theirs["the number of rows"] = self._rows

    def judge(self, trial: Trial) -> Iterator[Finding]:
        if np.isfinite(self._rows[[trial.start, trial.now, *trial.states]]).all():
            yield from self._row_ratio(trial)
            yield from self._totals(trial)

    def _row_ratio(self, trial: Trial) -> Iterator[Finding]:
        own, theirs, now, label = self._series.rows, self._rows, trial.now, self._label
        if (own[trial.states] == theirs[trial.states]).all() and np.ptp(own[trial.states]):
            if gap := abs(own[now] - theirs[now]):
                said = (
                    f"It has {rows_text(own[now])} and {label} has {theirs[now]:,.0f}, though "
                    "they always had as many."
                )
                yield Finding(
                    "row ratio",
                    "rows",
                    None,
                    min(4.0, 0.45 + gap / 4),
                    said,
                    True,
                    label,
                    shown(own - theirs),
                )
            return
        flows = self._series.accumulates(trial) and bool((gain(theirs, trial.usual) > 0).all())
        mine, others = (
            np.append(gain(x, trial.usual), x[now] - x[trial.start])
            if flows
            else x[[*trial.states, now]]
            for x in (own, theirs)
        )
        if min(mine[:-1].min(), others.min()) < 20 or np.ptp(others[:-1]) == 0:
            return
        ratios = np.log(np.maximum(mine, 0.5) / others)
        kept = float(np.exp(ratios[:-1].mean()))
        # Only a child whose size follows its parent's is judged by it.
        if ratios[:-1].std() > 0.6 * np.log(mine[:-1]).std():
            return
        noise = np.sqrt(max(abs(1 - kept), 0.02) / (kept * others[-1]))
        strength = surprise(ratios[-1], ratios[:-1], noise, 0.012)
        usual = np.exp(ratios[:-1])
        said = (
            f"It has {amount(mine[-1] / others[-1])} {'new ' * flows}rows for each of {label}, "
            f"usually {between(usual.min(), usual.max())}."
        )
        series = (
            by_step(own) / np.maximum(by_step(theirs), 1) if flows else own / np.maximum(theirs, 1)
        )
        yield Finding(
            "row ratio", "rows", None, min(strength, 4), said, parent=label, series=shown(series)
        )

    def _totals(self, trial: Trial) -> Iterator[Finding]:
        """A column whose total has always been a fixed multiple of one of the parent's."""
        if not self._theirs or len(trial.usual) < ENOUGH_TIES:
            return
        names, theirs = list(self._theirs), np.array(list(self._theirs.values()))
        their_moves = theirs[:, trial.usual] - theirs[:, trial.usual - 1]
        row_for_row = (self._series.rows[trial.states] == self._rows[trial.states]).all()
        for name, own in self._own.items():
            moves = gain(own, trial.usual)
            if not np.ptp(moves) > 0.02 * np.abs(moves).mean() or (moves == 0).any():
                continue
            with np.errstate(all="ignore"):
                tied = np.ptp(np.log(moves / their_moves), axis=1) < _TIED
            found = []
            for other in np.flatnonzero(tied):
                factor = median(moves / their_moves[other])
                # A mean of 24 readings is tied to their sum too, until one reading is missing.
                if (
                    not row_for_row
                    and abs(np.log10(abs(factor)) - round(np.log10(abs(factor)))) > _TIED
                ):
                    continue
                due = factor * (theirs[other, trial.now] - theirs[other, trial.good])
                found.append((abs(own[trial.now] - own[trial.good] - due), due, names[other]))
            if found and np.isfinite(min(found)[0]):
                gap, due, other_name = min(found)
                moved = own[trial.now] - own[trial.good]
                said = (
                    f"The total of {name} moved by {amount(moved)}, where {other_name} of "
                    f"{self._label} gives {amount(due)}; they always agreed."
                )
                # A join may drop a row that has no partner yet, and a replaced table is all new.
                load = np.abs(moves).mean() if (moves > 0).all() else abs(own[trial.good]) / 2
                strength = min(4.0, gap / ((0.08 if self._joins else 0.015) * max(load, abs(due))))
                yield Finding(
                    "total ratio",
                    "values",
                    name,
                    strength,
                    said,
                    True,
                    self._label,
                    shown(by_step(own)),
                )
