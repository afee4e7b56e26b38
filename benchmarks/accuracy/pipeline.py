"""A pipeline that can be run for any day, with a fault in any of its tables."""

import json
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from datetime import date, datetime, time, timedelta
from pathlib import Path

import numpy as np
import polars as pl

#: The day on which a row was loaded. Faults use it to find new rows, and no capture sees it.
LOAD = "_load"
#: How many days of rows there are before the first checkpoint.
BACKLOG = 10

Tables = dict[str, pl.DataFrame]


@dataclass(frozen=True)
class Roles:
    """The columns that a fault may be put into."""

    key: str
    amount: str | None = None
    other: str | None = None
    category: str | None = None
    time: str | None = None
    text: str | None = None


@dataclass(frozen=True)
class Pipeline:
    first_day: date
    #: The raw tables as they stand on a day, counted from the first checkpoint.
    sources: Callable[[int], Tables]
    #: SQL in the order in which it runs. `{today}` is the business date.
    models: Mapping[str, str]
    roles: Mapping[str, Roles]
    #: A dbt manifest, which shows the SQL, or else only a list of edges.
    dbt: bool = False
    materialized: Mapping[str, str] = field(default_factory=dict)
    csv: bool = False

    def today(self, day: int) -> date:
        return self.first_day + timedelta(day)

    def parents(self, model: str) -> list[str]:
        return sorted(set(re.findall(r"(?:from|join) (\w+)", self.models[model])))

    def run(
        self,
        day: int,
        spoil: Callable[[str, pl.DataFrame], pl.DataFrame] = lambda name, table: table,
        code: Mapping[str, str] | None = None,
    ) -> Tables:
        """Each table passes through `spoil` before anything reads it."""
        tables = {name: spoil(name, table) for name, table in self.sources(day).items()}
        for name, sql in {**self.models, **(code or {})}.items():
            built = pl.SQLContext(tables).execute(self._compiled(sql, day), eager=True)
            tables[name] = spoil(name, built)
        return tables

    def write(self, folder: Path, day: int, tables: Tables, code: Mapping[str, str]) -> Path:
        """Write the tables into `folder`, and give the path of their lineage."""
        for name, table in tables.items():
            if self.materialized.get(name) != "ephemeral":
                seen = table.drop(LOAD, strict=False)
                if self.csv:
                    seen.write_csv(folder / f"{name}.csv")
                else:
                    seen.write_parquet(folder / f"{name}.parquet", compression="uncompressed")
        if not self.dbt:
            edges = [(parent, name) for name in self.models for parent in self.parents(name)]
            path = folder.with_name("edges.csv")
            pl.DataFrame(edges, schema=["source", "target"], orient="row").write_csv(path)
            return path
        nodes = {
            name: {
                "resource_type": "model",
                "name": name,
                "depends_on": {"nodes": self.parents(name)},
                "config": {"materialized": self.materialized.get(name, "table")},
                "raw_code": sql,
                "compiled_code": self._compiled(sql, day),
            }
            for name, sql in {**self.models, **code}.items()
        }
        sources = {name: {"name": name} for name in tables if name not in nodes}
        path = folder.with_name("manifest.json")
        path.write_text(json.dumps({"nodes": nodes, "sources": sources}))
        return path

    def _compiled(self, sql: str, day: int) -> str:
        return sql.replace("{today}", str(self.today(day)))


def loads(
    days: int, first_day: date, load: Callable[[int, date], dict[str, object]]
) -> pl.DataFrame:
    """Every day's new rows, from the backlog on."""
    return pl.concat(
        pl.DataFrame(load(day, first_day + timedelta(day))).with_columns(pl.lit(day).alias(LOAD))
        for day in range(-BACKLOG, days)
    )


def times(
    random: np.random.Generator, day: date, count: int, peak: float, width: float, late: float = 0
) -> pl.Series:
    """Times around an hour of the day. A share of them is up to three days late."""
    seconds = (random.normal(peak, width, count) % 24 * 3600).astype(np.int64)
    seconds -= 86_400 * random.integers(1, 4, count) * (random.random(count) < late)
    return pl.Series(np.datetime64(datetime.combine(day, time()), "us") + seconds * 1_000_000)


def until(table: pl.DataFrame, day: int) -> pl.DataFrame:
    return table.filter(pl.col(LOAD) <= day)


def loaded_at(today: date, minute: int) -> pl.Expr:
    return pl.lit(datetime.combine(today + timedelta(1), time(2, minute))).alias("loaded_at")
