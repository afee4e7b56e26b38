"""Counts exactly how many hashes repeat an earlier one, in bounded memory."""

from collections.abc import Callable
from typing import IO, TypeAlias

import numpy as np
import polars as pl

from pipewhy.content.hashing import Words

#: Gives an empty scratch file. Without one, all hashes are kept in memory.
Scratch: TypeAlias = Callable[[], IO[bytes]]

_MOST_IN_MEMORY = 6_000_000
#: Hashes are spread evenly, so each of these ranges of them is a small part of the whole.
_RANGE_STARTS = np.arange(1, 64, dtype=np.uint64) << np.uint64(58)


class DuplicateCounter:
    def __init__(
        self, scratch: Scratch | None = None, most_in_memory: int = _MOST_IN_MEMORY
    ) -> None:
        self._scratch, self._most = scratch, most_in_memory
        self._waiting: list[Words] = []
        self._file: IO[bytes] | None = None
        #: For each sorted run in the file, where each of its ranges starts and where it ends.
        self._runs: list[list[int]] = []
        self.total = 0

    def add(self, hashes: Words) -> None:
        self._waiting.append(hashes)
        self.total += len(hashes)
        if self._scratch and self.total - self._spilled > self._most:
            self._file = self._file or self._scratch()
            self._spill(self._file)

    def count(self) -> int:
        if self._file is None:
            return _repeats(self._waiting)
        self._spill(self._file)
        return sum(
            _repeats([_read(self._file, *run[number : number + 2]) for run in self._runs])
            for number in range(len(_RANGE_STARTS) + 1)
        )

    @property
    def _spilled(self) -> int:
        return self._runs[-1][-1] if self._runs else 0

    def _spill(self, file: IO[bytes]) -> None:
        run, start = _sorted(self._waiting), self._spilled
        file.seek(8 * start)
        file.write(run.data)
        self._runs.append(
            [start, *(start + np.searchsorted(run, _RANGE_STARTS)).tolist(), start + len(run)]
        )
        self._waiting = []


def _read(file: IO[bytes], start: int, end: int) -> Words:
    file.seek(8 * start)
    return np.frombuffer(file.read(8 * (end - start)), np.uint64)


def _sorted(parts: list[Words]) -> Words:
    whole = np.concatenate([np.zeros(0, np.uint64), *parts])
    if len(whole) < 20_000:
        return np.sort(whole)
    # On AMD's processors numpy takes two to six times as long.
    return pl.Series(whole).sort().to_numpy()


def _repeats(parts: list[Words]) -> int:
    ordered = _sorted(parts)
    return int(np.count_nonzero(ordered[1:] == ordered[:-1]))
