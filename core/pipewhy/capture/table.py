"""What an engine gives for each of its tables."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from types import MappingProxyType
from typing import Any

import polars as pl

from pipewhy.content import SCHEME


class UnreadableTable(Exception):
    """Why one table cannot be read. The other tables are still captured."""


@dataclass(frozen=True)
class Rows:
    """Every batch has exactly `schema`. The batches can be taken once."""

    schema: pl.Schema
    batches: Iterable[pl.DataFrame]


@dataclass(frozen=True)
class Table:
    name: str
    read: Callable[[], Rows]
    scheme: str = SCHEME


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
            own[name].cast(dtype)
            if name in own
            else pl.repeat(constants.get(name), batch.height, dtype=dtype, eager=True).alias(name)
            for name, dtype in schema.items()
        ]
    )


def quoted(*parts: str) -> str:
    """A dotted SQL identifier in which every character is only a character."""
    return ".".join('"' + part.replace('"', '""') + '"' for part in parts)
