"""Whatever the tables hold, and however they lurch, there is a verdict that can be shown."""

import math
import os
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from random import Random

import polars as pl
import pytest

START = datetime(2025, 1, 1)
#: For each column, its type and its value in some row of some day.
COLUMNS = {
    "id": (pl.Int64, lambda day, row: 1000 * day + row),
    "huge_id": (pl.UInt64, lambda day, row: 2**64 - 1 - row * 2**50),
    "^x$": (pl.Float64, lambda day, row: [0.0, -1e300, math.nan, math.inf, 1e-30, row][row % 6]),
    "order": (pl.Float64, lambda day, row: -1.5 * row - day),
    "zero": (pl.Int8, lambda day, row: 0),
    "money": (pl.Decimal(20, 4), lambda day, row: Decimal(row * day) / 8),
    "day": (pl.Date, lambda day, row: START.date() + timedelta(day) if row else date.max),
    "at": (pl.Datetime("ms", "Asia/Tokyo"), lambda day, row: START + timedelta(day, 3000 * row)),
    "clock": (pl.Time, lambda day, row: time(row % 24)),
    "word": (pl.String, lambda day, row: ["", " ", "é", "[/x]\x1b"][row % 4]),
    "digits": (pl.String, lambda day, row: str(row) if row % 9 else "n/a"),
    "flag": (pl.Boolean, lambda day, row: day % 2 == 0),
    "nested": (pl.List(pl.Int64), lambda day, row: [row, day]),
    "nothing": (pl.Null, lambda day, row: None),
}
LURCHES = [
    lambda table: table.clear(),
    lambda table: table.head(1),
    lambda table: pl.DataFrame([pl.Series(c.name, [None] * len(c), c.dtype) for c in table]),
    lambda table: pl.concat([table] * 3),
    lambda table: pl.DataFrame(table.get_columns()[1:] or table.get_columns()),
    lambda table: table.select(pl.selectors.numeric().cast(pl.String), ~pl.selectors.numeric()),
    lambda table: None,
]


def table_maker(random):
    names = random.sample(sorted(COLUMNS), random.randint(1, 5))
    size, kept = random.choice([0, 1, 6, 40]), random.choice([1, 3, 99])

    def make(day):
        cells = [
            (d, row) for d in range(max(0, day + 1 - kept), day + 1) for row in range(size + d % 3)
        ]
        table = pl.DataFrame(
            [pl.Series(n, [COLUMNS[n][1](*each) for each in cells], COLUMNS[n][0]) for n in names]
        )
        return (
            random.choice(LURCHES)(table) if random.random() < (0.5 if day > 5 else 0.08) else table
        )

    return make


@pytest.mark.filterwarnings("error::RuntimeWarning")
@pytest.mark.parametrize("seed", range(int(os.environ.get("ODD_TABLE_SEEDS", "4"))))
def test_there_is_always_a_verdict(folder, cli, seed):
    random = Random(seed)
    makers = {name: table_maker(random) for name in "abcdef"}
    edges = folder.write("edges.csv", "source,target\na,b\nb,c\nd,c\nc,b\ne,e\nunseen,d\n")
    for day in range(9):
        for name, make in makers.items():
            if (table := make(day)) is not None:
                folder.write(f"{day}/{name}.parquet", table)
        assert cli.json("capture", day, "--lineage", edges, "--retain", "*")["failed"] == 0
        if day >= 6:
            answer = cli.json("why")
            assert all(each["reasons"] for each in answer["suspects"])
            assert "nan" not in cli.text("why").split()
    for name in makers:
        assert len(cli.json("history", name)["history"]) == 9
        assert cli.run("rows", name) in (0, 2)
    cli.json("incidents", "register", "--verdict")
    assert cli.json("verify")["ok"]
