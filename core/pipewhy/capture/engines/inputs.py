"""A table as the long tables that `queries` read: one row for each cell, or for each axis."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import ibis.expr.datatypes as dt

from pipewhy.capture.engines import queries
from pipewhy.capture.engines.dialects import Dialect
from pipewhy.capture.engines.engine import Column
from pipewhy.content.canonical import FLOAT_WHOLE_LIMIT
from pipewhy.content.profiling.columns import MOST_VALUE_CHARACTERS, ZERO
from pipewhy.content.profiling.profile import Kind

#: A row's MD5 is added up in parts of 28 bits, whose sums fit 64 bits for 34 billion rows.
LANES = 5
_LANE_DIGITS = 7

_NUMBER = "^[-+]?(0|[1-9][0-9]{0,14})([.][0-9]{1,40})?([eE][-+]?[0-9]{1,2})?$"
_TIME = "^[1-9][0-9]{3}-(0[1-9]|1[0-2])-(0[1-9]|[12][0-9]|3[01])([T ][0-9]{2}:[0-9]{2}.*)?$"


@dataclass(frozen=True)
class Look:
    """One way to profile a column. Text can be looked at as numbers and as times too."""

    column: Column
    kind: Kind
    is_whole: bool = False
    #: Whether to count each of its values, and how many of them repeat.
    labelled: bool = False
    counted: bool = True


class Inputs:
    """Columns are renamed by their position, so only the table's own name needs quotes."""

    def __init__(self, dialect: Dialect, relation: str, columns: Sequence[Column]) -> None:
        self._dialect = dialect
        self._columns = {each.name: (f"c{n}", each.dtype) for n, each in enumerate(columns)}
        aliases = ", ".join(alias for alias, _ in self._columns.values())
        self._table = f"{relation} AS t({aliases})"

    def statistics(
        self, looks: Sequence[Look], keys: Sequence[Sequence[str]], limit: int | None = None
    ) -> str:
        """The places are the looks, and then the keys, of which only repeats are counted."""
        dialect = self._dialect
        cells = [self._cell(look) for look in looks]
        cells += [{"kind": "4", "key": dialect.HASH.format(self._row(key))} for key in keys]
        types = {"kind": "INTEGER", "number": dialect.DOUBLE, "key": "BIGINT"}
        types |= dict.fromkeys(("text", "label"), dialect.TEXT)
        fields = {"place": [str(place) for place in range(len(cells))]} | {
            name: [cell.get(name) or f"CAST(NULL AS {dtype})" for cell in cells]
            for name, dtype in types.items()
        }
        table = f"(SELECT * FROM {self._table} LIMIT {limit}) AS t" if limit else self._table
        return self._around(
            queries.statistics(dialect.NAME, dialect.SIZE),
            f"SELECT {dialect.unpivoted(fields)} FROM {table}",
        )

    def partitions(self, looks: Sequence[Look], axes: Sequence[tuple[Look, int]]) -> str:
        """The sums are the lanes, and then a hash for each look. An axis has a look and a shift."""
        dialect = self._dialect
        slots = [self._slot(*axis) for axis in axes] or ["CAST(NULL AS BIGINT)"]
        hashes = [self._cell_hash(look) for look in looks]
        worked_out = [
            f"md5({self._row(sorted(self._columns))}) AS whole",
            *(f"{slot} AS s{number}" for number, slot in enumerate(slots)),
            *(f"{each} AS h{number}" for number, each in enumerate(hashes, LANES)),
        ]
        starts = [min(_LANE_DIGITS * lane, 32 - _LANE_DIGITS) + 1 for lane in range(LANES)]
        lanes = [dialect.FROM_HEX.format(f"substr(whole, {at}, {_LANE_DIGITS})") for at in starts]
        named = ", ".join(f"{each} AS h{number}" for number, each in enumerate(lanes))
        rows = f"SELECT {', '.join(worked_out)} FROM {self._table}{dialect.FENCE}"
        rows = f"SELECT *, {named} FROM ({rows}) AS t{dialect.FENCE}"
        places = [str(number) for number in range(len(slots))]
        by_axis = dialect.unpivoted({"axis": places, "slot": [f"s{place}" for place in places]})
        return self._around(
            queries.partitions(dialect.NAME, LANES + len(looks)),
            f"SELECT {by_axis}, * FROM ({rows}) AS t",
        )

    def _around(self, query: str, inner: str) -> str:
        return query.replace(self._dialect.quoted(queries.INPUT), f"({inner})")

    def _row(self, names: Sequence[str]) -> str:
        return self._dialect.row([self._columns[name] for name in names])

    def _cell(self, look: Look) -> dict[str, str | None]:
        dialect, (value, dtype) = self._dialect, self._columns[look.column.name]
        # In PostgreSQL a composite value of nothing but nulls passes for a null.
        known = dialect.text(value) if dtype.is_json() else value
        cell: dict[str, str | None] = {
            "kind": f"CASE WHEN {known} IS NOT NULL THEN {queries.KINDS[look.kind]} END",
            "number": self._number(look),
            "text": dialect.text(value) if look.kind == "text" else None,
        }
        if look.counted:
            hashed = dialect.HASH.format(dialect.canonical(value, dtype))
            cell["key"] = f"CASE WHEN {known} IS NOT NULL THEN {hashed} END"
        if look.labelled:
            cell["label"] = f"substr({dialect.text(value)}, 1, {MOST_VALUE_CHARACTERS + 1})"
        return cell

    def _number(self, look: Look) -> str | None:
        """A float, or null where the value is not finite or not of the look's kind."""
        if look.kind not in ("number", "time"):
            return None
        dialect, (value, dtype) = self._dialect, self._columns[look.column.name]
        if dtype.is_string():
            return self._spelled(dialect.text(value), look.kind)
        if dtype.is_integer():
            return f"CAST({value} AS {dialect.DOUBLE})"
        value = dialect.days(value, dtype) if look.kind == "time" else value
        # Outside these sizes a square is an error in PostgreSQL.
        return (
            f"CAST(CASE WHEN abs({value}) < 1e-100 THEN 0 "
            f"WHEN abs({value}) < 1e100 THEN {value} END AS {dialect.DOUBLE})"
        )

    def _spelled(self, text: str, kind: Kind) -> str:
        dialect = self._dialect

        def part(start: int, length: int, dtype: Any = "INTEGER") -> str:
            return f"CAST(substr({text}, {start}, {length}) AS {dtype})"

        if kind == "number":
            value, pattern = f"CAST({text} AS {dialect.DOUBLE})", _NUMBER
        else:
            month = dialect.days(f"make_date({part(1, 4)}, {part(6, 2)}, 1)", dt.date)
            clock = f"{part(12, 2, dialect.DOUBLE)} / 24 + {part(15, 2, dialect.DOUBLE)} / 1440"
            clock = f"CASE WHEN length({text}) > 15 THEN {clock} ELSE 0 END"
            value, pattern = f"{month} + {part(9, 2)} - 1 + {clock}", _TIME
        return f"CASE WHEN {dialect.MATCHES.format(text, pattern)} THEN {value} END"

    def _slot(self, look: Look, shift: int) -> str:
        number = self._number(look)
        slot = f"CAST(floor(({number}) / {2**shift}) AS BIGINT)"
        return f"CASE WHEN abs({number}) < {FLOAT_WHOLE_LIMIT} THEN {slot} END"

    def _cell_hash(self, look: Look) -> str:
        """28 bits. A fraction counts as a 32-bit float, which hides float noise."""
        dialect, (value, dtype) = self._dialect, self._columns[look.column.name]
        if look.kind == "number" and not look.is_whole:
            value = self._number(look) or value
            usual = f"abs({value}) BETWEEN {ZERO} AND 1e38"
            hashed = dialect.HASH_FLOAT.format(
                f"CAST(CASE WHEN {usual} THEN {value} ELSE 0 END AS REAL)"
            )
        else:
            hashed = dialect.HASH.format(dialect.canonical(value, dtype))
        known = dialect.text(value) if dtype.is_json() else value
        return f"CASE WHEN {known} IS NULL THEN 0 ELSE {hashed} & {2**28 - 1} END"
