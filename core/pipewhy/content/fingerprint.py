"""A table's fingerprint: a function of its column names and its multiset of rows."""

from collections.abc import Iterable, Iterator

import polars as pl

from pipewhy.content.canonical import row_hashes
from pipewhy.content.hashing import Lanes, digest
from pipewhy.errors import PipewhyError

SCHEME = "pipewhy-rows-v1"
#: The same function over a format that has no types, such as CSV, where every cell is text.
#: It has its own name so that a typed copy of the table is incomparable, not changed.
TEXT_SCHEME = "pipewhy-text-v1"

BATCH_ROWS = 65_536
#: Small enough that a column's working arrays stay in the processor's cache.
_HASHED_AT_ONCE = 32_768


class Fingerprinter:
    """Takes a table's rows in any number of batches, in any order."""

    def __init__(self, columns: Iterable[str]) -> None:
        self._columns = sorted(columns)
        self._low = 0
        self._high = 0
        self.rows = 0

    def update(self, rows: pl.DataFrame) -> None:
        if sorted(rows.columns) != self._columns:
            raise PipewhyError("mismatched_batch", "A batch has other columns than its table.")
        for batch in rows.iter_slices(_HASHED_AT_ONCE):
            self.add(row_hashes(batch))

    def add(self, hashes: Lanes) -> None:
        """For a caller that has hashed the rows already."""
        self._low = (self._low + int(hashes.low.sum())) % 2**64
        self._high = (self._high + int(hashes.high.sum())) % 2**64
        self.rows += len(hashes.low)

    def hexdigest(self) -> str:
        """128 bits, as 32 hexadecimal digits."""
        totals = map(str, (self.rows, self._low, self._high))
        return digest([*totals, *self._columns])[:16].hex()


def in_batches(table: pl.LazyFrame) -> Iterator[pl.DataFrame]:
    """As the file has them, since cutting them to one size would copy them. Small ones join up."""
    pending: list[pl.DataFrame] = []
    rows = 0
    for batch in table.collect_batches(maintain_order=False):
        pending.append(batch)
        if (rows := rows + batch.height) >= BATCH_ROWS // 2:
            yield pl.concat(pending)
            pending, rows = [], 0
    if pending:
        yield pl.concat(pending)


def fingerprint(table: pl.DataFrame | pl.LazyFrame) -> str:
    """The fingerprint under `SCHEME`. A lazy table is streamed, and need not fit in memory."""
    state = Fingerprinter(table.collect_schema().names())
    for batch in in_batches(table) if isinstance(table, pl.LazyFrame) else [table]:
        state.update(batch)
    return state.hexdigest()
