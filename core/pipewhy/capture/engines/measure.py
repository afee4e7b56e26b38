"""One table's fingerprint and profile, from two scans inside its engine.

The first query stops after one batch of rows. For a small table it is the first scan, and for a
large one it shows which columns have few values and which are likely keys.
"""

from collections import Counter, defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from typing import Any, TypeAlias

import numpy as np

from pipewhy.capture.engines import queries
from pipewhy.capture.engines.engine import Column, Engine, Reader
from pipewhy.capture.engines.inputs import LANES, Inputs, Look
from pipewhy.capture.table import Measured, Plan, UnreadableTable
from pipewhy.content.fingerprint import BATCH_ROWS
from pipewhy.content.hashing import digest
from pipewhy.content.profiling import Axis, ColumnProfile, Profile, choices
from pipewhy.content.profiling.columns import MOST_NUMBERS, SPELLED_SHARE
from pipewhy.content.profiling.partitions import axis_of, key_shift
from pipewhy.content.profiling.profile import Kind

#: A subquery, or the parts of a name.
Relation: TypeAlias = str | tuple[str, ...]
#: One row of `queries.STATISTICS`.
Found: TypeAlias = dict[str, Any]

_BINS = {"number": ("magnitude", "roundness"), "time": ("hour",), "text": ("length", "initial")}


def measure(engine: Engine, relation: Relation, plan: Plan) -> Measured:
    with engine.reader() as reader:
        return _Measurement(engine, reader, relation, plan).result()


def planned_sql(engine: Engine, relation: Relation, plan: Plan) -> list[str]:
    """The scans as they are if text stays text and no key turns up. Nothing is run."""
    with engine.reader() as reader:
        return _Measurement(engine, reader, relation, plan).planned()


class _Measurement:
    def __init__(self, engine: Engine, reader: Reader, relation: Relation, plan: Plan) -> None:
        sql = relation if isinstance(relation, str) else engine.dialect.quoted(*relation)
        self._reader, self._columns = reader, reader.columns(sql)
        if not self._columns:
            raise UnreadableTable("it has no columns")
        self._names = [column.name for column in self._columns]
        self._inputs = Inputs(engine.dialect, sql, self._columns)
        self._keys = plan.keys_among(self._names)
        private = plan.private_among(self._names)
        self._looks = [_looks(column, private) for column in self._columns]

    def planned(self) -> list[str]:
        typed = [replace(looks[0], counted=False) for looks in self._looks]
        return [
            self._first_query(),
            self._inputs.statistics(typed, self._keys),
            self._inputs.partitions(typed, [(look, 0) for look in _axes(typed)]),
        ]

    def result(self) -> Measured:
        looks, found = self._statistics()
        rows, own, keys = found[0]["rows"], found[: len(looks)], found[len(looks) :]
        by_look = dict(zip(looks, own, strict=True))
        axes = [
            (look, 0 if look.kind == "time" else key_shift(each["low"], each["high"]))
            for look in _axes(looks)
            if (each := by_look[look])["count"]
        ]
        groups = self._reader.fetch(self._inputs.partitions(looks, axes))
        whole = [[int(total) for total in group[3:]] for group in groups if group[0] == 0]
        count, *totals = map(sum, zip([0] * (1 + LANES + len(looks)), *whole, strict=True))
        if count != rows:
            raise UnreadableTable("it changed while it was read")
        profile = Profile(
            rows,
            self._repeated_rows(own, keys),
            {
                look.column.name: _column_profile(look, each, total % 2**64)
                for look, each, total in zip(looks, own, totals[LANES:], strict=True)
            },
            [
                axis
                for number, (look, shift) in enumerate(axes)
                if (axis := self._axis(look, shift, [g for g in groups if g[0] == number]))
            ],
            {" + ".join(key): _repeats(each) for key, each in zip(self._keys, keys, strict=False)},
        )
        fingerprint = digest([*map(str, (rows, *totals[:LANES])), *sorted(self._names)])[:16].hex()
        return Measured(fingerprint, {each.name: each.type_name for each in self._columns}, profile)

    def _first_query(self) -> str:
        every = [look for looks in self._looks for look in looks]
        return self._inputs.statistics(every, [*self._keys, self._names], BATCH_ROWS + 1)

    def _statistics(self) -> tuple[list[Look], list[Found]]:
        """Each column's look, and what was found for those, the keys and perhaps whole rows."""
        places = sum(map(len, self._looks)) + len(self._keys) + 1
        first = iter(self._fetch(self._first_query(), places))
        chosen = [_likeliest({look: next(first) for look in looks}) for looks in self._looks]
        if chosen[0][1]["rows"] <= BATCH_ROWS:
            return [look for look, _ in chosen], [*(each for _, each in chosen), *first]
        counted = choices.likely_keys(
            {
                look.column.name: (_repeats(each), each["present"])
                for look, each in chosen
                if choices.can_be_key(look.kind, look.is_whole)
            }
        )
        looks = [
            replace(
                look,
                labelled=_values(look, each) is not None,
                counted=look.column.name in counted,
            )
            for look, each in chosen
        ]
        has_key = any(_is_key(each) for look, each in chosen if look.column.name in counted)
        keys = self._keys if has_key else [*self._keys, self._names]
        return looks, self._fetch(self._inputs.statistics(looks, keys), len(looks) + len(keys))

    def _repeated_rows(self, own: Sequence[Found], keys: Sequence[Found]) -> int:
        """Only a key that breaks after the first batch costs a further scan."""
        if len(keys) > len(self._keys):
            return _repeats(keys[-1])
        if any(map(_is_key, own)):
            return 0
        return _repeats(self._fetch(self._inputs.statistics([], [self._names]), 1)[0])

    def _fetch(self, sql: str, places: int) -> list[Found]:
        rows = {row[0]: row for row in self._reader.fetch(sql)}
        nothing = dict.fromkeys(queries.STATISTICS)
        found = []
        for place in range(places):
            each = nothing | dict(zip(queries.STATISTICS, rows.get(place, ()), strict=False))
            for name in ("rows", "present", "distinct", *queries.ADDITIVE):
                each[name] = (float if name.endswith(("sum", "squares")) else int)(each[name] or 0)
            found.append(each | {"bins": [item.split(" ", 3) for item in each["bins"] or ()]})
        return found

    def _axis(self, look: Look, shift: int, groups: Sequence[Sequence[Any]]) -> Axis | None:
        placed = sorted(tuple(map(int, group[1:])) for group in groups if group[1] is not None)
        if not placed:
            return None
        slots = np.array([*(group[0] for group in placed), placed[-1][1]])
        sums = [[rows, *(total % 2**32 for total in sums[LANES:])] for _, _, rows, *sums in placed]
        return axis_of(
            look.column.name,
            "day" if look.kind == "time" else "key",
            self._names,
            slots,
            np.array([*sums, [0] * len(sums[0])]).T,
            shift,
        )


