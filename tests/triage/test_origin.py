"""Which of some unusual tables is the origin, without profiles or a workspace."""

import pytest

from builders import index_of
from pipewhy.triage import Circumstances, Finding, Step, find_origin
from pipewhy.triage.finding import FAMILIES

NOW = 9
USUAL = Step("appended", baseline=8)


def unusual(strength=3, since=NOW):
    finding = Finding("mean", "values", "amount", strength, "amount is higher than usual.")
    return Step("appended", (finding,), since, baseline=8)


def origins(edges, steps, way="direct", **known):
    known = dict.fromkeys(steps, Circumstances()) | known
    answer = find_origin(index_of(edges, list(known)), steps, known, NOW, lambda *_: way)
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


SAME_SQL, EDITED = Circumstances(code_changes=[]), Circumstances(code_changes=[NOW])


def shows(kind, column, strength=3, since=NOW, **more):
    finding = Finding(kind, FAMILIES[kind], column, strength, "", since=since, **more)
    return Step("appended", (finding,), since if strength >= 1 else None, baseline=8)


def first_suspect(edges, steps, way="unknown", **known):
    known = dict.fromkeys(steps, Circumstances()) | known
    return find_origin(index_of(edges, list(known)), steps, known, NOW, lambda *_: way).suspects[0]


def test_a_rival_of_half_the_strength_makes_a_tie_and_a_weaker_one_does_not():
    assert origins([], {"a": unusual(9), "b": unusual(1.5)})[0] == "ambiguous"
    assert origins([], {"a": unusual(9), "b": unusual(1.4)})[0] == "suspect"


def test_tables_in_a_cycle_that_broke_together_are_a_tie():
    assert origins(["ab", "ba"], {"a": unusual(), "b": unusual()}) == ("ambiguous", "a", "b")


def test_an_input_that_was_not_read_is_not_cleared():
    assert origins(["ab"], {"b": unusual()}, a=Circumstances()) == ("ambiguous", "b", "a")
    assert origins(["ab"], {"b": unusual()}, a=Circumstances(), b=EDITED) == ("suspect", "b")


def test_what_inherits_a_fault_is_listed_and_what_is_only_below_it_is_not():
    steps = {"a": unusual(), "b": unusual(), "c": USUAL, "d": unusual()}
    found = first_suspect(["ab", "ac", "bd"], steps)
    assert (found.id, found.inherited, found.grounds) == ("a", ("b", "d"), ("source",))


def test_a_model_that_is_a_function_of_its_inputs_passes_the_blame_up():
    steps = {"a": USUAL, "b": USUAL, "c": unusual()}
    found = first_suspect(["ab", "bc"], steps, b=SAME_SQL, c=SAME_SQL)
    assert (found.id, found.seen_in) == ("a", "c")
    incremental = Circumstances(code_changes=[], stateful=True)
    assert first_suspect(["ab", "bc"], steps, b=incremental, c=SAME_SQL).id == "b"
    assert first_suspect(["ab", "bc"], steps, b=SAME_SQL, c=incremental).grounds == ("stateful",)
    assert first_suspect(["ab", "bc"], steps, c=Circumstances(faithful=True)).id == "b"


def test_an_input_that_did_not_change_takes_no_blame():
    steps = {"a": Step("unchanged", baseline=8), "b": unusual()}
    assert first_suspect(["ab"], steps, b=SAME_SQL).id == "b"


def test_an_edit_speaks_for_its_model_and_an_ephemeral_ones_before_another():
    steps = {"a": USUAL, "c": unusual()}
    assert first_suspect(["ac"], steps, a=EDITED, c=EDITED).id == "c"
    found = first_suspect(["ac"], steps, a=EDITED)
    assert (found.id, found.grounds) == ("a", ("code", "source"))
    ephemeral = Circumstances(has_table=False, code_changes=[NOW])
    assert first_suspect(["ab", "bc"], steps, a=EDITED, b=ephemeral).id == "b"


def test_an_edit_below_an_older_fault_in_another_column_is_a_fault_of_its_own():
    steps = {"a": shows("nulls", "tip", since=7), "b": shows("mean", "amount")}
    assert origins(["ab"], steps, "unknown", b=SAME_SQL) == ("suspect", "a")
    assert origins(["ab"], steps, "unknown", b=EDITED) == ("suspect", "b", "a")


def test_a_hint_in_the_same_column_above_takes_the_blame_if_it_is_large_enough():
    def blamed(strength, effect):
        hint = shows("mean", "amount", strength, effect=effect)
        return first_suspect(["ab", "bc"], {"a": hint, "b": hint, "c": unusual()}).id

    assert [blamed(0.6, 0.5), blamed(0.4, 0.5), blamed(0.6, 0.2)] == ["a", "c", "c"]


