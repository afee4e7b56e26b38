"""What holds in every engine. The judge is what polars measures, which runs no SQL."""

import hashlib
import struct
from contextlib import suppress
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal
from functools import reduce
from operator import xor

import numpy as np
import polars as pl
import pytest
import xxhash

from conformance import EQUAL, all_different
from measuring import NOW, assert_same, cells, measured
from pipewhy.capture import Recorder, capture
from pipewhy.content.fingerprint import BATCH_ROWS
from pipewhy.content.hashing import digest
from pipewhy.graph.config import parse_config
from pipewhy.metrics.totals import KEYED_PERIODS
from pipewhy.workspace import Workspace
from warehouses import REAL, ClickHouse, Spark, Trino, Unsupported, engines

#: Also the SQL of the services that cannot run here.
everywhere = pytest.mark.parametrize(
    "warehouse", engines(*REAL, "redshift", "databricks", "googlesql"), indirect=True
)
#: Databricks' dialect is Spark's.
in_each_dialect = pytest.mark.parametrize(
    "warehouse", engines(*REAL, "redshift", "googlesql"), indirect=True
)


#: Engines that lack some types still run so many of the equal and of the different cases.
COVERED = {"Redshift": (10, 35), "ClickHouse": (13, 54), "GoogleSql": (13, 50)}


def fingerprints(warehouse, tables):
    """Of those that the engine has types for."""
    for number, table in enumerate(tables):
        with suppress(Unsupported):
            warehouse.view(f"s.t{number}", table)
    seen = warehouse.captured()
    assert {name: row["reason"] for name, row in seen.items() if row["reason"]} == {}
    return {int(name[3:]): row["fingerprint"] for name, row in seen.items()}


@in_each_dialect
def test_representation_is_ignored(warehouse):
    cases = [(name, table) for name, tables in EQUAL.items() for table in tables]
    groups = {}
    for number, found in fingerprints(warehouse, [table for _, table in cases]).items():
        groups.setdefault(cases[number][0], []).append(found)
    assert [name for name, found in groups.items() if len(set(found)) > 1] == []
    assert (
        sum(len(found) > 1 for found in groups.values())
        >= COVERED.get(type(warehouse).__name__, (15, 56))[0]
    )


@in_each_dialect
def test_all_that_differs_is_told_apart(warehouse):
    tables = all_different()
    if isinstance(warehouse, ClickHouse):
        # It would take a time without a zone for one in UTC.
        tables = [each for each in tables if each.dtypes != [pl.Datetime("us", "UTC")]]
    found = fingerprints(warehouse, tables)
    assert (
        len(set(found.values())) == len(found) >= COVERED.get(type(warehouse).__name__, (15, 56))[1]
    )


def golden_cells(engine):
    """Users store fingerprints, so these texts never change."""

    def fraction(number):
        bits = xxhash.xxh64_intdigest(struct.pack("<d", number), 42)
        own = {"Spark": f"f{signed(bits)}", "Trino": f"f{struct.pack('>d', number).hex().upper()}"}
        return f"n{own.get(engine, number)}"

    midnight, twelve = "2025-06-01 00:00:00", "0" * 12
    instant = {"Spark": "1748736000000000", "Trino": f"{midnight}.{twelve}"}.get(engine, midnight)
    cells = {"i": "n-7", "f": fraction(0.1), "d": "n1.5", "s": "sé,-", "t": "bt"}
    cells |= {"day": "d1969-01-02", "utc": f"i{instant}"}
    if engine == "ClickHouse":
        return cells
    local = "l2025-06-01 12:00:00.0005" + twelve[4:] * (engine == "Trino")
    nested = {"l": f"(a{fraction(1.5)},-)", "st": f"({digest('ab')[:8].hex()}n1,s1:x)"}
    return cells | nested | {"b": "x78", "at": local}


def signed(bits):
    return bits - (bits >> 63 << 64)


HASHES = {
    "DuckDB": lambda text: int.from_bytes(hashlib.md5(text.encode()).digest()[8:], "little"),
    "Spark": lambda text: signed(xxhash.xxh64_intdigest(text.encode(), 42)),
    "ClickHouse": lambda text: xxhash.xxh64_intdigest(text.encode()),
    "Trino": lambda text: signed(xxhash.xxh64_intdigest(text.encode())),
}
#: Python has no copy of these engines' hashes, so only their results are pinned.
PINNED = {"Postgres": "86af0c36726091d0fede3ed7d5b72170"}


