"""What holds in every engine. The judge is polars' profile, which runs no SQL."""

import hashlib
import struct
from contextlib import suppress
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal

import msgspec
import numpy as np
import polars as pl
import pytest
import xxhash

from conformance import EQUAL, all_different
from pipewhy.capture import Recorder
from pipewhy.content.hashing import digest
from pipewhy.content.profiling import profile
from pipewhy.content.profiling.partitions import moves
from pipewhy.graph.config import parse_config
from pipewhy.workspace import Workspace
from warehouses import Unsupported


def fingerprints(warehouse, tables):
    """Of those that the engine has types for."""
    for number, table in enumerate(tables):
        with suppress(Unsupported):
            warehouse.view(f"s.t{number}", table)
    seen = warehouse.captured()
    assert {name: row["reason"] for name, row in seen.items() if row["reason"]} == {}
    return {int(name[3:]): row["fingerprint"] for name, row in seen.items()}


def test_representation_is_ignored(warehouse):
    cases = [(name, table) for name, tables in EQUAL.items() for table in tables]
    groups = {}
    for number, found in fingerprints(warehouse, [table for _, table in cases]).items():
        groups.setdefault(cases[number][0], []).append(found)
    assert [name for name, found in groups.items() if len(set(found)) > 1] == []
    assert sum(len(found) > 1 for found in groups.values()) >= 15


def test_all_that_differs_is_told_apart(warehouse):
    found = fingerprints(warehouse, all_different())
    assert len(set(found.values())) == len(found) > 55


def golden_row(engine):
    """Users store fingerprints, so these texts never change."""

    def fraction(number):
        bits = xxhash.xxh64_intdigest(struct.pack("<d", number), 42)
        return f"nf{bits - (bits >> 63 << 64)}" if engine == "Spark" else f"n{number}"

    items, fields = f"(a{fraction(1.5)},-)", f"({digest('ab')[:8].hex()}n1,s1:x)"
    if engine == "Postgres":
        items, fields = "j11:[1.5, null]", 'j18:{"a": 1, "b": "x"}'
    instant = {"DuckDB": "2025-06-01 00:00:00", "Postgres": "2025-06-01 00:00:00+00"}
    return (
        f"l2025-06-01 12:00:00.0005,x78,n1.5,d10:1969-01-02,{fraction(0.1)},n-7,{items},s4:é,-,"
        f"{fields},b4:true,i{instant.get(engine, 1748736000000000)}"
    )


def test_the_fingerprint_is_as_documented_in_any_order(warehouse):
    row = {"i": -7, "f": 0.1, "d": Decimal("1.50"), "s": "é,-", "b": b"x", "t": True}
    row |= {"day": date(1969, 1, 2), "at": datetime(2025, 6, 1, 12, 0, 0, 500), "l": [1.5, None]}
    row |= {"utc": datetime(2025, 6, 1, tzinfo=UTC), "st": {"b": "x", "a": 1}}
    table = pl.DataFrame([row, dict.fromkeys(row)])
    texts = (golden_row(type(warehouse).__name__), ",".join("-" * len(row)))
    hashes = [hashlib.md5(text.encode()).hexdigest() for text in texts]
    sums = [sum(int(each[at : at + 7], 16) for each in hashes) for at in (0, 7, 14, 21, 25)]
    expected = digest([*map(str, (2, *sums)), *sorted(row)])[:16].hex()
    found = fingerprints(warehouse, [table, table.reverse()[table.columns[::-1]]])
    assert found == {0: expected, 1: expected}


def varied(count):
    random = np.random.default_rng(1)

    def pick(*values):
        return pl.Series(values).gather(random.integers(0, len(values), count))

    start = datetime(2020, 1, 1)
    at = pl.Series(np.sort(random.integers(0, 900 * 86_400, count)) * 10**6).cast(pl.Duration("us"))
    table = pl.DataFrame(
        {
            "order_id": np.arange(count) * 3 - 50,
            "at": at + start,
            "until": pick(
                *[date(2024, 1, 1) + timedelta(n) for n in range(200)], date(9999, 1, 1), None
            ),
            "amount": random.lognormal(0, 6, count) * random.choice([-1, 0, 1], count),
            "odd": pick(float("nan"), float("inf"), 1e-200, 1e200, 8.0, 1.5, 300.0, None),
            "price": pick(Decimal("1.50"), Decimal("20.00"), None),
            "small": pick(0, -3, 100, None),
            "word": pick("", " a", "Éa", "B b", "7x", "-", "z" * 70, None),
            "code": [f"k{n}" for n in random.integers(0, 5 * count, count)],
            "spelled": pick(*"123456789", "x", None),
            "written": pick("2025-01-31", "2025-02-01 06:30:00", None),
            "flag": pick(True, False, None),
            "nothing": pl.repeat(None, count, dtype=pl.String, eager=True),
        }
    )
    return pl.concat([table, table.tail(3)])


