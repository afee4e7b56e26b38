"""A table's fingerprint: a hash of its column names and its rows, ignoring their order."""

from collections.abc import Iterable, Iterator

import polars as pl

from pipewhy.content.canonical import row_hashes
from pipewhy.content.hashing import Lanes, digest
from pipewhy.errors import PipewhyError

SCHEME = "pipewhy-rows-v1"
#: The same hash over a format without types, such as CSV, where every cell is text. It has its own
#: scheme so that a typed copy of the table is reported as incomparable, not as changed.
TEXT_SCHEME = "pipewhy-text-v1"

BATCH_ROWS = 65_536
#: Wide rows and long cells make a batch end sooner.
BATCH_BYTES = 96_000_000
#: The working arrays of one cell, beside its value.
_BYTES_A_CELL = 48
#: Small enough that a column's working arrays stay in the processor's cache.
_HASHED_AT_ONCE = 32_768


class Fingerprinter:
    """Computes a table's fingerprint from batches of rows, which may come in any order.

    Takes the table's column names. Call `update` with each batch, and then `hexdigest`. `rows`
    counts the rows added so far.
    """

    def __init__(self, columns: Iterable[str]) -> None:
        self._columns = sorted(columns)
        self._low = 0
        self._high = 0
        self.rows = 0

    def update(self, rows: pl.DataFrame) -> None:
        """Add a batch of rows. Raises `PipewhyError` if its columns are not the table's."""
        if sorted(rows.columns) != self._columns:
            raise PipewhyError("mismatched_batch", "A batch's columns differ from its table's.")
        for batch in rows.iter_slices(_HASHED_AT_ONCE):
            self.add(row_hashes(batch))

    def add(self, hashes: Lanes) -> None:
        """Add rows that `canonical.row_hashes` has already hashed."""
        self._low = (self._low + int(hashes.low.sum())) % 2**64
        self._high = (self._high + int(hashes.high.sum())) % 2**64
        self.rows += len(hashes.low)

    @property
    def columns(self) -> list[str]:
        """The table's column names, sorted."""
        return list(self._columns)

    @property
    def sums(self) -> tuple[int, int]:
        """The two sums of the row hashes so far. Those of a table's parts add up modulo 2⁶⁴."""
        return self._low, self._high

    def hexdigest(self) -> str:
        """Return the fingerprint of the rows added so far, as 32 hexadecimal digits."""
        return fingerprint_of(self.rows, self.sums, self._columns)


def fingerprint_of(rows: int, hash_sums: Iterable[int], columns: Iterable[str]) -> str:
    return digest([*map(str, (rows, *hash_sums)), *sorted(columns)])[:16].hex()


def working_bytes(rows: pl.DataFrame) -> int:
    """Roughly the memory that measuring these rows takes."""
    return int(rows.estimated_size()) + _BYTES_A_CELL * rows.width * rows.height


def in_batches(table: pl.LazyFrame) -> Iterator[pl.DataFrame]:
    """Stream a table in the batches that polars reads, merging small ones.

    Cutting them to a fixed size would copy the data.
    """
    yield from merged(table.collect_batches(maintain_order=False))


def merged(batches: Iterable[pl.DataFrame]) -> Iterator[pl.DataFrame]:
    """Each column of each batch has a fixed cost, so small batches are joined."""
    pending: list[pl.DataFrame] = []
    rows = size = 0
    for batch in batches:
        pending.append(batch)
        rows, size = rows + batch.height, size + working_bytes(batch)
        if rows >= BATCH_ROWS // 2 or size >= BATCH_BYTES // 2:
            yield pl.concat(pending)
            pending, rows, size = [], 0, 0
    if pending:
        yield pl.concat(pending)


def fingerprint(table: pl.DataFrame | pl.LazyFrame) -> str:
    """Return the fingerprint of a polars table under `SCHEME`, as 32 hexadecimal digits.

    The order of rows and columns does not affect it. A lazy table is streamed, so it need not fit
    in memory.
    """
    state = Fingerprinter(table.collect_schema().names())
    for batch in in_batches(table) if isinstance(table, pl.LazyFrame) else [table]:
        state.update(batch)
    return state.hexdigest()
