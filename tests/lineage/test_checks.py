import decimal
from dataclasses import replace
from decimal import Decimal
from fractions import Fraction

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from builders import index_of, seen
from pipewhy.lineage import (
    SCHEME,
    Evidence,
    RetainedRecords,
    TransformRule,
    check_cents_to_dollars,
    check_copy,
    check_retained_records,
    check_transform,
    fingerprint,
)

GRAPH = index_of([("a", "b", "copy"), ("a", "b", "transform"), ("a", "b")]).graph
RULE = TransformRule(key="id", source_column="cents", target_column="usd")


def verdict(result):
    return result.content, result.outcome, *(reason.code for reason in result.reasons)


def binding(observations, **changes):
    ends = observations.snapshot("a"), observations.snapshot("b")
    return replace(Evidence("e", "test", "read", *ends, edge_id=0), **changes)


@pytest.mark.parametrize(
    ("contents", "expected"),
    [
        ({"a": "x", "b": "x"}, ("same", "pass")),
        ({"a": "x", "b": "y"}, ("different", "fail", "content_differs")),
        ({"a": "x", "b": "x@other"}, ("unknown", "unknown", "schemes_differ")),
        ({"a": "failed", "b": "x"}, ("unknown", "unknown", "source_not_read")),
        ({"a": "x", "b": "absent"}, ("unknown", "unknown", "target_not_read")),
    ],
)
def test_a_copy_with_evidence(contents, expected):
    now = seen("c", contents)
    assert verdict(check_copy(GRAPH, now, 0, evidence=[binding(now)])) == expected


def test_without_provenance_a_difference_stays_visible_and_unqualified():
    now = seen("c", {"a": "x", "b": "y"})
    assert verdict(check_copy(GRAPH, now, 0)) == ("different", "unknown", "no_evidence")
    other_edge = binding(now, edge_id=2)
    assert verdict(check_copy(GRAPH, now, 0, other_edge))[1:] == ("unknown", "no_evidence")
    for stale in (seen("earlier", {"a": "x", "b": "y"}), seen("c", {"a": "x", "b": "z"})):
        assert verdict(check_copy(GRAPH, now, 0, binding(stale)))[1:] == (
            "unknown",
            "evidence_mismatch",
        )


def test_only_a_copy_edge_is_checked_as_one():
    now = seen("c", {"a": "x", "b": "x"})
    assert verdict(check_copy(GRAPH, now, 2, binding(now, edge_id=2)))[1] == "unsupported"


def test_retained_records_verify_by_label_and_by_content():
    rows = pl.DataFrame({"x": [1, 2]})
    now = seen("c", {"a": f"{fingerprint(rows)}@{SCHEME}", "b": "x@md5"})
    records = RetainedRecords(now.snapshot("a"), rows)
    rows[0, "x"] = 9
    assert verdict(check_retained_records(records, now)) == ("same", "pass")
    altered = replace(records, rows=rows)
    assert verdict(check_retained_records(altered, now)) == (
        "different",
        "fail",
        "fingerprint_mismatch",
    )
    relabelled = replace(records, snapshot=replace(records.snapshot, checkpoint_id="other"))
    assert verdict(check_retained_records(relabelled, now)) == ("same", "fail", "snapshot_mismatch")
    assert verdict(check_retained_records(None, now)) == ("unknown", "unavailable", "not_retained")
    assert check_retained_records(records, seen("c", {"a": "failed"})).outcome == "unknown"
    assert (
        check_retained_records(RetainedRecords(now.snapshot("b"), rows), now).outcome
        == "unsupported"
    )


@pytest.mark.parametrize(
    ("cents", "dollars", "outcome"),
    [
        (150, Decimal("1.5"), "pass"),
        (0, Decimal("-0E+5"), "pass"),
        (2**53 + 1, Decimal(f"{2**53}e-2"), "fail"),
        (100, Decimal("1.000000000000000000000000000000000001"), "fail"),
        (None, Decimal(1), "unavailable"),
        (1, None, "unavailable"),
        (100, 1.0, "unsupported"),
        (100.0, Decimal(1), "unsupported"),
        (True, Decimal("0.01"), "unsupported"),
        (100, "1.00", "unsupported"),
        (100, Decimal("sNaN"), "unsupported"),
        (100, Decimal("Infinity"), "unsupported"),
        (100, Decimal("1E+999999999"), "unsupported"),
        (100, Decimal("1E-999999999"), "unsupported"),
        pytest.param(10**5000, Decimal(1), "unsupported", id="huge"),
    ],
)
def test_cents_to_dollars_under_a_hostile_context(cents, dollars, outcome):
    with decimal.localcontext(prec=2, traps=[decimal.Inexact, decimal.Rounded]):
        assert check_cents_to_dollars(cents, dollars).outcome == outcome


