"""Small pipelines that live through days, as the tests of `why` drive them.

Day 0 is a Monday. The checkpoint `"n"` is taken at 03:00 in the night after day n.
"""

import shutil
import tempfile
from datetime import UTC, datetime, timedelta
from functools import cache
from pathlib import Path

import numpy as np
import polars as pl

from pipewhy.capture import capture
from pipewhy.investigation import Investigation
from pipewhy.workspace import Workspace

MONDAY = datetime(2025, 3, 3, tzinfo=UTC)
STORES = [f"store {letter}" for letter in "ABCDEFGHIJKL"]
QUIET = ("nothing_unusual",)
#: The first day of a table's rows. Only `undated` has no time column.
FIRST_DAY = {"with earlier weeks": -28, "undated": 0, "young": 0}
amount = pl.col("amount")


def time_of(day, hour=0):
    return MONDAY + timedelta(days=day, hours=hour)


@cache
def load(day, rows=200, seed=0):
    """One day's sales, of about `rows` rows."""
    random = np.random.default_rng([seed, day + 1000])
    n = random.poisson(rows)
    seconds = pl.Series(np.sort(random.integers(0, 86_400, n)))
    columns = {
        "id": 10_000 * (day + 1000) + np.arange(n),
        "sold_at": pl.select(time_of(day) + pl.duration(seconds=seconds)).to_series(),
        "store": pl.Series(random.choice(STORES, n), dtype=pl.String),
        "amount": random.gamma(4, 5, n).round(2),
        "weight": random.uniform(1, 3, n).round(3),
    }
    return pl.DataFrame(columns)


def sales(day, shape="with earlier weeks", load=load):
    """Every load up to that of `day`."""
    table = pl.concat(load(each) for each in range(FIRST_DAY[shape], day + 1))
    return table.drop("sold_at") if shape == "undated" else table


def spoiled(days, spoil, load=load):
    """Loads that pass through `spoil` on `days`."""
    return lambda day: spoil(load(day)) if day in days else load(day)


def since(day):
    return range(day, 1000)


def hundredfold(table):
    return table.with_columns(amount * 100)


def no_weights(table):
    return table.with_columns(weight=pl.lit(None, pl.Float64))


def brief(answer):
    return answer.verdict, *((each.id, each.since) for each in answer.suspects)


def blames(artifact, checkpoint):
    return "suspect", (artifact, str(checkpoint))


def found(answer):
    """The metric and the column of each finding of the first suspect."""
    return {(each.kind, each.column) for each in answer.suspects[0].findings}


class Pipeline:
    """A workspace in a new folder under `parent`. Each of `edges` is `"source,target"`."""

    def __init__(self, parent, *edges):
        self.folder = Path(tempfile.mkdtemp(dir=parent))
        self.workspace = self.folder / ".pipewhy"
        if edges:
            (self.folder / "edges.csv").write_text("\n".join(["source,target", *edges, ""]))

    def copy(self):
        other = Pipeline(self.folder.parent)
        shutil.copytree(self.folder, other.folder, dirs_exist_ok=True)
        return other

    def configure(self, toml):
        (self.folder / "pipewhy.toml").write_text(toml)
        return self

    def capture(self, checkpoint, tables, at=None):
        self.captured = capture(
            Workspace(self.workspace),
            tables,
            lineage=[*self.folder.glob("edges.csv"), *self.folder.glob("target")],
            checkpoint_id=str(checkpoint),
            at=at or time_of(checkpoint + 1, 3),
        )
        assert not self.captured.failed
        return self

    def live(self, days, tables_on):
        for day in days:
            self.capture(day, tables_on(day))
        return self

    def open(self):
        return Investigation.open(self.workspace)

    def why(self, after=None):
        answer = self.open().why(after=None if after is None else str(after))
        # A test that fails then shows what was said.
        print(after, brief(answer))
        for suspect in answer.suspects:
            print(" ", suspect.id, suspect.state, *suspect.evidence, sep="\n    ")
        return answer

    def says(self, after=None):
        return brief(self.why(after))

    def alarms(self, checkpoints):
        """Each of `checkpoints` at which `why` names a suspect."""
        return [each for each in checkpoints if self.why(each).suspects]
