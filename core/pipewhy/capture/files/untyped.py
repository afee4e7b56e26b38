"""Python values from a store without column types, as frames that lose nothing."""

import json
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from decimal import Decimal
from typing import Any, TypeAlias

import polars as pl

from pipewhy.capture.table import ChangedWhileRead, Rows
from pipewhy.content import mixed
from pipewhy.content.canonical import FLOAT_WHOLE_LIMIT

#: A batch's number of rows, and its cells by column. A column that it lacks is null.
Cells: TypeAlias = tuple[int, Mapping[str, Sequence[Any]]]

_WHOLE, _LARGE = "whole", "large whole"
_KINDS: dict[type, str] = {
    bool: mixed.BOOLEAN,
    bytes: mixed.BINARY,
    str: mixed.TEXT,
    float: mixed.NUMBER,
    Decimal: mixed.EXACT,
    dict: mixed.JSON,
    list: mixed.JSON,
}


def typed_rows(batches: Callable[[], Iterator[Cells]]) -> Rows:
    """A first pass finds what each column holds, since a late row may hold another type."""
    kinds: defaultdict[str, set[str]] = defaultdict(set)
    only: list[Cells] | None = []
    for batch in batches():
        only = [batch] if only == [] else None
        for name, cells in batch[1].items():
            kinds[name] |= _kinds_in(cells)
    schema = pl.Schema({name: _dtype(found) for name, found in kinds.items()})

    def frames() -> Iterator[pl.DataFrame]:
        for height, columns in batches() if only is None else only:
            if any(not _kinds_in(cells) <= kinds[name] for name, cells in columns.items()):
                raise ChangedWhileRead
            yield pl.DataFrame(
                [
                    _column(name, columns.get(name, [None] * height), dtype)
                    for name, dtype in schema.items()
                ]
                or None,
                height=height,
            )

    return Rows(schema, frames())


def typed_column(name: str, cells: Sequence[Any]) -> pl.Series:
    """For a column that is wholly in memory."""
    return _column(name, cells, _dtype(_kinds_in(cells)))


def _kinds_in(cells: Sequence[Any]) -> set[str]:
    types = set(map(type, cells))
    kinds = {_KINDS[found] for found in types if found in _KINDS}
    if int in types:
        whole = cells if len(types) == 1 else [cell for cell in cells if type(cell) is int]
        low, high = min(whole), max(whole)
        kinds.add(_WHOLE)
        if max(-low, high) > FLOAT_WHOLE_LIMIT:
            kinds.add(_LARGE if low >= -(2**63) and high < 2**63 else mixed.EXACT)
    return kinds


def _dtype(kinds: set[str]) -> pl.DataType:
    if not kinds:
        return pl.Null()
    if kinds <= {_WHOLE, _LARGE}:
        return pl.Int64()
    fields = {{_WHOLE: mixed.NUMBER, _LARGE: mixed.EXACT}.get(kind, kind) for kind in kinds}
    if len(fields) == 1 and not fields & {mixed.EXACT, mixed.JSON}:
        return mixed.FIELD_TYPES[fields.pop()]
    return pl.Struct({name: mixed.FIELD_TYPES[name] for name in sorted(fields)})


def _column(name: str, cells: Sequence[Any], dtype: pl.DataType) -> pl.Series:
    if not isinstance(dtype, pl.Struct):
        return pl.Series(name, cells, dtype)
    fields: dict[str, list[Any]] = {field.name: [None] * len(cells) for field in dtype.fields}
    for position, cell in enumerate(cells):
        if cell is not None:
            field, value = _as_field(cell)
            fields[field][position] = value
    parts = pl.DataFrame(fields, schema=dtype.to_schema())
    filled = pl.any_horizontal(pl.all().is_not_null())
    return parts.select(pl.when(filled).then(pl.struct(pl.all()))).to_series().alias(name)


def _as_field(cell: Any) -> tuple[str, Any]:
    if type(cell) is int:
        return (mixed.NUMBER, cell) if abs(cell) <= FLOAT_WHOLE_LIMIT else (mixed.EXACT, str(cell))
    field = _KINDS[type(cell)]
    if field == mixed.EXACT:
        digits = f"{cell:f}"
        return field, digits.rstrip("0").rstrip(".") if "." in digits else digits
    if field == mixed.JSON:
        text = json.dumps(cell, sort_keys=True, separators=(",", ":"), default=str)
        return field, text
    return field, cell
