"""One pass over a table's batches, for its fingerprint and its profile."""

from collections.abc import Collection, Sequence

import numpy as np
import polars as pl

from pipewhy.content.canonical import column_terms
from pipewhy.content.fingerprint import BATCH_ROWS, Fingerprinter, in_batches
from pipewhy.content.hashing import Lanes, Words, mix
from pipewhy.content.profiling import choices
from pipewhy.content.profiling.columns import ColumnStatistics, Floats
from pipewhy.content.profiling.partitions import Partitions
from pipewhy.content.profiling.profile import Profile
from pipewhy.content.profiling.repeats import RepeatCounter, Scratch


class Profiler:
    """`keys` are declared keys, whose repeats are counted. `private` columns leave no values.

    A CSV file is not `typed`: all its columns are text, whatever they hold.
    """

    def __init__(
        self,
        schema: pl.Schema,
        keys: Sequence[Sequence[str]] = (),
        private: Collection[str] = (),
        *,
        typed: bool = True,
        scratch: Scratch | None = None,
    ) -> None:
        self.fingerprint = Fingerprinter(schema.names())
        self._columns = {
            name: ColumnStatistics(dtype, private=name in private, typed=typed)
            for name, dtype in schema.items()
        }
        self._digests = dict.fromkeys(schema, 0)
        self._hashes = {name: RepeatCounter(scratch) for name in schema}
        self._key_hashes = {
            tuple(key): RepeatCounter(scratch) for key in keys if key and set(key) <= set(schema)
        }
        self._row_hashes = RepeatCounter(scratch)
        self._axes: dict[str, Partitions] = {}

    def update(self, rows: pl.DataFrame) -> None:
        for batch in rows.iter_slices(BATCH_ROWS):
            self._update(batch)

    def profile(self) -> Profile:
        columns = {
            name: each.result(
                self._digests[name], self._hashes[name].count() if name in self._hashes else None
            )
            for name, each in self._columns.items()
        }
        has_key = any((each.repeats, each.nulls) == (0, 0) for each in columns.values())
        return Profile(
            self.fingerprint.rows,
            0 if has_key else self._row_hashes.count(),
            columns,
            [
                axis
                for name in self._columns
                if name in self._axes and (axis := self._axes[name].result())
            ],
            {" + ".join(key): hashes.count() for key, hashes in self._key_hashes.items()},
        )

    def _update(self, batch: pl.DataFrame) -> None:
        lanes = Lanes(batch.height)
        terms: dict[str, Words] = {}
        coarse: dict[str, Floats] = {}
        positions: dict[str, Floats] = {}
        for column in batch:
            name, statistics = column.name, self._columns[column.name]
            term = terms[name] = column_terms(lanes, column)
            if (floats := statistics.update(column)) is not None:
                positions[name] = floats
                if statistics.kind == "number" and not statistics.is_whole:
                    term = _without_noise(floats)
            self._digests[name] = (self._digests[name] + int(term.sum())) % 2**64
            coarse[name] = (term >> np.uint64(32)).astype(np.float64)
            if name in self._hashes:
                self._hashes[name].add(
                    terms[name][terms[name] != 0] if column.has_nulls() else terms[name]
                )
        self.fingerprint.add(lanes.seal())
        self._row_hashes.add(lanes.low)
        for key, hashes in self._key_hashes.items():
            hashes.add(np.sum([terms[name] for name in key], axis=0))
        for name in self._axis_columns(positions):
            self._axes[name].update(positions[name], [coarse[each] for each in self._columns])
        if self.fingerprint.rows > BATCH_ROWS >= self.fingerprint.rows - batch.height:
            self._hashes = {name: self._hashes[name] for name in self._likely_keys()}

    def _axis_columns(self, positions: Collection[str]) -> list[str]:
        kinds = {name: (each.kind, each.is_whole) for name, each in self._columns.items()}
        chosen = [name for name in choices.axis_columns(kinds) if name in positions]
        for name in chosen:
            if name not in self._axes:
                is_date = kinds[name][0] == "time"
                self._axes[name] = Partitions(name, "day" if is_date else "key", list(kinds))
        return chosen

    def _likely_keys(self) -> list[str]:
        return choices.likely_keys(
            {
                name: (self._hashes[name].count(), self._hashes[name].total)
                for name, each in self._columns.items()
                if choices.can_be_key(each.kind, each.is_whole)
            }
        )


def profile(table: pl.DataFrame | pl.LazyFrame, keys: Sequence[Sequence[str]] = ()) -> Profile:
    profiler = Profiler(table.collect_schema(), keys)
    for batch in in_batches(table) if isinstance(table, pl.LazyFrame) else [table]:
        profiler.update(batch)
    return profiler.profile()


def _without_noise(floats: Floats) -> Words:
    """Seven digits, so that a sum in another order hashes the same."""
    sizes = np.abs(floats)
    rounded = np.where((sizes >= 1e-9) & (sizes < 1e38), floats, 0).astype(np.float32)
    return mix(rounded.view(np.uint32).astype(np.uint64) + np.isfinite(floats))
