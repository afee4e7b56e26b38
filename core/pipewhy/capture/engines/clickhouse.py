"""ClickHouse 24.8 or later, over HTTP. A MergeTree table's parts are its marker of change."""

import re
import uuid
from collections.abc import Iterator
from contextlib import closing, contextmanager
from functools import partial
from math import ceil
from types import MappingProxyType
from typing import Any

from pipewhy.capture.engines.dialect import Dialect, backticked
from pipewhy.capture.engines.engine import Engine, Parts, Reader, ResultRows, Running
from pipewhy.capture.engines.settings import Settings, unsupported_method
from pipewhy.capture.engines.sql_types import Column, SqlType, parse_type
from pipewhy.capture.table import Limits, UnreadableTable
from pipewhy.errors import PipewhyError

_NATIVE_PORTS = (9000, 9440)
#: With any other value, a result may be partial, old or approximate.
_EXACT = {
    **{
        f"{n}_overflow_mode": "throw" for n in ("read", "timeout", "result", "group_by", "distinct")
    },
    **{"use_query_cache": 0, "count_distinct_implementation": "uniqExact"},
}
_SETTINGS = _EXACT | {
    "asterisk_include_materialized_columns": 1,
    "log_comment": "pipewhy",
    # A lookup that finds no row gives a null, and not an empty text.
    "join_use_nulls": 1,
    # A wide table makes a long query.
    "max_query_size": 20_000_000,
    "max_ast_elements": 2_000_000,
    "max_expanded_ast_elements": 20_000_000,
}
_LOCKED = """SELECT name, value, readonly OR min IS NOT NULL OR max IS NOT NULL
FROM system.settings"""
_TABLES = """SELECT database, name FROM system.tables
WHERE NOT is_temporary AND NOT startsWith(name, '.inner') AND engine NOT IN ({}) AND database {}"""
#: Selecting from these takes messages from a queue.
_QUEUES = "'Kafka', 'RabbitMQ', 'NATS', 'FileLog', 'S3Queue', 'AzureQueue'"
# A merge renames parts, which costs a needless read. A delete or an update that is still to be
# applied changes what a query sees, and no part.
_MARKER = """
SELECT toString((uuid, metadata_modification_time::UInt32,
  (SELECT sum(cityHash64(name, hash_of_all_files)) FROM system.parts WHERE active AND {own})))
FROM system.tables
WHERE database = {database} AND name = {table} AND endsWith(engine, 'MergeTree')
  AND (SELECT count() FROM system.mutations WHERE NOT is_done AND {own}) = 0
  AND total_rows <= (SELECT sum(rows) FROM system.parts WHERE active AND {own})
"""
_BYTES_A_ROW = """SELECT total_bytes / greatest(total_rows, 1) FROM system.tables
WHERE database = {} AND name = {}"""


class ClickHouse(Dialect):
    NAME = "clickhouse"
    # A cast to a plain type fails on a null.
    TEXT, BIGINT, DOUBLE = "Nullable(String)", "Nullable(Int64)", "Nullable(Float64)"
    NULLABLE = "toNullable({})"
    LITERALS = MappingProxyType(
        {
            **{"integer": "toInt64({})", "float": "toFloat64('{}')", "text": "'{}'"},
            **{"cents": "toDecimal32('{}', 2)", "decimal": "toDecimal128('{}', 9)"},
            **{"boolean": "{}", "date": "toDate32('{}')", "list": "[{}]"},
            "instant": "parseDateTime64BestEffort('{}', 6, 'Asia/Tokyo')",
        }
    )
    INSTANT_TYPES = "datetime"
    SIZE = "length({})"
    MATCHES = "match({}, '{}')"
    HASH, XOR = "xxHash64({})", "bitXor({}, {})"
    # Its sums wrap around at 64 bits.
    HASH_SUM = DIGEST_SUM = "sum({})"
    WHOLE_SUM = "sum(toInt256({}))"
    RENAMES_BY_PLACE = False
    FRACTION = "CASE WHEN isNaN({0}) THEN 'nan' ELSE toString(toFloat64({0})) END"
    TEXTS = MappingProxyType(
        {
            "instant": "replaceRegexpOne(toString({}, 'UTC'), '([.].*[1-9])0*$|[.]0+$', '\\\\1')",
            "json": "toJSONString({})",
            "other": "toString({})",
        }
    )
    DAYS = MappingProxyType({"date": "toInt32({})", "instant": "toFloat64({}) / 86400"})
    MIDNIGHT = "toDateTime64('{} 00:00:00', 0, 'UTC')"
    DATE = "toDate32('{}')"
    EACH = "arrayMap({1} -> {2}, {0})"
    JOINED, SORTED = "arrayStringConcat({}, ',')", "arraySort({})"
    ENTRIES, ENTRY = "arrayZip(mapKeys({0}), mapValues({0}))", ("{}.1", "{}.2")

    def quoted(self, *parts: str) -> str:
        return backticked(*parts)

    def _character(self, character: str) -> str:
        return f"unhex('{character.encode().hex()}')"

    def whole(self, number: str) -> str:
        """Both branches of a CASE may be evaluated, and so may what lies under a null."""
        return f"toInt64(ifNotFinite({number}, 0))"

    def field(self, struct: str, name: str, place: int = 0) -> str:
        return f"tupleElement({struct}, {place or self.literal(name)})"

    def _decimal(self, text: str, value: str, dtype: SqlType) -> str:
        """Whether a cast writes the last zeros is a setting."""
        digits = f"toDecimalString({value}, {dtype.scale or 0})"
        return f"replaceRegexpOne({digits}, '[.]?0*$', '')" if dtype.scale else text

    def _date(self, text: str) -> str:
        return f"toDate32OrNull({text})"

    def _double(self, text: str) -> str:
        return f"toFloat64OrNull({text})"


