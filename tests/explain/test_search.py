"""The search for a segment alone, against scipy's tests and against trying every set of values."""

from itertools import combinations
from math import comb, log

import numpy as np
import pytest
from scipy import stats

from pipewhy.explain.segments.likelihood import Level, Rows, Share
from pipewhy.explain.segments.search import (
    Grouping,
    best_of,
    describe,
    dispersion,
    follows_the_day,
    promise,
)


def counted(bad, good):
    """Of rows without a measure."""
    nothing = np.zeros(np.shape(bad))
    return np.stack([bad, nothing, nothing, good, nothing, nothing], -1)


def with_symptom(hits, rows=200):
    """So many bad rows of each value have it, and none of five times as many good rows."""
    hits = np.array(hits, float)
    return np.stack([hits * 0 + rows, hits, hits, hits * 0 + 5 * rows, hits * 0, hits * 0], -1)


def total(sums):
    return sums.reshape(-1, 6).sum(0)


def best(sums, likelihood, candidates=1, spread=1.0):
    columns = tuple(range(sums.ndim - 1))
    return describe(Grouping(columns, sums, spread), likelihood, candidates)


def named(sums, likelihood, **options):
    found = best_of([best(sums, likelihood, **options)])
    return found and [np.flatnonzero(each).tolist() for each in found.chosen]


def missing(bad, good):
    sums = counted(np.array(bad, float), np.array(good, float))
    return sums, Rows(total(sums), -1, expected=np.sum(good))


def test_the_gain_of_missing_rows_is_half_the_g_statistic():
    sums, rows = missing([20, 300], [110, 290])
    table = stats.chi2_contingency([[20, 300], [110, 290]], False, "log-likelihood")
    assert rows.gain(sums[0]) == pytest.approx(table.statistic / 2)


def test_the_gain_of_a_new_symptom_is_half_the_g_statistic():
    sums = with_symptom([90, 10], 20_000)
    table = stats.chi2_contingency([[90, 19_910], [10, 19_990]], False, "log-likelihood")
    assert Share(total(sums)).gain(sums[0]) == pytest.approx(table.statistic / 2, rel=0.01)


def test_the_gain_of_a_shift_is_half_its_squared_z_score():
    random = np.random.default_rng(0)
    bad, good = random.normal([[0.2], [0]], 1, (2, 3000)), random.normal(0, 1, (2, 3000))
    sums = np.stack([(side**power).sum(1) for side in (bad, good) for power in (0, 1, 2)], -1)
    shift = bad.mean(1) - good.mean(1)
    z = (shift[0] - shift[1]) / np.sqrt((bad.var(1) + good.var(1)).sum() / 3000)
    assert Level(total(sums)).gain(sums[0]) == pytest.approx(z**2 / 2, rel=0.05)


def finds_the_best_set(seed, shares_left):
    random = np.random.default_rng(seed)
    good = random.integers(5, 600, 7)
    sums, rows = missing(random.poisson(good * random.choice(shares_left, 7)), good)
    spread = max(1, rows.least_dispersion(rows.total))
    scores = [
        rows.gain(part) - spread * (4 + log(3) + log(comb(7, size)) + 0.3 * size)
        for size in range(1, 7)
        for values in combinations(range(7), size)
        if rows.holds(part := sums[list(values)].sum(0))
    ]
    return best(sums, rows, candidates=3).score == pytest.approx(max(scores, default=-np.inf))


def test_no_set_of_values_scores_higher_than_the_one_that_is_found():
    assert all(finds_the_best_set(seed, [0.3, 1, 1]) for seed in range(40))


def test_the_best_set_is_mostly_found_where_values_are_hit_unequally():
    assert sum(finds_the_best_set(seed, [0.1, 0.5, 1, 1]) for seed in range(100)) >= 97
    # These take the changes of one value, and the order by evidence.
    assert finds_the_best_set(895, [0.1, 0.5, 1, 1]) and finds_the_best_set(48, [0.1, 0.5, 1, 1])


def test_an_even_fault_seldom_gets_a_segment():
    random = np.random.default_rng(0)
    trials = (with_symptom(random.binomial(200, 0.02, 4)) for _ in range(300))
    assert sum(bool(named(sums, Share(total(sums)))) for sums in trials) <= 3


def test_a_part_that_leaves_much_of_the_fault_outside_is_no_segment():
    mostly, partly = with_symptom([180, 5, 5, 5]), with_symptom([180, 60, 60, 60])
    assert named(mostly, Share(total(mostly))) == [[0]]
    assert named(partly, Share(total(partly))) is None
    # The whole moves that far on good days too, so the rest is healthy after all.
    assert named(partly, Share(total(partly), noise=0.15)) == [[0]]


