"""The queries that measure one table. None makes a row for each cell."""

from collections.abc import Iterator, Sequence
from copy import copy
from typing import NamedTuple, Self, TypeAlias

from pipewhy.capture.engines.dialect import Dialect
from pipewhy.capture.engines.sql_types import NUMBERS, Column, SqlType
from pipewhy.metrics import spellings
from pipewhy.metrics.definitions import (
    FEWEST_HASHED_ROWS,
    LARGEST,
    METRICS,
    MOST_PERIODS,
    MOST_VALUE_CHARACTERS,
    ZERO,
    Cells,
)
from pipewhy.metrics.sql_values import SqlValue
from pipewhy.metrics.totals import MeasuredColumn
from pipewhy.triage.sentences import as_date

#: The first day of the year 1. An earlier one cannot be written as a date, and is no period.
_FIRST_DAY = -719_162
#: A logarithm in these steps has seven digits of its number, so float noise stays in one step.
#: The offset makes it positive, and keeps that of 1 away from the edge of a step.
_LOG_STEPS, _LOG_OFFSET, _PRIME = 4e6, 250.00000006, 268_435_399


class SqlColumn(NamedTuple):
    """A column, or a field of a struct: what is known of it, its SQL and its type."""

    measured: MeasuredColumn
    sql: str
    type: SqlType
    #: The counts of its few values will give its metrics, so only its hash is needed.
    is_brief: bool = False


#: One column, in which nulls do not count, or the names of a declared key.
Key: TypeAlias = SqlColumn | Sequence[str]


class Sample(NamedTuple):
    """What the first rows show of a column. From `placeholders` on, only for text."""

    present: int = 0
    distinct: int = 0
    #: The rows whose text is a placeholder, a plain number, a number that is not whole, or a time.
    placeholders: int = 0
    numbers: int = 0
    fractions: int = 0
    times: int = 0


class MetricsQuery(NamedTuple):
    """A row has a day and its rows, the row hashes of that day and of all days, and `figures`.

    The day is null for the rows outside the latest days.
    """

    sql: str
    #: Each figure's place among the columns, and its metric.
    figures: Sequence[tuple[int, str]]


