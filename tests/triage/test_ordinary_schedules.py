"""Tables load on their own schedules, and captures come on theirs."""

import re
from datetime import UTC, datetime, timedelta

import numpy as np
import polars as pl
import pytest

from triage.life import (
    FIRST_DAY,
    QUIET,
    Pipeline,
    amount,
    blames,
    found,
    load,
    sales,
    time_of,
)


def kinds(answer):
    return {kind for kind, _ in found(answer)}


def only_on(is_due, rows=200):
    return lambda day: load(day, rows if is_due(day) else 0)


working_days = only_on(lambda day: day % 7 < 5)
mondays = only_on(lambda day: day % 7 == 0)


@pytest.fixture(scope="module", params=FIRST_DAY)
def office(request, home):
    """Up to the third Tuesday."""

    def tables(day):
        return {"sales": sales(day, request.param, working_days)}

    return Pipeline(home).live(range(16), tables), tables


def test_weekends_without_rows_are_quiet_and_so_are_the_mondays_after(office):
    pipeline, tables = office
    pipeline = pipeline.copy().live(range(16, 21), tables)
    assert [pipeline.says(day) for day in (12, 13, 14, 19, 20)] == [QUIET] * 5


def test_a_wednesday_without_a_load_is_stale(office):
    pipeline, tables = office
    answer = pipeline.copy().capture(16, tables(15)).why()
    assert [(each.id, each.since) for each in answer.suspects] == [("sales", "16")]
    assert "stale" in kinds(answer)


@pytest.mark.parametrize(("shape", "monday"), [("with earlier weeks", 14), ("undated", 28)])
def test_a_weekly_table_is_quiet_until_a_monday_is_missed(home, shape, monday):
    def tables(day):
        return {"sales": sales(day, shape, mondays)}

    pipeline = Pipeline(home).live(range(monday), tables)
    missed = pipeline.copy().live([monday, monday + 1], lambda _: tables(monday - 1))
    pipeline.capture(monday, tables(monday))
    assert pipeline.alarms([monday - 7, monday - 6, monday - 1, monday]) == []
    assert missed.says() in (blames("sales", monday), blames("sales", monday + 1))
    assert "stale" in kinds(missed.why())


def test_a_week_of_rows_that_arrives_each_monday_is_quiet_until_one_is_missed(home):
    def tables(day):
        return {"sales": sales(day - day % 7 - 1)}

    pipeline = Pipeline(home).live(range(21), tables)
    missed = pipeline.copy().live([21, 22], lambda _: tables(20))
    assert pipeline.capture(21, tables(21)).alarms([14, 17, 20, 21]) == []
    assert missed.says() in (blames("sales", 21), blames("sales", 22))


def test_a_monthly_table_is_quiet_until_a_month_is_missed(home):
    firsts = [day for day in range(-250, 30) if time_of(day).day == 1]
    april = firsts[-1]

    def tables(day):
        return {"invoices": pl.concat(load(first) for first in firsts if first <= day)}

    pipeline = Pipeline(home).live(range(april - 9, april), tables)
    missed = pipeline.copy().live(range(april, april + 7), lambda _: tables(april - 1))
    pipeline.live([april, april + 1], tables)
    assert pipeline.alarms([april - 1, april, april + 1]) == []
    answer = missed.why()
    assert [each.id for each in answer.suspects] == ["invoices"]
    assert int(answer.suspects[0].since) >= april and "stale" in kinds(answer)


@pytest.mark.parametrize("shape", ["with earlier weeks", "undated"])
def test_a_weekly_parent_at_rest_is_not_blamed_for_a_fault_of_the_mart(home, shape):
    thursday = 17

    def tables(day):
        daily = sales(day, shape)
        wrong = (pl.col("id") >= load(thursday)["id"][0]) & (day >= thursday)
        mart = daily.with_columns(pl.when(wrong).then(amount * 100).otherwise(amount))
        return {"weekly": sales(day, shape, mondays), "daily": daily, "mart": mart}

    pipeline = Pipeline(home, "weekly,mart", "daily,mart").live(range(thursday + 2), tables)
    assert pipeline.says(thursday - 1) == QUIET
    assert pipeline.says(thursday) == pipeline.says(thursday + 1) == blames("mart", thursday)


