import pytest
from hypothesis import given
from hypothesis import strategies as st

from pipewhy.lineage import (
    CheckpointLineageError,
    CheckpointRecord,
    resolve_checkpoint_lineage_path,
    validate_checkpoint_lineage,
)


def records(*links):
    return [CheckpointRecord(name, {"parent_checkpoint_id": parent}) for name, parent in links]


def outcome(links, leaf):
    try:
        return resolve_checkpoint_lineage_path(records(*links), leaf)
    except CheckpointLineageError as error:
        assert type(error) is not CheckpointLineageError
        assert error.ids and all(repr(name) in str(error) for name in error.ids[:5])
        return error.code, error.ids


def test_a_chain_resolves_from_root_to_leaf():
    links = [("leaf", "mid"), ("root", None), ("mid", "root")]
    assert outcome(links, "leaf") == ["root", "mid", "leaf"]


@pytest.mark.parametrize(
    ("links", "leaf", "expected"),
    [
        ([("b", None), ("b", None), ("a", None), ("a", None)], "x", ("duplicate_id", ("a",))),
        ([("ok", None), ("far", None), ("far", None)], "ok", ("duplicate_id", ("far",))),
        ([("a", "gone")], "x", ("unknown_leaf", ("x",))),
        ([("c3", "c2"), ("c2", "c1")], "c3", ("missing_parent", ("c2", "c1"))),
        ([("a", "a")], "a", ("cycle", ("a",))),
        ([("tail", "c"), ("c", "b"), ("b", "c")], "tail", ("cycle", ("b", "c"))),
        ([("a", 0)], "a", ("invalid_parent", ("a",))),
        ([("b", "a"), ("a", ["x"])], "b", ("invalid_parent", ("a",))),
        ([("a", False)], "a", ("invalid_parent", ("a",))),
    ],
)
def test_each_fault_has_its_code_and_ids(links, leaf, expected):
    assert outcome(links, leaf) == expected


@pytest.mark.parametrize("parent", [None, "", " \t"])
def test_a_blank_parent_marks_a_root(parent):
    assert outcome([("a", parent), ("b", " a ")], "b") == ["a", "b"]


def test_only_the_metadata_links():
    loose = [{"checkpoint_id": "a"}, {"checkpoint_id": "b", "parent_checkpoint_id": "a"}]
    assert resolve_checkpoint_lineage_path(loose, "b") == ["b"]


def test_a_broken_branch_spoils_no_other_and_validation_lists_every_fault():
    links = [("r", None), ("ok", "r"), ("x", "gone"), ("y", "x"), ("p", "q"), ("q", "p"), ("n", 1)]
    assert outcome(links, "ok") == ["r", "ok"]
    faults = validate_checkpoint_lineage(records(*links, ("d", None), ("d", "lost")))
    assert [(fault.code, fault.ids) for fault in faults] == [
        ("cycle", ("p", "q")),
        ("duplicate_id", ("d",)),
        ("invalid_parent", ("n",)),
        ("missing_parent", ("x", "gone")),
    ]


def test_a_chain_far_deeper_than_the_stack():
    links = [(str(n), str(n - 1) if n else None) for n in range(50_000)]
    assert outcome(links, "49999") == [name for name, _ in links]


def test_a_record_keeps_and_owns_its_other_fields():
    metadata, tags = {"parent_checkpoint_id": "a"}, ["x"]
    record = CheckpointRecord("b", metadata, global_step=7, tags=tags)
    metadata.clear()
    tags.clear()
    assert record.fields == {"global_step": 7, "tags": ["x"]}
    assert record.metadata == {"parent_checkpoint_id": "a"}
    with pytest.raises(TypeError):
        record.metadata["parent_checkpoint_id"] = "c"


names = st.sampled_from("abcdefgh")


@given(st.lists(st.tuples(names, names | st.sampled_from([None, 3])), max_size=7), names, st.data())
def test_the_order_of_records_changes_no_answer_and_no_error(links, leaf, data):
    shuffled = data.draw(st.permutations(links))
    assert outcome(shuffled, leaf) == outcome(links, leaf)
    first, second = (validate_checkpoint_lineage(records(*order)) for order in (links, shuffled))
    assert list(map(str, first)) == list(map(str, second))
