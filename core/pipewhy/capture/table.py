"""The types that every source returns for its tables, whether files, lakes or engines."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field, replace
from datetime import date, datetime
from types import MappingProxyType
from typing import Any, Literal, NamedTuple, Protocol, TypeAlias

import polars as pl

from pipewhy.capture.budget import Budget
from pipewhy.capture.earlier import Earlier, Resume
from pipewhy.content import SCHEME, fingerprint
from pipewhy.errors import PipewhyError
from pipewhy.metrics.column_roles import MetricOptions
from pipewhy.metrics.frames import TableMetrics
from pipewhy.workspace.retained_rows import Retained

NO_PAST = "it keeps no past versions"


class UnreadableTable(Exception):
    """One table cannot be read. The other tables are still captured."""


class ChangedWhileRead(UnreadableTable):
    def __init__(self) -> None:
        super().__init__("it changed while it was read")


class NotRead(Exception):
    """A table has nothing to read, such as an expired version. It does not count as failed."""

    def __init__(self, reason: str, status: str = "not_read") -> None:
        self.reason, self.status = reason, status


@dataclass(frozen=True)
class Limits:
    """For an engine: the seconds that one query may take, and how many tables it reads at once."""

    timeout: float = 1800
    jobs: int = 2

    def __post_init__(self) -> None:
        if not (0 < self.timeout <= 2_000_000 and 1 <= self.jobs <= 64):
            raise PipewhyError(
                "usage",
                "The timeout must be above 0 and at most 2,000,000 seconds, and jobs from 1 to 64.",
            )


@dataclass(frozen=True)
class Plan:
    """What to record about one table besides its fingerprint, and how much of it to read."""

    metrics: MetricOptions = field(default_factory=MetricOptions)
    retained: Retained | None = None
    #: Only so many of its latest days are read again. With 0, all of them.
    recent_days: int = 0
    earlier: Earlier | None = None
    budget: Budget = field(default_factory=Budget)


#: All rows; only the latest days; only the days whose files changed; or none, as none changed.
ExtentName: TypeAlias = Literal["whole", "recent", "changed_days", "reused"]


@dataclass(frozen=True)
class Scan:
    """What reading one table took."""

    extent: ExtentName = "whole"
    scanned_rows: int = 0
    #: Rows that were not read again: proven to be unchanged, or not. None for an unknown count.
    reused_rows: int = 0
    skipped_rows: int | None = 0
    #: Where the engine or the files say.
    scanned_bytes: int | None = None
    #: The first day that was read, since 1970.
    read_from: int | None = None
    #: Why more was read than its latest days.
    note: str | None = None


@dataclass(frozen=True)
class Planned:
    """What reading one table would take at most."""

    extent: ExtentName = "whole"
    sql: Sequence[str] = ()
    estimated_bytes: int | None = None
    read_from: int | None = None
    note: str | None = None


@dataclass(frozen=True)
class Rows:
    """A table's rows as batches, which can be iterated once. Every batch has exactly `schema`."""

    schema: pl.Schema
    batches: Iterable[pl.DataFrame]
    #: Warnings about how it was read. Complete only after the batches have been consumed.
    notes: Sequence[str] = ()


@dataclass(frozen=True)
class Measured:
    fingerprint: str
    types: Mapping[str, str]
    metrics: TableMetrics
    scan: Scan
    resume: Resume | None = None

    def again(self) -> "Measured":
        """For a further checkpoint that has the same version of the table."""
        return replace(self, scan=Scan("reused", reused_rows=self.metrics.rows, scanned_bytes=0))


class DataFile(NamedTuple):
    """An immutable file of a Delta or Iceberg table, with its deletes."""

    name: str
    size: int
    #: The first and the last day of a column in it. None if unknown, or if any row has no time.
    days: tuple[int, int] | None


class History(Protocol):
    def version_at(self, time: datetime) -> int:
        """Raises `NotRead` where there is none."""

    def read(self, version: int | None = None) -> Rows: ...

    def present(self) -> int:
        """The version that `read` gives by default."""

    def files(self, version: int, time_column: str | None = None) -> list[DataFile] | None:
        """None if that version has expired."""

    def read_columns(self, columns: Sequence[str]) -> Rows: ...

    def read_from(self, time_column: str, start: date | datetime | str) -> Rows:
        """The present rows whose time is at least `start`, which has the column's type."""


@dataclass(frozen=True)
class Table:
    """A table whose rows are read into this process to be measured."""

    name: str
    read: Callable[[], Rows]
    scheme: str = SCHEME
    #: With its schema, where `name` leaves that out.
    full_name: str | None = None
    history: Callable[[], History] | None = None
    #: How SQL of the `dialect` names it, where it is stored and not only in memory.
    relation: Callable[[], str] | None = None
    dialect: str = "duckdb"
    #: The bytes of its files.
    size: Callable[[], int | None] = lambda: None
    #: The same table with its text files in another encoding than UTF-8.
    encoded: "Callable[[str], Table] | None" = None
    #: The DuckDB connection that holds it, or None if any can read its file, and its relation.
    in_duckdb: tuple[Any, str] | None = None

    def in_encoding(self, encoding: str | None) -> "Table":
        return self.encoded(encoding) if self.encoded and encoding else self

    @property
    def keeps_past(self) -> bool:
        return self.history is not None


@dataclass(frozen=True)
class EngineTable:
    """A table that is measured by SQL inside its engine."""

    name: str
    #: As it is, or as it was at a time.
    measure: Callable[[Plan, datetime | None], Measured]
    preview: Callable[[Plan], Planned]
    scheme: str
    relation: Callable[[], str]
    dialect: str
    #: Its engine's `Engine.reader`.
    reader: Callable[[], AbstractContextManager[Any]]
    #: Whether its engine can keep past versions.
    keeps_past: bool = False
    full_name: str | None = None


@dataclass(frozen=True)
class Opened:
    """An open source: its tables, and how they should be read."""

    tables: Sequence[Table | EngineTable]
    #: Whether `tables` is complete, so that any other table is known to be absent.
    lists_all: bool = True
    #: The source also holds unrelated tables, so only those in the lineage are read.
    is_shared: bool = False
    jobs: int = 1
    #: Cancels the queries that other threads are running.
    stop: Callable[[], object] = lambda: None
    #: The `Engine` that holds all of them.
    engine: Any = None
    #: The names of tables that are read only if the lineage, the config or a selector names them.
    only_if_named: frozenset[str] = frozenset()
    #: The database of the tables whose names have only a schema.
    database: str | None = None


def under_schema(
    batch: pl.DataFrame, schema: pl.Schema, constants: Mapping[str, Any] = MappingProxyType({})
) -> pl.DataFrame:
    """Cast a batch to exactly `schema`.

    A missing column is filled from `constants`, or with null.
    """
    if batch.schema == schema:
        return batch
    # Expressions are avoided, because polars would treat a name such as `^a$` as a pattern.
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
    """Quote each part as a SQL identifier, and join them with dots."""
    return ".".join('"' + part.replace('"', '""') + '"' for part in parts)
