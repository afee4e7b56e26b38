"""What an engine gives for each of its tables."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from types import MappingProxyType
from typing import Any

import polars as pl

from pipewhy.content import SCHEME, fingerprint


class UnreadableTable(Exception):
    """Why one table cannot be read. The other tables are still captured."""


@dataclass(frozen=True)
class Rows:
    """Every batch has exactly `schema`. The batches can be taken once."""

    schema: pl.Schema
    batches: Iterable[pl.DataFrame]
    #: What the user should know about how it was read. Complete once the batches are taken.
    notes: Sequence[str] = ()


@dataclass(frozen=True)
class Table:
    name: str
    read: Callable[[], Rows]
    scheme: str = SCHEME
    #: With its schema, where `name` leaves that out.
    full_name: str | None = None


def under_schema(
    batch: pl.DataFrame, schema: pl.Schema, constants: Mapping[str, Any] = MappingProxyType({})
) -> pl.DataFrame:
    """The batch with exactly these columns. One that it lacks holds a constant, or null."""
    if batch.schema == schema:
        return batch
    # Not by expressions, in which polars would take a name such as `^a$` for a pattern.
    own = {column.name: column for column in batch}
    return pl.DataFrame(
        [
            _widened(own[name], dtype)
            if name in own
            else pl.repeat(constants.get(name), batch.height, dtype=dtype, eager=True).alias(name)
            for name, dtype in schema.items()
        ]
    )


def _widened(column: pl.Series, dtype: pl.DataType) -> pl.Series:
    wide = column.cast(dtype)
    if column.dtype not in (dtype, pl.String) and fingerprint(wide.to_frame()) != fingerprint(
        column.to_frame()
    ):
        raise UnreadableTable(f"its parts hold different types in the column {column.name!r}")
    return wide


def quoted(*parts: str) -> str:
    """A dotted SQL identifier in which every character is only a character."""
    return ".".join('"' + part.replace('"', '""') + '"' for part in parts)