DIALECT = ClickHouse()


@contextmanager
def connected(settings: Settings, limits: Limits) -> Iterator[Engine]:
    import clickhouse_connect

    port = settings.number("port")
    # dbt can also speak the native protocol, beside which a server has its usual HTTP port.
    driver = settings.get("driver", "native" if port in _NATIVE_PORTS else "http")
    if driver not in ("native", "http"):
        raise unsupported_method("ClickHouse", driver)
    with settings.connecting("ClickHouse"):
        client = clickhouse_connect.get_client(
            host=settings.get("host", "localhost"),
            port=None if driver == "native" else port,
            username=settings.get("user", "default"),
            password=str(settings.get("password", "")),
            secure=settings.flag("secure", port in (443, 8443, 9440)),
            verify=str(settings.get("verify", True)).lower() not in ("false", "0", "no"),
            client_name="pipewhy",
            send_receive_timeout=ceil(limits.timeout) + 30,
            # A session takes one query at a time.
            autogenerate_session_id=False,
            **settings.picked(
                "client_cert", "client_cert_key", "server_host_name", settings="custom_settings"
            ),
        )
    scopes = settings.scopes().items()
    wanted = [name for database, own in scopes for name in own or [database or ""] if name]
    with closing(client), on(client, limits, wanted, limits.jobs) as engine:
        yield engine


@contextmanager
def on(
    client: Any, limits: Limits, databases: list[str] | None = None, jobs: int = 1
) -> Iterator[Engine]:
    """A user who may change no setting can still capture."""
    wanted = _SETTINGS | {"max_execution_time": ceil(limits.timeout) + 1}
    known = [each for each in client.query(_LOCKED).result_rows if each[0] in wanted]
    for name, value, is_locked in known:
        if is_locked and value != str(_EXACT.get(name, value)):
            raise PipewhyError(
                "invalid_config",
                f"This ClickHouse user has {name} fixed at {value}, so results may be incomplete: "
                f"it must be {_EXACT[name]}.",
            )
    allowed = {name: wanted[name] for name, _, is_locked in known if not is_locked}
    reader = partial(_Reader, client, allowed, running := Running(limits.timeout))
    where = "NOT IN ('system', 'information_schema', 'INFORMATION_SCHEMA')"
    where = f"IN ({', '.join(map(DIALECT.literal, databases))})" if databases else where
    names = partial(reader().fetch, _TABLES.format(_QUEUES, where))
    yield Engine.of(DIALECT, names, reader, jobs, running.stop)


class _Reader(Reader):
    def __init__(self, client: Any, settings: dict[str, Any], running: Running) -> None:
        self._client, self._settings, self._running = client, settings, running

    def columns(self, relation: str) -> list[Column]:
        found = self.fetch(f"DESCRIBE (SELECT * FROM {relation} AS t)")
        return [Column(name, parse_type(own, "clickhouse"), _bare(own)) for name, own, *_ in found]

    def fetch(self, sql: str) -> ResultRows:
        from clickhouse_connect.driver.exceptions import DatabaseError

        query_id = f"pipewhy-{uuid.uuid4().hex}"
        kill = partial(self._client.command, f"KILL QUERY WHERE query_id = '{query_id}' ASYNC")
        try:
            with self._running.query(kill):
                result = self._client.query(sql, settings=self._settings | {"query_id": query_id})
                rows = list(result.result_rows)
        except DatabaseError as error:
            raise UnreadableTable(
                str(error).rpartition("DB::Exception: ")[2].partition(" (for url")[0]
            ) from None
        return rows

    def marker(self, table: Parts) -> str | None:
        database, name = map(DIALECT.literal, table)
        own = f"database = {database} AND table = {name}"
        try:
            found = self.fetch(_MARKER.format(database=database, table=name, own=own))
        # The user may lack the right to read these system tables.
        except UnreadableTable:
            return None
        return str(found[0][0]) if found else None

    def estimate(self, sql: str) -> int | None:
        """Only a MergeTree table has one."""
        sizes = [
            rows * self.fetch(_BYTES_A_ROW.format(*map(DIALECT.literal, table)))[0][0]
            for *table, _, rows, _ in self.fetch(f"EXPLAIN ESTIMATE {sql}")
        ]
        return round(sum(sizes)) if sizes else None


def _bare(type_name: str) -> str:
    """On one line, and without the wrappers that change no value."""
    name = " ".join(type_name.split())
    while wrapped := re.fullmatch(r"(?:Nullable|LowCardinality)\((.*)\)", name):
        name = wrapped[1]
    return name
