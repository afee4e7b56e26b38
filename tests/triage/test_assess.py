"""One table against its own past, without a workspace."""

from datetime import datetime, timedelta

import numpy as np
import polars as pl
import pytest

from pipewhy.triage import TableHistory, assess, profile

START = datetime(2025, 5, 19)
NEW = pl.col("day") >= 12


def log(days=15, seed=0):
    """Quiet weekends, growth and late rows."""
    random, loads = np.random.default_rng(seed), []
    for day in range(-8, days):
        today = START + timedelta(day)
        n = random.poisson((90 if today.weekday() > 4 else 200) * 1.01**day)
        hours = random.normal(13, 3, n) % 24 - 24 * (random.random(n) < 0.03)
        load = {
            "at": [today + timedelta(hours=float(hour)) for hour in hours],
            "price": random.lognormal(3, 0.5, n).round(2),
            "weight": random.uniform(0, 1, n),
            "kind": random.choice(["alpha", "beta", "gamma"], n),
            "day": day,
        }
        loads.append(pl.DataFrame(load))
    return pl.concat(loads).with_row_index("id", 1)


LOG = log()


def steps_of(view, days=13, **known):
    profiles = [profile(view(day).drop("day", strict=False)) for day in range(days)]
    return assess(TableHistory(profiles, range(days), **known)).steps


def appended(day, table=LOG):
    return table.filter(pl.col("day") <= day)


def replaced(day, table=LOG):
    return table.filter(day=day)


def breaks(step):
    return [each for each in step.findings if each.strength >= 1 and not each.is_drift]


def alarms(steps, view=appended):
    """A table that keeps one day has nothing by which to expect its first weekend."""
    excused = (5, 6) if view is replaced else ()
    return [place for place, step in steps.items() if step.since and place not in excused]


def where(rows, **edits):
    return lambda t: t.with_columns(
        pl.when(rows).then(new).otherwise(name).alias(name) for name, new in edits.items()
    )


price, tenth = pl.col("price"), pl.col("id") % 7 == 0
FAULTS = {
    "units": (where(NEW, price=price * 100), "price"),
    "units in part": (where(NEW & tenth, price=price / 100), "price"),
    "zone": (where(NEW, at=pl.col("at") + timedelta(hours=9)), "at"),
    "dates": (where(NEW, at=pl.col("at") - timedelta(days=30)), None),
    "swapped": (where(NEW, price=pl.col("weight"), weight=price), "weight"),
    "truncated": (where(NEW, price=price.floor()), "price"),
    "vanished category": (where(NEW & (pl.col("kind") == "beta"), kind=pl.lit("alpha")), "kind"),
    "nulls": (where(NEW & tenth, weight=None), "weight"),
    "duplicates": (lambda t: pl.concat([t, t.filter(NEW & tenth)]), "id"),
    "partial load": (lambda t: t.filter(~NEW | tenth), None),
    "lost column": (lambda t: t.drop("kind"), "kind"),
}


@pytest.mark.parametrize("view", [appended, replaced])
@pytest.mark.parametrize("fault", FAULTS)
def test_a_fault_is_found_in_its_column_and_step(view, fault):
    spoil, column = FAULTS[fault]
    steps = steps_of(lambda day: spoil(view(day)) if day == 12 else view(day))
    assert (alarms(steps, view), steps[12].since) == ([12], 12)
    assert column in [each.column for each in breaks(steps[12])]


@pytest.mark.parametrize(
    ("change", "column"),
    [
        (where(NEW & tenth, kind=pl.lit("delta")), "kind"),
        (lambda t: t.with_columns(tax=price / 5), "tax"),
    ],
    ids=["a small new category", "an added column"],
)
def test_drift_is_listed_and_is_no_break(change, column):
    step = steps_of(lambda day: change(appended(day)) if day == 12 else appended(day))[12]
    assert step.since is None
    assert column in [each.column for each in step.findings if each.is_drift]


@pytest.mark.parametrize(
    ("spoil", "kind"),
    [
        (lambda t: t.filter(NEW | (pl.col("id") % 100 > 0)), "history"),
        (where(~NEW & tenth, price=price + 1), "history"),
        (lambda t: t.filter(~NEW), "stale"),
    ],
    ids=["deleted", "rewritten", "stale"],
)
def test_old_rows_that_move_and_a_table_that_does_not(spoil, kind):
    step = steps_of(lambda day: spoil(appended(day)) if day == 12 else appended(day))[12]
    assert step.since == 12 and kind in [each.kind for each in breaks(step)]


@pytest.mark.parametrize("view", [appended, replaced])
@pytest.mark.parametrize("seed", range(3))
def test_weekends_growth_late_rows_load_times_and_float_noise_are_healthy(view, seed):
    table = log(20, seed)

    def reloaded(day):
        noise = pl.col("weight") * (1 + 1e-15 * (day % 3))
        return view(day, table).with_columns(
            noise, loaded_at=START + timedelta(day, minutes=200 + day)
        )

    assert alarms(steps_of(reloaded, 20), view) == []


