"""What the config and mutes change about a verdict."""

from datetime import timedelta

import polars as pl
import pytest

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

TODAY = 8


def test_the_configs_time_column_dates_the_rows(home):
    def tables(day):
        table = sales(day, load=spoiled([TODAY], hundredfold))
        return {"sales": table.with_columns(loaded_at=pl.col("sold_at") - timedelta(days=100))}

    pipeline = Pipeline(home).configure('[tables.sales]\ntime_column = "sold_at"')
    answer = pipeline.live(range(TODAY + 1), tables).why()
    assert brief(answer) == blames("sales", TODAY)
    assert f"{time_of(TODAY):%Y-%m-%d}" in answer.suspects[0].findings[0].sentence


def test_without_a_time_column_the_rows_of_a_load_are_judged_together(home):
    def booked(day):
        return load(day).with_columns(pl.col("sold_at") - pl.duration(days=pl.col("id") % 300))

    def tables(day):
        return {"sales": sales(day, "young", spoiled([TODAY], hundredfold, booked))}

    pipeline = Pipeline(home).configure("[tables.sales]\ntime_column = false")
    pipeline.live(range(TODAY + 1), tables)
    assert pipeline.says(TODAY - 1) == QUIET
    answer = pipeline.why()
    assert brief(answer) == blames("sales", TODAY)
    assert "dated" not in answer.suspects[0].findings[0].sentence


@pytest.fixture(scope="module", params=["with earlier weeks", "undated"])
def stopped(request, home):
    """Daily loads, the last of them on day 11."""
    return Pipeline(home).live(
        [*range(4, 16), 20], lambda day: {"sales": sales(min(day, 11), request.param)}
    )


@pytest.mark.parametrize(
    ("cadence", "last_quiet", "stale"),
    [("daily", 11, 12), ("3d", 13, 15), ("weekly", 15, 20)],
)
def test_the_configs_cadence_says_when_a_load_is_due(stopped, cadence, last_quiet, stale):
    stopped.configure(f'[tables.sales]\ncadence = "{cadence}"')
    assert stopped.alarms([last_quiet, stale]) == [stale]


@pytest.mark.parametrize("shape", ["young", "undated"])
def test_with_working_days_declared_the_first_weekend_is_quiet(home, shape):
    """Friday's rows are in by Saturday at 03:00, so Monday's are not due by Monday at 03:00."""
    pipeline = Pipeline(home).configure('[tables.sales]\ncadence = "working days"')
    pipeline.live(range(8), lambda day: {"sales": sales(min(day, 4), shape)})
    assert pipeline.alarms([5, 6, 7]) == [7]


def test_an_irregular_table_is_never_stale(stopped):
    assert stopped.configure('[tables.sales]\ncadence = "irregular"').says(15) == QUIET


def test_a_declared_cadence_needs_no_history(home):
    pipeline = Pipeline(home).configure('[tables.sales]\ncadence = "daily"')
    pipeline.live(range(4), lambda day: {"sales": sales(min(day, 1), "undated")})
    assert [each.id for each in pipeline.why().suspects] == ["sales"]


def shop(day, loads=load):
    raw = sales(day, load=loads)
    mart = raw.group_by(day=pl.col("sold_at").dt.date()).agg(
        revenue=amount.sum().round(2), weight=pl.col("weight").mean()
    )
    return {"raw": raw, "staged": raw.rename({"amount": "price"}), "mart": mart}


@pytest.fixture(scope="module")
def healthy(home):
    return Pipeline(home, "raw,staged", "staged,mart").live(range(TODAY), shop)


def then(healthy, spoil, days=1):
    loads = spoiled(since(TODAY), spoil)
    return healthy.copy().live(range(TODAY, TODAY + days), lambda day: shop(day, loads))


def test_a_higher_sensitivity_finds_smaller_faults(healthy):
    def dearer(factor):
        return then(healthy, lambda rows: rows.with_columns((amount * factor).round(2)))

    pipelines = [dearer(factor) for factor in (1.08, 1.15, 1.3, 1.6, 100)]

    def caught(config):
        return [bool(each.configure(config).why().suspects) for each in pipelines]

    low = caught('[why]\nsensitivity = "low"')
    high = caught('[why]\nsensitivity = "low"\n[tables.raw]\nsensitivity = "high"')
    assert low == sorted(low) and high == sorted(high)
    assert 0 < sum(low) < sum(high)


def test_a_high_sensitivity_is_quiet_on_a_healthy_day(healthy):
    assert healthy.copy().configure('[why]\nsensitivity = "high"').says() == QUIET


@pytest.fixture(scope="module")
def dearer(healthy):
    return then(healthy, hundredfold)


@pytest.fixture(scope="module")
def two_faults(healthy):
    return then(healthy, lambda rows: no_weights(hundredfold(rows)))


