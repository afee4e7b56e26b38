"""The forecasts alone, on series whose truth is known."""

from datetime import date, timedelta

import numpy as np
import pytest
from scipy import stats

from pipewhy.triage.forecast import BREAK_LASTS, Series, forecast

FIRST = date(2025, 1, 6)
WEEK = [10, 10, 10, 10, 10, 4, 4]


def run(values, noise=0.0, **known):
    """A list is one series, and an array has one in each column."""
    values = np.array(values, float).reshape(len(values), -1)
    steps, count = values.shape
    settings = {"chance": 1e-3, "floor": 0.0, "prior": 0.1}
    settings |= {"recurs": False, "is_size": True, "is_settled": False} | known
    days = (FIRST - date(1970, 1, 1)).days + np.arange(steps)[:, None] + np.zeros(count)
    each = {name: np.full(count, value) for name, value in settings.items()}
    return forecast(Series(values, np.zeros_like(values) + noise, days, **each))


def breaks(values, **known):
    """For each step that is part of a break, the step at which that began."""
    return {n: int(onset) for n, (onset,) in enumerate(run(values, **known).onset) if onset >= 0}


def test_a_series_needs_three_earlier_values_or_one_that_lay_unchanged():
    assert breaks([10, 10, 99]) == {} and breaks([10, 10, 10, 99]) == {3: 3}
    assert breaks([10, 99], is_settled=True) == {1: 1}


def test_the_first_range_is_students_for_the_assumed_spread():
    # Three equal values give two errors of nothing, beside two of the assumed spread.
    spread = np.sqrt(2 * 0.1**2 / (1.98 + 2))
    assert run([10] * 4).width[3, 0] == pytest.approx(stats.t.isf(5e-4, 4) * spread, rel=0.05)


@pytest.mark.parametrize("chance", [0.05, 0.01])
def test_plain_noise_breaks_about_as_often_as_is_tolerated_and_a_large_error_always(chance):
    values = np.random.default_rng(0).normal(100, 1, (40, 1000))
    values[-1] += 7
    onset = run(values, chance=chance, prior=1.0).onset
    assert chance / 3 < (onset[15:-1] == np.arange(15, 39)[:, None]).mean() < 1.5 * chance
    assert (onset[-1] >= 0).mean() > 0.97


def test_a_day_of_few_rows_may_stray_further():
    values, noise = [10] * 12 + [12], np.array([[0.0]] * 12 + [[4.0]])
    assert breaks(values) == {12: 12} and breaks(values, noise=noise) == {}


def test_rows_that_vary_less_than_a_sample_would_are_held_to_that():
    assert breaks([100] * 30 + [75], noise=100.0) == {30: 30}


def test_a_change_below_the_floor_is_no_break():
    assert breaks([10] * 12 + [12], floor=3.0) == {}


@pytest.mark.parametrize("change", [5, -5])
def test_a_break_stays_out_of_the_baseline_for_a_week_and_then_is_the_baseline(change):
    found = run([10] * 20 + [10 + change] * 12)
    assert found.onset[20:, 0].tolist() == [20] * BREAK_LASTS + [-1] * (12 - BREAK_LASTS)
    assert found.expected[[26, 28], 0] == pytest.approx([10, 10 + change])


def test_going_back_to_the_level_before_a_change_is_no_break():
    values = [10] * 20 + [15] * 10 + [10] * 5
    assert set(breaks(values).values()) == {20}
    assert run(values).expected[-1, 0] == pytest.approx(10)


def test_a_break_goes_on_a_little_inside_the_range_and_through_a_gap():
    assert breaks([10] * 12 + [15, 12, np.nan, 12, 11], floor=3.0) == {12: 12, 13: 12, 15: 12}


def test_a_swing_to_the_other_side_is_a_new_break():
    assert breaks([10] * 12 + [20, 0]) == {12: 12, 13: 13}


def test_a_break_that_passed_widens_the_range():
    calm, stormy = (run([10] * 12 + [peak] + [10] * 2).width[-1, 0] for peak in (10, 20))
    assert stormy > 1.1 * calm


