"""Counts of the loaded artifacts, edges and checkpoints, for `pipewhy info`."""

from dataclasses import dataclass

from pipewhy.graph import PipelineGraph
from pipewhy.lineage.graph import Coverage
from pipewhy.lineage.timeline import Timeline


@dataclass(frozen=True)
class Info:
    """`artifacts` counts those that are declared, and the `undeclared` that were only observed."""

    namespace: str
    artifacts: int
    undeclared: int
    edges: int
    pairs: int
    checkpoints: int
    newest: str | None
    coverage: Coverage
    failures: tuple[str, ...]
    checkpoint_faults: tuple[str, ...]
    #: How many names were joined to another, and the matches that were too doubtful to join.
    aliases: int
    doubts: tuple[str, ...]
    #: How many source-target pairs are inferred: the same run read the source and wrote the target.
    inferred: int


def overview(
    lineage: PipelineGraph, timeline: Timeline, newest: str | None, undeclared: int
) -> Info:
    graph, context = lineage.graph, lineage.context
    return Info(
        context.namespace,
        len(graph.artifacts) + undeclared,
        undeclared,
        graph.edge_count,
        graph.pair_count(),
        len(timeline),
        newest,
        context.coverage,
        context.failures,
        tuple(fault.message for fault in timeline.links.faults()),
        lineage.aliases.rows.height,
        lineage.aliases.doubts,
        lineage.inferred.height,
    )