def by_the_hour(pipeline, hours, table_at):
    for hour in hours:
        pipeline.capture(hour, {"events": table_at(hour)}, time_of(0, hour))
    return pipeline


def up_to(table):
    return lambda hour: table.filter(pl.col("sold_at") < time_of(0, hour))


@pytest.mark.parametrize(
    ("every", "shape"), [(2, "young"), (3, "with earlier weeks"), (4, "young")]
)
def test_the_passing_clock_is_no_fault(home, every, shape):
    traffic = sales(3, shape, lambda day: load(day, 1200))
    hours = range(every, 19 * every, every)
    pipeline = by_the_hour(Pipeline(home), hours, up_to(traffic))
    assert pipeline.alarms(hours[7:-1:3]) == []
    assert pipeline.says() == QUIET


def office_hours(day):
    return load(day, 2400).filter(pl.col("sold_at").dt.hour().is_between(9, 16))


@pytest.mark.parametrize("built", ["all day", "once a day"])
def test_hourly_captures_are_quiet_until_most_rows_are_lost_at_noon(home, built):
    so_far = up_to(sales(2, load=office_hours))

    def table_at(hour):
        return so_far(hour if built == "all day" else (hour - 6) // 24 * 24)

    noon = 36
    pipeline = by_the_hour(Pipeline(home), range(4, noon), table_at)
    lost = by_the_hour(pipeline.copy(), [noon], lambda hour: table_at(hour).gather_every(5))
    by_the_hour(pipeline, [noon], table_at)
    assert pipeline.alarms([18, 23, 25, 30, 34, noon]) == []
    assert lost.says() == blames("events", noon)


@pytest.fixture(scope="module", params=["with earlier weeks", "undated"])
def daily(request, home):
    """Up to day 9."""

    def tables(day):
        return {"sales": sales(day, request.param)}

    return Pipeline(home).live(range(10), tables), tables


def test_one_more_capture_in_the_afternoon_is_quiet_then_and_after(daily):
    pipeline, tables = daily
    pipeline = pipeline.copy().capture("afternoon", tables(9), time_of(10, 14))
    pipeline.live([10, 11], tables)
    assert [pipeline.says(each) for each in ("afternoon", 10, 11)] == [QUIET] * 3


def test_a_capture_before_its_load_shows_at_most_the_lateness(daily):
    pipeline, tables = daily
    pipeline = pipeline.copy().capture(10, tables(9)).live([11, 12], tables)
    early = pipeline.why(10)
    assert not early.suspects or kinds(early) == {"stale"}
    assert pipeline.says(11) == pipeline.says(12) == QUIET


def test_the_catch_up_after_three_days_without_a_load_is_quiet(daily):
    pipeline, tables = daily
    pipeline = pipeline.copy().live([10, 11, 12], lambda _: tables(9)).live([13, 14], tables)
    assert pipeline.says(12) == blames("sales", 10)
    assert pipeline.says(13) == pipeline.says(14) == QUIET


def test_days_without_a_capture_are_no_fault_of_the_table(daily):
    pipeline, tables = daily
    pipeline = pipeline.copy().live([13, 14], tables)
    assert pipeline.says(13) == pipeline.says(14) == QUIET


def test_captures_at_uneven_hours_of_the_night_are_quiet(home):
    pipeline, hours = Pipeline(home), np.random.default_rng(0).uniform(1, 9, 12)
    for day, hour in enumerate(hours):
        pipeline.capture(day, {"sales": sales(day, "undated")}, time_of(day + 1, hour))
    assert pipeline.alarms(range(8, 12)) == []


def test_the_verdict_says_that_the_last_capture_is_two_months_old(home, cli):
    pipeline, last = Pipeline(home), datetime.now(UTC) - timedelta(days=61)
    for day in range(8):
        pipeline.capture(day, {"sales": sales(day, "undated")}, last - timedelta(days=7 - day))
    answer = pipeline.why()
    assert (answer.verdict, answer.age().days) == ("nothing_unusual", 61)
    asked = ("why", "--workspace", pipeline.workspace)
    assert re.search(r"(61 days|2 months) (old|ago)", cli.text(*asked))
    assert [cli.run(*asked, "--max-age", span) for span in ("60d", "62d")] == [1, 0]
