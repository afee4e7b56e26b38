"""Checks that the target of a copy edge has the same content as its source."""

from collections.abc import Iterable

from pipewhy.lineage.check_result import CheckResult, Reason
from pipewhy.lineage.checks.edge_observations import EdgeSnapshots
from pipewhy.lineage.graph import LineageGraph
from pipewhy.lineage.observations import Evidence, Observations


def check_copy(
    graph: LineageGraph,
    observations: Observations,
    edge_id: int,
    evidence: Evidence | Iterable[Evidence] | None = None,
) -> CheckResult:
    """Compare the fingerprints at both ends of a `copy` edge, and return a `CheckResult`.

    Args:
        graph: The graph that has the edge.
        observations: What was read at one checkpoint.
        edge_id: The edge's position in the graph.
        evidence: Shows that the observed target was copied from the observed source. Without it the
            outcome is `unknown`, because the tables may have been read at different times.
    """
    selected = [evidence] if isinstance(evidence, Evidence) else list(evidence or ())
    return evaluate_copy(EdgeSnapshots.of(graph, observations, edge_id), selected)


def evaluate_copy(ends: EdgeSnapshots, evidence: Iterable[Evidence]) -> CheckResult:
    edge = ends.edge
    if edge.relation != "copy":
        return ends.other_relation("a copy")
    if unread := ends.unread():
        return ends.result("unknown", *unread)
    if ends.content == "unknown":
        message = "The two fingerprints are of different schemes, and cannot be compared."
        return ends.result("unknown", Reason("schemes_differ", message))
    own = [e for e in evidence if e.edge_id == edge.id or e.evidence_id == edge.evidence_id]
    if not own:
        message = "No evidence binds this edge to the two snapshots that were observed."
        return ends.result("unknown", Reason("no_evidence", message))
    if not any((each.source, each.target) == (ends.source, ends.target) for each in own):
        message = "The edge's evidence is of other snapshots than those that were observed."
        return ends.result("unknown", Reason("evidence_mismatch", message))
    if ends.content == "same":
        return ends.result("pass")
    return ends.result("fail", Reason("content_differs", "The copy differs from its source."))
