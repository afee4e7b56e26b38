"""Users store fingerprints. If a test here fails, mend the code, never the vector."""

import hashlib
import json
import math
import struct
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from pathlib import Path

import polars as pl
import pytest
import xxhash
from hypothesis import given
from hypothesis import strategies as st

from pipewhy.content import SCHEME, fingerprint

VECTORS = Path(__file__).parents[1] / "fixtures" / "fingerprints_v1.json"
MOMENT = datetime(2024, 2, 29, 23, 59, 58, 123456)
COLUMNS = {
    "null": (pl.Null, [None, None]),
    "boolean": (pl.Boolean, [True, False, None]),
    "integer": (pl.Int64, [0, -1, 2**53, 2**53 + 1, -(2**63), None]),
    "wide integer": (pl.Int128, [2**100, -(2**127), 2**63, 7]),
    "float": (pl.Float64, [1.5, -0.0, math.nan, math.inf, -math.inf, 5e-324, None]),
    "decimal": (pl.Decimal(10, 2), [Decimal("1.50"), Decimal("-0.19"), Decimal(0), None]),
    "long decimal": (pl.Decimal(38, 20), [Decimal("1e-20"), Decimal("1.00000000000000000010")]),
    "text": (pl.String, ["", "a", "naïve 日本", "x" * 300, None]),
    "binary": (pl.Binary, [b"", b"\x00\xff", None]),
    "date": (pl.Date, [MOMENT.date(), date(1900, 1, 1), None]),
    "time": (pl.Time, [MOMENT.time(), time(0), None]),
    "local time": (pl.Datetime("us"), [MOMENT, MOMENT.replace(year=1952), None]),
    "instant": (pl.Datetime("ns", "UTC"), [MOMENT.replace(tzinfo=UTC), None]),
    "duration": (pl.Duration("us"), [timedelta(microseconds=-1), timedelta(days=3)]),
    "list": (pl.List(pl.List(pl.Int8)), [[[1], [], None, [None, 2]], [], None]),
    "struct": (pl.Struct({"b": pl.Int8, "a": pl.String}), [{"b": 1, "a": None}, None]),
    "map": (pl.Map(pl.String, pl.Int8), [{"k": 1, "j": None}, {}, None]),
}
WORD = 2**64


# What follows is docs/fingerprint.md, one Python value at a time.
def sha(*texts):
    encoded = [text.encode() for text in texts]
    return hashlib.sha256(b"".join(struct.pack("<Q", len(e)) + e for e in encoded)).digest()


def mix(z):
    z %= WORD
    z = (z ^ z >> 30) * 0xBF58476D1CE4E5B9 % WORD
    z = (z ^ z >> 27) * 0x94D049BB133111EB % WORD
    return z ^ z >> 31


def word(place, family, value):
    seed, key = struct.unpack_from("<QQ", sha(family, *place))
    return [(mix(value + seed), mix(value + seed) * (key | 1))]


def octets(place, family, value):
    seed = struct.unpack_from("<Q", sha(family, *place))[0]
    return [divmod(xxhash.xxh3_128_intdigest(value, seed), WORD)[::-1]]


def seal(terms):
    low = mix(sum(term[0] for term in terms) + 0x9E3779B97F4A7C15)
    high = mix(sum(term[1] for term in terms) + low)
    return mix(low + high), high


def number(place, value):
    if not isinstance(value, float):
        text = f"{Decimal(value):f}"
        text = text.rstrip("0").rstrip(".") if "." in text else text
        if "." not in text and abs(int(text)) > 2**53 and -(2**63) <= int(text) < 2**63:
            return word(place, "large integer", int(text))
        if len(text.replace(".", "").lstrip("-0")) > 15 if "." in text else abs(int(text)) > 2**53:
            return octets(place, "long number", text.encode())
    bits = struct.unpack("<Q", struct.pack("<d", float(value) + 0.0))[0]
    return word(place, "number", 0x7FF8000000000000 if value != value else bits)


