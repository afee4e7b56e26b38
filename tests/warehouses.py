"""Puts polars frames into each real engine, by that engine's own SQL and loaders."""

import math
import uuid
from contextlib import closing
from datetime import datetime, timedelta
from functools import cache, cached_property

import duckdb
import polars as pl
import pytest

from measuring import stored_at
from pipewhy.capture import capture
from pipewhy.workspace import Workspace

REAL = ("duckdb", "postgres", "spark", "trino", "clickhouse")
#: One worker runs all the tests of an engine that is slow to start.
_GROUPS = {"spark": "spark", "databricks": "spark", "trino": "trino", "googlesql": "googlesql"}
_SCALARS = {
    pl.Int8: "SMALLINT",
    pl.Int16: "SMALLINT",
    pl.Int32: "INTEGER",
    pl.Int64: "BIGINT",
    pl.UInt8: "INTEGER",
    pl.UInt32: "BIGINT",
    pl.UInt64: "DECIMAL(20, 0)",
    pl.Float32: "REAL",
    pl.Boolean: "BOOLEAN",
    pl.Date: "DATE",
    pl.Null: "INTEGER",
}


def engines(*names):
    """As parameters of the fixture `warehouse`."""
    groups = {name: [pytest.mark.xdist_group(group)] for name, group in _GROUPS.items()}
    return [pytest.param(name, marks=groups.get(name, ())) for name in names]


class Unsupported(Exception):
    """The engine has no such type."""


class Warehouse:
    """`url` shows only what this object has put there."""

    QUOTE = '"'

    def __init__(self, folder):
        self.folder = folder

    @cached_property
    def source(self):
        """What `capture` takes."""
        return self.url

    def name(self, dotted):
        parts = dotted.split(".", 1)
        return ".".join(
            self.QUOTE + p.replace(self.QUOTE, self.QUOTE * 2) + self.QUOTE for p in parts
        )

    def captured(self, **options):
        """What a capture saw of each table, with its metrics."""
        workspace = Workspace(self.folder / ".pipewhy")
        captured = capture(workspace, self.source, **options)
        metrics = stored_at(workspace, captured.checkpoint)
        return {
            row["table"]: row | {"metrics": metrics.of_tables([row["table"]])}
            for row in captured.tables.to_dicts()
        }

    def view(self, name, table):
        """From literals, so that each value has exactly its type."""
        if not table.width:
            raise Unsupported
        rows = [
            ", ".join(
                f"{self.literal(value, dtype)} AS {self.name(column)}"
                for value, (column, dtype) in zip(row, table.schema.items(), strict=True)
            )
            for row in table.rows() or [[None] * table.width]
        ]
        query = " UNION ALL ".join(f"SELECT {row}" for row in rows) + " LIMIT 0" * table.is_empty()
        self.create_view(name, query)

    def create_view(self, name, query):
        self.run(f"CREATE SCHEMA IF NOT EXISTS {self.name(name.split('.')[0])}")
        self.run(f"CREATE VIEW {self.name(name)} AS {query}")

    def type(self, dtype):
        if isinstance(dtype, pl.Decimal):
            return f"DECIMAL({dtype.precision}, {dtype.scale})"
        if isinstance(dtype, pl.Datetime):
            if dtype.time_unit == "ns":
                raise Unsupported
            return self.TYPES["instant" if dtype.time_zone else dtype.time_unit]
        if dtype.is_nested():
            return self.nested_type(dtype)
        if (found := (_SCALARS | self.TYPES).get(dtype.base_type())) is None:
            raise Unsupported
        return found

    def literal(self, value, dtype):
        own = self.type(dtype)
        if value is None:
            text = "NULL"
        elif isinstance(dtype, pl.Struct):
            text = self.STRUCT.format(
                ", ".join(self.literal(value[each.name], each.dtype) for each in dtype.fields)
            )
        elif isinstance(dtype, pl.Map):
            sides = zip((value, value.values()), (pl.String(), pl.Int8()), strict=True)
            text = self.MAP.format(*(self.literal(list(v), pl.List(t)) for v, t in sides))
        elif dtype.is_nested():
            text = self.LIST.format(", ".join(self.literal(each, dtype.inner) for each in value))
        elif isinstance(value, timedelta):
            text = f"INTERVAL '{value.total_seconds()}' SECOND"
        else:
            text = f"'{value.decode() if isinstance(value, bytes) else value}'"
        return f"CAST({text} AS {own})"


