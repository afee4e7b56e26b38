import struct
from collections import Counter
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pipewhy.content import Fingerprinter, fingerprint
from pipewhy.errors import PipewhyError

NOON = datetime(2025, 6, 1, 12, 0, 0, 5000)
OTHER_NAN = np.frombuffer(struct.pack("<Q", 0xFFF0_0000_0000_0123))


def column(values, dtype=None):
    return pl.DataFrame({"c": pl.Series(values, dtype=dtype)})


def shown_in(zone):
    return column([NOON.replace(tzinfo=UTC)]).select(pl.all().dt.convert_time_zone(zone))


INTEGERS = [pl.Int8, pl.Int16, pl.Int32, pl.Int64, pl.Int128]
INTEGERS += [pl.UInt8, pl.UInt16, pl.UInt32, pl.UInt64, pl.UInt128]
FLOATS = [pl.Float16, pl.Float32, pl.Float64]
UNITS = ["ms", "us", "ns"]
TAGGED = pl.Extension("example.tag", pl.String())

EQUAL = {
    "number types": [
        column([1, None, 100], t)
        for t in [*INTEGERS, *FLOATS, pl.Decimal(9, 2), pl.Decimal(38, 30)]
    ],
    "large integers": [
        column([2**53 + 1, 2**63 - 1, 3], t)
        for t in [pl.Int64, pl.UInt64, pl.Int128, pl.Decimal(38, 0), pl.Decimal(38, 4)]
    ],
    "huge integers": [
        column([2**64 - 1, 2**60, 0], t) for t in [pl.UInt64, pl.UInt128, pl.Decimal(38, 2)]
    ],
    "scale": [column([Decimal("-0.19")], pl.Decimal(38, s)) for s in (2, 4, 18, 37)],
    "long decimals": [column([Decimal("1.2345678901234567")], pl.Decimal(38, s)) for s in (16, 30)],
    "zero": [column([0.0]), column([-0.0]), column([-0.0], pl.Float32)],
    "nan": [column([float("nan")], t) for t in FLOATS] + [column(OTHER_NAN)],
    "time unit": [column([NOON, datetime(1969, 1, 1)], pl.Datetime(unit)) for unit in UNITS],
    "microseconds": [column([datetime(1960, 1, 1, 0, 0, 0, 7)], pl.Datetime(u)) for u in UNITS[1:]],
    "duration unit": [column([timedelta(seconds=-1.5)], pl.Duration(unit)) for unit in UNITS],
    "zone": [shown_in(zone) for zone in ("UTC", "Asia/Tokyo", "America/Lima")],
    "text types": [
        *(column(["b", None, "a"], t) for t in (pl.String, pl.Categorical, pl.Enum(["b", "a"]))),
        column(["b", None, "a"]).select(pl.col("c").ext.to(TAGGED)),
    ],
    "null types": [column([None], t) for t in (pl.Null, pl.Int8, pl.String, pl.List(pl.Date))],
    "array": [column([[1, 2], None], t) for t in (pl.List(pl.Int64), pl.Array(pl.UInt8, 2))],
    "field order": [column([{"a": 1, "b": "x"}]), column([{"b": "x", "a": 1}])],
    "entry order": [
        column([entries], pl.Map(pl.String, pl.Int8))
        for entries in ({"a": 1, "b": 2}, {"b": 2, "a": 1})
    ],
    "nested scale": [
        column([[{"x": Decimal("1.5")}]], pl.List(pl.Struct({"x": pl.Decimal(20, scale)})))
        for scale in (1, 18)
    ],
    "values under a null": [
        column([{"a": 1}, None]),
        column([{"a": 1}, {"a": 2}]).select(pl.when(pl.Series([True, False])).then("c")),
    ],
    "items under a null": [
        column([None, [3]]),
        column([[1, 2], [3]]).select(pl.when(pl.Series([False, True])).then("c")),
    ],
}


@pytest.mark.parametrize("tables", EQUAL.values(), ids=EQUAL)
def test_representation_is_ignored(tables):
    assert len({fingerprint(table) for table in tables}) == 1


