"""`explain` names the rows that a fault was put into, and no others."""

import shutil

import polars as pl
import pytest

from explain.shop import (
    BAD_FROM,
    IN_APAC,
    TODAY,
    Shop,
    amount,
    channel,
    date_of,
    doubled,
    load,
    missing,
    orders,
    replaced,
    row,
    store,
    tables,
)

BAD_DAYS = [date_of(BAD_FROM), date_of(TODAY)]
BY_APP, EVERY_OTHER = channel == "app", row % 2 == 0
FAULTS = {
    "missing": missing,
    "duplicates": doubled,
    "nulls": lambda where: replaced(where, amount=None),
    "shifted": lambda where: replaced(where, amount=amount * 100),
    "negative": lambda where: replaced(where, amount=-amount),
}
SEGMENTS = {
    "one value": (BY_APP, {"channel": ["app"]}),
    "several values": (store.is_in([1, 6, 12]), {"store_id": [1, 6, 12]}),
    "two columns": ((channel == "web") & ~pl.col("both"), {"channel": ["web"], "both": [False]}),
    "a joined column": (IN_APAC, {"region": ["APAC"]}),
    "even": (EVERY_OTHER, {}),
}


def hit(where):
    return sum(load(day).filter(where).height for day in range(BAD_FROM, TODAY + 1))


@pytest.mark.parametrize("segment", SEGMENTS)
@pytest.mark.parametrize("fault", FAULTS)
def test_the_segment_its_rows_and_its_days(healthy, cli, fault, segment):
    where, expected = SEGMENTS[segment]
    where = where & (row % 8 > 0) if fault == "negative" else where
    answer = healthy.spoiled(FAULTS[fault](where)).explain(cli)
    assert (answer["artifact"], answer["segment"]) == ("raw.orders", expected)
    assert answer["days"] == BAD_DAYS and not answer["changed_since_capture"]
    if (fault, segment) != ("shifted", "even"):
        assert answer["rows"] == pytest.approx(hit(where), rel=0.15)


def test_a_region_is_named_with_the_stores_that_the_source_knows(healthy, cli):
    shop = healthy.spoiled(missing(IN_APAC))
    answer = shop.explain(cli)
    assert answer["segment_from"] == {"region": "raw.stores"}
    assert answer["equivalent"] == [{"store_id": [10, 11]}]
    said = " ".join(cli.text("explain", "--workspace", shop.workspace).split())
    assert f"Rows where region is 'APAC' are missing since {BAD_DAYS[0]}: about " in said
    assert "The same rows in raw.orders: store_id is 10 or 11." in said


def test_the_first_capture_is_enough(tmp_path, cli):
    shop = Shop(tmp_path).store(TODAY, tables(orders(spoil=FAULTS["shifted"](BY_APP))))
    answer = shop.explain(cli)
    assert (answer["segment"], answer["days"]) == ({"channel": ["app"]}, BAD_DAYS)


@pytest.mark.parametrize(
    ("edit", "segment"),
    [
        (missing(channel == "phone"), {"channel": ["phone"]}),
        (missing(pl.col("order_id") % 3 == 0), {}),
        (doubled(store == 7), {"store_id": [7]}),
        (replaced(BY_APP, amount=amount * 1000), {"channel": ["app"]}),
    ],
)
def test_a_rewrite_of_all_days_is_held_against_the_last_good_capture(healthy, cli, edit, segment):
    answer = healthy.copy().store(BAD_FROM, tables(orders(BAD_FROM), edit)).explain(cli)
    assert (answer["artifact"], answer["segment"]) == ("orders", segment)
    assert answer["days"] == [date_of(-21), date_of(BAD_FROM)]


def test_a_small_shift_of_every_day_has_no_good_rows(healthy, cli):
    edit = replaced(BY_APP, amount=amount * 1.3)
    answer = healthy.copy().store(BAD_FROM, tables(orders(BAD_FROM), edit)).explain(cli)
    assert answer["segment"] is None and "no good rows" in answer["unknown"]


@pytest.mark.parametrize("fault", ["missing", "nulls", "duplicates"])
def test_a_table_without_a_time_column(tmp_path, cli, fault):
    shop = Shop(tmp_path)
    for day in range(-13, -5):
        rows = orders(day, FAULTS[fault](channel == "web"), first=-6)
        shop.store(day, {"raw.orders": rows.drop("ordered_at")})
    answer = shop.explain(cli)
    assert (answer["segment"], answer["days"]) == ({"channel": ["web"]}, None)


def test_a_status_that_matures_is_no_segment(tmp_path, cli):
    def with_status(day, spoil=None):
        is_young = pl.col("order_id") // 10_000 - 100 == day
        status = pl.when(is_young & (row % 3 == 0)).then(pl.lit("open")).otherwise(pl.lit("paid"))
        return {"raw.orders": orders(day, spoil, first=day).with_columns(status=status)}

    shop = Shop(tmp_path)
    for day in range(TODAY):
        shop.store(day, with_status(day))
    assert shop.store(TODAY, with_status(TODAY, missing(row % 3 > 0))).explain(cli)["segment"] == {}


