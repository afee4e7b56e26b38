"""A history that an earlier release stored, or that is damaged, still serves.

`format_1_ten_days.zip` was written by release 0.1 (b52be58). Never write it again. Its workspace
has the checkpoints 0 to 9 of `tables`, and `sales.parquet` has the rows up to day 12.
"""

import re
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import polars as pl
import pytest

from triage.life import QUIET, Pipeline, amount, blames, brief, sales, time_of

TODAY = 10


def tables(rows, day):
    rows = rows.filter(pl.col("sold_at") < time_of(day + 1))
    return {"dated": rows, "undated": rows.drop("sold_at")}


@pytest.fixture
def format_1(home):
    pipeline = Pipeline(home)
    shutil.unpack_archive(Path(__file__).with_name("format_1_ten_days.zip"), pipeline.folder)
    return pipeline, pl.read_parquet(pipeline.folder / "sales.parquet")


def with_fault(rows, day, table):
    late = pl.col("sold_at") >= time_of(day)
    dearer = rows.with_columns(pl.when(late).then(amount * 100).otherwise(amount))
    return tables(rows, day) | {table: tables(dearer, day)[table]}


def test_the_upgrade_is_quiet(format_1):
    pipeline, rows = format_1
    assert pipeline.says() == QUIET
    pipeline.live([TODAY, TODAY + 1], lambda day: tables(rows, day))
    assert pipeline.says(TODAY) == pipeline.says(TODAY + 1) == QUIET


@pytest.mark.parametrize("table", ["dated", "undated"])
@pytest.mark.parametrize("day", [TODAY, TODAY + 1])
def test_old_profiles_are_the_history_of_the_first_new_captures(format_1, table, day):
    pipeline, rows = format_1
    pipeline.live(range(TODAY, day), lambda day: tables(rows, day))
    answer = pipeline.capture(day, with_fault(rows, day, table)).why()
    assert brief(answer) == blames(table, day) and answer.suspects[0].columns == ("amount",)


def test_old_captures_show_that_a_load_is_due(format_1):
    pipeline, rows = format_1
    answer = pipeline.capture(TODAY, tables(rows, TODAY - 1)).why()
    assert sorted((each.id, int(each.since)) for each in answer.suspects) == [
        ("dated", TODAY),
        ("undated", TODAY),
    ]


def damage(pipeline, table, column, checkpoint):
    query = f"SELECT {column} FROM {table} WHERE checkpoint_id = ?"
    with closing(sqlite3.connect(pipeline.workspace / "catalogue.sqlite")) as database:
        (name,) = database.execute(query, [checkpoint]).fetchone()
    (pipeline.workspace / "objects" / f"{name}.parquet").write_bytes(b"cut")


def assert_is_left_out(pipeline, rows, checkpoint):
    answer = pipeline.copy().capture(TODAY, tables(rows, TODAY)).why()
    assert brief(answer) == QUIET
    assert any(re.search(rf"\b{checkpoint}\b", warning) for warning in answer.warnings)
    for table in ("dated", "undated"):
        spoiled = pipeline.copy().capture(TODAY, with_fault(rows, TODAY, table))
        assert spoiled.says() == blames(table, TODAY)


def test_a_damaged_old_profile_is_left_out_with_a_warning(format_1):
    pipeline, rows = format_1
    damage(pipeline, "profiles", "object", "4")
    assert_is_left_out(pipeline, rows, "4")


@pytest.fixture(scope="module")
def healthy(home):
    return Pipeline(home).live(range(TODAY), lambda day: tables(sales(TODAY), day))


@pytest.mark.parametrize(
    ("part", "checkpoint"), [("columns", "0"), ("columns", "4"), ("tables", "7")]
)
def test_damaged_metrics_are_left_out_with_a_warning(healthy, part, checkpoint):
    pipeline = healthy.copy()
    damage(pipeline, "metrics", part, checkpoint)
    assert_is_left_out(pipeline, sales(TODAY), checkpoint)
