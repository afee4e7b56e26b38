"""The share of rows that have some feature, such as a size, a length, an hour or a value."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from pipewhy.content.profiling import ColumnProfile
from pipewhy.content.profiling.columns import INITIAL_NAMES, magnitude_edge
from pipewhy.triage.finding import HINT, amount
from pipewhy.triage.series import Positions, Trial, shown
from pipewhy.triage.surprise import Floats, share_surprise

_FEWEST_ROWS = 5
#: How many times the odds must rise or fall. A mix of values or hours moves on any weekend.
_LEAST_ODDS = {"value": 4.0, "hour": 5.0}
_ROUNDNESS = ("", "is a whole number", "is a multiple of 10", "is a multiple of 100")


@dataclass(frozen=True)
class Share:
    feature: str
    strength: float
    share: float
    total: float
    low: float
    high: float
    series: tuple[float | None, ...]


class Histogram:
    """`counts` has a row for each profile, all NaN where it lacks this histogram."""

    def __init__(self, name: str, bins: Sequence[Mapping[Any, int] | None]) -> None:
        self.name = name
        self.labels = sorted({label for each in bins for label in each or ()})
        self.counts = np.array(
            [
                [np.nan if each is None else each.get(label, 0) for label in self.labels]
                for each in bins
            ],
            np.float64,
        )
        features = _features(name, self.labels)
        self._texts = [text for text, _, _ in features]
        #: Which bins each feature covers now, and which it is compared with in the past.
        self._now, self._past = (
            np.array([each[side] for each in features], np.float64)
            .reshape(len(features), len(self.labels))
            .T
            for side in (1, 2)
        )

    def loads(self, steps: Positions, flows: bool) -> Floats:
        """What each step brought: the bins that grew, or the whole table."""
        return (
            np.maximum(self.counts[steps] - self.counts[steps - 1], 0)
            if flows
            else self.counts[steps]
        )

    def most_surprising(self, trial: Trial, flows: bool, clumping: float) -> Share | None:
        counts = self.counts
        now = np.maximum(counts[trial.now] - counts[trial.start], 0) if flows else counts[trial.now]
        steps = trial.usual if flows else trial.states
        usual = self.loads(steps, flows)
        filled = usual.sum(axis=1) > 0
        usual, steps = usual[filled], steps[filled]
        total, totals = now.sum(), usual.sum(axis=1)
        if not total >= _FEWEST_ROWS or len(totals) < 2 or not self._texts:
            return None
        if (
            self.name == "hour"
            and (usual.max(axis=1) > 0.6 * totals).all()
            and not self._is_midnight(usual)
        ):
            return None
        texts, features, past = self._texts, self._now, self._past
        older = np.fmax(counts[trial.good], 0)
        have, had = now @ features, usual @ past
        settled = np.append(older @ past, older.sum())
        if self.name == "value":
            unseen = (counts[trial.states].sum(axis=0) == 0).astype(np.float64)
            arrivals = [
                usual[n] @ (counts[:step].sum(axis=0) == 0) if step else 0
                for n, step in enumerate(steps)
            ]
            first = next(
                (label for label, n in zip(self.labels, now * unseen, strict=True) if n), ""
            )
            texts = [*texts, f"is a new value, such as {first!r},"]
            features = np.column_stack([features, unseen])
            have, had = (
                np.append(have * (1 - unseen), now @ unseen),
                np.column_stack([had, arrivals]),
            )
            # Values that occurred once say how likely another new one is.
            settled = np.insert(settled, -1, (older == 1).sum())
        strengths = share_surprise(
            have, total, had, totals, _LEAST_ODDS.get(self.name, 3.0), settled, clumping
        )
        # A tail was compared with a wider one, so only its rise means anything.
        strengths = np.maximum(strengths, 0) if self.name == "magnitude" else np.abs(strengths)
        strengths = strengths * (np.abs(have - total * had.sum(axis=0) / totals.sum()) >= 2.5)
        best = int(strengths.argmax())
        if not strengths[best] >= HINT:
            return None
        shares = usual @ features[:, best] / totals
        every = self.loads(np.arange(len(counts)), flows)
        series = every @ features[:, best] / np.maximum(every.sum(axis=1), 1)
        series[0] = np.nan if flows else series[0]
        return Share(
            texts[best],
            strengths[best],
            have[best] / total,
            total,
            shares.min(),
            shares.max(),
            shown(series),
        )

    def _is_midnight(self, usual: Floats) -> bool:
        return bool(self.labels[0] == 0 and usual[:, 1:].sum() == 0)


def histograms(profiles: Sequence[ColumnProfile | None], kind: str) -> list[Histogram]:
    own = [each if each and each.kind == kind else None for each in profiles]
    names = sorted({name for each in own if each for name in each.bins})
    found = [
        Histogram(name, [each.bins.get(name, {}) if each else None for each in own])
        for name in names
    ]
    values = [each.values if each else None for each in own]
    return [*found, Histogram("value", values)] if any(values) else found


def _features(name: str, labels: Sequence[Any]) -> list[tuple[str, list[bool], list[bool]]]:
    def exactly(text: str, members: list[bool]) -> tuple[str, list[bool], list[bool]]:
        return text, members, members

    if name == "magnitude":
        return _tails(labels) + [exactly("is zero", [each == 0 for each in labels])] * (0 in labels)
    if name == "hour":
        windows = [
            (start, hours) for hours in (1, 4) for start in range(0, 24, 24 if hours == 1 else 1)
        ]
        return [
            exactly(
                f"is between {start:02}:00 and {(start + hours) % 24:02}:00",
                [(each - start) % 24 < hours for each in labels],
            )
            for start, hours in windows
        ]
    if name == "roundness":
        return [
            exactly(_ROUNDNESS[least], [each >= least for each in labels]) for least in (1, 2, 3)
        ]
    if name == "length":
        return [
            exactly(
                f"has at most {most} bytes" if most else "is empty",
                [each <= most for each in labels],
            )
            for most in labels[:-1]
        ]
    texts = (
        f"starts with {INITIAL_NAMES[label]}" if name == "initial" else f"is {label!r}"
        for label in labels
    )
    return [
        exactly(text, [each == label for each in labels])
        for text, label in zip(texts, labels, strict=True)
    ]


def _tails(labels: Sequence[int]) -> list[tuple[str, list[bool], list[bool]]]:
    """Each tail is compared with one that is a bin wider, so that slow drift is no finding."""
    tails = []
    for label in labels:
        if label:
            lower, upper = sorted(
                (magnitude_edge(label), magnitude_edge(label + int(np.sign(label))))
            )
            tails.append(
                (
                    f"is {amount(lower)} or more",
                    [n >= label for n in labels],
                    [n >= label - 1 for n in labels],
                )
            )
            tails.append(
                (
                    f"is under {amount(upper)}",
                    [n <= label for n in labels],
                    [n <= label + 1 for n in labels],
                )
            )
    return tails
