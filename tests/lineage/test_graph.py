import random

import networkx as nx
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from builders import COMPLETE, NAMES, edge_frame, edge_lists, index_of, networkx_of
from pipewhy.errors import PipewhyError
from pipewhy.lineage import (
    IdArray,
    LineageContext,
    LineageGraph,
    LineageGraphError,
    LineageIndex,
    LineageTree,
    UnknownArtifactError,
    impact,
    reachable,
)
from pipewhy.lineage.frames import compact_constants

nodes = st.sampled_from(NAMES)


@pytest.mark.parametrize(
    ("column", "value", "code"),
    [
        ("relation", "contains", "unknown_relation"),
        ("relation", None, "unknown_relation"),
        ("source", None, "null_endpoint"),
        ("target", "ghost", "unlisted_endpoint"),
        ("evidence_id", "rumour", "unlisted_evidence"),
        ("transform_id", "spell", "unlisted_transform"),
        ("relation", "transform", "missing_transform"),
    ],
)
def test_a_bad_edge_is_named_by_position_and_value(column, value, code):
    edges = edge_frame([("a", "b"), ("b", "a")])
    edges[1, column] = value
    with pytest.raises(LineageGraphError, match="Edge 1") as caught:
        LineageGraph(edges, COMPLETE, ["a", "b"], ["log"], ["rule"])
    assert (caught.value.code, caught.value.position, caught.value.value) == (code, 1, value)


@pytest.mark.parametrize("which", range(3))
def test_a_duplicate_in_an_id_set_is_refused(which):
    sets = [["a"], ["a"], ["a"]]
    sets[which] = ["z", "a", "z", "a"]
    with pytest.raises(LineageGraphError, match="'a' more than once"):
        LineageGraph(edge_frame([]), COMPLETE, *sets)


@given(st.permutations([("a", "z"), ("a", "y"), ("a", "a"), ("a", "x")]))
def test_the_same_bad_edge_is_named_in_any_order(edges):
    with pytest.raises(LineageGraphError) as caught:
        index_of(edges, ["a"])
    assert edges[caught.value.position] == ("a", "x")


def test_the_graph_keeps_the_order_of_its_export_and_cannot_be_changed():
    edges = edge_frame([("b", "c"), ("a", "b")])
    graph = LineageGraph(edges, COMPLETE, ["c", "b", "a"])
    index = LineageIndex(graph)
    edges[0, "target"] = "a"
    graph.edges[0, "target"] = "a"
    graph.artifacts.to_series()[0] = "z"
    assert graph.edges.select("source", "target").rows() == [("b", "c"), ("a", "b")]
    assert graph.artifacts == ["a", "b", "c"]
    for array in (graph.source_codes, index.forward.neighbours, index.reverse.edge_ids):
        with pytest.raises(ValueError):
            array.setflags(write=True)
    with pytest.raises(TypeError):
        reachable(index, "a").ids[0] = "z"


def test_containment_is_never_walked():
    inside = pl.DataFrame({"container": ["schema"], "member": ["t"]})
    graph = LineageGraph(edge_frame([]), COMPLETE, ["schema", "t"], containment=inside)
    assert graph.containment.rows() == [("schema", "t")]
    assert reachable(LineageIndex(graph), "schema").ids == []


def test_results_carry_the_coverage():
    context = LineageContext(coverage="partial", failures=["a schema was denied"])
    index = index_of([("a", "b")], context=context)
    for result in (reachable(index, "a"), impact(index, ["a"])):
        assert (result.coverage, result.failures) == ("partial", ("a schema was denied",))


def test_an_unknown_start_suggests_near_matches():
    index = index_of([("model.shop.orders", "model.shop.customers")])
    with pytest.raises(UnknownArtifactError, match="did you mean 'model.shop.orders'"):
        reachable(index, "ordres")
    with pytest.raises(UnknownArtifactError):
        reachable(index_of([]), "anything")