def _looks(column: Column, private: Collection[str]) -> list[Look]:
    dtype = column.dtype
    if column.name in private:
        return [Look(column, "other")]
    if dtype.is_string():
        spelled: tuple[Kind, ...] = ("text", "number", "time")
        return [Look(column, kind, labelled=kind != "time") for kind in spelled]
    if dtype.is_boolean() or dtype.is_uuid():
        return [Look(column, "boolean" if dtype.is_boolean() else "text", labelled=True)]
    if dtype.is_numeric():
        return [Look(column, "number", dtype.is_integer(), labelled=dtype.is_integer())]
    return [Look(column, "time" if dtype.is_date() or dtype.is_timestamp() else "other")]


def _likeliest(found: Mapping[Look, Found]) -> tuple[Look, Found]:
    typed, *spelled = found
    for look in spelled:
        if (each := found[look])["count"] >= max(1, SPELLED_SHARE * each["present"]):
            is_whole = look.kind == "number" and all(bins[1] != "0" for bins in each["bins"])
            return replace(look, is_whole=is_whole, labelled=is_whole), each
    return typed, found[typed]


def _axes(looks: Sequence[Look]) -> list[Look]:
    names = choices.axis_columns({each.column.name: (each.kind, each.is_whole) for each in looks})
    return [look for look in looks if look.column.name in names]


def _repeats(found: Found) -> int:
    return int(found["present"] - found["distinct"])


def _is_key(found: Found) -> bool:
    return bool(found["distinct"] == found["rows"])


def _values(look: Look, found: Found) -> dict[str, int] | None:
    """None where the engine found too many, and left their labels out."""
    is_number = look.kind == "number"
    bins = [each for each in found["bins"] if int(each[2]) and (each[0] or not is_number)]
    if not look.labelled or any(len(each) < 4 for each in bins):
        return None
    values: Counter[str] = Counter()
    for _, _, count, label in bins:
        values[f"{float(label):.15g}" if is_number else label] += int(count)
    return None if is_number and len(values) > MOST_NUMBERS else dict(sorted(values.items()))


def _column_profile(look: Look, found: Found, total: int) -> ColumnProfile:
    bins: defaultdict[str, Counter[int]] = defaultdict(Counter)
    for first, second, count, *_ in found["bins"]:
        for name, place in zip(_BINS.get(look.kind, ()), (first, second), strict=False):
            if first:
                bins[name][int(place)] += int(count)
    is_measure = look.kind in ("number", "time")
    return ColumnProfile(
        look.kind,
        spelled=is_measure and look.column.dtype.is_string(),
        nulls=found["rows"] - found["present"],
        digest=total,
        repeats=_repeats(found) if look.counted else None,
        low=found["low"],
        high=found["high"],
        malformed=found["present"] - found["count"] if is_measure else 0,
        bins={name: dict(sorted(counts.items())) for name, counts in bins.items()},
        values=_values(look, found) if found["present"] or look.kind != "text" else None,
        **{name: found[name] for name in queries.ADDITIVE if found[name]},
    )