def test_all_of_these_are_told_apart():
    cells = [None, "", "NULL", float("nan"), float("inf"), 0, 1, "1", b"1", b"", True, False, -1]
    cells += [2**53, 2**53 + 1, 0.6, 0.6000000000000001, "é", "e\u0301", "a", "a ", "A"]
    cells += [Decimal("90071992547409.92"), Decimal("90071992547409.93")]
    cells += [date(1970, 1, 1), datetime(1970, 1, 1), datetime(1970, 1, 1, tzinfo=UTC)]
    cells += [time(0), timedelta(0), NOON, NOON + timedelta(microseconds=1)]
    cells += [
        [],
        [None],
        [None, None],
        [1, 2],
        [2, 1],
        [[1], [2]],
        [[1, 2]],
        [[]],
        ["ab"],
        ["a", "b"],
    ]
    cells += [{"a": None}, {"b": None}, {"a": 1, "b": 2}, {"a": 2, "b": 1}, {"a": {"a": 1}}]
    maps = [{}, {"a": 1, "b": 2}, {"a": 2, "b": 1}, {"a": None}]
    tables = [column([cell]) for cell in cells]
    tables += [column([entries], pl.Map(pl.String, pl.Int8)) for entries in maps]
    tables += [
        column([1], pl.Datetime("ns")),
        column([]),
        column([None, None]),
        column([1, 1]),
        column([1, 1, 1]),
        pl.DataFrame(),
        pl.DataFrame({"d": []}),
        pl.DataFrame({"d": [1]}),
        pl.DataFrame({"c": [1], "d": [None]}),
        pl.DataFrame({"c": [1, 2], "d": [3, 4]}),
        pl.DataFrame({"c": [1, 2], "d": [4, 3]}),
        pl.DataFrame({"c": [-1, 2], "d": [-3, 4]}),
        pl.DataFrame({"c": [3, 4], "d": [1, 2]}),
    ]
    assert len({fingerprint(table) for table in tables}) == len(tables)


def test_every_polars_type_is_covered_here():
    covered = {table.dtypes[0].base_type() for tables in EQUAL.values() for table in tables}
    covered |= {pl.Binary, pl.Boolean, pl.Date, pl.Time, pl.Object}
    every = {t for t in vars(pl).values() if isinstance(t, type) and issubclass(t, pl.DataType)}
    assert every - covered == {pl.DataType, pl.BaseExtension, pl.Unknown}


def test_python_objects_are_refused_by_column():
    with pytest.raises(PipewhyError, match="Column 'c' has the type Object"):
        fingerprint(column([object()], pl.Object))


def test_column_names_are_never_patterns():
    one, two = (pl.DataFrame({"*": ["x"], "^a.*$": [value], "": [[1]]}) for value in ("y", "z"))
    assert fingerprint(one) != fingerprint(two)


def test_a_streamed_table_equals_the_whole(tmp_path):
    table = pl.select(n=pl.int_range(150_000)).with_columns(text=pl.col("n").cast(pl.String))
    table.reverse().write_parquet(tmp_path / "t.parquet", row_group_size=7_000)
    assert fingerprint(pl.scan_parquet(tmp_path / "t.parquet")) == fingerprint(table)


SCHEMA = {"n": pl.Int64, "s": pl.String, "l": pl.List(pl.Int8)}
row = st.tuples(
    st.sampled_from([None, 0, 2**62]),
    st.sampled_from([None, "", "0"]),
    st.sampled_from([None, (), (0,), (None,)]),
)


def table_of(rows):
    return pl.DataFrame(rows, schema=SCHEMA, orient="row")


@given(st.lists(row, max_size=4), st.data())
def test_fingerprints_are_equal_exactly_when_the_multisets_are(rows, data):
    other = data.draw(st.permutations(rows))[data.draw(st.integers(0, 1)) :]
    other += data.draw(st.lists(st.sampled_from(rows) | row if rows else row, max_size=1))
    same = fingerprint(table_of(rows)) == fingerprint(table_of(other))
    assert same == (Counter(rows) == Counter(other))


@given(st.lists(row, max_size=8), st.integers(0, 8), st.permutations(list(SCHEMA)))
def test_splitting_and_column_order_are_ignored(rows, cut, names):
    table, state = table_of(rows), Fingerprinter(names)
    state.update(table[cut:][names])
    state.update(table[:cut])
    assert state.hexdigest() == fingerprint(table)
