"""A captured table in CSV: which of its columns and rows count, and which cells are null."""

from collections import Counter
from collections.abc import Iterator
from pathlib import Path

import polars as pl

from pipewhy.capture.table import Rows, UnreadableTable
from pipewhy.exports.delimited import TOO_MANY_CELLS, DelimitedFile
from pipewhy.exports.files import ExportError


def read(path: Path) -> Rows:
    file = DelimitedFile(path)
    header, names = file.header, list(file.header.names)
    if not names:
        raise UnreadableTable("the file is empty, without even a header")
    if repeated := [name for name, times in Counter(names).items() if name and times > 1]:
        raise UnreadableTable(f"the header has the column {repeated[0]!r} twice")
    # A separator at the end of each line is no column.
    while not names[-1] and not any("".join(row[len(names) - 1 :]) for row in header.rows):
        names.pop()
    names = [name or f"column {number}" for number, name in enumerate(names, 1)]
    lines = list(filter(str.strip, file.sample[header.line - 1 :]))
    if len(names) > 1 and header.rows and header.separator not in "".join(lines[1:]):
        raise UnreadableTable(f"its header is separated by {header.separator!r}, and no row is")
    all_quoted = all(line.count('"') >= 2 * len(header.names) for line in lines)
    notes = []
    if header.title_rows:
        notes.append(f"{header.title_rows} title row(s) above its header were skipped")

    def batches() -> Iterator[pl.DataFrame]:
        empty_rows = 0
        try:
            for batch in file.batches():
                yield (kept := _table_rows(batch, names, all_quoted))
                empty_rows += batch.height - kept.height
        except ExportError as error:
            raise UnreadableTable(f"on {error.place}, {error.cause}") from None
        if empty_rows:
            notes.append(f"{empty_rows:,} row(s) without any value were skipped")

    return Rows(pl.Schema(dict.fromkeys(names, pl.String)), batches(), notes)


def _table_rows(batch: pl.DataFrame, names: list[str], all_quoted: bool) -> pl.DataFrame:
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
