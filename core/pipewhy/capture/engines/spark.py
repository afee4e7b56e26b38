"""Spark 4, through Spark Connect or a session of the caller's. It has no snapshot across scans."""

import uuid
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext, suppress
from functools import partial
from typing import Any

import ibis.expr.datatypes as dt
from ibis.backends.pyspark.datatypes import PySparkType

from pipewhy.capture.engines.dialects import Spark
from pipewhy.capture.engines.engine import Column, Engine, interrupted_after
from pipewhy.capture.table import Limits, UnreadableTable
from pipewhy.errors import PipewhyError, first_line


@contextmanager
def connected(url: str, limits: Limits) -> Iterator[Engine]:
    from pyspark.sql.connect.client.retries import DefaultPolicy
    from pyspark.sql.connect.session import SparkSession

    class Session(SparkSession):  # type: ignore[misc]
        def __del__(self) -> None:
            """It is closed below. Closing it again during garbage collection can deadlock."""

    try:
        session = Session(connection=url)
    except Exception:
        cause = "The Spark Connect URL cannot be read: write it as sc://host:15002/;token=TOKEN."
        raise PipewhyError("invalid_url", cause) from None
    # By default it would try for ten minutes to reach a server that is gone.
    session.client.set_retry_policies([DefaultPolicy(max_retries=3)])
    try:
        try:
            session.sql("SELECT 1").collect()
        except Exception as error:
            cause = f"Spark cannot be reached at {session.client.host}: {_cause(error)}."
            raise PipewhyError("cannot_connect", cause) from None
        yield on(session, limits)
    finally:
        with suppress(Exception):
            session.client.release_session()
        session.client.close()


def session_of(ibis_connection: Any) -> Any:
    """Ibis keeps its session private, but each result knows the session that made it."""
    try:
        return ibis_connection.raw_sql("SELECT 1").sparkSession
    except Exception as error:
        raise PipewhyError("cannot_connect", f"Spark cannot be reached: {_cause(error)}.") from None


def on(session: Any, limits: Limits) -> Engine:
    reader = _Reader(session, limits.timeout)
    return Engine(Spark(), reader.names, lambda: nullcontext(reader), limits.jobs, reader.stop)


def _cause(error: Exception) -> str:
    lost = any(word in repr(error) for word in ("RETRIES_EXCEEDED", "StatusCode.UNAVAILABLE"))
    return "the server does not answer" if lost else first_line(error)


class _Reader:
    def __init__(self, session: Any, timeout: float) -> None:
        self._session, self._timeout = session, timeout
        self._running: set[str] = set()

    def names(self) -> Sequence[Sequence[str]]:
        """Temporary views have no schema."""
        schemas = {schema for (schema,) in self.fetch("SHOW SCHEMAS")} - {"information_schema"}
        # Spark quotes these names itself, where they need it.
        found = (row for schema in schemas for row in self.fetch(f"SHOW TABLES IN {schema}"))
        return list(
            {(name,) if not schema else (schema.strip("`"), name) for schema, name, _ in found}
        )

    def columns(self, relation: str) -> list[Column]:
        with self._running_query():
            schema = self._session.sql(f"SELECT * FROM {relation} AS t").schema
        return [Column(f.name, _dtype(f.dataType), f.dataType.simpleString()) for f in schema]

    def fetch(self, sql: str) -> Sequence[Sequence[Any]]:
        with self._running_query():
            return list(self._session.sql(sql).collect())

    def stop(self) -> None:
        for tag in list(self._running):
            self._interrupt(tag)

    @contextmanager
    def _running_query(self) -> Iterator[None]:
        self._running.add(tag := f"pipewhy-{uuid.uuid4().hex}")
        self._session.addTag(tag)
        try:
            with interrupted_after(self._timeout, partial(self._interrupt, tag)):
                yield
        except Exception as error:
            raise UnreadableTable(_cause(error)) from None
        finally:
            self._running.discard(tag)
            self._session.removeTag(tag)

    def _interrupt(self, tag: str) -> None:
        with suppress(Exception):
            self._session.interruptTag(tag)


def _dtype(own: Any) -> Any:
    """Ibis takes both of Spark's timestamps for one type, and knows no variant."""
    match own.typeName():
        case "timestamp":
            return dt.Timestamp("UTC")
        case "array":
            return dt.Array(_dtype(own.elementType))
        case "map":
            return dt.Map(_dtype(own.keyType), _dtype(own.valueType))
        case "struct":
            return dt.Struct({field.name: _dtype(field.dataType) for field in own})
        case "char" | "varchar":
            return dt.string
        case "daytimeinterval":
            return dt.Interval("us")
        case "variant":
            return dt.json
    with suppress(Exception):
        return PySparkType.to_ibis(own)
    return dt.unknown