class TableSql:
    """Columns are renamed by their position, so no alias can hide one."""

    def __init__(self, dialect: Dialect, relation: str, columns: Sequence[Column]) -> None:
        self._dialect = dialect
        self.aliases = {each.name: (f"c{n}", each.type) for n, each in enumerate(columns)}
        self._table = dialect.renamed(relation, list(self.aliases))
        self._from = self._table

    def since(self, time: SqlColumn, day: int) -> Self:
        """The same queries, on the rows from that day on."""
        narrowed, where = copy(self), self._compared(time, ">=", day)
        if time.measured.form:
            where += f" AND {self._number(time)} >= {day}"
        narrowed._from = f"{self._table} WHERE {where}"
        return narrowed

    def sample(self, columns: Sequence[SqlColumn], rows: int, *, filled: bool = False) -> str:
        """A `Sample` of each column, in one row. With `filled`, of rows where the first is set."""
        dialect, figures = self._dialect, []
        count_if, placeholders = (
            dialect.COUNT_IF.format,
            map(dialect.literal, spellings.PLACEHOLDERS),
        )
        is_placeholder = f"lower(trim({{}})) IN ({', '.join(placeholders)})"
        for place, column in enumerate(columns):
            value = self._comparable(column._replace(sql=f"v{place}"))
            own = [f"count({value})", f"count(DISTINCT {value})", *["0"] * 4]
            if column.measured.kind is None:
                text = dialect.text(f"v{place}")
                is_plain = dialect.MATCHES.format(f"trim({text})", f"^{spellings.PLAIN_NUMBER}$")
                number = f"CASE WHEN {is_plain} THEN {dialect.spelled_number(text)} END"
                own[2:] = (
                    *(count_if(is_placeholder.format(text)), f"count({number})"),
                    count_if(f"abs(sign({number} - round({number}))) = 1"),
                    f"count({dialect.spelled_time(text)})",
                )
            figures += own
        values = ", ".join(f"{each.sql} AS v{place}" for place, each in enumerate(columns))
        where = f" WHERE {columns[0].sql} IS NOT NULL" if filled else ""
        first = f"SELECT {values} FROM {self._table}{where} LIMIT {rows}"
        return _tagged("the first rows", f"{_select(figures)} FROM ({first}) AS s")

    def times(self, columns: Sequence[SqlColumn], rows: int) -> str:
        """In the first rows: their count, and each column's times and their span in days."""
        days = ", ".join(f"{self._number(c)} AS f{place}" for place, c in enumerate(columns))
        figures = [f"count(f{n}), max(f{n}) - min(f{n})" for n in range(len(columns))]
        first = f"SELECT {days} FROM {self._table} LIMIT {rows}"
        return _tagged("time columns", f"SELECT count(*), {', '.join(figures)} FROM ({first}) AS s")

    def newest(self, time: SqlColumn, last_day: int) -> str:
        """The latest day, in a form that an index or a table's statistics can answer."""
        days = self._number(time._replace(sql=f"max({time.sql})"))
        where = self._compared(time, "<", last_day + 1)
        return _tagged("the latest day", f"SELECT {days} FROM {self._table} WHERE {where}")

    def metrics(
        self,
        columns: Sequence[SqlColumn],
        time: SqlColumn | None,
        last_day: int,
        *,
        with_fingerprint: bool,
        has_private: bool = False,
    ) -> MetricsQuery:
        """One pass for the metrics of these columns, and for the hash of all the table's."""
        dialect = self._dialect
        hashes = {c.sql: f"h{place}" for place, c in enumerate(columns)}
        others = [name for name, (alias, _) in self.aliases.items() if alias not in hashes]
        rest = [dialect.combined(self._hashes(others))] if others and with_fingerprint else []
        row = [hashes[a] for a, _ in self.aliases.values() if a in hashes] + ["rest"] * len(rest)
        figures = [
            (place, name, sql)
            for place, column in enumerate(columns)
            for name, sql in self._aggregates(column, place)
        ]
        row_sum = dialect.HASH_SUM.format(dialect.row_hash(row)) if with_fingerprint else "0"
        grouped = [f"count(*) AS n, {row_sum} AS s"]
        grouped += [f"{sql} AS a{n}" for n, (_, _, sql) in enumerate(figures)]
        cells = self._cells(columns, time, last_day, rest)
        days = f"SELECT day, {', '.join(grouped)} FROM ({cells}) AS c GROUP BY day"
        age = "row_number() OVER (ORDER BY day DESC NULLS LAST) AS age"
        ranked = f"SELECT d.*, {age} FROM ({days}) AS d"
        # With few rows in a day, its hash would confirm a guess at a private value.
        shown = f"CASE WHEN min(sum(n)) OVER () >= {FEWEST_HASHED_ROWS} THEN sum(s) END"
        outer = [f"CASE WHEN age <= {MOST_PERIODS} THEN day END", "sum(n)"]
        outer += [shown if has_private else "sum(s)", "sum(sum(s)) OVER ()"]
        for number, (place, name, _) in enumerate(figures):
            total = f"{METRICS[name].aggregate.replace('count', 'sum')}(a{number})"
            is_hidden = name == "digest" and columns[place].measured.hides_daily_digest
            outer.append(f"sum({total}) OVER ()" if is_hidden else total)
        sql = f"{_select(outer)} FROM ({ranked}) AS g GROUP BY 1"
        step = "fingerprint and metrics" if with_fingerprint else "metrics of further columns"
        return MetricsQuery(_tagged(step, sql), [(place, name) for place, name, _ in figures])

    def values(
        self, columns: Sequence[SqlColumn], time: SqlColumn | None, days: tuple[int, int]
    ) -> str:
        """A place, a day, a value and its rows. A column with too many values gives no row."""
        labels = [f"l{place}" for place in range(len(columns))]
        selected = [f"{self._label(c)} AS {name}" for c, name in zip(columns, labels, strict=True)]
        # Redshift refuses to group by a constant.
        day, groups = self._day(time, *days), [["day"] * bool(time) + [name] for name in labels]
        for n, column in enumerate(columns):
            if self._dialect.IGNORES_TRAILING_SPACES and column.measured.kind == "text":
                selected.append(f"length({self._label(column)}) AS z{n}")
                groups[n].append(f"z{n}")
        rows = f"SELECT {day} AS day, {', '.join(selected)} FROM {self._from}"
        count = "count(*)"
        if self._dialect.SORTS_FOR_EACH_SET:
            joint, count = ", ".join(["day", *labels]), "CAST(sum(m) AS BIGINT)"
            rows = f"SELECT {joint}, count(*) AS m FROM ({rows}) AS j GROUP BY {joint}"
        place = " ".join(f"WHEN {name} IS NOT NULL THEN {n}" for n, name in enumerate(labels))
        label = " ".join(f"WHEN {n} IS NOT NULL THEN {self._dialect.text(n)}" for n in labels)
        sets = ", ".join(f"({', '.join(each)})" for each in groups)
        counted = (
            f"SELECT CASE {place} END AS place, {'day' if time else f'{day} AS day'}, "
            f"CASE {label} END AS label, {count} AS n "
            f"FROM ({rows}{self._dialect.FENCE}) AS c GROUP BY GROUPING SETS ({sets})"
        )
        numbered = "dense_rank() OVER (PARTITION BY place ORDER BY label) AS nth"
        ranked = f"SELECT g.*, {numbered} FROM ({counted}) AS g WHERE place IS NOT NULL"
        sized = (
            "SELECT k.*, max(nth) OVER (PARTITION BY place) AS labels, "
            f"max(length(label)) OVER (PARTITION BY place) AS longest FROM ({ranked}) AS k"
        )
        most = " ".join(f"WHEN {n} THEN {c.measured.most_values}" for n, c in enumerate(columns))
        few = f"labels <= CASE place {most} END AND longest <= {MOST_VALUE_CHARACTERS}"
        sql = f"SELECT place, day, label, n FROM ({sized}) AS v WHERE {few}"
        return _tagged("columns with few values", sql)

    def duplicates(self, keys: Sequence[Key]) -> str:
        """The count of rows, and for each column or declared key how many repeat another."""
        values = (
            self._comparable(key)
            if isinstance(key, SqlColumn)
            else self._dialect.combined(self._hashes(key))
            for key in keys
        )
        selected = ", ".join(f"{value} AS k{place}" for place, value in enumerate(values))
        counts = [f"count(k{n}) - count(DISTINCT k{n})" for n in range(len(keys))]
        rows = f"SELECT {selected} FROM {self._from}{self._dialect.FENCE}"
        return _tagged("keys", f"{_select(['count(*)', *counts])} FROM ({rows}) AS k")

    def repeated_rows(self, time: SqlColumn | None, days: tuple[int, int]) -> str:
        """Each day, with its rows that repeat another in every column."""
        hashed = self._dialect.combined(self._hashes(list(self.aliases)))
        rows = f"SELECT {self._day(time, *days)} AS day, {hashed} AS h FROM {self._from}"
        sql = f"SELECT day, count(*) - count(DISTINCT h) AS n FROM ({rows}) AS k GROUP BY day"
        return _tagged("whole rows that repeat", sql)

    def by_key(
        self,
        columns: Sequence[SqlColumn],
        key: SqlColumn,
        time: SqlColumn | None,
        days: tuple[int, int],
    ) -> str:
        """A day, a value of the key, and the sum of each column."""
        figures = [f"{self._finite(self._number(c), c)} AS x{n}" for n, c in enumerate(columns)]
        label = self._dialect.text(self._label(key))
        rows = f"SELECT {self._day(time, *days)} AS day, {label} AS label, {', '.join(figures)}"
        sums = ", ".join(f"sum(x{n}) AS a{n}" for n in range(len(columns)))
        sql = f"SELECT day, label, {sums} FROM ({rows} FROM {self._from}) AS c GROUP BY day, label"
        return _tagged("a table of totals", sql)

    def _cells(
        self, columns: Sequence[SqlColumn], time: SqlColumn | None, last: int, rest: Sequence[str]
    ) -> str:
        """Each row's `day`, and each cell's hash `h`, number `x`, logarithm `g` and initial `i`."""
        dialect = self._dialect
        read, cells = [f"{each} AS rest" for each in rest], ["rest"] * len(rest)
        day = f"CAST(NULL AS {dialect.BIGINT})"
        for place, column in enumerate(columns):
            (measured, value, dtype, is_brief), number = column, f"f{place}"
            read.append(f"{value} AS v{place}")
            kind = "other" if is_brief else measured.kind
            is_measured = kind in ("number", "time", "text")
            known = number if is_measured and not measured.form else None
            cells.append(
                f"{dialect.cell_hash(measured.name, f'v{place}', dtype, known)} AS h{place}"
            )
            if is_measured:
                read.append(f"{self._number(column)} AS {number}")
                cells.append(f"{self._finite(number, column)} AS x{place}")
            if kind in ("number", "text"):
                size = number if kind == "text" else f"abs({number})"
                below = "" if _is_bounded(column) else f" AND {size} < {LARGEST}"
                cells.append(f"CASE WHEN {size} >= {ZERO}{below} THEN ln({size}) END AS g{place}")
            if kind == "text":
                cells.append(f"{dialect.INITIAL.format(dialect.text(f'v{place}'))} AS i{place}")
            if column is time:
                day = self._day_of(number, _FIRST_DAY, last)
        if time and not any(each is time for each in columns):
            read.append(f"{self._number(time)} AS dated")
            day = self._day_of("dated", _FIRST_DAY, last)
        rows = f"SELECT {', '.join(read)} FROM {self._from}{dialect.FENCE}"
        return f"SELECT {day} AS day, {', '.join(cells)} FROM ({rows}) AS v{dialect.FENCE}"

    def _aggregates(self, column: SqlColumn, place: int) -> Iterator[tuple[str, str]]:
        dialect, measured = self._dialect, column.measured
        hashed, x, log = (f"{letter}{place}" for letter in "hxg")
        cells = Cells(None, SqlValue(x), SqlValue(f"i{place}"), None)
        # A null adds nothing to a sum, so these need no test for one.
        cells.known, cells.log_size = cells.x, SqlValue(log)
        shorter = {
            "nulls": f"count(*) - count({hashed})",
            "count": f"count({hashed if _is_bounded(column) else x})",
            "zeros": f"count({hashed if _is_bounded(column) else x}) - count({log})",
            "digest": dialect.DIGEST_SUM.format(hashed),
        }
        if measured.kind == "number" and not measured.is_whole:
            step = dialect.whole(f"sign({x}) * ({log} + {_LOG_OFFSET}) * {_LOG_STEPS}")
            shorter["digest"] = f"sum(mod({step} * ({step} + 1), {_PRIME}))"
        kind = "other" if column.is_brief else measured.kind or "other"
        for name, (aggregate, of, kinds) in METRICS.items():
            is_never = name == "fractions" and column.type.family == "integer"
            if kind in kinds and not is_never:
                form = dialect.COUNT_IF if aggregate == "count" else aggregate + "({})"
                yield name, shorter.get(name) or form.format(of(cells))

    def _hashes(self, names: Sequence[str]) -> list[str]:
        return [self._dialect.cell_hash(name, *self.aliases[name]) for name in names]

    def _comparable(self, column: SqlColumn) -> str:
        """Equal only for equal values, and cheap to sort."""
        if column.type.family == "integer":
            return column.sql
        return self._dialect.cell_hash(column.measured.name, column.sql, column.type)

    def _label(self, column: SqlColumn) -> str:
        if column.measured.form:
            return self._number(column)
        if column.type.family == "boolean":
            return f"CASE WHEN {column.sql} THEN 'true' WHEN NOT {column.sql} THEN 'false' END"
        is_number, dialect = column.type.family in NUMBERS, self._dialect
        return dialect.NULLABLE.format(column.sql) if is_number else dialect.text(column.sql)

    def _day(self, time: SqlColumn | None, first: int, last: int) -> str:
        """Null outside these days."""
        if time is None:
            return f"CAST(NULL AS {self._dialect.BIGINT})"
        if time.measured.form:
            return self._day_of(self._number(time), first, last)
        within = f"{self._compared(time, '>=', first)} AND {self._compared(time, '<', last + 1)}"
        day = self._dialect.whole(f"floor({self._number(time)})")
        return f"CASE WHEN {within} THEN {day} END"

    def _compared(self, time: SqlColumn, sign: str, day: int) -> str:
        """With the start of a day. An engine can prune by the bare column."""
        dialect = self._dialect
        start = dialect.MIDNIGHT if time.type.family == "instant" else dialect.DATE
        return f"{time.sql} {sign} " + ("'{}'" if time.measured.form else start).format(
            as_date(day)
        )

    def _day_of(self, days: str, first: int, last: int) -> str:
        day = self._dialect.whole(f"floor({days})")
        return f"CASE WHEN {days} >= {first} AND {days} < {last + 1} THEN {day} END"

    def _number(self, column: SqlColumn) -> str:
        dialect, (measured, value, dtype, _) = self._dialect, column
        if measured.form:
            spelled = dialect.spelled_time if measured.kind == "time" else dialect.spelled_number
            return spelled(dialect.text(value))
        return str(dialect.number(value, dtype))

    def _finite(self, number: str, column: SqlColumn) -> str:
        if _is_bounded(column):
            return number
        # Outside these sizes a square is an error in PostgreSQL.
        return (
            f"CASE WHEN abs({number}) < {1 / LARGEST} THEN 0 "
            f"WHEN abs({number}) < {LARGEST} THEN {number} END"
        )


def _is_bounded(column: SqlColumn) -> bool:
    """Whether every value has a finite number."""
    return column.type.family == "integer" or column.measured.kind == "text"


def _select(figures: Sequence[str]) -> str:
    """Some engines refuse a result in which two columns have one name."""
    return "SELECT " + ", ".join(f"{sql} AS r{number}" for number, sql in enumerate(figures))


def _tagged(step: str, sql: str) -> str:
    return f"/* pipewhy: {step} */ {sql}"
