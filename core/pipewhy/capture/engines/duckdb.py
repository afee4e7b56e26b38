"""Measures tables inside DuckDB, for a duckdb:// URL. `files/duckdb_file.py` reads a plain path."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext, suppress
from functools import partial
from pathlib import Path
from typing import Any

import ibis.expr.datatypes as dt
from ibis.backends.sql.datatypes import DuckDBType

from pipewhy.capture.duckdb_json import add_json_normalize
from pipewhy.capture.engines.dialects import DuckDB
from pipewhy.capture.engines.engine import Column, Engine, interrupted_after
from pipewhy.capture.files import duckdb_file
from pipewhy.capture.table import Limits

_TABLES = """SELECT table_schema, table_name FROM information_schema.tables
             WHERE table_catalog = current_database()"""


@contextmanager
def connected(path: Path, limits: Limits) -> Iterator[Engine]:
    with duckdb_file.read_only(path) as connection:
        yield on(connection, limits)


def on(connection: Any, limits: Limits) -> Engine:
    """One table at a time, since DuckDB spreads each query over all cores."""
    add_json_normalize(connection)
    reader = _Reader(connection, limits.timeout)
    return Engine(DuckDB(), partial(reader.fetch, _TABLES), lambda: nullcontext(reader))


class _Reader:
    def __init__(self, connection: Any, timeout: float) -> None:
        self._connection, self._timeout = connection, timeout

    def columns(self, relation: str) -> list[Column]:
        described = self._connection.sql(f"SELECT * FROM {relation} AS t")
        return [
            Column(name, dtype := _dtype(own), str(own.id if dtype.is_unknown() else dtype))
            for name, own in zip(described.columns, described.types, strict=True)
        ]

    def fetch(self, sql: str) -> Sequence[Sequence[Any]]:
        with interrupted_after(self._timeout, self._connection.interrupt):
            return list(self._connection.execute(sql).fetchall())


def _dtype(own: Any) -> Any:
    match own.id:
        case "list" | "array":
            return dt.Array(_dtype(own.children[0][1]))
        case "map":
            return dt.Map(*(_dtype(child) for _, child in own.children))
        case "struct":
            return dt.Struct({name: _dtype(child) for name, child in own.children})
        case "enum":
            return dt.string
        case "hugeint" | "uhugeint" | "bignum":
            return dt.int64
        case "variant" | "union":
            return dt.json
    with suppress(Exception):
        return DuckDBType.from_string(str(own))
    return dt.unknown