def comparable(found):
    """Without the hashes, which are each engine's own."""
    plain = msgspec.to_builtins(found)
    flat = {"rows": found.rows, "repeats": found.repeats, "keys": str(found.keys)}
    flat |= {("axis", axis.column): str((axis.unit, axis.edges, axis.rows)) for axis in found.axes}
    for name, column in plain["columns"].items():
        flat |= {(name, key): value for key, value in column.items()}
        flat.pop((name, "digest"), None)
    return {
        key: float(f"{round(value, 9):.9g}") if isinstance(value, float) else value
        for key, value in flat.items()
    }


@pytest.mark.parametrize("count", [0, 500, 70_000])
def test_the_profile_is_that_of_polars(warehouse, count):
    table = varied(count or 1).head(count and count + 3)
    warehouse.load("s.t", table)
    config = parse_config({"tables": {"s.t": {"key": ["small", "word"]}}}, "")
    seen = warehouse.captured(config=config)["s.t"]
    assert seen["reason"] is None
    expected = comparable(profile(table, [["small", "word"]]))
    assert comparable(seen["profile"]) == expected


def test_an_edit_is_placed_float_noise_is_none_and_private_values_stay(warehouse):
    days = [date(2025, 1, 1) + timedelta(n) for n in range(40)]
    old = pl.DataFrame({"day": days, "noisy": 0.6, "edited": "a", "secret": "hunter2"})
    warehouse.load("s.old", old)
    edited = pl.Series(["a"] * 37 + ["b", "a", "a"])
    warehouse.load("s.new", old.with_columns(noisy=0.1 + 0.2 + 0.3, edited=edited))
    seen = warehouse.captured(config=parse_config({"profiles": {"private": "sec*"}}, ""))
    found = moves(*(seen[name]["profile"].axes[0] for name in ("s.old", "s.new")))
    assert not found.edited["noisy"].any()
    assert found.edges[:-1][found.edited["edited"]].tolist() == [(days[37] - date(1970, 1, 1)).days]
    assert b"hunter2" not in seen["s.new"]["profile"].encode()


def test_any_name_is_only_a_name(warehouse):
    names = ["a\"b`c'd; --", "%s {0} :x ? \\", "select", "c1", "é 表", "pipewhy_input"]
    warehouse.view("s.pipewhy_input", pl.DataFrame(dict.fromkeys(names, 1)))
    # Spark's own catalogue takes only plain names for tables.
    table = "s.select" if warehouse.QUOTE == "`" else f"{names[0]}.{names[1]}"
    warehouse.view(table, pl.DataFrame(dict.fromkeys(names, 1)))
    seen = warehouse.captured()
    assert [each["name"] for each in seen[table]["columns"]] == names
    assert seen[table]["fingerprint"] == seen["s.pipewhy_input"]["fingerprint"]


SLOW = {
    "DuckDB": "SELECT sum(hash(range) % 2) AS n FROM range(1000000000000)",
    "Postgres": "SELECT 1 AS n FROM pg_sleep(600)",
    "Spark": "SELECT sum(xxhash64(id) % 2) AS n FROM range(1000000000000)",
}


def test_a_slow_table_times_out_alone_and_a_dry_run_does_not_scan_it(warehouse):
    warehouse.view("s.sound", pl.DataFrame({"n": [1]}))
    warehouse.run(f"CREATE VIEW s.slow AS {SLOW[type(warehouse).__name__]}")
    workspace = Workspace(warehouse.folder / "unused")
    planned = Recorder(workspace, warehouse.url).preview()
    assert planned["table"].to_list() == ["s.slow", "s.sound"] and not workspace.folder.exists()
    for sql in planned["sql"][1]:
        warehouse.run(sql)
    seen = warehouse.captured(timeout=8 if warehouse.QUOTE == "`" else 2, jobs=1)
    assert (seen["s.sound"]["status"], seen["s.slow"]["status"]) == ("read", "failed")
    assert "--timeout" in seen["s.slow"]["reason"]