def test_the_fingerprint_is_as_documented_in_any_order(warehouse):
    row = {"i": -7, "f": 0.1, "d": Decimal("1.50"), "s": "é,-", "b": b"x", "t": True}
    row |= {"day": date(1969, 1, 2), "at": datetime(2025, 6, 1, 12, 0, 0, 500), "l": [1.5, None]}
    row |= {"utc": datetime(2025, 6, 1, tzinfo=UTC), "st": {"b": "x", "a": 1}}
    if (engine := type(warehouse).__name__) == "ClickHouse":
        row = {name: row[name] for name in golden_cells(engine)}
    table = pl.DataFrame([row, dict.fromkeys(row)])
    if (expected := PINNED.get(engine)) is None:
        hashed = HASHES[engine]
        cells = (hashed(digest([n])[:8].hex() + text) for n, text in golden_cells(engine).items())
        total = hashed(str(reduce(xor, cells))) + hashed("0")
        expected = digest(["2", str(total % 2**64), *sorted(row)])[:16].hex()
    found = fingerprints(warehouse, [table, table.reverse()[table.columns[::-1]]])
    assert found == {0: expected, 1: expected}


def varied(count):
    random = np.random.default_rng(1)

    def pick(*values):
        return pl.Series(values).gather(random.integers(0, len(values), count))

    # The last ten days lie in the future.
    start = NOW.replace(tzinfo=None) - timedelta(890)
    at = pl.Series(np.sort(random.integers(0, 900 * 86_400, count)) * 10**6).cast(pl.Duration("us"))
    table = pl.DataFrame(
        {
            "order_id": np.arange(count) * 3 - 50,
            "at": at + start,
            "until": pick(
                *[date(2024, 1, 1) + timedelta(n) for n in range(200)], date(9999, 1, 1), None
            ),
            "amount": random.lognormal(0, 6, count) * random.choice([-1, 0, 1], count),
            "odd": pick(float("nan"), float("inf"), 1e-200, 1e200, 1e30, 8.0, 1.5, 300.0, None),
            "price": pick(Decimal("1.50"), Decimal("20.00"), None),
            "small": pick(0, -3, 100, None),
            "word": pick("", " a", "Éa", "B b", "7x", "-", "z" * 70, None),
            "code": [f"k{n}" for n in random.integers(0, 5 * count, count)],
            "spelled": pick(*"123456789", "x", "007", " 4", "-0", "N/A", "\\N", None),
            "secret": pick("hunter2", "1234", None),
            "written": pick("2025-01-31", "2025-02-01 06:30:00", None),
            "flag": pick(True, False, None),
            "nothing": pl.repeat(None, count, dtype=pl.String, eager=True),
        }
    )
    return pl.concat([table, table.tail(3)])


def assert_measured_as_by_polars(warehouse, tables, settings=None, **options):
    config = parse_config({"tables": dict.fromkeys(tables, settings or {})}, "")
    seen = warehouse.captured(config=config, at=NOW)
    for name, table in tables.items():
        assert seen[name]["reason"] is None
        found, expected = cells(seen[name]["metrics"]), cells(measured(table, **options))
        # An engine counts no magnitudes, and in a large table the duplicates of fewer columns.
        for key in [key for key in expected if key not in found]:
            is_spared = key[1:] == (None, "duplicates") and table.height > BATCH_ROWS
            if key[2:3] == ("magnitude",) or (is_spared and key[0] not in ("order_id", "id")):
                del expected[key]
        assert_same(found, expected)
    return seen


@everywhere
def test_the_metrics_are_those_of_polars(warehouse):
    assert_varied_rows(warehouse, 500)


@pytest.mark.parametrize("count", [0, 70_000])
def test_the_metrics_of_an_empty_and_a_large_table_are_those_of_polars(warehouse, count):
    assert_varied_rows(warehouse, count)


