"""Did old rows move? Late rows and revisions are usual as far back as they have reached before."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from pipewhy.content.profiling.columns import as_date
from pipewhy.content.profiling.partitions import Moves
from pipewhy.triage.finding import Finding, rows_text
from pipewhy.triage.series import Series, Trial
from pipewhy.triage.signals.column import Column
from pipewhy.triage.surprise import median


class Past:
    def __init__(self, series: Series, columns: Sequence[Column]) -> None:
        self._series, self._columns = series, columns
        self._axes, self._moves = series.axes, series.moves

    def judge(self, trial: Trial) -> Iterator[Finding]:
        for name in self._axes[trial.now].keys() & {column.name for column in self._columns}:
            now = self._moves(name, trial.start, trial.now)
            found = [self._moves(name, int(step) - 1, int(step)) for step in trial.usual]
            usual = [each for each in found if each and len(each.old_rows)]
            if now and len(now.old_rows) and len(usual) == len(found):
                yield from self._judge(trial, name, now, usual)

    def _kept(self, moves: Moves, axis: str, position: int, pace: float) -> Moves:
        """Without the partitions that a rolling window drops."""
        kept = moves.edges[:-1] >= self._axes[position][axis].edges[0] + pace / 2
        return replace(moves, row_change=moves.row_change * kept)

    def _judge(
        self, trial: Trial, axis: str, now: Moves, usual: Sequence[Moves]
    ) -> Iterator[Finding]:
        ends = [self._axes[n][axis].edges[-1] for n in (trial.usual[0] - 1, trial.usual[-1])]
        pace = (ends[1] - ends[0]) / (trial.usual[-1] - trial.usual[0] + 1)
        rolls = self._series.rolls(trial)
        grows = pace > 0 and (rolls or self._series.accumulates(trial))
        if rolls:
            now = self._kept(now, axis, trial.now, pace)
            usual = [self._kept(m, axis, n, pace) for m, n in zip(usual, trial.usual, strict=True)]
        trust = min(1.0, len(usual) / 5)

        def settled(touched: Sequence[NDArray[np.bool_]]) -> NDArray[np.bool_]:
            """The partitions that lie well behind any that a usual step touched."""
            reach = [
                m.edges[-1] - m.edges[:-1][t].min()
                for m, t in zip(usual, touched, strict=True)
                if t.any()
            ]
            depth = now.edges[-1] - now.edges[1:]
            return depth >= (1.5 * max(reach) + 2 * pace if reach else 2 * pace)  # type: ignore[no-any-return]

        def finding(
            kind: str, column: str | None, where: NDArray[np.bool_], strength: float, said: str
        ) -> Finding:
            first, last = now.edges[:-1][where].min(), now.edges[1:][where].max() - 1
            by_day = self._axes[trial.now][axis].unit == "day"
            low, high = (as_date(end) if by_day else f"{end:,}" for end in (first, last))
            sentence = (
                f"{said} with {axis} {low if low == high else f'from {low} to {high}'}, where "
                "that is not usual."
            )
            return Finding(
                kind,
                "history",
                column,
                strength * trust,
                sentence,
                True,
                days=(low, high) if by_day else None,
            )

        lost = (now.row_change < 0) & settled([each.row_change < 0 for each in usual])
        if grows and lost.any():
            count = -now.row_change[lost].sum()
            yield finding(
                "deleted", None, lost, min(4.0, count / 2.5), f"It lost {rows_text(count)}"
            )
        came = (now.row_change > 0) & settled([each.row_change > 0 for each in usual])
        if grows and came.any():
            count, load = (
                now.row_change[came].sum(),
                median(np.diff(self._series.rows)[trial.usual - 1]),
            )
            strength = min(4.0, count / max(5, 0.04 * load))
            yield finding("backdated", axis, came, strength, f"It gained {rows_text(count)}")
        for column in self._columns:
            edited = now.edited.get(column.name)
            if (
                edited is None
                or not edited.any()
                or any(column.name not in m.edited for m in usual)
            ):
                continue
            earlier = [each.edited[column.name] for each in usual]
            comparable = [(each.row_change == 0) & (each.old_rows > 0) for each in usual]
            edited = edited & settled(earlier)
            if not edited.any() or np.mean([each.mean() for each in comparable]) < 0.3:
                continue
            steady = (now.row_change == 0) & (now.old_rows > 0) & settled(earlier)
            share = edited.sum() / max(steady.sum(), 1)
            # A list of things gets an edit now and then; a log of events does not.
            strength = edited.sum() / 2.5 if grows else min(edited.sum() / 3, 2.5 * share)
            yield finding(
                "rewritten",
                column.name,
                edited,
                min(strength, 4.0),
                f"{column.name} changed in old rows",
            )
