"""Fingerprints of a table's partitions, and what two sets of them say about its old rows."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, TypeAlias

import numpy as np
from numpy.typing import NDArray

from pipewhy.content.profiling.columns import Floats
from pipewhy.content.profiling.profile import Axis

Integers: TypeAlias = NDArray[np.int64]

_MOST_SLOTS = 4096
FINE_PARTITIONS = 8


class Partitions:
    """Sums by day, or by range of keys, which are folded into few partitions at the end."""

    def __init__(self, column: str, unit: Literal["day", "key"], columns: Sequence[str]) -> None:
        self.column, self._unit, self._columns = column, unit, columns
        self._shift = 0
        self._slots: Integers = np.zeros(0, np.int64)
        self._sums: Integers = np.zeros((len(columns) + 1, 0), np.int64)

    def update(self, positions: Floats, hashes: Sequence[Floats]) -> None:
        """`hashes` has a small whole number for each cell, a column at a time."""
        known = np.abs(positions) < 2.0**53
        if not known.any():
            return
        if not known.all():
            positions, hashes = positions[known], [each[known] for each in hashes]
        slots = np.floor(positions).astype(np.int64) >> self._shift
        low, high = int(slots.min()), int(slots.max())
        ends = [low, high, *self._slots[:1].tolist(), *self._slots[-1:].tolist()]
        while self._unit == "key" and max(ends) - min(ends) >= _MOST_SLOTS:
            self._shift += 1
            slots, self._slots, low, high = slots >> 1, self._slots >> 1, low >> 1, high >> 1
            ends = [end >> 1 for end in ends]
        if high - low < _MOST_SLOTS:
            found, places = np.arange(low, high + 1), slots - low
        else:
            found, places = np.unique(slots, return_inverse=True)
        weights: Sequence[Floats | Integers | None] = (None, *hashes)
        starts = np.append(0, np.flatnonzero(places[1:] != places[:-1]) + 1)
        if len(starts) < len(places) // 16:
            # Rows mostly come in the order of their time or key, and runs are quicker to add up.
            runs = np.diff(starts, append=len(places))
            weights = (runs, *(np.add.reduceat(each, starts) for each in hashes))
            places = places[starts]
        sums = np.array([np.bincount(places, each) for each in weights]).astype(np.int64)
        self._merge(found[sums[0] > 0], sums[:, sums[0] > 0])

    def result(self) -> Axis | None:
        if not len(self._slots):
            return None
        return axis_of(self.column, self._unit, self._columns, self._slots, self._sums, self._shift)

    def _merge(self, slots: Integers, sums: Integers) -> None:
        if len(self._slots):
            slots, sums = np.concatenate([self._slots, slots]), np.hstack([self._sums, sums])
            order = np.argsort(slots)
            slots, starts = np.unique(slots[order], return_index=True)
            sums = np.add.reduceat(sums[:, order], starts, axis=1)
        self._slots, self._sums = slots, sums


def key_shift(low: float, high: float) -> int:
    """How many bits of a key its slot leaves out, for the slots to be few."""
    first, last = (int(np.clip(end, -(2**53), 2**53)) for end in (low, high))
    return next(shift for shift in range(64) if (last >> shift) - (first >> shift) < _MOST_SLOTS)


def axis_of(
    column: str,
    unit: Literal["day", "key"],
    columns: Sequence[str],
    slots: Integers,
    sums: Integers,
    shift: int,
) -> Axis:
    """For each of the sorted `slots`, `sums` has its rows and then a hash for each column."""
    edges = _edges(slots, sums[0])
    running = np.hstack([np.zeros((len(sums), 1), np.int64), sums.cumsum(axis=1)])
    rows, *parts = np.diff(running[:, np.searchsorted(slots, edges)])
    hashes = {name: each.astype("<u4").tobytes() for name, each in zip(columns, parts, strict=True)}
    return Axis(column, unit, [edge << shift for edge in edges], rows.tolist(), hashes)


def _edges(slots: Integers, rows: Integers) -> list[int]:
    """Multiples of powers of two, so that the edges of one day are mostly those of the next."""
    first, end = int(slots[0]), int(slots[-1]) + 1
    # A few rows dated 9999 must not draw the fine partitions away from the present.
    present = int(slots[np.searchsorted(rows.cumsum(), 0.99 * rows.sum())])
    edges = {first, end, *range(present - FINE_PARTITIONS, present + 3)}
    for power in range(1, (present - first).bit_length() + 1):
        edges.update(((present >> power) - back) << power for back in (1, 2, 3))
    return sorted(edge for edge in edges if first <= edge <= end)


@dataclass(frozen=True)
class Moves:
    """What happened within the range that the earlier profile covered, partition by partition."""

    edges: Integers
    old_rows: Integers
    row_change: Integers
    #: For each column, where its values differ although the number of rows does not.
    edited: dict[str, NDArray[np.bool_]]


def moves(old: Axis, new: Axis) -> Moves:
    def knows(axis: Axis, edge: int) -> bool:
        return edge in axis.edges or not axis.edges[0] < edge < axis.edges[-1]

    both = sorted({*old.edges, *new.edges})
    shared = [edge for edge in both if knows(old, edge) and knows(new, edge)]
    edges = np.array([edge for edge in shared if edge <= old.edges[-1]] or shared[:1])
    names = [name for name in old.hashes if name in new.hashes]

    def sums(axis: Axis) -> Integers:
        parts = np.zeros((len(names) + 1, len(axis.rows) + 1), np.int64)
        hashes = np.frombuffer(b"".join(axis.hashes[name] for name in names), "<u4")
        parts[0, 1:], parts[1:, 1:] = axis.rows, hashes.reshape(len(names), len(axis.rows))
        running = parts.cumsum(axis=1)[
            :, np.minimum(np.searchsorted(axis.edges, edges), len(axis.rows))
        ]
        return np.asarray(running[:, 1:] - running[:, :-1])

    was, now = sums(old), sums(new)
    change = now[0] - was[0]
    edited = ((now[1:] - was[1:]) % 2**32 != 0) & (change == 0)
    return Moves(edges, was[0], change, dict(zip(names, edited, strict=True)))