def assert_varied_rows(warehouse, count):
    table = varied(count or 1).head(count and count + 3)
    if isinstance(warehouse, ClickHouse):
        # Its dates end in 2299.
        table = table.with_columns(pl.col("until").clip(upper_bound=date(2299, 1, 1)))
    warehouse.load("s.t", table)
    settings = {"key": ["small", "word"], "private": ["secret"]}
    options = {"keys": [settings["key"]], "private": settings["private"]}
    assert_measured_as_by_polars(warehouse, {"s.t": table}, settings, **options)


def test_what_shows_only_after_the_first_rows_is_measured_as_by_polars(warehouse):
    row = pl.int_range(BATCH_ROWS + 200, eager=True).alias("row")
    is_late = pl.col("row") >= BATCH_ROWS
    table = row.to_frame().select(
        id=pl.min_horizontal("row", BATCH_ROWS + 190),
        many=pl.when(is_late).then(pl.format("v{}", pl.col("row").clip(0, BATCH_ROWS + 190))),
        price=pl.when(is_late).then(pl.lit("1.5")),
        few=pl.when(is_late).then(pl.lit("new")).otherwise(pl.lit("old")),
    )
    warehouse.load("s.t", table)
    seen = assert_measured_as_by_polars(warehouse, {"s.t": table})
    assert seen["s.t"]["metrics"].tables["duplicates"].item() == 9


def test_fields_durations_zones_and_totals_are_measured_as_by_polars(warehouse):
    start = datetime(2025, 3, 1, 23, 30, tzinfo=UTC)
    nested = pl.DataFrame(
        {
            "utc": [start + timedelta(hours=7 * n) for n in range(4)],
            "took": [timedelta(seconds=1.5), timedelta(days=2), timedelta(0), None],
            "paid": [
                {"amount": 1.5, "card": {"kind": "visa", "pin": 1234}},
                {"amount": None, "card": None},
                {"amount": 20.0, "card": {"kind": "Amex", "pin": 99}},
                None,
            ],
        }
    )
    if isinstance(warehouse, ClickHouse):
        # It has no null tuples, and stores no intervals.
        nested = nested.drop("took").gather_every(2)
    warehouse.view("s.nested", nested)
    days = [f"{date(2025, 1, 1) + timedelta(n // 2)}" for n in range(60)]
    daily = pl.DataFrame({"day": days, "shop": ["a", "b"] * 30, "sold": [None, *range(59)]})
    whole = pl.DataFrame({"shop": [7, 8, None], "sold": [1.5, float("nan"), 3.0]})
    tables = {"s.daily": pl.concat([daily, daily.tail(1)]), "s.whole": whole}
    for name, table in tables.items():
        warehouse.load(name, table)
    tables["s.nested"] = nested
    seen = assert_measured_as_by_polars(warehouse, tables, {"private": ["pin"]}, private=["pin"])
    assert {"paid.amount", "paid.card.kind"} < set(seen["s.nested"]["metrics"].columns["column"])
    keyed = {name: seen[name]["metrics"].segments.filter(by="key").height for name in tables}
    assert (keyed["s.daily"], keyed["s.whole"]) == (2 * KEYED_PERIODS, 1)


def test_an_edit_changes_the_digest_of_its_day_and_float_noise_changes_none(warehouse):
    days = [date(2025, 1, 1) + timedelta(n) for n in range(40)]
    old = pl.DataFrame({"day": days, "noisy": 0.6, "edited": "a", "secret": "a"})
    warehouse.load("s.old", old)
    edited = pl.Series(["a"] * 37 + ["b", "a", "a"])
    warehouse.load("s.new", old.with_columns(noisy=0.1 + 0.2 + 0.3, edited=edited, secret=edited))
    seen = warehouse.captured(config=parse_config({"profiles": {"private": "sec*"}}, ""))
    was, now = (
        set(seen[name]["metrics"].columns["column", "period", "digest"].rows())
        for name in ("s.old", "s.new")
    )
    day = (days[37] - date(1970, 1, 1)).days
    assert {row[:2] for row in now - was} == {("edited", day), ("edited", None), ("secret", None)}


def test_a_table_that_differs_between_two_scans_fails(in_duckdb):
    in_duckdb.run("CREATE VIEW t AS FROM range(60000) WHERE range < (SELECT random() * 60000)")
    assert in_duckdb.captured()["main.t"]["reason"] == "it changed while it was read"


