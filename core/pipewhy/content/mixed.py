"""Columns whose cells differ in type, as SQLite and JSON allow.

A polars column has one type, and casting to a common one would make `1` equal `"1"`. So such a
column is a struct with a reserved field for each type, of which a cell fills at most one.
"""

import polars as pl

BINARY = "pipewhy:binary"
BOOLEAN = "pipewhy:boolean"
#: A number that a float would round, as decimal text without trailing zeros.
EXACT = "pipewhy:exact"
#: A JSON array or object, as text with sorted keys.
JSON = "pipewhy:json"
NUMBER = "pipewhy:number"
TEXT = "pipewhy:text"

FIELD_TYPES: dict[str, pl.DataType] = {
    BINARY: pl.Binary(),
    BOOLEAN: pl.Boolean(),
    EXACT: pl.String(),
    JSON: pl.String(),
    NUMBER: pl.Float64(),
    TEXT: pl.String(),
}


def is_mixed(dtype: pl.DataType) -> bool:
    return (
        isinstance(dtype, pl.Struct)
        and bool(dtype.fields)
        and all(FIELD_TYPES.get(field.name) == field.dtype for field in dtype.fields)
    )


def type_name(dtype: pl.DataType) -> str:
    """A column's type as it is stored with an observation and shown."""
    if isinstance(dtype, pl.Struct) and is_mixed(dtype):
        return " or ".join(field.name.removeprefix("pipewhy:") for field in dtype.fields)
    if isinstance(dtype, pl.Decimal):
        return f"Decimal({dtype.precision},{dtype.scale})"
    if isinstance(dtype, pl.Datetime):
        return f"Datetime({', '.join(filter(None, [dtype.time_unit, dtype.time_zone]))})"
    if isinstance(dtype, pl.Duration):
        return f"Duration({dtype.time_unit})"
    # `str` of an enum type lists its values, which are the user's data.
    if isinstance(dtype, pl.Enum | pl.Categorical):
        return dtype.base_type().__name__
    return str(dtype)
