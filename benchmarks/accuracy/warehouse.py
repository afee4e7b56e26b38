"""Runs a pipeline's SQL in DuckDB, and keeps every version of every table as a file."""

import itertools
import lzma
import re
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from pathlib import Path

import duckdb

from benchmarks.accuracy.pipeline import TABLE_NAME, Fault, Pipeline, Run, Table

# MD5 gives the same draws in every release of DuckDB, which its own hash does not promise.
SETUP = """
set enable_progress_bar = false; set timezone = 'UTC';
create schema world; create schema raw; create schema staging;
create schema core; create schema marts;
create macro uniform(id, salt) as
    (('0x' || md5(concat(id, '/', salt))[:8])::bigint + 0.5) / 4294967296;
create macro normal(id, salt) as
    sqrt(-2 * ln(uniform(id, salt))) * cos(2 * pi() * uniform(id, salt || '+'));
create macro one_of(n, id, salt) as 1 + floor(n * uniform(id, salt))::int;
create macro skewed(n, id, salt) as 1 + floor(n * uniform(id, salt) ** 2)::int;
create macro pick(choices, id, salt) as choices[skewed(len(choices), id, salt)];
create macro later(moment, hours) as moment::timestamp + to_seconds(floor(hours * 3600));
"""


@dataclass(frozen=True)
class Version:
    file: Path
    #: What ran, or would have.
    sql: str
    until: datetime
    #: As dbt reports it; None if the table was not due.
    status: str | None = "success"
    repeated_keys: int = 0


State = dict[str, Version]


class Warehouse:
    def __init__(self, pipeline: Pipeline, scratch: Path) -> None:
        self._scratch, self._numbers = scratch, itertools.count()
        self._shuffled = pipeline.shuffled
        self._views: dict[str, Path] = {}
        self._db = duckdb.connect(config={"threads": 1})
        self._db.execute(SETUP + re.sub(r"[^']+\.xz(?=')", self._unpacked, pipeline.world))

    def build(
        self,
        table: Table,
        sql: str,
        run: Run,
        state: State,
        fault: Fault | None = None,
        good_until: datetime | None = None,
    ) -> Version:
        """`state` holds the table's parents after this run, and the table itself before it."""
        query = sql
        if table.is_source:
            load = fault.load if fault and fault.load else "from t"
            order = "order by hash(loaded, $until)" if self._shuffled else ""
            query = f"""with t as (from ({sql}) where _arrived < $until)
                select * exclude (_arrived) from ({load}) loaded {order}"""
        elif table.increment and table.name in state:
            kept = f"where {table.merge_on} not in (select {table.merge_on} from added)"
            query = f"with added as ({sql}) from {table.name} {kept if table.merge_on else ''}"
            query += " union all by name from added" * (2 if fault and fault.run == "twice" else 1)
        for name in set(TABLE_NAME.findall(query)):
            if self._views.get(name) != (file := state[name].file):
                self._db.execute(f"create or replace view {name} as from '{file}'")
                self._views[name] = file
        for word, value in {
            "$new": f"(_arrived >= timestamp '{good_until}')",
            "$until": f"timestamp '{run.until}'",
            "current_date": f"date '{run.at.date()}'",
            "current_timestamp": f"timestamp '{run.at + timedelta(minutes=4)}'",
        }.items():
            query = query.replace(word, value)
        file = self._scratch / f"{next(self._numbers)}.parquet"
        self._db.execute(f"copy ({query}) to '{file}'")
        version = Version(file, sql, run.until)
        if table.unique:
            repeats = f"select 1 from '{file}' group by {table.unique} having count(*) > 1"
            version = replace(version, repeated_keys=self._count(repeats))
        return version

    def export(self, version: Version, target: Path) -> None:
        """A version that many captures share takes its space once."""
        file = version.file.with_suffix(target.suffix)
        if not file.exists():
            self._db.execute(f"copy (from '{version.file}') to '{file}'")
        target.hardlink_to(file)

    def difference(self, old: Version, new: Version) -> tuple[int, int, list[str]]:
        """Rows gone, rows come and columns gone. Added columns and float noise do not count."""
        before, after = (self._db.sql(f"from '{each.file}'") for each in (old, new))
        columns = ", ".join(
            f"try_cast({name} as float)" if str(kind) == "DOUBLE" else f"{name}::text"
            for name, kind in zip(before.columns, before.types, strict=True)
            if name in after.columns
        )
        a, b = (f"select {columns} from '{each.file}'" for each in (old, new))
        dropped = [name for name in before.columns if name not in after.columns]
        return self._count(f"{a} except all {b}"), self._count(f"{b} except all {a}"), dropped

    def rows(self, version: Version) -> int:
        return self._count(f"from '{version.file}'")

    def _count(self, query: str) -> int:
        return self._db.execute(f"select count(*) from ({query})").fetchall()[0][0]

    def _unpacked(self, path: re.Match[str]) -> str:
        """DuckDB does not read xz."""
        packed = Path(path[0])
        (self._scratch / packed.stem).write_bytes(lzma.decompress(packed.read_bytes()))
        return str(self._scratch / packed.stem)
