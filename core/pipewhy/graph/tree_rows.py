"""The visible rows of a lineage tree, for display. Collapsed branches are not computed."""

from collections import deque
from collections.abc import Collection
from functools import cache

import polars as pl

from pipewhy.graph import PipelineGraph
from pipewhy.lineage import Divergence, LineageTree
from pipewhy.lineage.downstream_impact import with_observed


class TreeRows:
    def __init__(
        self, tree: LineageTree, lineage: PipelineGraph, divergence: Divergence | None
    ) -> None:
        self.tree = tree
        self._lineage = lineage
        self._divergence = divergence
        self._children = cache(tree.children)

    def opening(self, lines: int) -> frozenset[str]:
        """The ids to expand, level by level, to fill about this many lines."""
        opened: set[str] = set()
        pending = deque([self.tree.root])
        while pending and lines > 0:
            children = self._children(parent := pending.popleft())
            if opened and children.height > lines:
                continue
            opened.add(parent)
            lines -= children.height
            pending.extend(children.filter("has_children")["id"].head(max(lines, 0)))
        return frozenset(opened)

    def lines(self, opened: Collection[str]) -> pl.DataFrame:
        """The visible rows in display order, with labels, `observed`, `parent` and `is_open`.

        `trail` has a character for each level down to the row: `1` where a sibling follows at that
        level, and `0` where none does.
        """
        root = self.tree.root
        top = (
            self._children(root)
            .clear(1)
            .with_columns(
                id=pl.lit(root), has_children=self.tree.size > 0 or self._children(root).height > 0
            )
        )
        is_open = pl.col("has_children") & pl.col("id").is_in(list(opened))
        top = top.with_columns(parent=pl.lit(None, pl.String), trail=pl.lit(""), is_open=is_open)
        pieces, pending = [], [top]
        while pending:
            rows = pending.pop()
            if not rows["is_open"].any():
                pieces.append(rows)
                continue
            first = rows["is_open"].arg_true()[0]
            parent, trail = rows["id"][first], rows["trail"][first]
            follows = (pl.int_range(pl.len()) < pl.len() - 1).cast(pl.Int8).cast(pl.String)
            children = self._children(parent).with_columns(
                parent=pl.lit(parent), trail=pl.lit(trail) + follows, is_open=is_open
            )
            pieces.append(rows.head(first + 1))
            pending += [rows.slice(first + 1), children]
        ends = ("parent", "id") if self.tree.direction == "forward" else ("id", "parent")
        inferred = self._lineage.inferred.select(
            pl.col("source").alias(ends[0]), pl.col("target").alias(ends[1]), inferred=True
        )
        rows = pl.concat(pieces).join(inferred, on=list(ends), how="left", maintain_order="left")
        return self.described(rows)

    def members(self) -> pl.DataFrame:
        """Every artifact that the root reaches, once each, with labels and `observed`."""
        return self.described(self.tree.members().to_series().to_frame())

    def described(self, rows: pl.DataFrame) -> pl.DataFrame:
        return self._lineage.described(with_observed(rows, self._divergence))