@pytest.mark.parametrize("scope", [{}, {"column": "amount"}], ids=["table", "column"])
def test_a_mute_covers_what_inherits_the_fault_and_can_be_undone(dearer, scope):
    pipeline = dearer.copy()
    mute = pipeline.open().mute("raw", **scope)
    assert pipeline.says() == QUIET
    pipeline.open().unmute(mute.id)
    assert pipeline.says() == blames("raw", TODAY)


@pytest.mark.parametrize(
    ("spoil", "scope"),
    [
        (no_weights, {"column": "weight", "metric": "nulls"}),
        (no_weights, {"metric": "nulls"}),
        (pl.DataFrame.clear, {"metric": "stale"}),
    ],
    ids=["one column's nulls", "all nulls", "stale"],
)
def test_a_muted_metric_covers_what_inherits_it(healthy, spoil, scope):
    pipeline = then(healthy, spoil)
    pipeline.open().mute("raw", **scope)
    assert pipeline.says() == QUIET


@pytest.mark.parametrize(
    ("scope", "left"),
    [
        ({"column": "amount"}, "weight"),
        ({"metric": "nulls"}, "amount"),
        ({"column": "weight", "metric": "nulls"}, "amount"),
    ],
    ids=["column", "metric", "both"],
)
def test_a_mute_hides_no_other_fault_of_its_table(two_faults, scope, left):
    pipeline = two_faults.copy()
    pipeline.open().mute("raw", **scope)
    answer = pipeline.why()
    assert brief(answer) == blames("raw", TODAY) and answer.suspects[0].columns == (left,)


def test_a_muted_metric_hides_no_other_metric_of_its_column(dearer):
    pipeline = dearer.copy()
    pipeline.open().mute("raw", column="amount", metric="nulls")
    assert pipeline.says() == blames("raw", TODAY)


def test_a_muted_model_hides_no_fault_of_its_source(dearer):
    pipeline = dearer.copy()
    pipeline.open().mute("staged")
    assert pipeline.says() == blames("raw", TODAY)


@pytest.mark.parametrize("day", [TODAY, TODAY + 1], ids=["on the same day", "a day later"])
def test_a_mute_hides_no_fault_that_a_model_adds(healthy, dearer, day):
    tables = shop(day, spoiled(since(TODAY), hundredfold))
    weight = pl.when(pl.col("sold_at") < time_of(day)).then("weight")
    tables["staged"] = tables["staged"].with_columns(weight)
    pipeline = (healthy if day == TODAY else dearer).copy().capture(day, tables)
    pipeline.open().mute("raw", column="amount")
    answer = pipeline.why()
    assert brief(answer) == blames("staged", day) and ("nulls", "weight") in found(answer)


def test_a_mute_expires(dearer):
    pipeline = dearer.copy()
    pipeline.open().mute("raw", column="amount", span=timedelta(days=2))
    pipeline.live([TODAY + 1, TODAY + 2], lambda day: shop(day, spoiled(since(TODAY), hundredfold)))
    assert pipeline.says(TODAY + 1) == QUIET
    assert pipeline.says(TODAY + 2) == blames("raw", TODAY)


def test_an_ignored_column_covers_what_inherits_it(dearer):
    assert dearer.copy().configure('[tables.raw]\nignore = ["amount"]').says() == QUIET


@pytest.fixture(scope="module")
def private(home):
    pipeline = Pipeline(home).configure('[tables.sales]\nprivate = ["store", "weight"]')
    return pipeline.live(range(TODAY), lambda day: {"sales": sales(day)})


def test_a_private_columns_values_are_neither_stored_nor_shown(private, cli):
    def spoil(rows):
        return hundredfold(rows).with_columns(store=pl.lit("store Z"), weight=987654.25)

    pipeline = private.copy().capture(TODAY, {"sales": sales(TODAY, load=spoiled([TODAY], spoil))})
    answer = pipeline.why()
    assert brief(answer) == blames("sales", TODAY) and "amount" in answer.suspects[0].columns
    shown = json_and_objects(cli, pipeline)
    assert "amount" in shown and "store Z" not in shown and "store A" not in shown
    assert "987654" not in shown and "987,654" not in shown


def json_and_objects(cli, pipeline):
    objects = [pl.read_parquet(path) for path in pipeline.workspace.rglob("*.parquet")]
    return str([cli.json("why", "--workspace", pipeline.workspace), *(o.rows() for o in objects)])


def test_nulls_in_a_private_column_are_still_found(private):
    tables = {"sales": sales(TODAY, load=spoiled([TODAY], no_weights))}
    answer = private.copy().capture(TODAY, tables).why()
    assert brief(answer) == blames("sales", TODAY) and ("nulls", "weight") in found(answer)


def test_making_a_column_private_is_no_fault(healthy):
    pipeline = healthy.copy().configure('[profiles]\nprivate = ["store", "amount", "price"]')
    assert pipeline.live([TODAY, TODAY + 1], shop).alarms([TODAY, TODAY + 1]) == []
