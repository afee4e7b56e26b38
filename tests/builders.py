"""Small inputs for the library's tests."""

from datetime import UTC, datetime, timedelta

import networkx as nx
import polars as pl
from hypothesis import strategies as st

from pipewhy.lineage import LineageContext, LineageGraph, LineageIndex, Observations

EPOCH = datetime(2025, 1, 1, tzinfo=UTC)
COMPLETE = LineageContext(coverage="complete")
NAMES = ["a", "b", "c", "D", "e", "é", "10", "9"]

edge_lists = st.lists(
    st.tuples(
        st.sampled_from(NAMES),
        st.sampled_from(NAMES),
        st.sampled_from(["copy", "transform", "derived"]),
    ),
    max_size=18,
)


def hour(number):
    return None if number is None else EPOCH + timedelta(hours=number)


def edge_frame(edges):
    """Each edge is `(source, target)` or `(source, target, relation)`."""
    rows = [(*edge, "derived")[:3] for edge in edges]
    return pl.DataFrame(
        [(*row, None, "rule" if row[2] == "transform" else None) for row in rows],
        schema=dict.fromkeys(
            ["source", "target", "relation", "evidence_id", "transform_id"], pl.String
        ),
        orient="row",
    )


def index_of(edges, artifacts=None, context=COMPLETE):
    edges = list(edges)
    if artifacts is None:
        artifacts = {end for edge in edges for end in edge[:2]}
    return LineageIndex(LineageGraph(edge_frame(edges), context, artifacts, [], ["rule"]))


def networkx_of(edges):
    graph = nx.MultiDiGraph()
    graph.add_nodes_from(NAMES)
    graph.add_edges_from(edge[:2] for edge in edges)
    return graph


def seen(checkpoint, contents, at=None, clock="utc"):
    """`contents` maps an artifact to a read status, a fingerprint, or `fingerprint@scheme`."""
    rows = []
    for artifact, content in contents.items():
        read = content not in ("absent", "failed", "not_read")
        fingerprint, _, scheme = content.partition("@")
        rows.append(
            {
                "artifact": artifact,
                "status": "read" if read else content,
                "fingerprint": fingerprint if read else None,
                "scheme": (scheme or "s") if read else None,
                "observed_at": hour(at),
                "clock": clock,
            }
        )
    return Observations(checkpoint, pl.DataFrame(rows))
