import networkx as nx
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from builders import NAMES, edge_lists, index_of, networkx_of, seen
from pipewhy.errors import PipewhyError
from pipewhy.lineage import (
    CheckResult,
    LineageContext,
    Observations,
    divergence_candidates,
    impact,
)


def compare(index, before, after, checks=()):
    return divergence_candidates(index, seen("1", before), seen("2", after), checks=checks)


def uncertainty(divergence):
    return dict(divergence.rows.select("id", "uncertainty").rows())


@pytest.mark.parametrize(
    ("before", "after", "status", "why"),
    [
        ("x", "y", "changed", ["no_check"]),
        ("absent", "y", "appeared", ["no_check"]),
        ("x", "absent", "disappeared", ["no_check"]),
        ("x", "x", "unchanged", []),
        ("absent", "absent", "unchanged", []),
        ("x@one", "y@two", "incomparable", ["schemes_differ"]),
        ("x@one", "x@two", "incomparable", ["schemes_differ"]),
        ("x", "failed", "unknown", ["read_failed"]),
        ("failed", "failed", "unknown", ["read_failed"]),
        ("not_read", "absent", "unknown", ["not_observed"]),
        (None, "y", "unknown", ["not_observed"]),
        (None, None, "unknown", ["not_observed"]),
    ],
)
def test_each_pair_of_observations_has_its_status(before, after, status, why):
    sides = [{"t": side} if side else {} for side in (before, after)]
    result = compare(index_of([], ["t"]), *sides)
    assert result.rows.select("status", "uncertainty").rows() == [(status, why)]
    homes = (result.candidates.height, result.unchanged, result.uncertain.height)
    assert homes == {"unchanged": (0, 1, 0), "unknown": (0, 0, 1), "incomparable": (0, 0, 1)}.get(
        status, (1, 0, 0)
    )


def test_being_downstream_makes_no_candidate_and_exposure_is_labelled_apart():
    index = index_of(["ab", "ac", "ad"])
    result = compare(index, dict.fromkeys("abc", "x"), {"a": "y", "b": "x", "c": "absent"})
    assert result.candidates["id"].to_list() == ["a", "c"]
    exposure = impact(index, ["a"], divergence=result)
    assert exposure.exposed.rows() == [("b", "unchanged"), ("c", "changed"), ("d", "unknown")]
    assert exposure.unobserved == 1


def test_a_changed_artifact_outside_an_incomplete_graph_is_kept():
    result = compare(index_of([], context=LineageContext()), {"t": "x"}, {"t": "y"})
    assert uncertainty(result) == {"t": ["not_in_graph", "no_check", "coverage_incomplete"]}


def test_checks_link_to_the_ends_that_changed():
    index = index_of(["ab", "bc", "cd", "ce"])
    checks = [
        CheckResult(0, "a", "b", "same", "pass"),
        CheckResult(1, "b", "c", "different", "fail"),
        CheckResult(2, "c", "d", "different", "unknown"),
    ]
    after = {**dict.fromkeys("abde", "y"), "c": "x"}
    result = compare(index, dict.fromkeys("abcde", "x"), after, checks)
    assert result.checks.select("id", "edge_id", "role").rows() == [
        ("a", 0, "both"),
        ("b", 0, "both"),
        ("b", 1, "source"),
        ("d", 2, "target"),
    ]
    assert uncertainty(result) == {
        "a": [],
        "b": [],
        "c": [],
        "d": ["check_inconclusive"],
        "e": ["no_check"],
    }


def test_a_check_of_another_graph_is_refused():
    with pytest.raises(PipewhyError, match="does not match this graph"):
        compare(index_of(["ab"]), {}, {}, [CheckResult(0, "b", "a", "same", "pass")])


@pytest.mark.parametrize(
    ("rows", "cause"),
    [
        ({"artifact": ["t", "t"], "status": ["absent"] * 2}, "more than one"),
        ({"artifact": ["t"], "status": ["fine"]}, "unknown read status"),
        ({"artifact": ["t"], "status": ["read"]}, "no fingerprint"),
        ({"artifact": [7], "status": ["absent"]}, "holds Int64"),
    ],
)
def test_bad_observations_are_refused(rows, cause):
    with pytest.raises(PipewhyError, match=cause):
        Observations("1", pl.DataFrame(rows))


def test_editing_a_frame_from_a_result_changes_nothing():
    result = compare(index_of(["ab"]), {"a": "x"}, {"a": "y"})
    result.rows[0, "status"] = "unchanged"
    assert result.candidates["id"].to_list() == ["a"]


contents = st.dictionaries(
    st.sampled_from(NAMES), st.sampled_from(["x", "y", "failed"]), min_size=6
)


@given(edge_lists, contents, contents)
def test_unobserved_ancestors_agree_with_networkx_in_any_order(edges, before, after):
    result = compare(index_of(edges, NAMES), before, after)
    blind = {n for n in NAMES if "failed" in (before.get(n, "failed"), after.get(n, "failed"))}
    changed = [n for n in sorted(set(NAMES) - blind) if before[n] != after[n]]
    assert result.candidates["id"].to_list() == changed
    for name, why in result.candidates.select("id", "uncertainty").rows():
        assert ("ancestor_unobserved" in why) == bool(
            nx.ancestors(networkx_of(edges), name) & blind
        )
    backwards = [dict(reversed(side.items())) for side in (before, after)]
    assert compare(index_of(edges[::-1], NAMES[::-1]), *backwards).rows.equals(result.rows)
