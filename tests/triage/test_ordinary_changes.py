"""Changes that must stay quiet, and their neighbours that must be found."""

from datetime import timedelta

import polars as pl
import pytest

from pipewhy.capture import capture
from pipewhy.workspace import Workspace
from triage.life import (
    FIRST_DAY,
    QUIET,
    STORES,
    Pipeline,
    amount,
    blames,
    brief,
    found,
    hundredfold,
    load,
    no_weights,
    sales,
    since,
    spoiled,
    time_of,
)

TODAY = 10


class Shop:
    """One table with healthy days up to `TODAY`."""

    def __init__(self, home, shape, load=load):
        self.shape, self.load = shape, load
        self.healthy = Pipeline(home).live(range(TODAY), self.tables)

    def tables(self, day, load=None):
        return {"sales": sales(day, self.shape, load or self.load)}

    def then(self, spoil, days=1):
        """The next days, on which each new load passes through `spoil`."""
        loads = spoiled(since(TODAY), spoil, self.load)
        later = range(TODAY, TODAY + days)
        return self.healthy.copy().live(later, lambda day: self.tables(day, loads))


@pytest.fixture(scope="module", params=["with earlier weeks", "undated"])
def shop(request, home):
    return Shop(home, request.param)


@pytest.mark.parametrize("shop", FIRST_DAY, indirect=True)
def test_an_emptied_table_is_a_fault_and_its_restoring_is_quiet(shop):
    pipeline = shop.healthy.copy().capture(TODAY, {"sales": sales(0, shop.shape).clear()})
    pipeline.live([TODAY + 1, TODAY + 2], shop.tables)
    assert pipeline.says(TODAY) == blames("sales", TODAY)
    assert pipeline.says(TODAY + 1) == pipeline.says(TODAY + 2) == QUIET


def test_the_repair_of_bad_rows_is_quiet(shop):
    pipeline = shop.then(hundredfold, days=2).live([TODAY + 2, TODAY + 3], shop.tables)
    assert pipeline.says(TODAY + 1) == blames("sales", TODAY)
    assert pipeline.says(TODAY + 2) == pipeline.says(TODAY + 3) == QUIET


@pytest.mark.parametrize(
    "added",
    [
        pytest.param(lambda day: pl.lit(None, pl.String), id="null"),
        pytest.param(
            lambda day: pl.when(pl.col("id") >= load(TODAY)["id"][0]).then(amount / 10),
            id="in new rows",
        ),
        pytest.param(lambda day: pl.lit(day * 3), id="changing daily"),
    ],
)
def test_an_added_column_is_listed_as_a_change_and_its_numbers_are_no_fault(shop, added):
    def tables(day):
        return {"sales": sales(day, shop.shape).with_columns(extra=added(day))}

    pipeline = shop.healthy.copy().live(range(TODAY, TODAY + 4), tables)
    answer = pipeline.why(TODAY)
    assert brief(answer) == QUIET
    assert "extra" in [each.finding.column for each in answer.drift]
    assert pipeline.alarms([TODAY + 1, TODAY + 3]) == []


@pytest.mark.parametrize("shape", ["young", "undated"])
def test_ids_and_addresses_that_grow_from_three_digits_to_four_are_quiet(home, shape):
    def tables(day):
        table = sales(day, shape, lambda day: load(day, 85)).drop("id").with_row_index("id", 100)
        email = pl.format("user{}@example.com", "id")
        return {"users": table.with_columns(email=email, code=pl.format("C-{}", "id"))}

    crossing = next(day for day in range(20) if tables(day)["users"]["id"].max() >= 1000)
    pipeline = Pipeline(home).live(range(crossing + 3), tables)
    assert [pipeline.says(crossing + later) for later in range(3)] == [QUIET] * 3


@pytest.mark.parametrize("shop", FIRST_DAY, indirect=True)
def test_two_of_twelve_stores_that_send_nothing_are_found_on_the_first_day(shop):
    answer = shop.then(lambda rows: rows.filter(~pl.col("store").is_in(STORES[:2]))).why()
    assert brief(answer) == blames("sales", TODAY)
    assert "store" in answer.suspects[0].columns


def nested(day):
    return load(day).select(
        "id",
        "sold_at",
        parcel=pl.struct("weight", "store"),
        took=pl.duration(seconds=(amount * 60).cast(pl.Int64)),
    )


@pytest.fixture(scope="module", params=["with earlier weeks", "undated"])
def parcels(request, home):
    return Shop(home, request.param, nested)


