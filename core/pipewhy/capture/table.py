"""What an engine gives for each of its tables."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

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


def quoted(*parts: str) -> str:
    """A dotted SQL identifier in which every character is only a character."""
    return ".".join('"' + part.replace('"', '""') + '"' for part in parts)
