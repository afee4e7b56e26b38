"""A table in JSON Lines. A key that a row lacks is a null."""

import io
import json
from collections.abc import Iterator, Sequence
from decimal import Decimal
from itertools import islice
from pathlib import Path
from typing import Any

from pipewhy.capture.files.untyped import Cells, typed_rows
from pipewhy.capture.table import Rows, UnreadableTable
from pipewhy.content.fingerprint import BATCH_ROWS
from pipewhy.exports.files import open_bytes

_LARGEST_EXPONENT = 1000


def read(path: Path) -> Rows:
    return typed_rows(lambda: _batches(path))


def _batches(path: Path) -> Iterator[Cells]:
    decoder = json.JSONDecoder(parse_float=_number)
    with io.TextIOWrapper(open_bytes(path), "utf-8-sig") as file:
        lines = ((number, line) for number, line in enumerate(file, 1) if line.strip())
        while rows := [_row(decoder, *line) for line in islice(lines, BATCH_ROWS)]:
            yield len(rows), _by_column(rows)


def _row(decoder: json.JSONDecoder, number: int, line: str) -> dict[str, Any]:
    try:
        row = decoder.decode(line)
    except (ValueError, RecursionError):
        row = None
    if not isinstance(row, dict):
        raise UnreadableTable(f"line {number} is not one whole JSON object")
    return row


def _by_column(rows: Sequence[dict[str, Any]]) -> dict[str, list[Any]]:
    names = dict.fromkeys(name for row in rows for name in row)
    return {name: [row.get(name) for row in rows] for name in names}


def _number(text: str) -> float | Decimal:
    """A float, unless that would lose a digit."""
    number = float(text)
    if len(text) <= 16 and "e" not in text.lower():
        return number
    exact = Decimal(text)
    if abs(exact.adjusted()) > _LARGEST_EXPONENT:
        raise ValueError(text)
    return number if exact in (Decimal(repr(number)), Decimal(f"{number:.17g}")) else exact
