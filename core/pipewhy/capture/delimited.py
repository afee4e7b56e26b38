"""A table in CSV. Every cell stays text, so that no guessed type can lose a digit."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import polars as pl

from pipewhy.capture.table import Rows, UnreadableTable
from pipewhy.content.fingerprint import BATCH_ROWS, in_batches
from pipewhy.exports.files import open_bytes, plain_name
from pipewhy.exports.sheets import SEPARATORS

TOO_MANY_CELLS = "a row has more cells than the header"

_SAMPLE_LINES = 200


class _Layout(NamedTuple):
    agreeing_rows: int
    separator: str
    header: list[str]
    lines_to_data: int


def read(path: Path) -> Rows:
    with _text(path) as file:
        lines = list(islice(file, _SAMPLE_LINES))
    layout = _layout(lines, "\t" if plain_name(path).suffix == ".tsv" else ",")
    names = [name.strip() for name in layout.header]
    if repeated := [name for name, times in Counter(names).items() if name and times > 1]:
        raise UnreadableTable(f"the header has the column {repeated[0]!r} twice")
    header = lines[layout.lines_to_data - 1]
    cells = pl.Schema({f"c{number}": pl.String for number in range(len(names))})
    has_rows = len(lines) == _SAMPLE_LINES or "".join(lines[layout.lines_to_data :]).strip()
    if not has_rows:
        batches = iter([cells.to_frame().clear(len(lines) - layout.lines_to_data)])
    elif len(names) > 1 and header.count(layout.separator + " ") >= len(names) - 1:
        batches = _spaced_rows(path, layout, cells)
    else:
        scan = pl.scan_csv(
            path,
            separator=layout.separator,
            has_header=False,
            schema=cells,
            skip_lines=layout.lines_to_data,
            eol_char="\r" if lines[0].endswith("\r") else "\n",
            glob=False,
        )
        batches = in_batches(scan)
    # A separator at the end of each line is no column.
    while len(names) > 1 and not names[-1]:
        names.pop()
    names = [name or f"column {number}" for number, name in enumerate(names, 1)]
    all_quoted = header.startswith('"') and header.count('"') >= 2 * len(layout.header)
    schema = pl.Schema(dict.fromkeys(names, pl.String))
    return Rows(schema, (_tidied(batch, names, all_quoted) for batch in batches))


def _text(path: Path) -> io.TextIOWrapper:
    return io.TextIOWrapper(open_bytes(path), "utf-8-sig", newline="")


def _spaced_rows(path: Path, layout: _Layout, cells: pl.Schema) -> Iterator[pl.DataFrame]:
    """polars cannot read a quote that follows a space, as in `1, "a, b"`."""
    with _text(path) as file:
        lines = islice(file, layout.lines_to_data, None)
        reader = csv.reader(lines, delimiter=layout.separator, skipinitialspace=True, strict=True)
        while rows := list(islice(reader, BATCH_ROWS)):
            if any(len(row) > len(cells) for row in rows):
                raise UnreadableTable(TOO_MANY_CELLS)
            padded = [row + [""] * (len(cells) - len(row)) for row in rows]
            yield pl.DataFrame(padded, schema=cells, orient="row").select(
                pl.all().replace("", None)
            )


def _tidied(batch: pl.DataFrame, names: list[str], all_quoted: bool) -> pl.DataFrame:
    # Where every cell is quoted, `""` is the only way to write a null.
    if all_quoted:
        batch = batch.select(pl.all().replace("", None))
    if any(column.fill_null("").ne("").any() for column in batch.get_columns()[len(names) :]):
        raise UnreadableTable(TOO_MANY_CELLS)
    # With one column, a blank line is how a null is written. With more, it is only spacing.
    if batch.width > 1:
        first_is_filled = pl.col("c0").str.strip_chars() != ""
        batch = batch.filter(first_is_filled | pl.any_horizontal(pl.exclude("c0").is_not_null()))
    return pl.DataFrame([column.alias(name) for column, name in zip(batch, names, strict=False)])


def _layout(lines: list[str], usual: str) -> _Layout:
    """The separator that splits the most rows alike, and the first of those rows as the header."""
    if not "".join(lines).strip():
        raise UnreadableTable("the file is empty, without even a header")
    stated = re.fullmatch(r'"?sep=(.)"?', lines[0].strip("\r\n"), re.IGNORECASE)
    separators = stated[1] if stated else usual + SEPARATORS.replace(usual, "")
    skipped = int(bool(stated))
    layouts = [found for each in separators if (found := _columns(lines, skipped, each))]
    if layouts:
        return max(layouts, key=lambda layout: (layout.agreeing_rows, len(layout.header)))
    header, end = _records(lines, skipped, separators[0])[0]
    return _Layout(0, separators[0], header, end)


def _columns(lines: list[str], skipped: int, separator: str) -> _Layout | None:
    records = _records(lines, skipped, separator)
    widths = Counter(len(cells) for cells, _ in records)
    width = max(widths, key=lambda width: (widths[width], width), default=0)
    for cells, end in records if width > 1 else ():
        # A title fills only its first cell.
        if any(cell.strip() for cell in cells[1:]):
            return _Layout(widths[width], separator, cells, end)
    return None


def _records(lines: list[str], skipped: int, separator: str) -> list[tuple[list[str], int]]:
    """The rows that hold something, each with the number of its last line."""
    reader = csv.reader(
        (line[:100_000] for line in lines[skipped:]), delimiter=separator, skipinitialspace=True
    )
    records = []
    try:
        for cells in reader:
            if any(cell.strip() for cell in cells):
                records.append((cells, skipped + reader.line_num))
    except csv.Error:
        # A cell too long for Python's reader ends the sample, not the table.
        pass
    return records