_instance = cache(duckdb.connect)


class DuckDB(Warehouse):
    LIST, STRUCT, MAP = "[{}]", "row({})", "map({}, {})"
    TYPES = {  # noqa: RUF012
        **{pl.Float64: "DOUBLE", pl.String: "TEXT", pl.Binary: "BLOB", pl.Int128: "HUGEINT"},
        **{pl.Enum: "ENUM('b', 'a')", pl.Time: "TIME", pl.Duration: "INTERVAL"},
        **{"ms": "TIMESTAMP_MS", "us": "TIMESTAMP", "instant": "TIMESTAMPTZ"},
    }

    def __init__(self, folder):
        super().__init__(folder)
        self.url = f"duckdb://{folder}/warehouse.duckdb"

    def run(self, sql):
        """Attaching the file costs a tenth of what a new instance would."""
        with _instance().cursor() as database:
            database.execute(f"ATTACH '{self.folder}/warehouse.duckdb'; USE warehouse")
            try:
                database.execute(sql)
            finally:
                database.execute("USE memory; DETACH warehouse")

    def load(self, name, table):
        table.write_parquet(path := self.folder / "load.parquet")
        self.run(f"CREATE SCHEMA IF NOT EXISTS {self.name(name.split('.')[0])}")
        self.run(f"CREATE OR REPLACE TABLE {self.name(name)} AS FROM '{path}'")

    def nested_type(self, dtype):
        if isinstance(dtype, pl.Struct):
            return f"STRUCT({', '.join(f'{f.name} {self.type(f.dtype)}' for f in dtype.fields)})"
        return "MAP(TEXT, INTEGER)" if isinstance(dtype, pl.Map) else f"{self.type(dtype.inner)}[]"


class Postgres(Warehouse):
    LIST, STRUCT = "ARRAY[{}]", "ROW({})"
    TYPES = {  # noqa: RUF012
        **{pl.Float64: "FLOAT8", pl.String: "TEXT", pl.Binary: "BYTEA", pl.Int128: "NUMERIC"},
        **{pl.Enum: "letter", pl.Categorical: "VARCHAR", pl.Time: "TIME", pl.Duration: "INTERVAL"},
        **{"ms": "TIMESTAMP(3)", "us": "TIMESTAMP", "instant": "TIMESTAMPTZ"},
    }

    def __init__(self, folder, server):
        super().__init__(folder)
        self.url, self.database = f"{server}/postgres", f"d{uuid.uuid4().hex}"
        self.run(f"CREATE DATABASE {self.database}")
        self.url, self._composites = f"{server}/{self.database}", {}
        self.run("CREATE TYPE letter AS ENUM ('b', 'a')")

    def connect(self):
        import psycopg

        return closing(psycopg.connect(self.url, autocommit=True))

    def run(self, sql):
        with self.connect() as connection:
            cursor = connection.execute(sql)
            return cursor.description and cursor.fetchall()

    def load(self, name, table):
        columns = ", ".join(f"{self.name(c)} {self.type(t)}" for c, t in table.schema.items())
        with self.connect() as connection:
            connection.execute(
                f"""CREATE SCHEMA IF NOT EXISTS {self.name(name.split(".")[0])};
                    DROP TABLE IF EXISTS {self.name(name)};
                    CREATE TABLE {self.name(name)} ({columns})"""
            )
            with connection.cursor().copy(f"COPY {self.name(name)} FROM STDIN CSV") as copy:
                copy.write(table.write_csv(include_header=False))

    def nested_type(self, dtype):
        # It has no maps, and takes an empty array within an array for an empty array.
        if isinstance(dtype, pl.Map) or dtype == pl.List(pl.List(pl.Null)):
            raise Unsupported
        if not isinstance(dtype, pl.Struct):
            return f"{self.type(dtype.inner)}[]"
        fields = ", ".join(f"{each.name} {self.type(each.dtype)}" for each in dtype.fields)
        if fields not in self._composites:
            self._composites[fields] = f"composite{len(self._composites)}"
            self.run(f"CREATE TYPE {self._composites[fields]} AS ({fields})")
        return self._composites[fields]


