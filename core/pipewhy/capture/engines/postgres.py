"""PostgreSQL 13 or later. Every table is read from one snapshot, in read-only transactions."""

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, closing, contextmanager, suppress
from queue import SimpleQueue
from typing import Any

import ibis.expr.datatypes as dt
import psycopg

from pipewhy.capture.engines.dialects import Postgres
from pipewhy.capture.engines.engine import Column, Engine, timed_out
from pipewhy.capture.table import Limits, UnreadableTable
from pipewhy.errors import PipewhyError, first_line

_DEFAULTS = {"application_name": "pipewhy", "connect_timeout": 15, "keepalives_idle": 30}
_SETTINGS = {
    "transaction_read_only": "on",
    # These decide how a value is written as text.
    "TimeZone": "UTC",
    "DateStyle": "ISO, YMD",
    "IntervalStyle": "postgres",
    "extra_float_digits": "1",
    "bytea_output": "hex",
    "standard_conforming_strings": "on",
    # A policy that hides rows then raises an error, instead of making the table look smaller.
    "row_security": "off",
    # JIT compilation and sorting would each take longer than the query itself.
    "jit": "off",
    "enable_sort": "off",
    # A connection stays idle in its transaction while the others finish.
    "idle_in_transaction_session_timeout": "0",
}
_TYPES = {
    **dict.fromkeys(("smallint", "integer", "bigint"), dt.int64),
    **dict.fromkeys(("real", "double precision"), dt.float64),
    **dict.fromkeys(("json", "jsonb"), dt.json),
    "numeric": dt.Decimal(),
    "boolean": dt.boolean,
    "bytea": dt.binary,
    "uuid": dt.uuid,
    "date": dt.date,
    "interval": dt.Interval("us"),
    "time without time zone": dt.time,
    "timestamp without time zone": dt.timestamp,
    "timestamp with time zone": dt.Timestamp("UTC"),
}
#: By `pg_type.typcategory`: strings, enums, arrays, composites and anonymous records.
_CATEGORIES = {"S": dt.string, "E": dt.string, "A": dt.json, "C": dt.json, "P": dt.json}

_TYPE_NAMES = """
SELECT oid, format_type(oid, NULL), typcategory, typrelid FROM pg_type WHERE oid IN ({})
"""
# A field of a domain has the domain's base type, as a column of a result does.
_FIELDS = """
SELECT attname, coalesce(nullif(typbasetype, 0), atttypid)
FROM pg_attribute JOIN pg_type t ON t.oid = atttypid
WHERE attrelid = {} AND attnum > 0 AND NOT attisdropped ORDER BY attnum
"""
# A partition is read through its parent, and an extension's tables are not the user's.
_TABLES = """
SELECT nspname, relname FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace
WHERE relkind IN ('r', 'p', 'v', 'm', 'f') AND NOT relispartition
  AND nspname !~ '^pg_' AND nspname <> 'information_schema'
  AND NOT EXISTS (SELECT FROM pg_depend
                  WHERE classid = 'pg_class'::regclass AND objid = c.oid AND deptype = 'e')
"""
# A snapshot sees a table that was truncated or built anew since as empty. `pg_class` is the
# snapshot's, the functions know the present, and the locks name all that a view has read.
_REPLACED = """
SELECT 1 FROM pg_locks LEFT JOIN pg_class c ON c.oid = relation
WHERE pid = pg_backend_pid() AND relation >= 16384 AND pg_get_indexdef(relation) IS NULL
  AND (c.oid IS NULL OR relfilenode <> pg_relation_filenode(relation))
"""


def parameters(url: str) -> dict[str, Any]:
    """Parse a URL. No error quotes any part of it, because any part might be the password."""
    authority, _, path = url.partition("://")[2].partition("/")
    if authority.count("@") < 2 and "@" not in re.sub(r"[?&]\w+=[^&]*", "", path):
        with suppress(psycopg.Error):
            return dict(
                psycopg.conninfo.conninfo_to_dict(re.sub(r"^[\w+]+", "postgresql", url, count=1))
            )
    raise PipewhyError(
        "invalid_url",
        "The PostgreSQL URL cannot be read. In a password, write @ as %40, / as %2F and % as %25, "
        "or give it in PGPASSWORD.",
    )


