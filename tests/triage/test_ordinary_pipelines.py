"""Faults that travel along a graph, and faults in a table of totals."""

import numpy as np
import polars as pl
import pytest

from triage.life import (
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

TODAY = 9
EDGES = ("raw,staged", "staged,named", "regions,named", "named,mart")
#: Too many shops to count one by one, so a region shows only after the join.
REGIONS = pl.DataFrame({"shop": range(600)}).with_columns(
    region=pl.format("region {}", pl.col("shop") % 6)
)


def by_shop(day):
    rows = load(day, 400).drop("store")
    return rows.with_columns(shop=np.random.default_rng(day + 1000).integers(0, 600, len(rows)))


def build(day, loads=by_shop, staged=lambda same: same):
    raw = sales(day, load=loads)
    clean = staged(raw.rename({"weight": "kilograms"}))
    named = clean.join(REGIONS, on="shop")
    mart = named.group_by("region", day=pl.col("sold_at").dt.date()).agg(amount.sum().round(2))
    return {
        "raw": raw,
        "staged": clean,
        "regions": REGIONS,
        "named": named,
        "mart": mart,
        "visits": sales(day, load=visits),
    }


def visits(day):
    return load(day, seed=1)


@pytest.fixture(scope="module")
def healthy(home):
    return Pipeline(home, *EDGES).live(range(TODAY), build)


def today(healthy, spoil):
    return healthy.copy().capture(TODAY, build(TODAY, spoiled([TODAY], spoil, by_shop))).why()


def test_a_healthy_day_is_quiet(healthy):
    assert brief(today(healthy, lambda same: same)) == QUIET


def test_a_missing_region_that_only_the_join_shows_is_blamed_on_the_source(healthy):
    answer = today(healthy, lambda rows: rows.filter(pl.col("shop") % 6 > 0))
    assert brief(answer) == blames("raw", TODAY)
    assert "named" in answer.suspects[0].inherited


@pytest.mark.parametrize(
    "spoil",
    [hundredfold, no_weights, lambda rows: pl.concat([rows, rows]), lambda rows: rows.clear()],
    ids=["units", "nulls in a renamed column", "duplicates", "no load"],
)
def test_a_staging_model_that_only_renames_is_not_the_origin(healthy, spoil):
    answer = today(healthy, spoil)
    assert brief(answer) == blames("raw", TODAY)
    assert "staged" in answer.suspects[0].inherited


@pytest.mark.parametrize(
    "spoil",
    [
        pl.when(pl.col("id") % 3 == 0).then("text").otherwise(pl.lit("21.50 EUR")),
        pl.col("text").str.replace(r"\.", ""),
    ],
    ids=["a cast gives nulls", "a lost decimal point"],
)
def test_a_staging_model_that_casts_text_is_not_the_origin(home, spoil):
    def as_text(day):
        return load(day).select("id", "sold_at", text=amount.cast(pl.String))

    def tables(day):
        raw = sales(day, load=spoiled([7], lambda rows: rows.with_columns(text=spoil), as_text))
        staged = raw.select("id", "sold_at", amount=pl.col("text").cast(float, strict=False))
        return {"raw": raw, "staged": staged}

    assert Pipeline(home, "raw,staged").live(range(8), tables).says() == blames("raw", 7)


def test_a_staging_model_that_spoils_healthy_rows_is_the_origin(healthy):
    answer = healthy.copy().capture(TODAY, build(TODAY, staged=hundredfold)).why()
    assert brief(answer) == blames("staged", TODAY)


def test_a_mild_new_fault_comes_before_a_gross_ongoing_one(healthy):
    def some_nulls(rows):
        return rows.with_columns(pl.when(pl.col("id") % 4 > 0).then("weight"))

    def tables(day):
        other = sales(day, load=spoiled([TODAY + 2], some_nulls, visits))
        return build(day, spoiled(since(TODAY), hundredfold, by_shop)) | {"visits": other}

    answer = healthy.copy().live(range(TODAY, TODAY + 3), tables).why()
    assert [(each.id, each.state, int(each.since)) for each in answer.suspects] == [
        ("visits", "new", TODAY + 2),
        ("raw", "ongoing", TODAY),
    ]


def figures(day):
    """Running totals and daily counts of regions that differ a hundredfold in size."""
    sizes = np.geomspace(30, 3000, len(STORES))
    daily = np.array([np.random.default_rng(n).poisson(sizes) for n in range(day + 29)])
    tests = np.random.default_rng([1, day + 28]).poisson(8 * sizes)
    columns = {"region": STORES, "total": daily.sum(0) + 20_000, "new": daily[-1], "tests": tests}
    return pl.DataFrame({"day": time_of(day).date(), **columns})


@pytest.fixture(scope="module", params=["appended", "replaced", "replaced without a date"])
def totals(request, home):
    def tables(day, loads=figures):
        table = sales(day, load=loads) if request.param == "appended" else loads(day)
        return {"totals": table.drop("day") if "without" in request.param else table}

    healthy = Pipeline(home).live(range(TODAY), tables)

    def today(*edits):
        loads = spoiled([TODAY], lambda rows: rows.with_columns(*edits), figures)
        return healthy.copy().capture(TODAY, tables(TODAY, loads)).why()

    return today


def test_growing_totals_are_quiet(totals):
    assert brief(totals()) == QUIET


@pytest.mark.parametrize("column", ["total", "tests"])
def test_a_small_regions_figure_that_gains_a_digit_is_found(totals, column):
    figure = pl.col(column)
    answer = totals(pl.when(region=STORES[1]).then(figure * 10 + 3).otherwise(figure))
    assert brief(answer) == blames("totals", TODAY)
    assert answer.suspects[0].columns == (column,)
    assert any(STORES[1] in each.sentence for each in answer.suspects[0].findings)


def test_a_column_that_equals_yesterdays_is_found(totals):
    answer = totals(figures(TODAY - 1)["tests"])
    assert brief(answer) == blames("totals", TODAY)
    assert ("frozen", "tests") in found(answer)