class Spark(Warehouse):
    QUOTE = "`"
    LIST, STRUCT, MAP = "array({})", "struct({})", "map_from_arrays({}, {})"
    TYPES = {  # noqa: RUF012
        **{pl.Float64: "DOUBLE", pl.String: "STRING", pl.Binary: "BINARY"},
        **{pl.Duration: "INTERVAL DAY TO SECOND"},
        **{"ms": "TIMESTAMP_NTZ", "us": "TIMESTAMP_NTZ", "instant": "TIMESTAMP"},
    }

    def __init__(self, folder, server):
        super().__init__(folder)
        self.session, self.url = server
        for (schema,) in self.run("SHOW SCHEMAS"):
            if schema != "default":
                self.run(f"DROP SCHEMA {schema} CASCADE")

    def run(self, sql):
        return self.session.sql(sql).collect()

    def load(self, name, table):
        table.write_parquet(path := self.folder / f"{uuid.uuid4().hex}.parquet")
        self.run(f"CREATE SCHEMA IF NOT EXISTS {self.name(name.split('.')[0])}")
        self.run(f"DROP TABLE IF EXISTS {self.name(name)}")
        columns = ", ".join(f"{self.name(c)} {self.type(t)}" for c, t in table.schema.items())
        self.run(f"CREATE TABLE {self.name(name)} ({columns}) USING parquet LOCATION '{path}'")

    def nested_type(self, dtype):
        if isinstance(dtype, pl.Struct):
            return f"STRUCT<{', '.join(f'{f.name}: {self.type(f.dtype)}' for f in dtype.fields)}>"
        is_map = isinstance(dtype, pl.Map)
        return "MAP<STRING, INTEGER>" if is_map else f"ARRAY<{self.type(dtype.inner)}>"


class Trino(Warehouse):
    """Views keep every type, so they lie in `memory`. Parquet files are read through `hive`."""

    LIST, STRUCT, MAP = "ARRAY[{}]", "ROW({})", "map({}, {})"
    TYPES = {  # noqa: RUF012
        **{pl.Float64: "DOUBLE", pl.String: "VARCHAR", pl.Binary: "VARBINARY", pl.Time: "TIME(6)"},
        **{pl.Duration: "INTERVAL DAY TO SECOND", pl.Categorical: "VARCHAR(9)"},
        **{"ms": "TIMESTAMP(3)", "us": "TIMESTAMP(6)", "instant": "TIMESTAMP(6) WITH TIME ZONE"},
    }

    def __init__(self, folder, server, catalog="memory"):
        from trino import dbapi

        super().__init__(folder)
        self.url, self._loaded = f"{server}/{catalog}", {}
        self.connection = dbapi.connect(
            "127.0.0.1", int(server.rpartition(":")[2]), "admin", catalog=catalog
        )
        listed = "SELECT table_schema, table_name, table_type FROM information_schema.tables"
        for schema, table, kind in self.run(f"{listed} WHERE table_schema <> 'information_schema'"):
            self.run(f"DROP {kind.removeprefix('BASE ')} {self.name(f'{schema}.{table}')}")

    def run(self, sql):
        return self.connection.cursor().execute(sql).fetchall()

    def create_view(self, name, query):
        self.run(f"CREATE SCHEMA IF NOT EXISTS {self.name(name.split('.')[0])}")
        self.run(f"CREATE OR REPLACE VIEW {self.name(name)} AS {query}")

    def load(self, name, table):
        # Hive has no times with a zone.
        zoned = [c for c, t in table.schema.items() if getattr(t, "time_zone", None)]
        schema, table = table.schema, table.with_columns(pl.col(zoned).dt.replace_time_zone(None))
        if name not in self._loaded or self._loaded[name][1] != schema:
            files = self.folder / f"t{uuid.uuid4().hex}"
            files.mkdir()
            columns = ", ".join(f"{self.name(c)} {self.type(t)}" for c, t in table.schema.items())
            self.run("CREATE SCHEMA IF NOT EXISTS hive.files")
            self.run(
                f"CREATE TABLE hive.files.{files.name} ({columns}) "
                f"WITH (format = 'PARQUET', external_location = 'file://{files}')"
            )
            shown = {True: "with_timezone({0}, 'UTC') AS {0}", False: "{0}"}
            selected = ", ".join(shown[c in zoned].format(self.name(c)) for c in schema)
            self.create_view(name, f"SELECT {selected} FROM hive.files.{files.name}")
            self._loaded[name] = files, schema
        table.write_parquet(self._loaded[name][0] / "rows.parquet")

    def literal(self, value, dtype):
        if isinstance(value, float) and not math.isfinite(value):
            return f"CAST({'nan()' if math.isnan(value) else 'infinity()'} AS {self.type(dtype)})"
        return super().literal(value, dtype)

    def nested_type(self, dtype):
        if isinstance(dtype, pl.Struct):
            return f"ROW({', '.join(f'{f.name} {self.type(f.dtype)}' for f in dtype.fields)})"
        is_map = isinstance(dtype, pl.Map)
        return "MAP(VARCHAR, INTEGER)" if is_map else f"ARRAY({self.type(dtype.inner)})"