def test_rows_that_only_changed_their_value_are_not_missing():
    assert named(*missing([20, 500, 500], [500] * 3)) == [[0]]
    assert named(*missing([20, 700, 700], [500] * 3)) is None


def test_a_symptom_that_went_away_has_a_segment_too():
    sums = np.array([[200, hits, hits, 1000, 500, 500] for hits in (100, 0, 100)], float)
    assert named(sums, Share(total(sums), -1)) == [[1]]


def test_a_column_that_varies_much_from_day_to_day_needs_more_evidence():
    sums, rows = missing([120, 200, 200], [200] * 3)
    assert named(sums, rows) == [[0]] and named(sums, rows, spread=5) is None


def test_two_columns_are_named_only_if_each_narrows_the_rows():
    def search(rows, columns):
        hits = np.zeros((5, 4))
        hits[np.ix_(rows, columns)] = 150
        return named(sums := with_symptom(hits), Share(total(sums)))

    assert search([1, 3], [2]) == [[1, 3], [2]]
    assert search([1, 3], range(4)) is None and search(range(5), [2]) is None


def test_a_pair_must_hold_the_fault_and_each_column_must_earn_its_place():
    everywhere = with_symptom([[190, 70, 70], [70, 70, 70], [70, 70, 70]])
    assert named(everywhere, Share(total(everywhere))) is None
    # One value of the second column is rare, and was spared by chance.
    rows = np.array([[200, 200, 2]] * 3)
    by_chance = with_symptom([[60, 60, 0], [0, 0, 0], [0, 0, 0]], rows)
    assert named(by_chance, Share(total(by_chance))) is None


def test_a_mean_that_fell_has_a_segment_as_one_that_rose():
    for mean in (5, 15):
        sums = np.array([[100, 100 * m, 100 * (m**2 + 1), 500, 5000, 50_500] for m in (10, mean)])
        assert named(sums, Level(total(sums))) == [[1]]


def test_a_usual_share_that_few_good_rows_show_counts_for_less():
    def gain(good):
        sums = np.array([[1000, hits, hits, good, good / 5, good / 5] for hits in (400, 200)])
        return Share(total(sums)).gain(sums[0])

    assert gain(1000) == pytest.approx(gain(1_000_000) / 2, rel=0.01)


def test_a_pair_costs_more_than_one_column():
    sums = with_symptom([[150, 0], [0, 0]])
    share = Share(total(sums))
    cost = 4 + 2 * log(5) + 2 + 2 * (log(2) + 0.3)
    assert best(sums, share, 5).score == pytest.approx(share.gain(sums[0, 0]) - cost)


def test_of_equal_descriptions_the_first_is_taken():
    sums = with_symptom([150, 0])
    first, second = (describe(Grouping((n,), sums), Share(total(sums)), 2) for n in (0, 1))
    assert best_of([first, second]) is first


def test_an_uneven_column_promises_more_than_an_even_one():
    uneven, even = with_symptom([0, 60, 0, 60]), with_symptom([30] * 4)
    share = Share(total(even))
    assert promise(Grouping((0,), uneven), share) > 50 > 0 > promise(Grouping((0,), even), share)


def spread_of(rows):
    return dispersion(rows, rows * 0, rows * 0, of_rows=True)


def test_dispersion_is_the_ratio_of_the_variance_to_that_of_chance():
    random = np.random.default_rng(0)
    by_chance = random.poisson(400, (30, 8)).astype(float)
    assert spread_of(by_chance) == pytest.approx(1, abs=0.1)
    assert spread_of(5 * random.poisson(80, (30, 8))) == pytest.approx(5, rel=0.25)
    assert spread_of(np.full((30, 8), 400.0)) < 0.1
    by_chance[3, 0] = 0
    assert spread_of(by_chance) < 1.5


def test_what_moves_all_of_a_days_rows_alike_is_no_dispersion():
    random = np.random.default_rng(0)
    values = random.normal(0, 1, (30, 6, 200)) + random.normal(0, 0.5, (30, 1, 1))
    rows, sums, squares = ((values**power).sum(2) for power in (0, 1, 2))
    assert dispersion(rows, sums, squares, of_rows=False) == 1


def test_a_batch_number_follows_the_day_and_a_region_does_not():
    assert follows_the_day(np.eye(6) * 100)
    assert not follows_the_day(np.random.default_rng(0).poisson(30, (6, 6)))
    assert not follows_the_day(np.eye(6) * 60 + 30)
