"""The lineage that plain edges and artifacts declare."""

from collections.abc import Sequence

import polars as pl

from pipewhy.exports.plain.columns import COLUMN_EDGE
from pipewhy.exports.plain.table import PlainTable, error_at, stack, text_columns
from pipewhy.graph.declaration import COLUMN_ROLES, Declaration, of_dashboard_kind
from pipewhy.lineage import LineageContext, LineageGraphError
from pipewhy.lineage.frames import TEXT, conform


def declaration(edges: Sequence[PlainTable], artifacts: Sequence[PlainTable]) -> Declaration:
    """Without a list of artifacts, the edges' endpoints stand in and coverage is unknown."""
    tables = [*edges, *artifacts]
    edge_rows = stack([text_columns(table, "source", "target") for table in edges], "edges")
    edge_rows, facts = _split_column_edges(edge_rows, edges)
    edge_rows = edge_rows.with_columns(pl.col("relation").str.strip_chars().str.to_lowercase())
    if artifacts:
        artifact_rows = stack([text_columns(table, "id") for table in artifacts], "artifacts")
        repeated = artifact_rows.filter(~pl.col("id").is_first_distinct()).sort("id")
        if repeated.height:
            cause = f"the artifact {repeated['id'][0]!r} is listed more than once"
            raise error_at(repeated, 0, artifacts, "duplicate_id", cause)
        artifact_rows = artifact_rows.with_columns(has_table=~of_dashboard_kind())
    else:
        ends = pl.concat([edge_rows["source"], edge_rows["target"]])
        artifact_rows = ends.unique().to_frame("id")
    origin = "plain:" + ", ".join(sorted(str(table.path.resolve()) for table in edges or tables))
    context = LineageContext(coverage="complete" if edges and artifacts else "unknown")
    try:
        return Declaration.of(origin, context, artifact_rows, edge_rows, facts)
    except LineageGraphError as error:
        cause = f"the edge {error.cause}"
        raise error_at(edge_rows, error.position or 0, edges, error.code, cause) from None


def _split_column_edges(
    rows: pl.DataFrame, tables: Sequence[PlainTable]
) -> tuple[pl.DataFrame, dict[str, pl.DataFrame]]:
    """Table edges and column edges. A column edge implies its table edge, if that is missing."""
    if not {"source_column", "target_column"} & set(rows.columns):
        return rows, {}
    rows = conform(rows, dict.fromkeys(COLUMN_EDGE, TEXT), required=(), what="edges")
    source, target = pl.col("source_column"), pl.col("target_column")
    stated = pl.col("role").str.strip_chars().str.to_lowercase()
    usual = pl.when(target.is_null()).then(pl.lit("indirect")).otherwise(pl.lit("direct"))
    role = pl.when(source == "*").then(pl.lit("unknown")).otherwise(pl.coalesce(stated, usual))
    columns = rows.filter(source.is_not_null() | target.is_not_null())
    for is_bad, cause in (
        (source.is_null(), "it has a target_column and no source_column"),
        (~stated.is_in(COLUMN_ROLES), "its role is not direct, indirect or unknown"),
    ):
        if (bad_rows := columns.filter(is_bad)).height:
            raise error_at(bad_rows, 0, tables, "invalid_column_edge", cause)
    pair, plain = ["source", "target"], rows.filter(source.is_null())
    added = columns.unique(pair, keep="first", maintain_order=True).join(plain, on=pair, how="anti")
    fact = columns.select(
        id="target",
        column=target,
        source="source",
        source_column=source,
        role=role,
        note="expression",
    )
    return pl.concat([plain, added]), {
        "column_edges": fact.unique().sort(pl.all())
    } if fact.height else {}
