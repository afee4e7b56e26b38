"""How much better it explains the bad rows if a fault lies in one part of them, and not in all."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np

from pipewhy.triage.forecast import Array

#: The last axis of all sums: the count, sum and sum of squares of the bad rows, and of the good.
BAD, BAD_SUM, BAD_SQUARES, GOOD, GOOD_SUM, GOOD_SQUARES = range(6)

#: The rest is healthy if it holds at most this share of the fault and its rows are hit at most this
#: much as hard, or if it moved within its own noise.
_IN_THE_REST, _AS_HARD, _NOISE = 0.2, 0.5, 3
#: No count of rows is expected more exactly than this.
_STEADY = 0.05
#: A part with few good rows is taken to be like the whole, with the weight of so many rows.
_PRIOR_ROWS = 3
#: Below so many good rows that have it, a symptom's usual share is as good as zero.
_RARE = 5


@dataclass(frozen=True)
class Likelihood(ABC):
    """`total` has the sums of all rows. `noise` is how far the whole moves on a good day."""

    total: Array
    direction: int = 1
    noise: float = 0.0

    @abstractmethod
    def effect(self, part: Array) -> Array:
        """How strongly the fault shows in each row of a part. Zero where it does not."""

    @abstractmethod
    def gain(self, part: Array) -> Array:
        """The log of the ratio of two likelihoods: this part differs from the rest, or does not."""

    @abstractmethod
    def figures(self, part: Array) -> tuple[Array, Array]:
        """What was expected of a part and what was observed: rows, a share or a mean."""

    def size(self, part: Array) -> Array:
        """The rows that the effect applies to."""
        return part[..., BAD]

    def least_dispersion(self, part: Array) -> float:
        """The noise that the fault itself adds, if it hits a part's rows at random."""
        return 0.0

    def holds(self, part: Array) -> Array:
        """Whether the part holds the fault, so that the rest is healthy."""
        rest = self.total - part
        inside, outside = self.effect(part), self.effect(rest)
        excess, left = inside * self.size(part), outside * self.size(rest)
        is_spared = (left <= _IN_THE_REST * (excess + left)) & (outside <= _AS_HARD * inside)
        is_healthy = is_spared | (outside <= _NOISE * self.noise)
        return np.asarray((inside > outside) & (inside > 0) & is_healthy & (self.size(rest) > 0))


@dataclass(frozen=True)
class Rows(Likelihood):
    """Rows are missing or extra. `expected` is how many there should be in all."""

    expected: float = 0.0

    def size(self, part: Array) -> Array:
        return np.asarray(self.expected * (part[..., GOOD] + 0.5) / (self.total[GOOD] + 1))

    def effect(self, part: Array) -> Array:
        return self.direction * (part[..., BAD] / self.size(part) - 1)

    def least_dispersion(self, part: Array) -> float:
        return min(float(np.abs(self.effect(part))), 1.0)

    def holds(self, part: Array) -> Array:
        rest = self.total - part
        # Where the rest moved the other way, rows only changed their value, as a status does.
        allowed = _NOISE * np.hypot(max(self.noise, _STEADY), self.size(rest) ** -0.5)
        return np.asarray(
            super().holds(part) & (rest[..., BAD] > 0) & (self.effect(rest) > -allowed)
        )

    def gain(self, part: Array) -> Array:
        share = (part[..., BAD] + part[..., GOOD]) / (self.total[BAD] + self.total[GOOD])
        sides = ((part[..., n], self.total[n]) for n in (BAD, GOOD))
        return np.asarray(sum(_ll(k, n, k / max(n, 1)) - _ll(k, n, share) for k, n in sides))

    def figures(self, part: Array) -> tuple[Array, Array]:
        return self.expected * part[..., GOOD] / self.total[GOOD], part[..., BAD]


class Share(Likelihood):
    """Rows have a symptom, such as a null, more often than they should, or less often."""

    def effect(self, part: Array) -> Array:
        hits, usual = self._hits(part)
        return np.asarray((hits / part[..., BAD].clip(1) - usual) * (part[..., BAD] > 0))

    def gain(self, part: Array) -> Array:
        sides = [(*self._hits(each), each[..., BAD]) for each in (part, self.total - part)]
        # Were it spread evenly, the same share of each side's healthy rows would be hit.
        usual_hits = sum(usual * n for _, usual, n in sides)
        hit = (self._hits(self.total)[0] - usual_hits) / (self.total[BAD] - usual_hits)
        gain = sum(
            _ll(k, n, k / n.clip(1)) - _ll(k, n, usual + hit.clip(0, 1) * (1 - usual))
            for k, usual, n in sides
        )
        is_rare = self._hits(self.total)[1] * self.total[GOOD] < _RARE
        return np.asarray(gain / (1 if is_rare else 1 + self.total[BAD] / self.total[GOOD]))

    def figures(self, part: Array) -> tuple[Array, Array]:
        return _mean(part, GOOD), _mean(part, BAD)

    def _hits(self, part: Array) -> tuple[Array, Array]:
        """The bad rows that moved in the fault's direction, and the usual share of such rows."""
        overall = (self.total[GOOD_SUM] + 0.5) / (self.total[GOOD] + 1)
        usual = (part[..., GOOD_SUM] + _PRIOR_ROWS * overall) / (part[..., GOOD] + _PRIOR_ROWS)
        if self.direction > 0:
            return part[..., BAD_SUM], usual
        return part[..., BAD] - part[..., BAD_SUM], 1 - usual


class Level(Likelihood):
    """A number's mean has moved, either way."""

    def effect(self, part: Array) -> Array:
        return np.abs(self._shift(part))

    def gain(self, part: Array) -> Array:
        good = _variance(self.total, GOOD)
        bad, rest = max(_variance(self.total, BAD), good), self.total - part
        variance = sum(
            bad / each[..., BAD].clip(1) + good / (each[..., GOOD] + _PRIOR_ROWS)
            for each in (part, rest)
        )
        return np.asarray((self._shift(part) - self._shift(rest)) ** 2 / (2 * variance + 1e-12))

    def figures(self, part: Array) -> tuple[Array, Array]:
        usual = np.where(part[..., GOOD] > 0, _mean(part, GOOD), _mean(self.total, GOOD))
        return usual, _mean(part, BAD)

    def _shift(self, part: Array) -> Array:
        usual, seen = self.figures(part)
        return np.asarray((seen - usual) * (part[..., BAD] > 0))


def _mean(part: Array, side: int) -> Array:
    return np.asarray(part[..., side + 1] / part[..., side].clip(1))


def _variance(part: Array, side: int) -> float:
    return max(float(part[side + 2] / max(part[side], 1) - _mean(part, side) ** 2), 0.0)


def _ll(hits: Array, rows: Array, share: Array) -> Array:
    share = np.clip(share, 1e-12, 1 - 1e-12)
    return np.asarray(hits * np.log(share) + (rows - hits) * np.log1p(-share))