@pytest.mark.parametrize("options", [{"direction": "up"}, {"relations": ["contains"]}])
def test_a_wrong_option_is_refused(options):
    with pytest.raises(PipewhyError):
        reachable(index_of([("a", "b")]), "a", **options)


@given(edge_lists)
def test_the_adjacency_leads_back_to_each_edge(edges):
    index = index_of(edges, NAMES)
    ids = index.graph.artifacts
    for adjacency, step in ((index.forward, 1), (index.reverse, -1)):
        found = {}
        for code, name in enumerate(ids):
            span = adjacency.span(code)
            for edge, other in zip(
                adjacency.edge_ids[span], adjacency.neighbours[span], strict=True
            ):
                found[edge] = (name, ids[other])[::step]
        assert found == {position: edge[:2] for position, edge in enumerate(edges)}
    assert index.graph.pair_count() == len({edge[:2] for edge in edges})


@given(edge_lists, nodes, st.none() | st.sets(st.sampled_from(["copy", "derived"])), st.booleans())
def test_reach_agrees_with_networkx(edges, start, relations, include_self):
    oracle = networkx_of(e for e in edges if relations is None or e[2] in relations)
    index = index_of(edges, NAMES)
    for direction, walk in (("forward", nx.descendants), ("reverse", nx.ancestors)):
        found = reachable(
            index, start, direction=direction, relations=relations, include_self=include_self
        )
        assert found.ids == sorted(walk(oracle, start) | ({start} if include_self else set()))


@given(edge_lists, st.lists(nodes, max_size=4), st.data())
def test_impact_agrees_with_networkx_in_any_order(edges, starts, data):
    oracle = networkx_of(edges)
    expected = sorted({node for start in starts for node in nx.descendants(oracle, start)})
    shuffled = index_of(data.draw(st.permutations(edges)), data.draw(st.permutations(NAMES)))
    result = impact(shuffled, starts)
    assert result.exposed.rows() == [(node, "unknown") for node in expected]
    assert result.unobserved == len(expected)


@given(edge_lists, nodes)
def test_a_tree_gives_each_descendant_one_home_and_marks_every_other_edge(edges, root):
    oracle = networkx_of(edges)
    tree = LineageTree(index_of(edges, NAMES), root)
    homes, pending = [], [root]
    while pending:
        parent = pending.pop()
        children = tree.children(parent)
        assert children["id"].to_list() == sorted(oracle.successors(parent))
        for child, _, mark, _ in children.rows():
            if mark is None:
                homes.append(child)
                pending.append(child)
                assert len(tree.path_to(child)) == nx.shortest_path_length(oracle, root, child) + 1
            else:
                assert (mark == "cycle") == nx.has_path(oracle, child, parent)
    assert sorted(homes) == sorted(nx.descendants(oracle, root))
    assert tree.size == len(homes)


@pytest.mark.parametrize("count", [0, 5, 1500, 3000])
@pytest.mark.parametrize("shuffled", [False, True])
def test_ids_are_found_by_every_method(count, shuffled):
    known = sorted(f"id{n}" for n in range(0, 6000, 2))
    wanted = sorted(f"id{n}" for n in range(count)) if count < 3000 else list(known)
    if shuffled:
        wanted = [*random.Random(0).sample(wanted, count), None, "zz", ""]
    found = IdArray(pl.Series(known)).encode(pl.Series(wanted, dtype=pl.String))
    assert found.to_list() == list(map({n: k for k, n in enumerate(known)}.get, wanted))


def test_a_lean_frame_is_the_same_frame():
    nearly = ["x"] * 30_000 + ["y"] + ["x"] * 30_000
    frame = pl.DataFrame({"nearly": nearly, "one": "x", "none": pl.Series([None] * len(nearly))})
    frame = frame.cast(pl.String).with_columns(holed=pl.col("nearly").replace("y", None))
    assert (
        compact_constants(frame).equals(frame) and compact_constants(frame).schema == frame.schema
    )