@contextmanager
def connected(given: Mapping[str, Any], limits: Limits) -> Iterator[Engine]:
    def connect() -> Any:
        return closing(psycopg.connect(**{**_DEFAULTS, **given}, client_encoding="UTF8"))

    with ExitStack() as opened:
        try:
            connections = [opened.enter_context(connect())]
        except psycopg.Error as error:
            cause = first_line(error).removeprefix("connection failed: ")
            raise PipewhyError("cannot_connect", f"PostgreSQL refused: {cause}.") from None
        # A role may be allowed fewer connections than there are jobs.
        with suppress(psycopg.OperationalError):
            while len(connections) < limits.jobs:
                connections.append(opened.enter_context(connect()))
        yield opened.enter_context(on(*connections, timeout=limits.timeout))


@contextmanager
def on(*connections: Any, timeout: float) -> Iterator[Engine]:
    """The connections are left as they were found."""
    with ExitStack() as opened:
        snapshot = None
        for connection in connections:
            is_idle = connection.info.transaction_status == psycopg.pq.TransactionStatus.IDLE
            opened.enter_context(_rolled_back(connection))
            if is_idle:
                connection.execute("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ")
            if snapshot:
                connection.execute(f"SET TRANSACTION SNAPSHOT '{snapshot}'")
            settings = _SETTINGS | {"statement_timeout": str(max(1, round(timeout * 1000)))}
            connection.execute("; ".join(f"SET LOCAL {k} = '{v}'" for k, v in settings.items()))
            if len(connections) > 1 and not snapshot:
                (snapshot,) = _Reader(connection).fetch("SELECT pg_export_snapshot()")[0]
        pool = _Pool(connections, timeout)
        yield Engine(Postgres(), pool.names, pool.reader, len(connections), pool.stop)


@contextmanager
def _rolled_back(connection: Any) -> Iterator[None]:
    """A transaction, or within one a savepoint, that is rolled back. That frees its locks."""
    with connection.transaction(force_rollback=True):
        yield


class _Pool:
    def __init__(self, connections: Sequence[Any], timeout: float) -> None:
        self._connections, self._timeout = connections, timeout
        self._free: SimpleQueue[Any] = SimpleQueue()
        for connection in connections:
            self._free.put(connection)

    def names(self) -> Sequence[Sequence[str]]:
        return _Reader(self._connections[0]).fetch(_TABLES)

    @contextmanager
    def reader(self) -> Iterator["_Reader"]:
        connection = self._free.get()
        try:
            with _rolled_back(connection):
                yield (reader := _Reader(connection))
                if reader.fetch(_REPLACED):
                    raise UnreadableTable("it was emptied or built anew after the capture began")
        except psycopg.errors.QueryCanceled:
            raise timed_out(self._timeout) from None
        except psycopg.DataError as error:
            # PostgreSQL's message would quote the value.
            raise UnreadableTable(f"a value in it gives the error {type(error).__name__}") from None
        except psycopg.Error:
            if connection.closed:
                raise UnreadableTable("the connection was lost") from None
            raise
        finally:
            # Keep the last lost connection, so that the remaining tables fail instead of waiting.
            if not connection.closed or all(each.closed for each in self._connections):
                self._free.put(connection)

    def stop(self) -> None:
        for connection in self._connections:
            with suppress(psycopg.Error):
                connection.cancel_safe(timeout=5)


class _Reader:
    def __init__(self, connection: Any) -> None:
        self._connection = connection

    def columns(self, relation: str) -> list[Column]:
        described = self._connection.execute(f"SELECT * FROM {relation} AS t LIMIT 0").description
        return self._typed([(column.name, column.type_code) for column in described or ()])

    def _typed(self, columns: Sequence[Sequence[Any]]) -> list[Column]:
        """From each one's name and the oid of its type."""
        types = ", ".join(str(oid) for _, oid in columns) or "0"
        known = {
            oid: (
                _TYPES.get(name, _CATEGORIES.get(category, dt.unknown)),
                name,
                self._typed(self.fetch(_FIELDS.format(composite))) if composite else (),
            )
            for oid, name, category, composite in self.fetch(_TYPE_NAMES.format(types))
        }
        return [Column(name, *known[oid]) for name, oid in columns]

    def fetch(self, sql: str) -> Sequence[Sequence[Any]]:
        cursor = self._connection.cursor(row_factory=psycopg.rows.tuple_row)
        return list(cursor.execute(sql, prepare=False))