def test_a_mild_alarm_above_does_not_hide_a_gross_fault_of_an_edited_model():
    def suspects(strength):
        steps = {"a": shows("case", "city", strength), "b": shows("mean", "amount", 5)}
        return origins(["ab"], steps, "unknown", b=EDITED)[1:]

    assert (suspects(1.2), suspects(2)) == (("b", "a"), ("a",))


def test_a_column_that_was_lost_above_takes_the_blame_only_where_it_is_used():
    steps = {"a": shows("schema", "tip", 0.1, detail="lost"), "b": unusual()}
    assert first_suspect(["ab"], steps, b=Circumstances(columns=["tip"])).id == "a"
    assert first_suspect(["ab"], steps, b=Circumstances(columns=["fare"])).id == "b"


def test_a_model_with_nothing_new_to_read_is_not_stale():
    stale = shows("stale", None)
    assert origins(["ab"], {"a": USUAL, "b": stale}) == ("suspect", "b")
    assert origins(["ab"], {"a": Step("unchanged", baseline=8), "b": stale}) == ("nothing_unusual",)


def test_whole_rows_twice_in_an_incremental_model_are_its_own_doing():
    steps = {"a": shows("rows", None, 0.8), "b": shows("duplicates", None)}
    assert first_suspect(["ab"], steps, b=Circumstances(stateful=True)).id == "b"
    assert first_suspect(["ab"], steps).id == "a"


def test_a_small_restatement_after_an_edited_lookup_is_no_fault():
    def verdict(effect):
        steps = {"a": shows("history", None, 0.1), "b": shows("history", None, effect=effect)}
        return origins(["ab"], steps)[0]

    assert (verdict(0.01), verdict(0.3)) == ("nothing_unusual", "suspect")


def test_what_is_muted_or_accepted_is_no_suspect_and_nor_is_its_heir():
    steps = {"a": shows("mean", "amount", is_muted=True), "b": unusual()}
    assert origins(["ab"], steps) == ("nothing_unusual",)
    steps = {"a": USUAL, "b": unusual()}
    assert origins(["ab"], steps, a=Circumstances(muted_until=NOW), b=SAME_SQL)[1:] == ()


def test_a_later_break_in_the_same_column_is_the_same_fault_and_one_in_another_is_new():
    def since(column):
        older, newer = shows("mean", "amount", since=6), shows("nulls", column)
        return first_suspect([], {"a": older.with_findings(older.findings + newer.findings)}).since

    assert (since("amount"), since("tip")) == (6, NOW)


def test_most_tables_need_enough_captures_before_nothing_is_unusual():
    young = Step("appended", baseline=1)
    assert origins([], {"a": young, "b": young, "c": USUAL}) == ("insufficient_evidence",)
    assert origins([], {"a": young, "b": USUAL, "c": USUAL}) == ("nothing_unusual",)


def test_an_older_fault_above_explains_a_model_of_unchanged_sql_whatever_it_shows():
    steps = {"a": shows("case", "city", since=7), "b": shows("mean", "amount")}
    assert first_suspect(["ab"], steps, b=SAME_SQL).since == 7
    assert first_suspect(["ab"], steps).id == "b"


def test_an_edited_model_inherits_only_the_very_same_finding():
    steps = {"a": shows("mean", "amount", since=7), "b": shows("mean", "amount")}
    assert origins(["ab"], steps, b=EDITED) == ("suspect", "a")


def test_a_stale_input_explains_what_no_longer_agrees_with_it():
    steps = {"a": shows("stale", None, since=7), "b": shows("parent", None, parent="a")}
    assert origins(["ab"], steps, "unknown") == ("suspect", "a")


def test_missing_rows_above_explain_nulls_below():
    lost = shows("rows", None, since=7, observed=1, expected=(80, 120))
    steps, has_it = {"a": lost, "b": shows("nulls", "tip")}, Circumstances(columns=["tip"])
    assert origins(["ab"], steps, "unknown", a=has_it) == ("suspect", "a")


def test_blame_does_not_move_up_past_an_input_that_was_not_read():
    steps = {"a": USUAL, "c": unusual()}
    found = first_suspect(["ac", "bc"], steps, b=Circumstances(), c=SAME_SQL)
    assert (found.id, found.uncleared) == ("c", ("b",))


def test_a_fault_in_new_rows_above_does_not_explain_rewritten_history():
    latest = shows("mean", "amount", days=("2025-01-09", "2025-01-09"))
    assert "b" in origins(["ab"], {"a": latest, "b": shows("history", "amount")})


def test_an_edit_of_a_parent_that_the_table_no_longer_agrees_with_is_not_its_origin():
    steps = {"a": USUAL, "b": shows("parent", None, parent="a")}
    assert first_suspect(["ab"], steps, a=EDITED).id == "b"
