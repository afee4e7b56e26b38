"""What is declared downstream or upstream of one artifact."""

from collections.abc import Collection
from dataclasses import dataclass

import numpy as np

from pipewhy.lineage.graph import Coverage
from pipewhy.lineage.ids import IdArray
from pipewhy.lineage.index import Direction, LineageIndex


@dataclass(frozen=True)
class Reachability:
    """Unless `coverage` is complete, the true set may be larger than `ids`."""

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
    """The unique, sorted ids downstream, or with `direction="reverse"` the ancestors.

    The start is among them only with `include_self`, also when it lies on a cycle.
    """
    artifacts, context = index.graph.artifacts, index.graph.context
    start = artifacts.code(artifact_id)
    reached = np.zeros(len(artifacts), np.bool_)
    reached[index.adjacency(direction, relations).met_from(start)] = True
    reached[start] = include_self
    return Reachability(
        artifact_id, direction, artifacts.where(reached), context.coverage, context.failures
    )
