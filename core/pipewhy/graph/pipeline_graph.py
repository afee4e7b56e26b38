"""Merges the declarations of all exports into one graph, and looks up artifacts by name."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import cache, cached_property
from typing import Any

import numpy as np
import polars as pl

from pipewhy.graph import names, stores
from pipewhy.graph.aliases import NONE, Aliases, find_aliases
from pipewhy.graph.declaration import FACT_COLUMNS, Declaration, of_dashboard_kind, overlay
from pipewhy.lineage import LineageContext, LineageGraph, LineageIndex
from pipewhy.lineage.frames import OwnsFrames, hconcat
from pipewhy.lineage.graph import EDGE_COLUMNS, Coverage
from pipewhy.lineage.ids import looked_up
from pipewhy.lineage.index import Direction


class PipelineGraph(OwnsFrames):
    """`artifacts` is sorted by id, as the graph's are, and adds a unique `label` for display."""

    def __init__(self, declarations: Iterable[Declaration], literal: bool = False) -> None:
        """Unless `literal`, the names of one table are joined and explicit lineage is preferred."""
        self.declarations, self.literal = tuple(overlay(declarations)), literal
        self.aliases = NONE if literal else find_aliases(self.declarations)
        parts = [each if literal else _with_preferred_edges(each) for each in self.declarations]
        alone = len(parts) == 1 and self.aliases.rows.is_empty()
        whole = parts[0] if alone else _merge(parts, self.aliases)
        self.context = whole.context
        name = pl.col("name")
        names_it_alone = ~name.is_duplicated() & ~name.is_in(pl.col("id").implode())
        self.artifacts = whole.artifacts.with_columns(
            label=pl.when(name.is_not_null() & names_it_alone).then(name).otherwise("id")
            if whole.artifacts["name"].is_not_null().any()
            else pl.col("id")
        )
        self._whole = whole
        self._facts: dict[str, pl.DataFrame] = {}

    @cached_property
    def graph(self) -> LineageGraph:
        """A capture binds its tables without it."""
        whole = self._whole
        containment = whole.artifacts.select("container", member="id").drop_nulls()
        return LineageGraph.from_codes(
            whole.edges, whole.context, whole.artifacts["id"], containment=containment
        )

    @cached_property
    def index(self) -> LineageIndex:
        return LineageIndex(self.graph)

    def index_with(self, artifact_id: str) -> LineageIndex:
        """The index, or for a table that nothing declares a graph of that table alone."""
        if artifact_id in self.graph.artifacts:
            return self.index
        context = LineageContext(self.context.namespace, coverage="unknown")
        return LineageIndex(LineageGraph(pl.DataFrame(), context, [artifact_id]))

    def artifact(self, artifact_id: str) -> dict[str, Any] | None:
        """The artifact's row, or None if nothing declares it."""
        if artifact_id not in self.graph.artifacts:
            return None
        return self.artifacts.row(self.graph.artifacts.code(artifact_id), named=True)

    def label(self, artifact_id: str) -> str:
        return str((self.artifact(artifact_id) or {}).get("label", artifact_id))

    def neighbours(self, artifact_id: str, direction: Direction) -> list[str]:
        """The ids one edge away in this direction, sorted, without the artifact itself."""
        artifacts = self.graph.artifacts
        if artifact_id not in artifacts:
            return []
        adjacency = self.index.adjacency(direction)
        codes = adjacency.neighbours[adjacency.span(artifacts.code(artifact_id))]
        return sorted(set(artifacts.decode(codes)) - {artifact_id})

    def reached(self, starts: Iterable[str], direction: Direction) -> set[str]:
        """The starts, and every id that is reachable from one of them."""
        found, artifacts = set(starts), self.graph.artifacts
        codes = np.array([artifacts.code(each) for each in found if each in artifacts], np.int32)
        return found.union(artifacts.where(self.index.adjacency(direction).reached_from(codes)))

    def described(self, rows: pl.DataFrame) -> pl.DataFrame:
        """`rows`, in their order, with the `label`, `kind`, `owner` and `has_table` of each id."""
        found = looked_up(self.artifacts["id", "label", "kind", "owner", "has_table"], rows["id"])
        return hconcat(rows.drop(found.columns, strict=False), found).with_columns(
            pl.col("label").fill_null(pl.col("id")), pl.col("has_table").fill_null(True)
        )

    @cached_property
    def table_count(self) -> int:
        """How many artifacts are not dashboards."""
        return int(self.artifacts.select((~of_dashboard_kind()).sum()).item())

    def checkable_edges(self) -> pl.DataFrame:
        """The copy and transform edges, with their `edge_id`."""
        return self.graph.edges_at((self.graph.relations != "derived").arg_true().to_numpy())

    def degrees(self) -> pl.DataFrame:
        """Each `id` with its number of edges in (`inputs`) and out (`outputs`)."""
        graph, count = self.graph, len(self.graph.artifacts)
        return self.artifacts.select("id").with_columns(
            inputs=np.bincount(graph.target_codes, minlength=count),
            outputs=np.bincount(graph.source_codes, minlength=count),
        )

    def facts(self, kind: str) -> pl.DataFrame:
        """The facts of one kind in `FACT_COLUMNS`, from all declarations."""
        if kind not in self._facts:
            found = [each.facts[kind] for each in self.declarations if kind in each.facts]
            frames = pl.DataFrame(schema=FACT_COLUMNS[kind])
            if found:
                ids = (pl.col(name) for name in ("id", "source") if name in frames.columns)
                frames = pl.concat([frames, *found], how="diagonal")
                frames = frames.with_columns(map(self.aliases.applied, ids))
                frames = frames.unique(maintain_order=True)
            self._facts[kind] = frames
        return self._facts[kind].clone()

    @cached_property
    def inferred(self) -> pl.DataFrame:
        """The `source` and `target` pairs that are only inferred from being in the same run."""
        ends = [self.aliases.applied(pl.col(end)) for end in ("source", "target")]
        rows = self.facts("preferred").drop_nulls("source").rename({"id": "target"})
        inferred = (
            rows.select(*ends, "inferred")
            .group_by("source", "target")
            .agg(pl.col("inferred").all())
        )
        inferred = inferred.filter("inferred").drop("inferred")
        for each in self.declarations if inferred.height else ():
            if "preferred" not in each.facts:
                inferred = inferred.join(
                    each.named_edges().select(ends), on=["source", "target"], how="anti"
                )
        return inferred

    def resolve(self, name: str, undeclared: Iterable[str] = ()) -> str:
        """The id that a person means by an id, a table name or a short name."""
        if name in self.graph.artifacts:
            return name
        if joined := self.aliases.rows.filter(alias=name)["id"].to_list():
            return str(joined[0])
        others = pl.DataFrame({"id": pl.Series(list(undeclared), dtype=pl.String)})
        return names.resolve(name, pl.concat([self._names, others], how="diagonal"))

    @cached_property
    def _names(self) -> pl.DataFrame:
        """The artifacts, and a further row for each other name that one of them has."""
        if self.aliases.rows.is_empty():
            return self.artifacts
        joined = self.aliases.rows.select("id", "alias")
        declared = pl.concat(each.artifacts for each in self.declarations)
        own = declared.select("name", "table", alias="id").join(joined, on="alias")
        links = self.facts("symlinks")
        dotted = map(stores.table_name, links["namespace"], links["name"])
        linked = links.select("id", table=pl.Series(dotted, dtype=pl.String))
        others = pl.concat([own, joined.with_columns(table="alias"), linked], how="diagonal")
        others = others.drop("alias").join(self.artifacts["id", "has_table", "label"], on="id")
        return pl.concat([self.artifacts, others], how="diagonal")

    def bind(self, tables: pl.Series) -> pl.DataFrame:
        """For each `table`, every artifact that it `fits`, and the `artifact` if unambiguous."""
        if tables.is_empty() or self.artifacts.is_empty():
            unbound = pl.DataFrame(schema={"artifact": pl.String, "fits": pl.List(pl.String)})
            return unbound.clear(len(tables)).insert_column(
                0, tables.cast(pl.String).alias("table")
            )
        return names.bind(tables, self._names.filter("has_table"))