def test_a_struct_and_a_duration_are_quiet_on_a_healthy_day(parcels):
    assert parcels.healthy.says() == QUIET


def test_a_field_of_a_struct_that_is_null_in_new_rows_is_found(parcels):
    emptied = pl.col("parcel").struct.with_fields(weight=pl.lit(None, pl.Float64))
    answer = parcels.then(lambda rows: rows.with_columns(emptied)).why()
    assert brief(answer) == blames("sales", TODAY)
    assert ("nulls", "parcel.weight") in found(answer)


def test_a_duration_that_goes_a_hundredfold_is_found(parcels):
    answer = parcels.then(lambda rows: rows.with_columns(pl.col("took") * 100)).why()
    assert brief(answer) == blames("sales", TODAY)
    assert answer.suspects[0].columns == ("took",)


cents = amount.cast(pl.Decimal(12, 2)).cast(pl.String)


@pytest.mark.parametrize(
    ("money", "dates", "separator"),
    [(cents.str.replace(r"\.", ","), "%d.%m.%Y", ";"), ("$" + cents, "%m/%d/%Y", ",")],
    ids=["21,50 on 22.03.2025", "$21.50 on 03/22/2025"],
)
def test_amounts_and_dates_in_a_csv_are_judged(home, money, dates, separator):
    def saved(day, loads=load):
        table = sales(day, load=loads).with_columns(
            amount=money, sold_at=pl.col("sold_at").dt.strftime(dates)
        )
        (folder := home / "csv").mkdir(exist_ok=True)
        table.write_csv(folder / "sales.csv", separator=separator)
        return folder

    def today(spoil):
        return healthy.copy().capture(8, saved(8, spoiled([8], spoil))).why()

    healthy = Pipeline(home).live(range(8), saved)
    assert brief(today(lambda same: same)) == QUIET
    dearer = today(hundredfold)
    assert brief(dearer) == blames("sales", 8) and dearer.suspects[0].columns == ("amount",)
    ahead = today(lambda rows: rows.with_columns(pl.col("sold_at") + timedelta(days=365)))
    assert brief(ahead) == blames("sales", 8) and "sold_at" in ahead.suspects[0].columns


def test_a_break_is_new_then_ongoing_and_ends_after_seven_days(shop):
    pipeline = shop.then(hundredfold, days=9)
    answers = [pipeline.why(TODAY + later) for later in (0, 1, 6)]
    assert [brief(each) for each in answers] == [blames("sales", TODAY)] * 3
    assert [each.suspects[0].state for each in answers] == ["new", "ongoing", "ongoing"]
    assert pipeline.says(TODAY + 8) == QUIET


def test_a_new_fault_comes_before_an_ongoing_one_in_the_same_table(shop):
    both = spoiled(since(TODAY + 2), no_weights, spoiled(since(TODAY), hundredfold))
    pipeline = shop.then(hundredfold, days=2).capture(TODAY + 2, shop.tables(TODAY + 2, both))
    (suspect,) = pipeline.why().suspects
    assert (suspect.state, suspect.since) == ("new", str(TODAY + 2))
    assert (suspect.findings[0].kind, suspect.findings[0].column) == ("nulls", "weight")
    assert "amount" in suspect.columns


def test_history_and_why_agree_about_each_capture(shop):
    pipeline = shop.then(no_weights, days=2).live([TODAY + 2], shop.tables)
    _, history = pipeline.open().history("sales")
    unusual = history.filter("unusual")["checkpoint"].cast(int).to_list()
    assert unusual == pipeline.alarms(range(TODAY - 1, TODAY + 3)) == [TODAY, TODAY + 1]


def test_history_and_why_agree_about_a_fault_in_the_first_days(home):
    """Later captures show that the day was odd, but `why --after` it cannot know of them."""
    loads = spoiled([2], hundredfold)
    pipeline = Pipeline(home).live(range(9), lambda n: {"sales": loads(n).drop("sold_at")})
    _, history = pipeline.open().history("sales")
    unusual = history.filter("unusual")["checkpoint"].cast(int).to_list()
    assert unusual == pipeline.alarms(sorted({*unusual, 2, 3}))


def test_a_fault_on_a_side_branch_is_marked_there_and_nowhere_else(shop):
    pipeline = shop.then(hundredfold)
    healthy = {"checkpoint_id": "main", "parent": str(TODAY - 1), "at": time_of(TODAY + 1, 4)}
    capture(Workspace(pipeline.workspace), shop.tables(TODAY), **healthy)
    opened = pipeline.open()
    assert opened.unusual_checkpoints(opened.why()) == {str(TODAY): ["sales"]}