def transform(source, target, rule=RULE, edge=1, tamper=None):
    tables = {"a": pl.DataFrame(source), "b": pl.DataFrame(target)}
    now = seen("c", {name: f"{fingerprint(rows)}@{SCHEME}" for name, rows in tables.items()})
    records = {name: RetainedRecords(now.snapshot(name), rows) for name, rows in tables.items()}
    return check_transform(GRAPH, now, edge, rule, *(tamper or (lambda a, b: (a, b)))(**records))


def dollars(*texts):
    return pl.Series([text and Decimal(text) for text in texts], dtype=pl.Decimal(38, 2))


SOURCE = {"id": [1, 2], "cents": [150, -5]}
TARGET = {"id": [2, 1], "usd": dollars("-0.05", "1.50")}


def test_a_right_transform_differs_and_passes():
    assert verdict(transform(SOURCE, TARGET)) == ("different", "pass")


@pytest.mark.parametrize(
    ("source", "target", "expected"),
    [
        ({}, {"usd": dollars("-0.05", "1.51")}, ("fail", "unequal_amounts")),
        ({}, {"id": [2, 3]}, ("fail", "missing_in_target", "missing_in_source")),
        ({"id": [1, 1]}, {"id": [1, 1]}, ("fail", "duplicate_keys", "duplicate_keys")),
        ({"id": [1, None]}, {"id": [None, 1]}, ("fail", "null_keys", "null_keys")),
        ({"cents": [150, None]}, {}, ("unavailable", "missing_amount")),
        ({}, {"id": ["2", "1"]}, ("unsupported", "key_type")),
        ({}, {"id": [2.0, 1.0]}, ("unsupported", "key_type")),
        ({"id": [True, False]}, {}, ("unsupported", "key_type")),
        ({}, {"usd": [-0.05, 1.5]}, ("unsupported", "amount_type")),
        ({"id": pl.Series([1, 2], dtype=pl.UInt64)}, {}, ("pass",)),
    ],
)
def test_each_fault_has_its_own_reason(source, target, expected):
    assert verdict(transform(SOURCE | source, TARGET | target))[1:] == expected


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({"rule": replace(RULE, version=2)}, ("unsupported", "unknown_rule_version")),
        ({"rule": replace(RULE, kind="euros")}, ("unsupported", "unknown_rule")),
        ({"rule": replace(RULE, target_column="us")}, ("unsupported", "missing_column")),
        ({"edge": 0}, ("unsupported", "other_relation")),
        ({"tamper": lambda a, b: (a, None)}, ("unavailable", "not_retained")),
        ({"tamper": lambda a, b: (a, replace(b, rows=b.rows[:1]))}, ("unknown", "unverified_rows")),
        ({"tamper": lambda a, b: (b, a)}, ("unknown", "unverified_rows", "unverified_rows")),
    ],
)
def test_what_cannot_be_judged_is_not(options, expected):
    assert verdict(transform(SOURCE, TARGET, **options))[1:] == expected


def test_counts_are_whole_and_examples_are_bounded():
    source = {"id": range(100), "cents": [2**53 + 1] * 100}
    target = {"id": range(99, -1, -1), "usd": dollars(*[f"{2**53}e-2"] * 100)}
    (reason,) = transform(source, target).reasons
    assert (reason.count, len(reason.examples)) == (100, 20)
    assert reason.examples[0] == (
        ("id", "0"),
        ("cents", str(2**53 + 1)),
        ("usd", "90071992547409.92"),
    )


@given(st.integers(0, 12), st.data())
def test_both_checks_agree_with_fractions(scale, data):
    cents = data.draw(st.lists(st.integers(-(10**22), 10**22) | st.integers(-300, 300), max_size=8))
    errors = [data.draw(st.sampled_from([0, 0, 1, -1, 10**scale])) for _ in cents]
    usd = [
        Decimal(f"{c * 10**scale // 100 + e}e-{scale}") for c, e in zip(cents, errors, strict=True)
    ]
    wrong = [Fraction(c, 100) != Fraction(d) for c, d in zip(cents, usd, strict=True)]
    assert [
        check_cents_to_dollars(*p).outcome == "fail" for p in zip(cents, usd, strict=True)
    ] == wrong
    ids = pl.Series(range(len(cents)), dtype=pl.Int64)
    result = transform(
        {"id": ids, "cents": pl.Series(cents, dtype=pl.Int128)},
        {"id": ids.reverse(), "usd": pl.Series(usd[::-1], dtype=pl.Decimal(38, scale))},
    )
    assert result.outcome == ("fail" if any(wrong) else "pass")
    assert sum(reason.count for reason in result.reasons) == sum(wrong)
