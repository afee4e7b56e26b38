"""A table in CSV. Every cell stays text, so that no guessed type can lose a digit."""

import csv
import io
import re
from collections import Counter
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import polars as pl

from pipewhy.capture.table import Rows, UnreadableTable
from pipewhy.content.fingerprint import in_batches
from pipewhy.exports.files import open_bytes, plain_name
from pipewhy.exports.sheets import SEPARATORS

_SAMPLE_LINES = 200


class _Layout(NamedTuple):
    agreeing_rows: int
    separator: str
    header: list[str]
    lines_to_data: int


def read(path: Path) -> Rows:
    with io.TextIOWrapper(open_bytes(path), "utf-8-sig", newline="") as file:
        lines = list(islice(file, _SAMPLE_LINES))
    layout = _layout(lines, "\t" if plain_name(path).suffix == ".tsv" else ",")
    names = [name.strip() for name in layout.header]
    if repeated := [name for name, times in Counter(names).items() if name and times > 1]:
        raise UnreadableTable(f"the header has the column {repeated[0]!r} twice")
    names = [name or f"column {number}" for number, name in enumerate(names, 1)]
    schema = pl.Schema(dict.fromkeys(names, pl.String))
    if not "".join(lines[layout.lines_to_data :]).strip() and len(lines) < _SAMPLE_LINES:
        blank_rows = len(lines) - layout.lines_to_data if len(names) == 1 else 0
        return Rows(schema, [pl.DataFrame(schema=schema).clear(blank_rows)])
    rows = pl.scan_csv(
        path,
        separator=layout.separator,
        has_header=False,
        schema=schema,
        skip_lines=layout.lines_to_data,
        eol_char="\r" if lines[0].endswith("\r") else "\n",
        glob=False,
    )
    # With one column, a blank line is how a null is written. With more, it is only spacing.
    if len(names) > 1:
        rows = rows.filter(pl.any_horizontal(pl.all().is_not_null()))
    return Rows(schema, in_batches(rows))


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
    reader = csv.reader((line[:100_000] for line in lines[skipped:]), delimiter=separator)
    records = []
    try:
        for cells in reader:
            if any(cell.strip() for cell in cells):
                records.append((cells, skipped + reader.line_num))
    except csv.Error:
        # A cell too long for Python's reader ends the sample, not the table.
        pass
    return records
