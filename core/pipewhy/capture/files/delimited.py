"""A table in CSV. Every cell stays text, so that no guessed type can lose a digit."""

import csv
import io
from collections import Counter
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

import polars as pl

from pipewhy.capture.files.csv_layout import Layout, find_layout
from pipewhy.capture.table import Rows, UnreadableTable
from pipewhy.content.fingerprint import BATCH_ROWS, in_batches
from pipewhy.exports.files import open_bytes, plain_name

TOO_MANY_CELLS = "a row has more cells than the header"

_SAMPLE_LINES = 200


def read(path: Path) -> Rows:
    with _text(path) as file:
        lines = list(islice(file, _SAMPLE_LINES))
    layout = find_layout(lines, "\t" if plain_name(path).suffix == ".tsv" else ",")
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
    while (
        len(names) > 1
        and not names[-1]
        and not any("".join(row[len(names) - 1 :]) for row in layout.rows)
    ):
        names.pop()
    names = [name or f"column {number}" for number, name in enumerate(names, 1)]
    sample = [line for line in lines[layout.lines_to_data - 1 :] if line.strip()]
    all_quoted = all(line.count('"') >= 2 * len(layout.header) for line in sample)
    notes = (
        [f"{layout.title_rows} title row(s) above its header were skipped"]
        if layout.title_rows
        else []
    )

    def tidied() -> Iterator[pl.DataFrame]:
        empty_rows = 0
        for batch in batches:
            yield (kept := _tidied(batch, names, all_quoted))
            empty_rows += batch.height - kept.height
        if empty_rows:
            notes.append(f"{empty_rows:,} row(s) without any value were skipped")

    return Rows(pl.Schema(dict.fromkeys(names, pl.String)), tidied(), notes)


def _text(path: Path) -> io.TextIOWrapper:
    return io.TextIOWrapper(open_bytes(path), "utf-8-sig", newline="")


def _spaced_rows(path: Path, layout: Layout, cells: pl.Schema) -> Iterator[pl.DataFrame]:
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