def test_a_date_before_the_year_one_is_no_day(in_duckdb):
    days = "DATE '2025-01-01' + range::INT % 5"
    ancient = "DATE '0044-03-15 (BC)'"
    in_duckdb.run(
        f"CREATE TABLE t AS SELECT {days} AS day FROM range(50) UNION ALL SELECT {ancient}"
    )
    seen = in_duckdb.captured()["main.t"]
    assert seen["status"] == "read"
    assert seen["metrics"].columns["period"].drop_nulls().n_unique() == 5


def test_1500_columns_fit_in_postgres(in_postgres):
    # Narrow types, since a row must fit a page.
    floats = pl.Series([1.5, None, 2.5], dtype=pl.Float32)
    values = (pl.Series([1, 2, 2], dtype=pl.Int16), ["a", "b", None], floats)
    columns = {f"c{n}": values[n % 3] for n in range(1499)}
    table = pl.DataFrame(columns | {"day": [date(2025, 1, n) for n in (1, 1, 2)]})
    in_postgres.load("s.t", table)
    assert_measured_as_by_polars(in_postgres, {"s.t": table})


def test_no_query_returns_a_private_value_or_its_digest_by_day(in_postgres):
    days = [date(2025, 1, 1), date(2025, 1, 2)]
    config = parse_config({"profiles": {"private": "sec*"}}, "")
    recorder = Recorder(Workspace(in_postgres.folder / "unused"), in_postgres.url, config=config)

    def returned(words, numbers):
        in_postgres.load("s.t", pl.DataFrame({"day": days, "secret": words, "secret_n": numbers}))
        found = [in_postgres.run(sql) for sql in recorder.preview()["sql"][0]]
        # The sum of all row hashes is the fingerprint, which sees any change.
        found[1] = [row[:3] + row[4:] for row in found[1]]
        return [sorted(map(repr, rows)) for rows in found]

    found = returned(["hunter2", "b"], [98765, 1])
    assert found == returned(["b", "hunter2"], [1, 98765]) != returned(["b", "c"], [1, 2])
    assert "hunter2" not in str(found) and "98765" not in str(found)


def test_any_name_is_only_a_name(warehouse):
    names = ["a\"b`c'd; --", "%s {0} :x ? \\", "select", "c1", "é 表", "pipewhy_input"]
    warehouse.view("s.pipewhy_input", pl.DataFrame(dict.fromkeys(names, 1)))
    # Spark's own catalogue takes only plain names for tables.
    table = "s.select" if isinstance(warehouse, Spark) else f"{names[0]}.{names[1]}"
    warehouse.view(table, pl.DataFrame(dict.fromkeys(names, 1)))
    seen = warehouse.captured()
    assert [each["name"] for each in seen[table]["columns"]] == names
    assert seen[table]["fingerprint"] == seen["s.pipewhy_input"]["fingerprint"]


SLOW = {
    "DuckDB": "SELECT sum(hash(range) % 2) AS n FROM range(1000000000000)",
    "Postgres": "SELECT 1 AS n FROM pg_sleep(600)",
    "Trino": "SELECT sum(a * b * c % 7) AS n FROM "
    + ", ".join(f"UNNEST(sequence(1, 10000)) AS {n}({n})" for n in "abc"),
    "ClickHouse": "SELECT sum(cityHash64(number) % 2) AS n FROM numbers(1000000000000)",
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
    seen = warehouse.captured(timeout=8 if isinstance(warehouse, Spark | Trino) else 3, jobs=1)
    assert (seen["s.sound"]["status"], seen["s.slow"]["status"]) == ("read", "failed")
    assert "--timeout" in seen["s.slow"]["reason"]


def test_dates_as_text_that_all_turn_null_are_still_read(in_duckdb, tmp_path):
    row, workspace = pl.int_range(50, eager=True), Workspace(tmp_path / "w")
    rows = pl.DataFrame({"id": row, "created": (row % 5).cast(pl.Date), "kind": row % 2})
    in_duckdb.load("t", rows.cast({"created": pl.String, "kind": pl.String}))
    assert capture(workspace, in_duckdb.url).read == 1
    in_duckdb.run("UPDATE t SET created = NULL")
    assert capture(workspace, in_duckdb.url).read == 1