def span(place, family, length):
    milliseconds, rest = divmod(length // timedelta(microseconds=1), 1000)
    extra = word(place, "nanoseconds", rest * 1000) if rest else []
    return word(place, family, milliseconds) + extra


def terms(place, value, dtype=None):
    if value is None:
        return []
    if isinstance(dtype, pl.Map):
        entries = [{"key": key, "value": item} for key, item in value.items()]
        return word(place, "map", len(value)) + [seal(terms((*place, "map"), e)) for e in entries]
    match value:
        case bool():
            return word(place, "boolean", value)
        case int() | float() | Decimal():
            return number(place, value)
        case str():
            return octets(place, "text", value.encode())
        case bytes():
            return octets(place, "binary", value)
        case datetime():
            family = "instant" if value.tzinfo else "local time"
            return span(place, family, value - datetime(1970, 1, 1, tzinfo=value.tzinfo))
        case date():
            return word(place, "date", (value - date(1970, 1, 1)).days)
        case time():
            since = datetime.combine(date.min, value) - datetime.min
            return word(place, "time", since // timedelta(microseconds=1) * 1000)
        case timedelta():
            return span(place, "duration", value)
        case list():
            inner = (*place, "list")
            items = [
                seal(terms(inner, v) + word(inner, "position", n)) for n, v in enumerate(value)
            ]
            return word(place, "list", len(value)) + items
    shape = word(place, "struct", struct.unpack_from("<Q", sha(*sorted(value)))[0])
    return shape + [t for name in value for t in terms((*place, "field", name), value[name])]


def by_the_definition(columns):
    cells = [
        [terms((name,), v, dtype) for v in values] for name, (dtype, values) in columns.items()
    ]
    rows = [seal([term for cell in row for term in cell]) for row in zip(*cells, strict=True)]
    sums = (str(sum(row[lane] for row in rows) % WORD) for lane in (0, 1))
    return sha(str(len(rows)), *sums, *sorted(columns))[:16].hex()


def by_the_library(columns):
    series = [pl.Series(name, values, dtype) for name, (dtype, values) in columns.items()]
    return fingerprint(pl.DataFrame(series))


TABLES = {name: {"c": column} for name, column in COLUMNS.items()}
TABLES["all"] = {name: (dtype, values[:2]) for name, (dtype, values) in COLUMNS.items()}
TABLES["empty"] = {"b": (pl.Int8, []), "a": (pl.String, [])}


@pytest.mark.parametrize("name", TABLES)
def test_golden_vector(name):
    expected = json.loads(VECTORS.read_text())[SCHEME][name]
    assert by_the_definition(TABLES[name]) == expected
    assert by_the_library(TABLES[name]) == expected


@pytest.mark.parametrize("sign", [1, -1])
@pytest.mark.parametrize("sizes", [[2**53], [2**53 + 1], [2**53, 2**53 + 1]])
def test_whole_numbers_count_as_floats_just_as_far_as_floats_hold_them(sign, sizes):
    columns = {"c": (pl.Int64, [sign * size for size in sizes])}
    assert by_the_library(columns) == by_the_definition(columns)


@pytest.mark.parametrize("scale", [15, 30])
@pytest.mark.parametrize(
    ("digits", "equal"), [("1.23456789012345", True), ("1.234567890123456", False)]
)
def test_a_decimal_equals_its_nearest_float_up_to_fifteen_digits(scale, digits, equal):
    exact = by_the_library({"c": (pl.Decimal(38, scale), [Decimal(digits)])})
    assert (exact == by_the_library({"c": (pl.Float64, [float(digits)])})) == equal


@given(st.integers(0, 38), st.integers(1, 38), st.data())
def test_decimals_of_any_size_follow_the_definition(scale, digits, data):
    unscaled = data.draw(st.lists(st.integers(1 - 10**digits, 10**digits - 1), max_size=5))
    columns = {"c": (pl.Decimal(38, scale), [Decimal(f"{n}e-{scale}") for n in unscaled])}
    assert by_the_library(columns) == by_the_definition(columns)
