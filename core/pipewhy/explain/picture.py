"""The lineage around a fault, laid out, with the state of each table."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass

import polars as pl

from pipewhy.compare import Comparison
from pipewhy.explain.explanation import Explanation
from pipewhy.graph import PipelineGraph
from pipewhy.graph.columns import ANY, ColumnGraph, walk
from pipewhy.graph.layers import Edge, Layers, layered
from pipewhy.graph.neighbourhood import neighbourhood


@dataclass(frozen=True)
class Picture:
    """`tables` is sorted by `column` and `row`, and has what `Explanation.rows` has of each.

    It adds the `inputs` and the `readers` that are folded, the column that is `lit`, and whether
    it `has_namesake` in another schema.
    """

    focus: str
    tables: pl.DataFrame
    layers: Layers
    #: For an edge that stands for a longer path, the tables that it leaves out.
    skipped: Mapping[Edge, int]


def default_focus(
    lineage: PipelineGraph, comparison: Comparison | None, explanation: Explanation | None
) -> str | None:
    """The likeliest origin, else the change furthest upstream, else the busiest source."""
    if explanation and explanation.suspects:
        return explanation.suspects[0].id
    if comparison and len(changed := comparison.rows.filter(group="upstream_most")["id"]):
        return str(changed[0])
    sources = lineage.degrees().filter(pl.col("inputs") == pl.col("inputs").min())
    return next(iter(sources.top_k(1, by=["outputs", "id"])["id"]), None)


def picture_of(
    lineage: PipelineGraph,
    focus: str,
    states: pl.DataFrame | None,
    explanation: Explanation | None,
    kept: Collection[str],
    lit: Mapping[str, str],
) -> Picture:
    """`states` has the rows of a comparison or an explanation."""
    suspects = explanation.suspects if explanation else ()
    unusual = [name for each in suspects for name in (each.id, *each.inherited)]
    if states is not None and not explanation:
        unusual = states.filter(pl.col("status").is_in(["changed", "appeared"]))["id"].to_list()
    path = list(explanation.path) if explanation and focus in explanation.path else [focus]
    found = neighbourhood(lineage, focus, [*path, *lit, *unusual], kept)
    layers = layered(found.ids, [edge[:2] for edge in found.edges], found.trunk)
    tables = pl.DataFrame(
        [(name, *layers.places[name], *found.folded[name], lit.get(name)) for name in found.ids],
        {
            "id": pl.String,
            **dict.fromkeys(("column", "row", "inputs", "readers"), pl.Int64),
            "lit": pl.String,
        },
        orient="row",
    )
    known = pl.DataFrame(schema={"id": pl.String, "status": pl.String})
    if states is not None:
        known = states.filter(pl.col("id").is_in(found.ids)).select("id", "^(status|role)$")
    tables = lineage.described(tables).join(known, on="id", how="left")
    return Picture(
        focus,
        tables.with_columns(
            pl.col("status").cast(pl.String).fill_null("unknown"),
            has_namesake=pl.col("label").str.split(".").list.last().is_duplicated(),
        ).sort("column", "row"),
        layers,
        {(source, target): n for source, target, n in found.edges if n},
    )


def column_path(graph: ColumnGraph, table: str, column: str) -> dict[str, str]:
    """For each table that the column's values come from or go to, the first such column."""
    found = {table: column}
    for direction in ("forward", "reverse"):
        for hop in walk(graph, [(table, column)], direction).hops.values():
            if hop.role == "direct" and hop.column not in (None, ANY):
                found.setdefault(hop.id, str(hop.column))
    return found
