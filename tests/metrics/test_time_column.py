from datetime import datetime, timedelta

import polars as pl
import pytest

from measuring import measured, stored_at
from pipewhy.capture import capture
from pipewhy.workspace import Workspace

SPREAD = [datetime(2025, 1, 1) + timedelta(n) for n in range(10)]
SAME, SPARSE = SPREAD[:1] * 10, SPREAD[:8] + [None] * 2


@pytest.mark.parametrize(
    ("columns", "preferred", "chosen"),
    [
        ({"ordered_at": SPREAD, "paid_at": SPREAD}, [], "ordered_at"),
        ({"ordered_at": SPREAD, "_loaded_at": SPREAD}, [], "_loaded_at"),
        ({"_loaded_at": SAME, "ordered_at": SPREAD}, [], "ordered_at"),
        ({"updated_at": SPREAD, "birth_date": SPREAD, "created": SPREAD}, [], "created"),
        ({"shipped_at": SPARSE, "ordered_at": SPREAD}, [], "ordered_at"),
        ({"day": [f"{each:%d.%m.%Y}" for each in SPREAD]}, [], "day"),
        ({"updated_at": SPREAD, "shipped_at": SPARSE}, [], None),
        ({"ordered_at": SAME}, [], None),
        ({"ordered_at": SPREAD, "Updated_At": SPARSE}, ["gone", "updated_at"], "Updated_At"),
        ({"name": ["a"] * 10, "ordered_at": SPREAD}, ["name"], "ordered_at"),
        ({"ordered_at": SPREAD}, ["", "ordered_at"], None),
    ],
)
def test_the_time_column_is_the_one_that_says_when_rows_came(columns, preferred, chosen):
    table = pl.DataFrame(columns)
    for batches in ([table], [table.clear(), *table.iter_slices(1)]):
        assert measured(*batches, time_columns=preferred).tables["time_column"].item() == chosen


def test_a_private_column_gives_no_periods():
    found = measured(pl.DataFrame({"at": SPREAD}), private=["at"], time_columns=["at"])
    assert found.columns["period"].to_list() == [None]


def test_a_table_keeps_its_time_column_when_that_fills_with_nulls(tmp_path):
    workspace = Workspace(tmp_path / "w")
    for first in (SPREAD, SPARSE):
        done = capture(workspace, {"t": pl.DataFrame({"first": first, "second": SPREAD})})
        assert stored_at(workspace, done.checkpoint).tables["time_column"].item() == "first"