def _with_preferred_edges(declaration: Declaration) -> Declaration:
    if "preferred" not in declaration.facts:
        return declaration
    rows = declaration.facts["preferred"].drop_nulls("source")
    edges = rows.select("source", "evidence_id", target="id").unique().sort(pl.all())
    artifacts = declaration.artifacts
    if "unlisted" in declaration.facts:
        more = declaration.facts["unlisted"].with_columns(kind=pl.lit("dataset"), table="name")
        artifacts = pl.concat([artifacts, more], how="diagonal")
    return Declaration.of(declaration.origin, declaration.context, artifacts, edges)


@cache
def _nothing_declared() -> Declaration:
    return Declaration.of("", LineageContext(), pl.DataFrame(), pl.DataFrame())


def _merge(declarations: Sequence[Declaration], aliases: Aliases) -> Declaration:
    if not declarations:
        return _nothing_declared()
    artifacts = (
        pl.concat(each.artifacts for each in declarations)
        # Another project's stub of a model has no location, and must not hide the model itself.
        .sort(
            pl.col("id") != aliases.applied(pl.col("id")),
            pl.col("location").is_null(),
            maintain_order=True,
        )
        .with_columns(aliases.applied(pl.col("id")))
        .group_by("id")
        .agg(pl.all().drop_nulls().first())
    )
    # An edge that two exports repeat is one edge, and parallel edges within one export stay.
    repeat = pl.int_range(pl.len()).over(list(EDGE_COLUMNS)).alias("repeat")
    edges = pl.concat(each.named_edges().with_columns(repeat) for each in declarations)
    edges = edges.with_columns(aliases.applied(pl.col(end)) for end in ("source", "target"))
    context = _merged_context([each.context for each in declarations])
    # The merged graph is still complete if the complete exports list every artifact in it.
    complete = [each.artifacts["id"] for each in declarations if each.context.is_complete]
    if complete and context.coverage == "unknown":
        listed = pl.concat(complete).to_frame().select(aliases.applied(pl.col("id")).n_unique())
        context = (
            replace(context, coverage="complete") if listed.item() == artifacts.height else context
        )
    return Declaration.of("", context, artifacts, edges.unique(maintain_order=True))


def _merged_context(contexts: Sequence[LineageContext]) -> LineageContext:
    weakest_first: tuple[Coverage, ...] = ("partial", "unknown", "complete")
    namespaces = sorted({context.namespace for context in contexts} - {"default"})
    return LineageContext(
        namespace="+".join(namespaces) or "default",
        version=", ".join(sorted({context.version for context in contexts} - {""})),
        coverage=min((context.coverage for context in contexts), key=weakest_first.index),
        failures=tuple(sorted({failure for context in contexts for failure in context.failures})),
    )