@pytest.mark.parametrize("view", [appended, replaced])
def test_a_column_that_names_the_month_is_healthy_when_the_month_turns(view):
    month = (START + pl.duration(days="day")).dt.strftime("%Y-%m")
    steps = steps_of(lambda day: view(day).with_columns(month=month), 15)
    assert [
        each for step in steps.values() for each in breaks(step) if each.column == "month"
    ] == []


def test_the_baseline_leaves_out_the_step_that_is_tested():
    sizes = [100, 101, 99, 100, 101, 99, 125]
    steps = steps_of(lambda day: pl.DataFrame({"x": ["a"] * sizes[day]}), 7)
    (finding,) = breaks(steps[6])
    assert (steps[6].since, finding.kind, finding.observed) == (6, "rows", 125)
    assert finding.expected[0] <= 99 and 101 <= finding.expected[1] < 125


def lasting(day):
    return where(pl.col("day") >= 8, price=price * 100)(appended(day))


def test_a_fault_that_lasts_does_not_become_the_baseline():
    assert [step.since for step in steps_of(lasting, 14).values()][-7:] == [None, 8, 8, 8, 8, 8, 8]


def test_bad_rows_stay_reported_until_they_are_mended():
    spoiled = where(pl.col("day") == 8, price=price * 100)
    steps = steps_of(lambda day: appended(day) if day >= 11 else spoiled(appended(day)), 13)
    assert [steps[place].since for place in range(7, 13)] == [None, 8, 8, 8, None, None]


def test_an_accepted_change_starts_a_new_baseline():
    steps = steps_of(lasting, 14, accepted=[9])
    assert [steps[place].since for place in range(8, 14)] == [None] * 6
    assert steps_of(lasting, 14)[13].since == 8


def test_an_ignored_column_and_a_missed_capture_raise_no_alarm():
    assert not any(step.since for step in steps_of(lasting, 10, ignore=["price"]).values())
    profiles = [None if day == 11 else profile(appended(day).drop("day")) for day in range(13)]
    assert assess(TableHistory(profiles, range(13))).steps[12].since is None


def test_steps_are_described():
    assert steps_of(appended, 2)[1].change == "appended"
    assert steps_of(replaced, 2)[1].change == "replaced"
    assert steps_of(lambda day: appended(0), 2)[1].change == "unchanged"
    assert steps_of(lambda day: appended(day).with_columns(price + day), 2)[1].change == "restated"


def test_after_an_acceptance_other_faults_still_show():
    steps = steps_of(
        lambda day: where(pl.col("day") == 10, weight=None)(lasting(day)), 11, accepted=[9]
    )
    assert (steps[10].since, steps[10].findings[0].column) == (10, "weight")


def test_numbers_that_become_text_are_a_change_of_schema():
    steps = steps_of(
        lambda day: replaced(day).with_columns(price.cast(pl.String) if day == 12 else price)
    )
    assert [(each.kind, each.column) for each in breaks(steps[12])] == [("schema", "price")]


def test_a_weekday_with_a_weekends_rows_is_a_partial_load():
    thin = pl.col("day").is_in([14]) & (pl.col("id") % 5 < 3)
    assert steps_of(lambda day: appended(day).filter(~thin), 15)[14].since == 14


def test_three_steady_counts_are_enough():
    assert (
        steps_of(lambda day: pl.DataFrame({"x": ["a"] * [100, 101, 99, 125][day]}), 4)[3].since == 3
    )


def test_gross_damage_that_stays_is_reported_for_a_week_and_not_for_ever():
    table = where(pl.col("day") == 8, price=price * 100)(log(17))
    steps = steps_of(lambda day: appended(day, table), 17)
    assert [steps[place].since for place in range(8, 15)] == [8] * 7
    assert steps[15].since is steps[16].since is None


def test_a_level_that_moves_within_reason_is_no_break_however_long_it_stays():
    dearer = where(pl.col("day") >= 10, price=(price * 1.1).round(2))
    assert alarms(steps_of(lambda day: dearer(appended(day)), 15)) == []


def test_codes_that_mostly_read_as_numbers_may_keep_coming():
    def stock(day):
        ids = pl.int_range(1000 * (1 + day // 6), eager=True)
        sku = pl.format(
            "{}{}", ids % 1000, pl.when(ids % 25 == 0).then(pl.lit("A")).otherwise(pl.lit(""))
        )
        return pl.select(sku=sku)

    assert [each.kind for each in breaks(steps_of(stock, 7)[6]) if each.column == "sku"] == []


def test_an_id_that_was_unique_only_in_the_first_load_is_no_key():
    def versions(day):
        return pl.DataFrame({"rider_id": [*range(200), *range(0, 20 * day, 2)]})

    assert not any(each.column for step in steps_of(versions, 5).values() for each in breaks(step))


def test_the_same_mix_of_a_few_small_numbers_twice_is_chance():
    def quantities(day):
        random = np.random.default_rng(min(day, 11))
        return pl.DataFrame({"row": np.arange(30) + 30 * day, "n": random.integers(1, 9, 30)})

    assert "frozen" not in [each.kind for each in breaks(steps_of(quantities)[12])]
