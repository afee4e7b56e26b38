"""Opens tables and connections that are passed as Python objects: polars, Arrow, Ibis, Spark."""

from collections.abc import Mapping
from contextlib import ExitStack
from functools import partial
from typing import TYPE_CHECKING, Any

import polars as pl

from pipewhy.capture.extras import needing
from pipewhy.capture.lakes.versions import streamed, versioned
from pipewhy.capture.table import EngineTable, Limits, Opened, Rows, Table
from pipewhy.content.fingerprint import in_batches
from pipewhy.errors import PipewhyError

if TYPE_CHECKING:
    from pipewhy.capture.engines.engine import Engine


def named_tables(tables: Mapping[str, Any], limits: Limits, opened: ExitStack) -> Opened:
    """Open a mapping of names to tables. A table that it lacks is unknown, not absent."""
    if not all(isinstance(name, str) and name.strip() for name in tables):
        raise PipewhyError("unsupported_source", "Each table needs a name, as text.")
    engines: dict[int, Engine] = {}
    found: list[Table | EngineTable] = []
    for name, table in tables.items():
        if _package(table) != "ibis" or not hasattr(table, "limit"):
            found.append(_local(name, table))
            continue
        from pipewhy.capture.engines.tables import query_table

        backend = table.get_backend()
        if id(backend) not in engines:
            engines[id(backend)] = _engine(backend, limits, opened)
        if backend.name == "duckdb":
            # Ibis registers in-memory frames with DuckDB only when an expression is run.
            table.limit(0).to_pyarrow()
        found.append(query_table(engines[id(backend)], name, backend.compile(table)))
    return Opened(found, lists_all=False)


def connection_tables(connection: Any, limits: Limits, opened: ExitStack) -> Opened:
    if _package(connection) not in ("ibis", "pyspark"):
        raise PipewhyError(
            "unsupported_source",
            f"A {type(connection).__name__} cannot be captured: give a path, a URL, a connection "
            "of Ibis or Spark, or a mapping of names to tables.",
        )
    engine = _engine(connection, limits, opened)
    from pipewhy.capture.engines.tables import every_table

    return every_table(engine)


def _package(value: Any) -> str:
    return type(value).__module__.partition(".")[0]


def _local(name: str, table: Any) -> Table:
    if isinstance(table, pl.DataFrame):
        return Table(name, partial(Rows, table.schema, [table]))
    if isinstance(table, pl.LazyFrame):
        return Table(name, lambda: Rows(table.collect_schema(), in_batches(table)))
    if _package(table) == "deltalake":
        from pipewhy.capture.lakes.delta import DeltaHistory

        return versioned(name, partial(DeltaHistory, table))
    if _package(table) == "pyiceberg":
        from pipewhy.capture.lakes.iceberg import IcebergHistory

        return versioned(name, partial(IcebergHistory, table))
    if hasattr(table, "__arrow_c_stream__") and _package(table) not in ("pyspark", "ibis"):
        return Table(name, partial(streamed, lambda: table, is_past=False))
    raise PipewhyError(
        "unsupported_source",
        f"{name!r} is a {type(table).__name__} of {_package(table)}: give a polars frame, or an "
        "Ibis, Arrow, Delta or Iceberg table.",
    )


def _engine(backend: Any, limits: Limits, opened: ExitStack) -> "Engine":
    kind = "pyspark" if type(backend).__name__ == "SparkSession" else getattr(backend, "name", None)
    if kind == "pyspark":
        with needing("spark"):
            from pipewhy.capture.engines import spark
        session = spark.session_of(backend) if _package(backend) == "ibis" else backend
        return spark.on(session, limits)
    if kind == "postgres":
        from pipewhy.capture.engines import postgres

        return opened.enter_context(postgres.on(backend.con, timeout=limits.timeout))
    if kind == "duckdb":
        from pipewhy.capture.engines import duckdb

        return duckdb.on(backend.con, limits)
    raise PipewhyError(
        "unsupported_source",
        "pipewhy measures tables inside PostgreSQL, Spark and DuckDB, and not in "
        f"{kind if isinstance(kind, str) else type(backend).__name__}. One that fits in memory can "
        "be given by its name as `table.to_polars()`.",
    )