def test_old_errors_fade():
    calm, wild = ([10 + swing * (-1) ** n for n in range(10)] + [10] * 400 for swing in (0, 2))
    ranges = [run(each, prior=1.0).width[:, 0] for each in (calm, wild)]
    assert ranges[1][15] > 2 * ranges[0][15]
    assert ranges[1][-1] == pytest.approx(ranges[0][-1], rel=0.05)


def test_a_size_may_follow_a_trend_also_past_a_break_and_a_share_may_not():
    line = [10.0 + n for n in range(30)]
    line[24:27] = [0, 0, 0]
    found = run(line, prior=0.5)
    assert found.expected[27:, 0] == pytest.approx(line[27:], abs=0.01)
    assert found.onset[23:28, 0].tolist() == [-1, 24, 24, 24, -1]
    assert run(line, prior=0.5, is_size=False).expected[23, 0] < line[23] - 0.5


def test_weekdays_are_learned_so_that_a_weekends_value_on_a_wednesday_is_a_break():
    values = WEEK * 5 + [10, 10, 4]
    found = run(values, prior=2.0)
    assert found.expected[21:35, 0] == pytest.approx(WEEK * 2, abs=0.01)
    assert found.onset[21:, 0].tolist() == [-1] * 16 + [37]


def test_what_came_a_week_before_is_no_break_where_that_may_recur():
    values = [10] * 10 + [30] + [10] * 6 + [30]
    assert breaks(values) == {10: 10, 17: 17} and breaks(values, recurs=True) == {10: 10}
    assert run(values, recurs=True).width[17, 0] >= 20


def test_a_months_last_day_is_held_against_that_of_the_month_before():
    days = [FIRST + timedelta(n) for n in range(60)]
    values = [30 if (day + timedelta(1)).day == 1 else 10 for day in days]
    assert [days[n] for n in breaks(values, recurs=True)] == [date(2025, 1, 31)]


def test_a_share_that_went_as_far_on_two_ordinary_days_is_no_break():
    def last_is_break(peaks, **known):
        noise = np.array([[25.0 * (n in peaks)] for n in range(41)])
        values = [14 if n in (*peaks, 40) else 10 for n in range(41)]
        return 40 in breaks(values, noise=noise, chance=0.2, **known)

    assert not last_is_break((30, 36), is_size=False)
    assert last_is_break((30, 36)) and last_is_break((36,), is_size=False)
    assert last_is_break((10, 16), is_size=False)


def test_neither_earlier_breaks_nor_other_weekdays_excuse_a_share():
    assert 40 in breaks([14 if n in (30, 36, 40) else 10 for n in range(41)], is_size=False)
    assert 37 in breaks(WEEK * 5 + [10, 10, 4], prior=2.0, is_size=False)


def test_a_weekday_that_was_never_seen_is_not_judged_by_the_others_narrow_range():
    working_days = [10, 20, 10, 20, 10]
    found = run([*working_days, np.nan, np.nan] * 8 + [*working_days, 20], prior=3.0)
    assert found.width[-1, 0] > 2 * found.width[-2, 0]


def test_noise_that_sampling_explains_is_not_counted_twice():
    values = np.random.default_rng(0).normal(100, 10, (60, 200))
    width = np.median(run(values, noise=100.0).width[-1])
    assert width == pytest.approx(stats.norm.isf(5e-4) * 10, rel=0.15)


def test_each_series_is_judged_as_if_it_were_alone():
    random = np.random.default_rng(1)
    values = random.normal(10, 1, (30, 6)) + 20 * (random.random((30, 6)) < 0.1)
    values[random.random((30, 6)) < 0.2] = np.nan
    together = run(values)
    for n in range(6):
        alone, known = run(values[:, n]), ~np.isnan(values[:, n])
        for all_of_them, one in zip(together, alone, strict=True):
            np.testing.assert_allclose(all_of_them[known, n], one[known, 0])
