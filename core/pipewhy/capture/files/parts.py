"""Reads a table's files as one: its only file, or its parts under a common schema."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from datetime import date
from pathlib import Path
from urllib.parse import unquote

import polars as pl

from pipewhy.capture.files import csv_file, json_file, parquet_file, workbook
from pipewhy.capture.files.listing import Format, parts_of
from pipewhy.capture.table import ChangedWhileRead, Rows, UnreadableTable, under_schema
from pipewhy.errors import first_line, listed
from pipewhy.exports.files import READ_ERRORS

_READERS: dict[Format, Callable[[Path, str | None], Rows]] = {
    "parquet": parquet_file.read,
    "csv": csv_file.read,
    "json": json_file.read,
    "workbook": workbook.read,
}
_NULL_PARTITIONS = ("__HIVE_DEFAULT_PARTITION__", "NULL")
_MOST_NOTES = 5


def read(entry: Path, encoding: str | None = None, sheet: str | None = None) -> Rows:
    """`entry` is the table's one file, or the folder of its parts."""
    formats, left_out = parts_of(entry)
    if len({*formats.values()}) != 1:
        cause = "its parts are of different formats" if formats else "it has no parts"
        raise UnreadableTable(cause + _such_as(entry, {v: k for k, v in formats.items()}.values()))
    state, form = _state(formats), next(iter(formats.values()))
    if entry not in formats:
        rows = _joined(entry, list(formats), form, encoding)
    else:
        rows = workbook.read(entry, sheet=sheet) if sheet else _READERS[form](entry, encoding)
    gone = [path for path in left_out if not path.exists()]
    why = {"a broken link": gone, "no part of it": sorted({*left_out} - {*gone})}
    notes = [f"it left out {_listed(entry, why[each])}, as {each}" for each in why if why[each]]

    def refuse_if_changed() -> None:
        if _state(parts_of(entry).formats) != state:
            raise ChangedWhileRead

    def batches() -> Iterator[pl.DataFrame]:
        try:
            yield from rows.batches
        except Exception:
            # A file that is rewritten meanwhile looks damaged.
            refuse_if_changed()
            raise
        refuse_if_changed()
        notes.extend(rows.notes)

    return Rows(rows.schema, batches(), notes)


def _listed(folder: Path, paths: Iterable[Path], most: int = 5) -> str:
    return listed([path.relative_to(folder).as_posix() for path in paths], most)


def _such_as(folder: Path, paths: Iterable[Path]) -> str:
    return f": {names}" if (names := _listed(folder, paths)) else ""


def _state(parts: Iterable[Path]) -> list[tuple[Path, int, int, int]]:
    return [(path, s.st_ino, s.st_size, s.st_mtime_ns) for path in parts for s in [path.stat()]]


@contextmanager
def _naming(folder: Path, part: Path) -> Iterator[None]:
    try:
        yield
    except (UnreadableTable, pl.exceptions.PolarsError, *READ_ERRORS) as error:
        place = _listed(folder, [part])
        raise UnreadableTable(f"in its part {place}, {first_line(error)}") from None


def _joined(folder: Path, files: Sequence[Path], form: Format, encoding: str | None) -> Rows:
    """The parts under one schema, with the values that folders such as `day=1` stand for."""
    schemas = {}
    for part in files:
        with _naming(folder, part), suppress(csv_file.EmptyFile):
            if form == "workbook" and workbook.sheet_names(part):
                raise UnreadableTable("there are several sheets: capture its folder by itself")
            schemas[part] = _READERS[form](part, encoding).schema
    if not (parts := list(schemas)):
        raise UnreadableTable("all its parts are empty, without even a header")
    widest = max(parts, key=lambda part: len(schemas[part]))
    odd = [part for part in parts if not set(schemas[part]) <= set(schemas[widest])]
    if odd and form != "json":
        raise UnreadableTable(
            "its files have different columns or no header, though a folder is read as one table"
            + _such_as(folder, [widest, odd[0]])
        )
    common = _common_schema(list(schemas.values()))
    partitions = _partition_values(folder, parts, typed=form != "csv")
    schema = pl.Schema(
        {**common, **{k: t for k, t in partitions.schema.items() if k not in common}}
    )
    named = sorted({each.name for each in parts if not re.search(r"(?i)\d|part|data", each.name)})
    notes = [f"{listed(named)} were read as its parts, not as tables"] if len(named) > 1 else []
    if copies := [each for each in parts if re.search(r"(?i) (\(\d+\)|copy)\.", each.name)]:
        notes.append(f"it includes {_listed(folder, copies)}, named like a copy")

    def batches() -> Iterator[pl.DataFrame]:
        noted: defaultdict[str, list[Path]] = defaultdict(list)
        for number, part in enumerate(parts):
            values = partitions.row(number, named=True) if partitions.width else {}
            with _naming(folder, part):
                rows = _READERS[form](part, encoding)
                yield from (under_schema(batch, schema, values) for batch in rows.batches)
            for note in rows.notes:
                noted[note].append(part)
        said = [f"{note} (in {_listed(folder, where, 2)})" for note, where in noted.items()]
        notes.extend(said[:_MOST_NOTES])
        if rest := said[_MOST_NOTES:]:
            notes.append(f"its parts gave {len(rest):,} more warning(s)")

    return Rows(schema, batches(), notes)


def _common_schema(schemas: Sequence[pl.Schema]) -> pl.Schema:
    """Later parts may add columns or widen a type. Anything else would blend two tables."""
    empties = [pl.DataFrame(schema=schema) for schema in schemas]
    common = pl.concat(empties, how="diagonal_relaxed").schema
    for name, dtype in (column for schema in schemas for column in schema.items()):
        wide = common[name]
        # polars would choose the coarser unit of time.
        units = [getattr(each, "time_unit", None) for each in (wide, dtype)]
        if units in (["ms", "us"], ["ms", "ns"], ["us", "ns"]):
            common[name] = dtype
        alike = dtype.base_type() == wide.base_type() or (dtype.is_numeric() and wide.is_numeric())
        if not alike and dtype != pl.Null:
            raise UnreadableTable(f"its parts hold different types in the column {name!r}")
    return common


def _partition_values(folder: Path, parts: Sequence[Path], *, typed: bool) -> pl.DataFrame:
    rows = [
        {unquote(key): unquote(value) for key, is_pair, value in folders if is_pair}
        for part in parts
        for folders in [(name.partition("=") for name in part.relative_to(folder).parts[:-1])]
    ]
    columns = []
    for key in dict.fromkeys(key for row in rows for key in row):
        texts = [None if row.get(key) in _NULL_PARTITIONS else row.get(key) for row in rows]
        column, values = (
            pl.Series(key, texts, pl.String),
            [text for text in texts if text is not None],
        )
        if typed and all(re.fullmatch(r"0|-?[1-9]\d{0,17}", text) for text in values):
            column = column.cast(pl.Int64)
        elif typed and all(_is_date(text) for text in values):
            column = column.str.to_date("%Y-%m-%d")
        columns.append(column)
    return pl.DataFrame(columns)


def _is_date(text: str) -> bool:
    try:
        return date.fromisoformat(text).isoformat() == text
    except ValueError:
        return False
