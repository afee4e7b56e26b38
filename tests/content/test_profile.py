import io
import math
import zlib
from collections import Counter
from datetime import date, datetime, timedelta
from decimal import Decimal
from itertools import pairwise

import numpy as np
import polars as pl
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st
from pipewhy.content.profiling.partitions import moves
from pipewhy.content.profiling.repeats import RepeatCounter

from pipewhy.content import fingerprint
from pipewhy.content.profiling import Profile, Profiler, profile
from pipewhy.workspace import Workspace

START = date(2025, 1, 1)
SCHEMA = {"id": pl.Int64, "day": pl.Date, "x": pl.Float64, "word": pl.String}
rows = st.lists(
    st.tuples(
        st.none() | st.integers(0, 20_000),
        st.none() | st.integers(0, 60).map(lambda n: START + timedelta(n)),
        st.sampled_from([None, 0.0, 1.5, -2.0, 1024.0, math.nan, math.inf]),
        st.sampled_from([None, "", "a", "Bé"]),
    ),
    min_size=1,
    max_size=30,
)


def frame(values):
    return pl.DataFrame(values, schema=SCHEMA, orient="row")


@given(rows)
def test_statistics_agree_with_plain_python(values):
    found = profile(frame(values), keys=[["id", "word"]])
    ids, _, xs, words = (
        [cell for cell in column if cell is not None] for column in zip(*values, strict=True)
    )
    finite = [x for x in xs if math.isfinite(x)]
    x = found.columns["x"]
    assert (x.nulls, x.malformed, x.sum, x.low) == (
        len(values) - len(xs),
        len(xs) - len(finite),
        sum(finite),
        min(finite, default=None),
    )
    assert found.columns["id"].repeats == len(ids) - len(set(ids))
    assert found.columns["word"].values == (Counter(words) or None)
    assert found.repeats == len(values) - len(set(map(repr, values)))
    assert found.keys == {"id + word": len(values) - len({(row[0], row[3]) for row in values})}
    assert Profile.decode(found.encode()) == found


@given(rows, st.randoms())
def test_order_and_batches_change_neither_the_fingerprint_nor_the_partitions(values, random):
    shuffled, cut = random.sample(values, len(values)), random.randint(0, len(values))
    profiler = Profiler(pl.Schema(SCHEMA))
    profiler.update(frame(shuffled[:cut]))
    profiler.update(frame(shuffled[cut:]))
    assert profiler.fingerprint.hexdigest() == fingerprint(frame(values))
    assert profiler.profile().axes == profile(frame(values)).axes


@given(rows, rows)
def test_partitions_count_exactly_the_rows_that_moved(old, new):
    axes = [{axis.column: axis for axis in profile(frame(each)).axes} for each in (old, new)]
    assume(all("id" in each for each in axes))
    found = moves(axes[0]["id"], axes[1]["id"])
    was, now = ([row[0] for row in each if row[0] is not None] for each in (old, new))
    # Hypothesis fails the test if no example has a partition to check.
    assume(len(found.row_change) > 0)
    for (low, high), change in zip(pairwise(found.edges), found.row_change, strict=True):
        assert change == sum(low <= n < high for n in now) - sum(low <= n < high for n in was)


def test_an_edit_is_placed_and_float_noise_is_none():
    days = [START + timedelta(n) for n in range(40)]
    old = pl.DataFrame({"day": days, "noisy": 0.6, "edited": 1.0})
    new = old.with_columns(noisy=0.1 + 0.2 + 0.3, edited=pl.Series([1.0] * 37 + [2.0, 1.0, 1.0]))
    found = moves(profile(old).axes[0], profile(new).axes[0])
    assert not found.edited["noisy"].any()
    assert found.edges[:-1][found.edited["edited"]].tolist() == [(days[37] - date(1970, 1, 1)).days]


def test_text_is_read_as_the_numbers_and_times_that_it_spells():
    typed = pl.DataFrame(
        {"n": [Decimal("1.5"), Decimal(20)], "at": datetime(2025, 1, 1, 6), "zip": "007"}
    )
    as_types, as_text = profile(typed), profile(typed.cast(pl.String))
    for name, kind in {"n": "number", "at": "time", "zip": "text"}.items():
        own, other = as_types.columns[name], as_text.columns[name]
        assert (own.kind, own.sum, own.bins) == (kind, other.sum, other.bins)


def test_a_large_wide_table_has_a_small_profile_with_an_exact_key():
    random, count = np.random.default_rng(0), 200_000
    ids = np.arange(count)
    ids[-1] = 5
    days = pl.Series(random.integers(0, 4000, count)).cast(pl.Date)
    columns = {"id": ids, **{f"day{n}": days for n in range(4)}}
    columns |= {f"x{n}": random.lognormal(0, 3, count) for n in range(8)}
    columns |= {
        f"word{n}": pl.Series(random.integers(0, 90, count)).cast(pl.String) + " north"
        for n in range(7)
    }
    found = profile(pl.DataFrame(columns))
    assert len(found.columns) == 20 and len(zlib.compress(found.encode())) < 20_000
    assert found.columns["id"].repeats == 1


@pytest.mark.parametrize(
    "config",
    [
        "[profiles]\nvalues = false",
        '[profiles]\nprivate = ["SEC*"]',
        '[tables.t]\nprivate = ["secret", "secret_pay"]',
    ],
)
def test_private_columns_leave_no_values_in_the_workspace(folder, cli, config):
    def stored():
        return b"".join(
            Workspace(".pipewhy").profiles_at(cli.json("capture", "t")["checkpoint"]).values()
        )

    folder.tables("t", t={"secret": ["hunter2"], "secret_pay": [98765]})
    assert b"hunter2" in stored() and b"98765" in stored()
    folder.write("pipewhy.toml", config)
    hidden = stored()
    assert b"hunter2" not in hidden and b"98765" not in hidden
    assert Profile.decode(hidden).columns["secret_pay"].sum == 0


@given(st.lists(st.lists(st.sampled_from([0, 1, 2**58 - 1, 2**58, 2**63, 2**64 - 1]), max_size=6)))
def test_repeats_are_exact_also_when_they_spill(batches):
    counter = RepeatCounter(io.BytesIO, most_in_memory=4)
    for batch in batches:
        counter.add(np.array(batch, np.uint64))
    hashes = [each for batch in batches for each in batch]
    assert counter.count() == counter.count() == len(hashes) - len(set(hashes))
