"""Where a CSV table's header is, and what separates its cells, told from its first lines."""

import csv
import re
from collections import Counter
from dataclasses import dataclass

from pipewhy.capture.table import UnreadableTable
from pipewhy.exports.sheets import SEPARATORS

_MOST_TITLE_ROWS = 10


@dataclass(frozen=True)
class Layout:
    separator: str
    header: list[str]
    #: The rows after the header, as far as the sample goes.
    rows: list[list[str]]
    title_rows: int
    lines_to_data: int

    @property
    def agreement(self) -> tuple[int, int]:
        return sum(len(row) == len(self.header) for row in self.rows), len(self.header)


def find_layout(lines: list[str], usual: str) -> Layout:
    """The first row is the header, unless it is plainly a title."""
    stated = re.fullmatch(r'"?sep=(.)"?', lines[0].strip("\r\n") if lines else "", re.IGNORECASE)
    separators = stated[1] if stated else usual + SEPARATORS.replace(usual, "")
    layouts = [
        _layout(lines, int(bool(stated)), each, each == separators[0]) for each in separators
    ]
    several_columns = [layout for layout in layouts if len(layout.header) > 1]
    return max(several_columns, key=lambda layout: layout.agreement, default=layouts[0])


def _layout(lines: list[str], skipped: int, separator: str, is_usual: bool) -> Layout:
    records = _records(lines, skipped, separator)
    if not records:
        raise UnreadableTable("the file is empty, without even a header")
    rows = [cells for cells, _ in records]
    widths = Counter(map(len, rows))
    width = max(widths, key=lambda width: (widths[width], width))
    start = next((n for n, cells in enumerate(rows) if len(cells) >= width and any(cells[1:])), 0)
    titles = [cell for cells in rows[:start] for cell in cells]
    # One word above `a;b` is as likely the header of one column.
    reads_as_title = (
        any(" " in cell.strip() for cell in titles) or records[start][1] > start + skipped + 1
    )
    one_cell_each = is_usual and len([cell for cell in titles if cell]) == start
    if not (
        start <= min(_MOST_TITLE_ROWS, len(rows) - 2)
        and (reads_as_title or one_cell_each)
        and not any(re.fullmatch(r"[-+\d.,:/ ]+", name) for name in rows[start])
        and all(len(cells) == width for cells in rows[start:-1])
    ):
        start = 0
    return Layout(separator, rows[start], rows[start + 1 :], start, records[start][1])


def _records(lines: list[str], skipped: int, separator: str) -> list[tuple[list[str], int]]:
    """The rows that hold something, each with the number of its last line."""
    sample = (line[:100_000] for line in lines[skipped:])
    reader = csv.reader(sample, delimiter=separator, skipinitialspace=True)
    records = []
    try:
        for cells in reader:
            if any(cell.strip() for cell in cells):
                records.append((cells, skipped + reader.line_num))
    except csv.Error:
        # A cell too long for Python's reader ends the sample, not the table.
        pass
    return records
