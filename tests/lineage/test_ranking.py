import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from builders import NAMES, hour, index_of, seen
from pipewhy.errors import PipewhyError
from pipewhy.lineage import (
    ObservationWindows,
    divergence_candidates,
    observed_windows,
    rank_earliest,
)


def changed(names, edges=()):
    before, after = seen("1", dict.fromkeys(names, "x")), seen("2", dict.fromkeys(names, "y"))
    return divergence_candidates(index_of(edges, names), before, after)


def frame(windows):
    rows = [(name, clock, hour(a), hour(b)) for name, (clock, a, b) in windows.items()]
    return pl.DataFrame(rows, schema=["id", "clock", "after", "until"], orient="row")


def rank(windows, others=(), edges=()):
    divergence = changed([*windows, *others], edges)
    return rank_earliest(divergence, ObservationWindows(divergence, frame(windows), ["utc", "lsn"]))


def test_a_window_that_ends_as_the_next_starts_precedes_it():
    ranking = rank({"late": ("utc", 1, 2), "soon": ("utc", 0, 1)})
    assert ranking.resolved
    assert ranking.domains[0].earliest == ["soon"]


def test_neither_id_nor_graph_position_breaks_a_tie():
    ranking = rank({"a": ("utc", 0, 1), "b": ("utc", 0, 1)}, edges=["ab"])
    assert not ranking.resolved
    assert ranking.rows.select("timing", "best_rank", "worst_rank").rows() == [("tied", 1, 2)] * 2


def test_domains_are_never_merged():
    ranking = rank({"a": ("utc", 0, 1), "b": ("lsn", 5, 6)})
    assert [(d.clock, d.resolved) for d in ranking.domains] == [("lsn", True), ("utc", True)]
    assert not ranking.resolved


def test_the_unranked_stay_and_leave_the_answer_open():
    ranking = rank({"a": ("utc", 0, 1), "b": (None, 5, 6)}, others=["c"])
    assert ranking.rows["timing"].to_list() == ["distinct", "unknown_clock", "no_window"]
    assert ranking.unranked == ["b", "c"]
    assert ranking.domains[0].resolved
    assert not ranking.resolved


@pytest.mark.parametrize("ends", [(0, None), (None, 1)])
def test_a_window_with_one_end_is_no_window(ends):
    ranking = rank({"a": ("utc", 2, 3), "b": ("utc", *ends)})
    assert ranking.rows.select("id", "timing").rows() == [("a", "distinct"), ("b", "no_window")]
    assert not ranking.resolved


def test_no_candidates_resolve_nothing():
    ranking = rank({})
    assert (ranking.resolved, ranking.domains, ranking.rows.height) == (False, (), 0)


@pytest.mark.parametrize(
    ("rows", "cause"),
    [
        (frame({"other": ("utc", 0, 1)}), "does not belong to a candidate"),
        (frame({"a": ("sundial", 0, 1)}), "not declared"),
        (frame({"a": ("utc", 1, 1)}), "does not end after"),
        (pl.concat([frame({"a": ("utc", 0, 1)})] * 2), "given twice"),
        (
            frame({"a": ("utc", 0, 1)}).with_columns(pl.col("after").dt.replace_time_zone(None)),
            "time-zone-aware",
        ),
    ],
)
def test_bad_windows_are_refused(rows, cause):
    with pytest.raises(PipewhyError, match=cause):
        ObservationWindows(changed(["a"]), rows, ["utc"])


def test_windows_of_another_divergence_are_refused():
    windows = ObservationWindows(changed(["a"]), frame({"a": ("utc", 0, 1)}), ["utc"])
    with pytest.raises(PipewhyError, match="another divergence"):
        rank_earliest(changed(["a", "b"]), windows)


def test_windows_of_other_checkpoints_are_refused_though_the_contents_are_equal():
    windows = ObservationWindows(changed(["a"]), frame({"a": ("utc", 0, 1)}), ["utc"])
    assert rank_earliest(changed(["a"]), windows).resolved
    later = seen("3", {"a": "x"}), seen("4", {"a": "y"})
    with pytest.raises(PipewhyError, match="another divergence"):
        rank_earliest(divergence_candidates(index_of([], ["a"]), *later), windows)


@pytest.mark.parametrize(
    ("contents", "window"),
    [
        (["x", "x", "y", "z"], (1, 2)),
        (["x", "failed", "y", "y"], (0, 2)),
        (["x", "y@other", "y", "y"], (0, 2)),
        (["x", "y", "x", "z"], (2, 3)),
        (["absent", "absent", "y"], (1, 2)),
        (["x", "absent", "absent"], (0, 1)),
    ],
)
def test_a_window_runs_from_the_last_old_content_to_the_next_that_is_not(contents, window):
    path = [seen(str(n), {"t": content}, at=n) for n, content in enumerate(contents)]
    divergence = divergence_candidates(index_of([], ["t"]), path[0], path[-1])
    rows = observed_windows(divergence, path).rows
    assert rows.select("after", "until").rows() == [tuple(map(hour, window))]


@pytest.mark.parametrize(
    ("at", "clock", "timing"),
    [(5, "utc", "no_window"), (4, "utc", "no_window"), (6, "lsn", "unknown_clock")],
)
def test_no_window_is_invented(at, clock, timing):
    path = [seen("1", {"t": "x"}, at=5), seen("2", {"t": "y"}, at=at, clock=clock)]
    divergence = divergence_candidates(index_of([], ["t"]), *path)
    assert rank_earliest(divergence, observed_windows(divergence, path)).rows["timing"][0] == timing


@pytest.mark.parametrize("clocks", [(None, "utc"), ("utc", None)])
def test_one_end_on_an_unknown_clock_leaves_the_window_unranked(clocks):
    path = [seen("1", {"t": "x"}, 0, clocks[0]), seen("2", {"t": "y"}, 1, clocks[1])]
    divergence = divergence_candidates(index_of([], ["t"]), *path)
    ranking = rank_earliest(divergence, observed_windows(divergence, path))
    assert (ranking.rows["timing"][0], ranking.resolved) == ("unknown_clock", False)


window = st.builds(
    lambda clock, start, length: (clock, start, start + length),
    st.sampled_from(["utc", "utc", "lsn"]),
    st.integers(0, 5),
    st.integers(1, 3),
)


@given(st.dictionaries(st.sampled_from(NAMES), window, min_size=1))
def test_the_ranking_agrees_with_the_pairwise_definition_in_any_order(windows):
    ranking = rank(windows)
    assert sorted(ranking.rows["id"]) == sorted(windows)
    earliest = {}
    for row in ranking.rows.iter_rows(named=True):
        clock, after, until = own = windows[row["id"]]
        peers = [w for name, w in windows.items() if w[0] == clock and name != row["id"]]
        ahead = sum(peer[2] <= after for peer in peers)
        behind = sum(until <= peer[1] for peer in peers)
        loose = "overlapping" if ahead + behind < len(peers) else "distinct"
        assert (row["best_rank"], row["worst_rank"]) == (ahead + 1, len(peers) + 1 - behind)
        assert row["timing"] == ("tied" if own in peers else loose)
        if not ahead:
            earliest.setdefault(clock, []).append(row["id"])
    assert {d.clock: d.earliest for d in ranking.domains} == {
        clock: sorted(names) for clock, names in earliest.items()
    }
    assert ranking.resolved == (sum(map(len, earliest.values())) == 1)
    assert rank(dict(reversed(windows.items()))).rows.equals(ranking.rows)
