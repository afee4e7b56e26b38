"""Which of some unusual tables is the origin, without profiles or a workspace."""

import pytest

from builders import index_of
from pipewhy.triage import Circumstances, Finding, Step, find_origin

NOW = 9
USUAL = Step("appended", baseline=8)


def unusual(strength=3, since=NOW):
    finding = Finding("mean", "values", "amount", strength, "amount is higher than usual.")
    return Step("appended", (finding,), since, baseline=8)


def origins(edges, steps, way="direct", **known):
    known = dict.fromkeys(steps, Circumstances()) | known
    answer = find_origin(index_of(edges, list(steps)), steps, known, NOW, lambda *_: way)
    return answer.verdict, *(each.id for each in answer.suspects)


def test_an_ancestor_that_went_wrong_later_explains_nothing():
    assert origins(["ab"], {"a": unusual(since=8), "b": unusual(since=8)}) == ("suspect", "a")
    assert origins(["ab"], {"a": unusual(since=9), "b": unusual(since=8)}) == ("suspect", "a", "b")


def test_a_mild_new_break_comes_before_a_gross_ongoing_one():
    assert origins([], {"a": unusual(9, since=8), "b": unusual(1.1)}) == ("suspect", "b", "a")


@pytest.mark.parametrize(("gross", "mild"), ["ab", "ba"])
def test_an_origin_that_stands_out_comes_first(gross, mild):
    assert origins([], {gross: unusual(9), mild: unusual(1.1)})[:2] == ("suspect", gross)


def test_a_failed_run_speaks_for_a_table_though_its_parent_is_unusual():
    steps = {"a": unusual(), "b": unusual()}
    assert origins(["ab"], steps) == ("suspect", "a")
    assert "b" in origins(["ab"], steps, b=Circumstances(run_failed=True))


def test_unchanged_sql_over_usual_inputs_speaks_against_a_table():
    steps, same_sql = {"a": USUAL, "b": unusual(1.1)}, Circumstances(code_changes=[])
    assert origins([], steps, b=same_sql) == ("suspect", "b")
    assert origins(["ab"], steps, b=same_sql) == ("nothing_unusual",)


def test_two_faults_that_column_edges_keep_apart_are_two_origins():
    verdict, *names = origins(["ab"], {"a": unusual(), "b": unusual()}, way=None)
    assert (verdict, sorted(names)) == ("ambiguous", ["a", "b"])
