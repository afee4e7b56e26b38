"""The source and the target of an edge, as they were observed at one checkpoint."""

from dataclasses import dataclass
from typing import Self

from pipewhy.lineage.check_result import CheckResult, Content, Outcome, Reason
from pipewhy.lineage.graph import Edge, LineageGraph
from pipewhy.lineage.observations import Observations, Snapshot


@dataclass(frozen=True)
class EdgeSnapshots:
    """An edge with the snapshots of its two ends. An end that was not read has None."""

    edge: Edge
    source: Snapshot | None
    target: Snapshot | None

    @classmethod
    def of(cls, graph: LineageGraph, observations: Observations, edge_id: int) -> Self:
        edge = graph.edge(edge_id)
        return cls(edge, observations.snapshot(edge.source), observations.snapshot(edge.target))

    @property
    def content(self) -> Content:
        if not self.source or not self.target or self.source.scheme != self.target.scheme:
            return "unknown"
        return "same" if self.source.fingerprint == self.target.fingerprint else "different"

    def unread(self) -> list[Reason]:
        return [
            Reason(f"{side}_not_read", f"The {side} was not read at this checkpoint.")
            for side, snapshot in (("source", self.source), ("target", self.target))
            if snapshot is None
        ]

    def other_relation(self, wanted: str) -> CheckResult:
        message = f"The edge is declared as {self.edge.relation}, not as {wanted}."
        return self.result("unsupported", Reason("other_relation", message))

    def result(self, outcome: Outcome, *reasons: Reason) -> CheckResult:
        edge = self.edge
        return CheckResult(edge.id, edge.source, edge.target, self.content, outcome, reasons)