class ClickHouse(Warehouse):
    """All its timestamps have a zone. A list or a map cannot be null."""

    QUOTE = "`"
    LIST, STRUCT, MAP = "[{}]", "tuple({})", "mapFromArrays({}, {})"
    TYPES = {  # noqa: RUF012
        **{pl.Float64: "Float64", pl.String: "String", pl.Int128: "Int128", pl.Date: "Date32"},
        **{pl.UInt128: "UInt128", pl.Enum: "Enum8('b' = 1, 'a' = 2)", pl.Int64: "Int64"},
        **{"ms": "DateTime64(3, 'UTC')", "us": "DateTime64(6, 'UTC')"},
        "instant": "DateTime64(6, 'Asia/Tokyo')",
    }

    def __init__(self, folder, server):
        import clickhouse_connect

        super().__init__(folder)
        self.url = server
        self.client = clickhouse_connect.get_client(dsn=server.replace("clickhouse:", "http:"))
        for (name,) in self.run("SHOW DATABASES"):
            if name.lower() not in ("default", "system", "information_schema"):
                self.run(f"DROP DATABASE {self.name(name)} SYNC")

    def name(self, dotted):
        return super().name(dotted.replace("\\", "\\\\"))

    def run(self, sql):
        return self.client.query(sql).result_rows

    def create_view(self, name, query):
        self.run(f"CREATE DATABASE IF NOT EXISTS {self.name(name.split('.')[0])}")
        self.run(f"CREATE VIEW {self.name(name)} AS {query}")

    def load(self, name, table):
        # A new name, so that no cache of an earlier file can apply.
        table.write_parquet(path := self.folder / f"{uuid.uuid4().hex}.parquet")
        columns = ", ".join(f"{self.name(c)} {self.type(t)}" for c, t in table.schema.items())
        self.run(f"CREATE DATABASE IF NOT EXISTS {self.name(name.split('.')[0])}")
        self.run(
            f"CREATE OR REPLACE TABLE {self.name(name)} ({columns}) ENGINE MergeTree ORDER BY ()"
        )
        self.run(f"INSERT INTO {self.name(name)} SELECT * FROM file('{path}')")

    def type(self, dtype):
        own = super().type(dtype)
        return own if dtype.is_nested() else f"Nullable({own})"

    def literal(self, value, dtype):
        if value is None and dtype.is_nested():
            raise Unsupported
        if isinstance(value, datetime):
            return f"CAST(parseDateTime64BestEffort('{value}', 6, 'UTC') AS {self.type(dtype)})"
        return super().literal(value, dtype)

    def nested_type(self, dtype):
        if isinstance(dtype, pl.Struct):
            return f"Tuple({', '.join(f'{f.name} {self.type(f.dtype)}' for f in dtype.fields)})"
        is_map = isinstance(dtype, pl.Map)
        return "Map(String, Nullable(Int32))" if is_map else f"Array({self.type(dtype.inner)})"
