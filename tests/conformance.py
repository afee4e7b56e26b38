"""Tables that must have the same fingerprint, and tables that must not."""

import struct
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal

import numpy as np
import polars as pl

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


def all_different():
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
    return tables
