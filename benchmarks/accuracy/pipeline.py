"""What a generated pipeline is made of: tables, a schedule, harmless edits and faults."""

import importlib.metadata
import random
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import cached_property
from typing import Literal, TypeAlias

Cadence: TypeAlias = Callable[[datetime], bool]

TABLE_NAME = re.compile(r"\b(?:raw|staging|core|marts)\.\w+")
DAY = timedelta(days=1)


def every_run(at: datetime) -> bool:
    return True


def after_working_days(at: datetime) -> bool:
    return 1 <= at.weekday() <= 5


def mondays(at: datetime) -> bool:
    return at.weekday() == 0


def monthly(at: datetime) -> bool:
    return at.day == 1


def nightly(at: datetime) -> bool:
    return at.hour < 3


@dataclass(frozen=True)
class Table:
    """A table in `raw` is a source, and any other is a model.

    A source selects from the pipeline's `world`, as that stands at `$until`. Its column `_arrived`
    says when each row could first be loaded, and is not itself loaded.
    """

    name: str
    sql: str
    time: str | None = None
    due: Cadence = every_run
    #: Makes the model incremental: the condition on the rows that a run adds.
    increment: str | None = None
    #: The column by which those rows replace older ones.
    merge_on: str | None = None
    #: The column that has a dbt `unique` test, of severity `warn`.
    unique: str | None = None

    @property
    def is_source(self) -> bool:
        return self.name.startswith("raw.")


@dataclass(frozen=True)
class Edit:
    table: str
    old: str
    new: str

    def applied(self, sql: str) -> str:
        assert self.old in sql, f"{self.table} has no {self.old!r}"
        return sql.replace(self.old, self.new)


@dataclass(frozen=True)
class Fault:
    kind: str
    table: str
    what: str
    #: SQL over the source's healthy rows `t`, in which `$new` holds for those of the bad loads.
    load: str | None = None
    edit: Edit | None = None
    run: Literal["missed", "twice"] | None = None


def bad_load(kind: str, table: str, sql: str) -> Fault:
    return Fault(kind, table, " ".join(sql.split()), load=sql)


def bad_values(kind: str, table: str, where: str = "$new", **columns: str) -> Fault:
    replaced = ", ".join(
        f"if({where}, cast_to_type({value}, {name}), {name}) as {name}"
        for name, value in columns.items()
    )
    what = ", ".join(f"{name} = {value}" for name, value in columns.items())
    return Fault(kind, table, f"{what} where {where}", f"select * replace ({replaced}) from t")


def lost_rows(kind: str, table: str, where: str) -> Fault:
    return Fault(kind, table, f"lost where {where}", f"from t where ({where}) is not true")


def repeated_rows(table: str, where: str = "$new") -> Fault:
    return bad_load("duplicates", table, f"from t union all from t where {where}")


def bad_edit(kind: str, table: str, old: str, new: str) -> Fault:
    return Fault(kind, table, f"{old!r} became {new!r}", edit=Edit(table, old, new))


def not_loaded(table: str) -> Fault:
    return Fault("not loaded", table, "a due load was missed", run="missed")


def not_rebuilt(table: str) -> Fault:
    """Under dbt the model ends in an error, and what depends on it is skipped."""
    return Fault("not rebuilt", table, "a due build was missed", run="missed")


def run_twice(table: str) -> Fault:
    return Fault("run twice", table, "two runs at once appended the same rows", run="twice")


@dataclass(frozen=True)
class Run:
    at: datetime
    #: Sources are loaded up to this time.
    until: datetime
    #: A rerun loads no source.
    loads: bool = True
    captured: bool = True


def schedule(
    first: str, count: int, step: timedelta = DAY, rerun_after: int = -1, uncaptured: int = -1
) -> list[Run]:
    """Runs start some minutes late. A daily run loads up to midnight."""
    runs, delays = [], random.Random(first)
    for number in range(count):
        planned = datetime.fromisoformat(first) + number * step
        until = planned.replace(hour=0, minute=0) if step == DAY else planned
        at = planned + timedelta(seconds=delays.randrange(900))
        runs.append(Run(at, until, captured=number != uncaptured))
        if number == rerun_after:
            runs.append(Run(at + step * 0.4, until, loads=False))
    return runs


@dataclass(frozen=True)
class Pipeline:
    name: str
    #: SQL that makes the tables in the schema `world`, from which the sources load.
    world: str
    #: Parents come before their children.
    tables: Sequence[Table]
    runs: Sequence[Run]
    faults: Sequence[Fault]
    #: Each is made at some run, and may add a column, but changes no value.
    harmless: Sequence[Edit] = ()
    lineage: Literal["dbt", "edges"] = "edges"
    format: Literal["parquet", "csv"] = "parquet"
    #: Sources come in another order at each load, so sums of floats differ in their last digits.
    shuffled: bool = False
    #: The runs that have rows enough for a fault to show.
    busy: Cadence = every_run
    #: So many of the last captures are scored.
    scored: int = 15

    @cached_property
    def edges(self) -> list[tuple[str, str]]:
        return [
            (parent, table.name)
            for table in self.tables
            for parent in sorted(set(TABLE_NAME.findall(table.sql)))
        ]


def data_file(package: str, path: str) -> str:
    """The package itself is never imported, so what it depends on need not be installed."""
    return str(importlib.metadata.distribution(package).locate_file(f"{package}/{path}"))
