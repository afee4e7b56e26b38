"""The kinds of fault, each at a gross and a subtle strength."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from datetime import timedelta

import polars as pl

from .pipeline import LOAD, Pipeline, Roles, Tables


@dataclass(frozen=True)
class Site:
    """A table on some day, with the rows that came since the fault began."""

    table: pl.DataFrame
    roles: Roles
    onset: int

    @property
    def new(self) -> pl.Expr:
        return pl.col(LOAD) >= self.onset

    def some(self, share: float) -> pl.Expr:
        """The same rows on every day."""
        key = pl.col(self.roles.key).cast(pl.String).hash(7) % 10_000
        return key < share * 10_000

    def edit(
        self, column: str, value: pl.Expr, share: float = 1, where: pl.Expr | None = None
    ) -> pl.DataFrame:
        rows = (self.new if where is None else where) & self.some(share)
        edited = value.cast(self.table.schema[column], strict=False)
        return self.table.with_columns(pl.when(rows).then(edited).otherwise(column).alias(column))

    def amount(self, change: Callable[[pl.Expr], pl.Expr], share: float = 1) -> pl.DataFrame:
        return self.edit(self.roles.amount, change(pl.col(self.roles.amount)), share)

    def shift(self, hours: int) -> pl.DataFrame:
        return self.edit(self.roles.time, pl.col(self.roles.time) + timedelta(hours=hours))

    def relabel(self, label: pl.Expr, share: float) -> pl.DataFrame:
        return self.edit(self.roles.category, label, share)


def _swap(site: Site, share: float) -> pl.DataFrame:
    a, b = site.roles.amount, site.roles.other
    return site.edit(a, pl.col(b), share).with_columns(site.edit(b, pl.col(a), share)[b])


def _vanish(site: Site, place: int) -> pl.DataFrame:
    name = site.roles.category
    common = site.table[name].value_counts().sort("count", name, descending=True)[name]
    return site.table.filter(~(site.new & (pl.col(name) == common[place])))


def _truncate(site: Site, digits: int) -> pl.DataFrame:
    size = 10.0 ** (len(str(int(site.table[site.roles.amount].median()))) - digits)
    return site.amount(lambda amount: (amount / size).floor() * size)


def _fan_out(site: Site, share: float) -> pl.DataFrame:
    twins = site.table.filter(site.some(share)).with_columns(
        pl.col(site.roles.category).shift(1, fill_value="x")
    )
    return pl.concat([site.table, twins])


#: Each kind's roles, its edit, and that edit's gross and subtle argument.
EDITS: dict[str, tuple[str, Callable[[Site, float], pl.DataFrame], float, float]] = {
    "units": ("amount", lambda s, x: s.amount(lambda a: a * x), 0.01, 1.61),
    "units, in part": ("amount", lambda s, x: s.amount(lambda a: a * 100, x), 0.3, 0.05),
    "sign": ("amount", lambda s, x: s.amount(lambda a: -a, x), 1, 0.05),
    "zeros": ("amount", lambda s, x: s.amount(lambda a: a * 0, x), 0.6, 0.1),
    "nulls": ("amount", lambda s, x: s.amount(lambda a: pl.lit(None), x), 0.6, 0.08),
    "truncated numbers": ("amount time", _truncate, 1, 2),
    "swapped columns": ("amount other", _swap, 1, 0.15),
    "zone": ("time", Site.shift, 8, 3),
    "dates": ("time", Site.shift, -720, 24),
    "truncated text": (
        "text",
        lambda s, x: s.edit(s.roles.text, pl.col(s.roles.text).str.head(4), x),
        1,
        0.1,
    ),
    "new category": ("category", lambda s, x: s.relabel(pl.lit("other"), x), 0.4, 0.06),
    "letter case": (
        "category",
        lambda s, x: s.relabel(pl.col(s.roles.category).str.to_titlecase(), x),
        1,
        0.1,
    ),
    "vanished category": ("category", _vanish, 0, 2),
    "duplicates": (
        "key",
        lambda s, x: pl.concat([s.table, s.table.filter(s.new & s.some(x))]),
        1,
        0.05,
    ),
    "fanned-out join": ("category", _fan_out, 1, 0.05),
    "partial load": ("time", lambda s, x: s.table.filter(~s.new | s.some(x)), 0.1, 0.55),
    "deleted history": ("key", lambda s, x: s.table.filter(s.new | ~s.some(x)), 0.3, 0.02),
    "rewritten history": (
        "amount",
        lambda s, x: s.edit(s.roles.amount, pl.col(s.roles.amount) * 1.2, x, ~s.new),
        1,
        0.03,
    ),
    "schema": (
        "other",
        lambda s, x: s.table.drop(s.roles.other) if x else s.table.with_columns(extra=1),
        1,
        0,
    ),
}
KINDS = (*EDITS, "stale", "dropped filter")


@dataclass(frozen=True)
class Fault:
    kind: str
    gross: bool
    table: str
    onset: int

    def fits(self, pipeline: Pipeline) -> bool:
        sql, roles = pipeline.models.get(self.table, ""), pipeline.roles[self.table]
        if self.kind == "stale":
            return pipeline.materialized.get(self.table) != "ephemeral"
        if (
            self.kind in ("dropped filter", "fanned-out join")
            and self.kind.split()[-1].replace("filter", "where") not in sql
        ):
            return False
        return self.kind not in EDITS or all(
            getattr(roles, role) for role in EDITS[self.kind][0].split()
        )

    def code(self, pipeline: Pipeline) -> dict[str, str]:
        """The SQL that runs, and that an export shows, in place of the usual."""
        sql = pipeline.models.get(self.table)
        if self.kind == "dropped filter":
            looser = "" if self.gross else rf" where \1 or {pipeline.roles[self.table].other} > 3"
            return {self.table: re.sub(r" where (.*)", looser, sql)}
        # A model's fault comes with an edit of its SQL, unless it is one that a run can cause.
        by_a_run = self.kind in ("partial load", "duplicates", "deleted history", "stale")
        rewritten = sql and (not by_a_run or pipeline.materialized.get(self.table) == "ephemeral")
        return {self.table: f"{sql} -- edited"} if rewritten else {}

    def spoiled(self, pipeline: Pipeline, table: pl.DataFrame) -> pl.DataFrame:
        if self.kind == "stale":
            return pipeline.run(self.onset - 1)[self.table]
        if self.kind == "dropped filter":
            return table
        _, edit, gross, subtle = EDITS[self.kind]
        site = Site(table, pipeline.roles[self.table], self.onset)
        return edit(site, gross if self.gross else subtle)


def run_with(faults: list[Fault], pipeline: Pipeline, day: int) -> tuple[Tables, dict[str, str]]:
    """The day's tables, and the SQL that differs."""
    by_table = {fault.table: fault for fault in faults}
    code = {name: sql for fault in faults for name, sql in fault.code(pipeline).items()}

    def spoil(name: str, table: pl.DataFrame) -> pl.DataFrame:
        return by_table[name].spoiled(pipeline, table) if name in by_table else table

    return pipeline.run(day, spoil, code), code
