"""Finds all artifacts downstream or upstream of one artifact."""

from collections.abc import Collection
from dataclasses import dataclass

import numpy as np

from pipewhy.lineage.graph import Coverage
from pipewhy.lineage.ids import IdArray
from pipewhy.lineage.index import Direction, LineageIndex


@dataclass(frozen=True)
class Reachability:
    """The result of `reachable`: the sorted `ids` that `start` reaches in `direction`.

    `coverage` and `failures` are the graph's. Unless it is complete, `ids` may be missing some.
    """

    start: str
    direction: Direction
    ids: IdArray
    coverage: Coverage
    failures: tuple[str, ...]


def reachable(
    index: LineageIndex,
    artifact_id: str,
    *,
    direction: Direction = "forward",
    relations: Collection[str] | None = None,
    include_self: bool = False,
) -> Reachability:
    """Return a `Reachability` with the artifacts downstream or upstream of one artifact.

    Args:
        index: The graph's index.
        artifact_id: Where to start. An unknown id raises `UnknownArtifactError`.
        direction: `forward` for downstream, `reverse` for upstream.
        relations: The relations to follow. Defaults to all.
        include_self: Include the start. Otherwise it is left out, even if it is on a cycle.
    """
    artifacts, context = index.graph.artifacts, index.graph.context
    start = artifacts.code(artifact_id)
    reached = np.zeros(len(artifacts), np.bool_)
    reached[index.adjacency(direction, relations).met_from(start)] = True
    reached[start] = include_self
    return Reachability(
        artifact_id, direction, artifacts.where(reached), context.coverage, context.failures
    )
