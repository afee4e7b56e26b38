"""One capture is judged by the days that its tables already hold."""

import polars as pl
import pytest

from harness import node
from triage.life import (
    QUIET,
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
from triage.test_dbt_knowledge import write_target

TODAY = 13
row, sold_at = pl.int_range(pl.len()), pl.col("sold_at")


def date_of(day):
    return str(time_of(day).date())


def tables(loads=load, day=TODAY):
    raw = sales(day, load=loads)
    daily = raw.group_by(day=sold_at.dt.date()).agg(amount.sum().round(2))
    return {"raw": raw, "staged": raw, "daily": daily}


def first(home, captured, at=None):
    return Pipeline(home, "raw,staged", "staged,daily").capture(TODAY, captured, at)


def not_judged(answer):
    return {each.id: each.reason for each in answer.not_judged}


def test_a_healthy_first_capture_is_quiet_and_says_what_it_could_not_judge(home):
    stores = load(0).select("store").unique()
    answer = first(home, tables() | {"stores": stores, "young": sales(3, "young")}).why()
    assert brief(answer) == QUIET and not answer.undecided
    assert not_judged(answer) == {
        "raw": "delay_unknown",
        "stores": "no_time_column",
        "young": "too_few_days",
    }


def test_tables_without_dates_need_more_captures(home):
    answer = Pipeline(home).capture(TODAY, {"raw": sales(TODAY, "undated")}).why()
    assert (answer.verdict, answer.captures_needed) == ("insufficient_evidence", 5)


@pytest.mark.parametrize(
    ("spoil", "began", "seen"),
    [
        (hundredfold, TODAY, ("mean", "amount")),
        (hundredfold, TODAY - 4, ("mean", "amount")),
        (hundredfold, TODAY - 20, ("mean", "amount")),
        (no_weights, TODAY - 1, ("nulls", "weight")),
        (lambda t: pl.concat([t, t.head(20)]), TODAY, ("duplicates", None)),
        (lambda t: t.filter(pl.col("store") > "store C"), TODAY - 2, ("value", "store")),
        (lambda t: t.gather_every(4), TODAY - 2, ("rows", None)),
    ],
)
def test_the_origin_and_the_day_on_which_it_began(home, spoil, began, seen):
    answer = first(home, tables(spoiled(since(began), spoil))).why()
    assert brief(answer) == blames("raw", TODAY) and seen in found(answer)
    assert answer.days == (date_of(began), date_of(TODAY))
    assert "staged" in answer.suspects[0].inherited


def test_a_day_that_is_missing_between_others(home):
    answer = first(home, tables(spoiled([TODAY - 2], pl.DataFrame.clear))).why()
    assert (brief(answer), answer.days) == (blames("raw", TODAY), (date_of(TODAY - 2),) * 2)


def test_a_child_is_judged_against_its_parent_on_the_same_dates(home):
    captured = tables()
    captured["staged"] = captured["raw"].filter((sold_at < time_of(TODAY - 1)) | (row % 5 > 0))
    del captured["daily"]
    answer = first(home, captured).why()
    assert brief(answer) == blames("staged", TODAY) and ("parent", None) in found(answer)
    assert answer.days == (date_of(TODAY - 1), date_of(TODAY))


def test_an_input_without_dates_is_not_cleared(home):
    captured = tables(spoiled([TODAY], hundredfold))
    answer = first(home, captured | {"raw": sales(TODAY, "undated")}).why()
    assert brief(answer) == ("ambiguous", ("staged", str(TODAY)), ("raw", str(TODAY)))


def test_a_day_that_is_not_over_is_no_drop(home):
    noon = time_of(TODAY, 12)
    answer = first(home, tables(lambda day: load(day).filter(sold_at < noon)), noon).why()
    assert brief(answer) == QUIET and not answer.undecided


def late(day, today):
    """Half of a day's rows come in the first night, and the rest in two more."""
    return load(day, 600).filter(row % 6 < 3 + 2 * (today - day))


def test_days_that_are_still_filling_are_undecided_and_no_drop(home):
    answer = first(home, tables(lambda day: late(day, TODAY))).why()
    assert brief(answer) == QUIET
    assert (answer.undecided[0].id, answer.undecided[0].finding.kind) == ("raw", "rows")


def test_a_status_that_matures_is_no_fault(home):
    is_open = sold_at + pl.duration(hours=row % 90) > time_of(TODAY + 1)
    status = pl.when(is_open).then(pl.lit("pending")).otherwise(pl.lit("paid"))
    raw = sales(TODAY).with_columns(status=status, fee=pl.when(~is_open).then(amount / 50))
    answer = Pipeline(home).capture(TODAY, {"raw": raw}).why()
    assert brief(answer) == QUIET
    assert {each.finding.column for each in answer.undecided} == {"status", "fee"}


def test_a_value_that_says_it_is_waiting_is_no_fault(home):
    is_new = sold_at >= time_of(TODAY - 2)
    meter = pl.when(is_new).then(pl.lit("provisional")).otherwise("store")
    answer = Pipeline(home).capture(TODAY, {"raw": sales(TODAY).with_columns(meter=meter)}).why()
    assert brief(answer) == QUIET and "meter" in {each.finding.column for each in answer.undecided}


def test_one_small_store_that_is_absent_for_two_days_may_be_late(home):
    def without_one(rows):
        return rows.filter(pl.col("store") != "store A")

    loads = spoiled(since(TODAY - 1), without_one, lambda day: load(day, 900))
    answer = first(home, tables(loads)).why()
    assert brief(answer) == QUIET and answer.undecided[0].finding.segment == "store A"


@pytest.mark.parametrize(
    ("paid", "verdict"),
    [([0.7, 0.3, 0.1, 0.1, 0.1], QUIET), ([1.02, 0.3, 0.1, 0.1, 0.1], blames("raw", TODAY))],
    ids=["over two days", "within one"],
)
def test_an_amount_that_sinks_towards_the_newest_days(home, paid, verdict):
    def loads(day):
        share = paid[day - TODAY - 1] if day > TODAY - len(paid) else 1
        return load(day, 900).with_columns(amount * share)

    assert Pipeline(home).capture(TODAY, {"raw": sales(TODAY, load=loads)}).says() == verdict


def test_it_goes_on_at_later_captures_until_it_is_mended(home):
    loads = spoiled(since(TODAY - 1), hundredfold)
    pipeline = first(home, tables(loads)).capture(TODAY + 1, tables(loads, TODAY + 1))
    answer = pipeline.why()
    assert brief(answer) == blames("raw", TODAY) and answer.suspects[0].state == "ongoing"
    assert pipeline.capture(TODAY + 2, tables(day=TODAY + 2)).says() == QUIET


def test_what_began_after_the_first_capture_is_not_put_back_to_it(home):
    noon = time_of(TODAY, 12)
    pipeline = first(home, tables(lambda day: load(day).filter(sold_at < noon)), noon)

    def afternoon(table):
        return table.with_columns(pl.when(sold_at < noon).then(amount).otherwise(-amount))

    pipeline.capture("later", tables(spoiled([TODAY], afternoon)), time_of(TODAY + 1, 3))
    assert pipeline.says() == blames("raw", "later")


def test_each_time_column_and_why_it_was_chosen(home):
    raw = sales(TODAY)
    loaded = raw.with_columns(loaded_at=sold_at + pl.duration(days=1))
    pipeline = Pipeline(home).configure('[tables.chosen]\ntime_column = "sold_at"')
    answer = pipeline.capture(TODAY + 1, {"chosen": loaded, "loaded": loaded, "plain": raw}).why()
    assert [(each.id, each.column, each.chosen_by) for each in answer.time_columns] == [
        ("chosen", "sold_at", "config"),
        ("loaded", "loaded_at", "arrival"),
        ("plain", "sold_at", "first"),
    ]


def test_the_onsets_are_windows_in_each_table_s_own_dates(home):
    captured = tables(spoiled(since(TODAY - 2), hundredfold))
    onsets = first(home, captured).why().onsets
    began, last = time_of(TODAY - 2).date(), time_of(TODAY).date()
    assert onsets["id", "role", "began_from", "began_by", "last_day"].rows() == [
        ("raw", "origin", began, began, last),
        ("staged", "inherited", began, began, last),
        ("daily", "inherited", began, began, last),
    ]


def declared(home, raw, severity=None, statuses=None, **source):
    metadata = {"name": "not_null", "kwargs": {"column_name": "WEIGHT"}}
    test = node("filled", "raw", kind="test", test_metadata=metadata, config={"severity": severity})
    sources = {"raw": node("raw", kind="source", **source)}
    pipeline = write_target(
        Pipeline(home), TODAY, statuses or {}, nodes={"filled": test}, sources=sources
    )
    return pipeline.capture(TODAY, {"raw": raw}).why()


@pytest.mark.parametrize(
    ("severity", "days", "verdict"),
    [
        ("error", since(-28), blames("raw", TODAY)),
        ("warn", since(-28), QUIET),
        ("warn", [TODAY], blames("raw", TODAY)),
        ("error", [], QUIET),
    ],
)
def test_a_declared_test_counts_at_once_and_a_warning_if_it_is_new(home, severity, days, verdict):
    def one_null(table):
        return table.with_columns(pl.when(row > 0).then("weight"))

    assert brief(declared(home, sales(TODAY, load=spoiled(days, one_null)), severity)) == verdict


def test_a_test_that_dbt_reports_as_failed_counts_at_once(home):
    assert brief(declared(home, sales(TODAY), statuses={"filled": "fail"})) == blames("raw", TODAY)


@pytest.mark.parametrize(("newest", "verdict"), [(TODAY, QUIET), (TODAY - 2, blames("raw", TODAY))])
def test_declared_freshness_counts_at_once(home, newest, verdict):
    freshness = {"error_after": {"count": 26, "period": "hour"}}
    answer = declared(home, sales(newest), loaded_at_field="sold_at", freshness=freshness)
    assert brief(answer) == verdict and not answer.not_judged


def test_the_path_goes_through_the_table_in_which_the_fault_shows(tmp_path, cli):
    rows = sales(6, load=spoiled(since(5), hundredfold))
    tables = {"sales": rows, "by_store": rows.group_by("store").agg(amount.sum()), "clean": rows}
    edges = ("sales,by_store", "sales,clean", "by_store,board", "clean,board")
    pipeline = Pipeline(tmp_path, *edges).capture(6, tables)
    assert pipeline.open().why("board").path == ["sales", "clean", "board"]
    said = cli.text("why", "board", "--workspace", pipeline.workspace)
    assert "Only downstream: board and by_store." in said and "own 35 days of rows" in said
