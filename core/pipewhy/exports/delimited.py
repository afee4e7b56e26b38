"""The one reader of CSV and TSV, for exports and captured tables. Every cell stays text."""

import csv
import io
import re
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import polars as pl

from pipewhy.content.fingerprint import BATCH_ROWS, in_batches
from pipewhy.exports.files import LOCATION, ExportError, open_bytes, uncompressed_name

TOO_MANY_CELLS = "a row has more cells than the header"

_SAMPLE_LINES = 200
_MOST_TITLE_ROWS = 10
_LAST_LINE_OF_A_KNOWN_HEADER = 50


class Header(NamedTuple):
    separator: str
    names: list[str]
    line: int
    title_rows: int
    #: The rows below it, as far as the sample goes.
    rows: list[list[str]]


class DelimitedFile:
    """Reads `path`, or its `data` if that is in memory. `is_header` knows a header by its names."""

    def __init__(
        self,
        path: Path,
        data: bytes | None = None,
        is_header: Callable[[list[str]], object] = lambda names: False,
    ) -> None:
        self._path, self._data = path, data
        with self._open() as file:
            self.sample = list(islice(file, _SAMPLE_LINES))
        separators = "\t,;|" if uncompressed_name(path).suffix == ".tsv" else ",;\t|"
        self.header = _find_header(self.sample, separators, is_header)
        self._schema = {f"c{number}": pl.String for number in range(len(self.header.names))}

    def batches(self) -> Iterator[pl.DataFrame]:
        """The columns `c0`, `c1` and so on, in bounded memory and in any order of rows."""
        separator, names, line, *_ = self.header
        # Where the header has a space after each separator, such spaces are padding.
        if 0 < len(names) - 1 <= self.sample[line - 1].count(separator + " "):
            for batch in self._checked_batches():
                yield batch.drop(LOCATION).select(pl.all().replace("", None))
            return
        try:
            yield from in_batches(self._scan())
        except pl.exceptions.PolarsError:
            # polars does not say which line is at fault.
            for _ in self._checked_batches():
                pass
            raise

    def numbered_rows(self) -> pl.DataFrame:
        """All rows in order, with the line that each starts on. An empty cell is empty text."""
        # Without quotes each row is one line, so the faster reader can number them.
        if self._data is not None and b'"' not in self._data:
            with suppress(pl.exceptions.PolarsError):
                rows = self._scan().fill_null("")
                return rows.with_row_index(LOCATION, self.header.line + 1).collect()
        return pl.concat(self._checked_batches())

    def _open(self) -> io.TextIOWrapper:
        file = open_bytes(self._path) if self._data is None else io.BytesIO(self._data)
        return io.TextIOWrapper(file, "utf-8-sig", newline="")

    def _scan(self) -> pl.LazyFrame:
        return pl.scan_csv(
            self._data or self._path,
            separator=self.header.separator,
            eol_char="\r" if self.sample[0].endswith("\r") else "\n",
            skip_lines=self.header.line,
            has_header=False,
            schema=self._schema,
            missing_columns="insert",
            raise_if_empty=False,
            glob=False,
        )

    def _checked_batches(self) -> Iterator[pl.DataFrame]:
        """Python's reader is slower than polars, but counts lines and reads `1, "a, b"`."""
        separator, names, skipped, *_ = self.header
        width, line = len(names), skipped + 1
        schema = {LOCATION: pl.UInt32, **self._schema}
        # One flat list of lines and cells is much faster to convert than a list for each row.
        flat: list[int | str | None] = []

        def batch() -> pl.DataFrame:
            return pl.DataFrame(
                [flat[n :: width + 1] for n in range(width + 1)], schema, orient="col"
            )

        with self._open() as file:
            # Strict, so that an unclosed quote cannot swallow the rows after it.
            lines = islice(file, skipped, None)
            reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True)
            try:
                for cells in reader:
                    flat.append(line)
                    flat += cells if len(cells) == width else [*cells, *[None] * width][:width]
                    if len(cells) > width and "".join(cells[width:]).strip():
                        cause = f"{TOO_MANY_CELLS}, so quote any {separator!r} within a value"
                        raise ExportError("invalid_csv", self._path, cause, f"line {line}")
                    line = skipped + reader.line_num + 1
                    if len(flat) == BATCH_ROWS * (width + 1):
                        yield batch()
                        flat.clear()
            except csv.Error as error:
                cause = f"a quote is unclosed or misplaced ({error})"
                raise ExportError("invalid_csv", self._path, cause, f"line {line}") from None
        yield batch()


def _find_header(
    sample: list[str], separators: str, is_header: Callable[[list[str]], object]
) -> Header:
    """The first row that `is_header` knows, or else the one that most rows agree with in width."""
    # Excel names the separator in a first line such as `sep=;`.
    stated = re.fullmatch(r'(?i)"?sep=(.)"?[\r\n]*', "".join(sample[:1]))
    skipped = 1 if stated else 0
    known: list[Header] = []
    guessed: list[Header] = []
    for separator in stated[1] if stated else separators:
        numbered = _sample_rows(sample, skipped, separator)
        rows = [cells for _, cells in numbered]
        headers = [
            Header(separator, [cell.strip() for cell in cells], line, n, rows[n + 1 :])
            for n, (line, cells) in enumerate(numbered)
            if n <= _MOST_TITLE_ROWS or line <= _LAST_LINE_OF_A_KNOWN_HEADER
        ]
        known += islice((header for header in headers if is_header(header.names)), 1)
        if headers:
            guessed.append(headers[_title_rows(numbered, skipped, is_usual=not guessed)])
    if known:
        return min(known, key=lambda header: (header.line, -len(header.names)))
    return max(
        (header for header in guessed if len(header.names) > 1),
        key=lambda it: (sum(len(row) == len(it.names) for row in it.rows), len(it.names)),
        default=guessed[0] if guessed else Header(",", [], 0, 0, []),
    )


def _sample_rows(sample: list[str], skipped: int, separator: str) -> list[tuple[int, list[str]]]:
    """The rows that hold something, each after the number of its last line."""
    lines = (line[:100_000] for line in sample[skipped:])
    reader, rows = csv.reader(lines, delimiter=separator, skipinitialspace=True), []
    # A cell too long for Python's reader ends the sample, not the table.
    with suppress(csv.Error):
        for cells in reader:
            if "".join(cells).strip():
                rows.append((skipped + reader.line_num, cells))
    return rows


def _title_rows(numbered: list[tuple[int, list[str]]], skipped: int, is_usual: bool) -> int:
    """How many rows are plainly a title: narrower than the table, and above a row of names."""
    rows = [cells for _, cells in numbered]
    widths = Counter(map(len, rows))
    width = max(widths, key=lambda width: (widths[width], width))
    start = next((n for n, cells in enumerate(rows) if len(cells) >= width and any(cells[1:])), 0)
    if not 0 < start <= min(_MOST_TITLE_ROWS, len(rows) - 2):
        return 0
    titles = [cell for cells in rows[:start] for cell in cells if cell]
    # One word above `a;b` is as likely the header of one column.
    reads_as_title = (
        any(" " in cell.strip() for cell in titles)
        or numbered[start][0] > start + skipped + 1
        or (is_usual and len(titles) == start)
    )
    has_names = not any(re.fullmatch(r"[-+\d.,:/ ]+", name) for name in rows[start])
    is_even = all(len(cells) == width for cells in rows[start:-1])
    return start if reads_as_title and has_names and is_even else 0
