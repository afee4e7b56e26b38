from collections import Counter

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from conformance import EQUAL, all_different, column
from pipewhy.content import Fingerprinter, fingerprint
from pipewhy.errors import PipewhyError


@pytest.mark.parametrize("tables", EQUAL.values(), ids=EQUAL)
def test_representation_is_ignored(tables):
    assert len({fingerprint(table) for table in tables}) == 1


def test_all_of_these_are_told_apart():
    tables = all_different()
    assert len({fingerprint(table) for table in tables}) == len(tables)


def test_every_polars_type_is_covered_here():
    covered = {table.dtypes[0].base_type() for tables in EQUAL.values() for table in tables}
    covered |= {pl.Binary, pl.Boolean, pl.Date, pl.Time, pl.Object}
    every = {t for t in vars(pl).values() if isinstance(t, type) and issubclass(t, pl.DataType)}
    assert every - covered == {pl.DataType, pl.BaseExtension, pl.Unknown}


def test_python_objects_are_refused_by_column():
    with pytest.raises(PipewhyError, match="Column 'c' has the type Object"):
        fingerprint(column([object()], pl.Object))


def test_column_names_are_never_patterns():
    one, two = (pl.DataFrame({"*": ["x"], "^a.*$": [value], "": [[1]]}) for value in ("y", "z"))
    assert fingerprint(one) != fingerprint(two)


def test_a_streamed_table_equals_the_whole(tmp_path):
    table = pl.select(n=pl.int_range(150_000)).with_columns(text=pl.col("n").cast(pl.String))
    table.reverse().write_parquet(tmp_path / "t.parquet", row_group_size=7_000)
    assert fingerprint(pl.scan_parquet(tmp_path / "t.parquet")) == fingerprint(table)


SCHEMA = {"n": pl.Int64, "s": pl.String, "l": pl.List(pl.Int8)}
row = st.tuples(
    st.sampled_from([None, 0, 2**62]),
    st.sampled_from([None, "", "0"]),
    st.sampled_from([None, (), (0,), (None,)]),
)


def table_of(rows):
    return pl.DataFrame(rows, schema=SCHEMA, orient="row")


@given(st.lists(row, max_size=4), st.data())
def test_fingerprints_are_equal_exactly_when_the_multisets_are(rows, data):
    other = data.draw(st.permutations(rows))[data.draw(st.integers(0, 1)) :]
    other += data.draw(st.lists(st.sampled_from(rows) | row if rows else row, max_size=1))
    same = fingerprint(table_of(rows)) == fingerprint(table_of(other))
    assert same == (Counter(rows) == Counter(other))


@given(st.lists(row, max_size=8), st.integers(0, 8), st.permutations(list(SCHEMA)))
def test_splitting_and_column_order_are_ignored(rows, cut, names):
    table, state = table_of(rows), Fingerprinter(names)
    state.update(table[cut:][names])
    state.update(table[:cut])
    assert state.hexdigest() == fingerprint(table)
