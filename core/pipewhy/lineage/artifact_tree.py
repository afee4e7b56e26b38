"""The artifacts downstream or upstream of one artifact, as a tree that expands on demand."""

from collections.abc import Collection

import numpy as np
import polars as pl

from pipewhy.lineage.ids import IdArray
from pipewhy.lineage.index import Direction, LineageIndex


class LineageTree:
    """A tree view of the graph from one artifact, built one level at a time.

    Each artifact is expanded once, on a shortest path from the root. Any other edge to it becomes a
    leaf whose `mark` is `shared`, or `cycle` if that edge is part of a cycle.

    Args:
        index: The graph's index.
        root: The id of the artifact to start from.
        direction: `forward` for downstream, `reverse` for upstream.
        relations: The relations to follow. Defaults to all.
    """

    def __init__(
        self,
        index: LineageIndex,
        root: str,
        direction: Direction = "forward",
        relations: Collection[str] | None = None,
    ) -> None:
        self._index = index
        self._adjacency = index.adjacency(direction, relations)
        order, self._tree_parents = self._adjacency.search(index.graph.artifacts.code(root))
        self.root = root
        self.direction = direction
        #: How many artifacts the root reaches, each counted once.
        self.size = len(order) - 1

    def children(self, artifact_id: str) -> pl.DataFrame:
        """Return an artifact's children, sorted by id. Parallel edges share one row.

        The columns are `id`, `relation`, `mark` and `has_children`.
        """
        graph, adjacency = self._index.graph, self._adjacency
        parent = graph.artifacts.code(artifact_id)
        span = adjacency.span(parent)
        edges = pl.DataFrame(
            {
                "code": adjacency.neighbours[span],
                "relation": graph.relations.gather(adjacency.edge_ids[span]),
            }
        )
        rows = edges.cast({"relation": pl.String}).sort("code")
        if (rows["code"] == rows["code"].shift()).any():
            relations = pl.col("relation").unique().sort().str.join("+")
            rows = rows.group_by("code", maintain_order=True).agg(relations)
        codes = rows["code"].to_numpy()
        is_tree_edge = self._tree_parents[codes] == parent
        marks = np.zeros(len(codes), np.uint8)
        if not is_tree_edge.all():
            components = self._index.components
            marks[~is_tree_edge] = 1 + (components[codes[~is_tree_edge]] == components[parent])
        return rows.select(
            id=graph.artifacts.decode(codes),
            relation="relation",
            mark=pl.Series([None, "shared", "cycle"]).gather(marks),
            has_children=is_tree_edge & (adjacency.offsets[codes + 1] > adjacency.offsets[codes]),
        )

    def members(self) -> IdArray:
        """Return the ids of all artifacts in the tree, except the root."""
        return self._index.graph.artifacts.where(self._tree_parents >= 0)

    def path_to(self, artifact_id: str) -> list[str]:
        """Return the ids from the root to the artifact, or `[]` if it is not in the tree."""
        artifacts = self._index.graph.artifacts
        codes = [artifacts.code(artifact_id)]
        while self._tree_parents[codes[-1]] >= 0:
            codes.append(int(self._tree_parents[codes[-1]]))
        path = artifacts.decode(np.array(codes[::-1])).to_list()
        return path if path[0] == self.root else []

    #: The older name of `path_to`.
    way_to = path_to
