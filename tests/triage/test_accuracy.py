"""A small slice of `benchmarks/accuracy`, so that a change which blinds the method fails."""

import polars as pl
import pytest

from benchmarks.accuracy.cases import score
from benchmarks.accuracy.scores import TWO_FAULTS, with_marks


@pytest.mark.parametrize("pipeline", ["retail", "metering"])
def test_a_slice(tmp_path, pipeline):
    rows = with_marks(
        pl.DataFrame(score("development", pipeline, 2, tmp_path), infer_schema_length=None)
    )
    rows = rows.filter(pl.col("kind") != TWO_FAULTS)
    own, simple = rows.filter(method="pipewhy"), rows.filter(method="three-sigma monitor")
    assert own["right"].count() == 7
    assert own["right"].sum() >= 6 and own["right"].sum() > simple["right"].sum()
    assert own["false alarm"].sum() <= 1