def test_examples_are_rows_of_the_table_and_twins_come_together(healthy, cli):
    shop = healthy.spoiled(FAULTS["nulls"](BY_APP))
    bad, good = shop.explain(cli)["examples"].values()
    truth = {each["order_id"]: each for each in orders().to_dicts()}
    assert len(bad) == len(good) == 3
    assert all(each["amount"] is None and each["channel"] == "app" for each in bad)
    assert all(each["amount"] == truth[each["order_id"]]["amount"] for each in good)
    twins = healthy.spoiled(doubled(BY_APP)).explain(cli)["examples"]["bad"]
    assert len(twins) == 6 and twins[::2] == twins[1::2]


def test_a_private_column_is_neither_tried_nor_shown(healthy, cli):
    shop = healthy.spoiled(FAULTS["nulls"](pl.col("email").str.contains("buyer[1-4]@")))
    assert list(shop.explain(cli)["segment"]) == ["email"]
    shop.configure('[profiles]\nprivate = ["email"]')
    for arguments in ([], ["--json"], ["--dry-run"]):
        said = cli.text("explain", *arguments, "--workspace", shop.workspace)
        assert "buyer" not in said and "email" not in said


def test_the_bound_on_candidates_is_kept_and_said(healthy, cli):
    shop = healthy.spoiled(FAULTS["nulls"](store == 3))
    answer = shop.explain(cli, "--candidates", 2)
    assert answer["tried"] == ["channel", "both"] and "store_id" in answer["not_tried"]
    assert cli.error("explain", "--candidates", 0, "--workspace", shop.workspace)[0] == "usage"


def test_a_table_that_has_changed_since_the_capture_says_so(healthy, cli):
    spoil = FAULTS["shifted"](BY_APP)
    shop = healthy.spoiled(spoil)
    answer = shop.write(tables(orders(TODAY + 1, spoil))).explain(cli)
    assert answer["changed_since_capture"] and answer["segment"] == {"channel": ["app"]}
    answer = shop.write(tables(orders())).explain(cli)
    assert answer["changed_since_capture"] and answer["segment"] is None
    assert "does not show" in answer["unknown"]
    answer = shop.write({"raw.orders": orders().drop("amount")}).explain(cli)
    assert answer["unknown"] == "It no longer has the column 'amount'."


def test_tables_that_have_moved_are_named_and_a_dry_run_reads_none(healthy, cli):
    shop = healthy.spoiled(FAULTS["nulls"](IN_APAC))
    moved = shutil.move(shop.folder / "tables", shop.folder / "elsewhere")
    assert "--tables" in cli.error("explain", "--workspace", shop.workspace)[1]
    plan = shop.explain(cli, "--dry-run")
    assert plan["tables"] == ["raw.orders", "raw.stores"] and "GROUPING SETS" in plan["sql"][-1]
    assert shop.explain(cli, "--tables", moved)["segment"] == {"region": ["APAC"]}
    late = cli.error("explain", "--tables", moved, "--timeout", 1e-6, "--workspace", shop.workspace)
    assert "--timeout" in late[1]


def test_a_healthy_day_has_nothing_to_explain(healthy, cli):
    answer = healthy.explain(cli)
    assert (answer["verdict"], answer["artifact"], answer["repair"]) == (
        "nothing_unusual",
        None,
        [],
    )


def test_a_lost_column_has_no_rows_to_locate(healthy, cli):
    shop = healthy.copy().store(BAD_FROM, tables(orders(BAD_FROM).drop("channel")))
    answer = shop.explain(cli)
    assert (answer["artifact"], answer["segment"], answer["rows"]) == ("raw.orders", None, None)


def test_an_incident_keeps_its_finding_and_explanation_but_no_example_row(healthy, cli):
    shop = healthy.spoiled(FAULTS["nulls"](BY_APP))
    here = ("--workspace", shop.workspace)
    assert shop.explain(cli)["incident"] is None
    assert "channel is 'app'" not in cli.text("report", *here)
    answer = shop.explain(cli, "--register")
    shop.write(tables(orders()))
    assert shop.explain(cli)["segment"] is None
    shown = cli.json("incidents", "show", answer["incident"], *here)
    assert shown["incidents"][0]["finding"] == answer["finding"]
    assert shown["explanation"]["segment"] == {"channel": ["app"]}
    assert [each["action"] for each in shown["events"]] == ["opened"]
    assert "channel is 'app'" in cli.text("report", *here)
    stored = (shop.workspace / "catalogue.sqlite").read_bytes()
    assert str(answer["examples"]["bad"][0]["order_id"]).encode() not in stored


def test_a_float_that_is_not_a_number_among_a_columns_values(tmp_path, cli):
    tier = pl.when(store == 3).then(float("nan")).otherwise(store % 3).alias("tier")
    rows = orders(spoil=FAULTS["nulls"](BY_APP)).with_columns(tier)
    answer = Shop(tmp_path).store(TODAY, {"raw.orders": rows}).explain(cli)
    assert answer["segment"] == {"channel": ["app"]}
