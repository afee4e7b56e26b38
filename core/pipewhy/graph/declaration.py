"""`Declaration`: one export's artifacts and edges, as readers return and workspaces store them."""

import json
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Self

import polars as pl

from pipewhy.lineage.frames import INSTANT, TEXT, Columns, OwnsFrames, conform, sorted_by
from pipewhy.lineage.graph import EDGE_COLUMNS, LineageContext, LineageGraph, compact

ARTIFACT_COLUMNS: Columns = {
    "id": TEXT,
    "kind": TEXT,
    # What people call it, where that is shorter than the id.
    "name": TEXT,
    # The dotted name of its table, without quotes, where that is not the id.
    "table": TEXT,
    # False for what can never be read, such as a dashboard or an ephemeral model.
    "has_table": pl.Boolean(),
    "container": TEXT,
    "owner": TEXT,
    "materialized": TEXT,
    "description": TEXT,
    "location": TEXT,
}

#: The kinds of artifact that people look at, and that have no table of their own.
DASHBOARD_KINDS = ("exposure", "dashboard", "report")

#: The statuses of a run or a test that did not succeed.
FAILED_STATUSES = ("error", "fail", "aborted", "runtime error", "partial success")

#: Appended to the `job` of results that come from a different dbt invocation than their manifest.
OTHER_INVOCATION = ", in another invocation"

#: The roles of a column edge, from most to least certain.
COLUMN_ROLES = ("direct", "indirect", "unknown")
_COLUMN_EDGE = dict.fromkeys(("id", "column", "source", "source_column", "role", "note"), TEXT)

#: Facts: the metadata that an export may have about its artifacts. No fact is based on table
#: content.
FACT_COLUMNS: Mapping[str, Columns] = {
    "build": {"id": TEXT, "adapter": TEXT, "invocation": TEXT, "at": INSTANT},
    "code": {"id": TEXT, "digest": TEXT, "text": TEXT},
    # Column edges into `id`: from a plain export, from events, and parsed from its SQL.
    "column_edges": _COLUMN_EDGE,
    "event_columns": _COLUMN_EDGE,
    "parsed_columns": {**_COLUMN_EDGE, "key": TEXT},
    # The columns that dbt uses to merge rows into an incremental model or a snapshot.
    "kept_by": {"id": TEXT, "setting": TEXT, "column": TEXT},
    "columns": {"id": TEXT, "column": TEXT, "type": TEXT},
    "compiled": {"id": TEXT, "digest": TEXT, "text": TEXT},
    "freshness": {"id": TEXT, "status": TEXT, "loaded_at": INSTANT, "checked_at": INSTANT},
    # How dbt builds an incremental model, and whether its config forbids a full refresh.
    "increments": {"id": TEXT, "strategy": TEXT, "is_protected": pl.Boolean()},
    # The macros that `id` calls, directly or not, apart from dbt's own; and each macro's SQL.
    "macro_calls": {"id": TEXT, "macro": TEXT},
    "macros": {"id": TEXT, "file": TEXT, "text": TEXT},
    # The dbt variables that some SQL reads, by name.
    "variables": {"id": TEXT, "value": TEXT},
    # The names of those that dbt's last run was given with `--vars`.
    "given_variables": {"id": TEXT},
    "keys": {"id": TEXT, "columns": pl.List(TEXT), "basis": TEXT},
    # dbt's generic tests. `values` are the accepted ones, and `field` of `to` is the related key.
    "rules": {
        "id": TEXT,
        "test": TEXT,
        "rule": TEXT,
        "severity": TEXT,
        "columns": pl.List(TEXT),
        "values": pl.List(TEXT),
        "to": TEXT,
        "field": TEXT,
    },
    # Each resource of a dbt manifest, tests and metrics too, as a `dbt_selectors.Resource`.
    "resources": {"id": TEXT, "json": TEXT},
    "runs": {
        "id": TEXT,
        "job": TEXT,
        "status": TEXT,
        "started_at": INSTANT,
        "ended_at": INSTANT,
        "batch": TEXT,
        "written": pl.Int64(),
        "action": TEXT,
    },
    # The tables that dbt's last building command, which is `invocation`, did not select.
    "selection": {"id": TEXT, "invocation": TEXT},
    "settings": {"id": TEXT, "json": TEXT},
    "sizes": {"id": TEXT, "rows": pl.Int64(), "at": INSTANT},
    "symlinks": {"id": TEXT, "namespace": TEXT, "name": TEXT},
    # The columns that say when a row arrived or happened, the best first.
    "time_columns": {"id": TEXT, "column": TEXT},
    # How old a source's newest row may be before dbt calls that an error.
    "freshness_limits": {"id": TEXT, "seconds": pl.Int64()},
    "tags": {"id": TEXT, "tag": TEXT},
    # Datasets that only a lineage facet names.
    "unlisted": {"id": TEXT, "container": TEXT, "name": TEXT},
    "versions": {"id": TEXT, "version": TEXT, "at": INSTANT},
    # The edges into `id` to use unless `--literal` is given. A row with a null source is not an
    # edge.
    "preferred": {"id": TEXT, "source": TEXT, "evidence_id": TEXT, "inferred": pl.Boolean()},
    "tests": {"id": TEXT, "test": TEXT, "status": TEXT, "failures": pl.Int64(), "at": INSTANT},
}


def fact_frames(**rows: Iterable[tuple[Any, ...]]) -> dict[str, pl.DataFrame]:
    """Each kind of fact that has rows, as a sorted frame."""
    return {
        kind: _frame(found, FACT_COLUMNS[kind]).sort("id", maintain_order=True)
        for kind, each in rows.items()
        if (found := list(each))
    }


def _frame(rows: Sequence[tuple[Any, ...]], schema: Columns) -> pl.DataFrame:
    """polars would make a series of every cell that is a list, which JSON avoids."""
    lists = {name: dtype for name, dtype in schema.items() if isinstance(dtype, pl.List)}
    if lists:
        columns = zip(schema, zip(*rows, strict=True), strict=True)
        spelled = (map(json.dumps, cells) if name in lists else cells for name, cells in columns)
        rows = list(zip(*spelled, strict=True))
    frame = pl.DataFrame(rows, {**schema, **dict.fromkeys(lists, TEXT)}, orient="row")
    return frame.with_columns(pl.col(name).str.json_decode(dtype) for name, dtype in lists.items())


@dataclass(frozen=True, eq=False)
class Declaration(OwnsFrames):
    """`artifacts` is sorted by id, and the ends of `edges` are positions in it.

    `origin` says what is being described, such as one dbt project. A later declaration of the
    same origin replaces an earlier one, and those of different origins add up.
    """

    origin: str
    context: LineageContext
    artifacts: pl.DataFrame
    edges: pl.DataFrame
    facts: Mapping[str, pl.DataFrame] = field(default_factory=dict)

    @classmethod
    def of(
        cls,
        origin: str,
        context: LineageContext,
        artifacts: pl.DataFrame,
        edges: pl.DataFrame,
        facts: Mapping[str, pl.DataFrame] | None = None,
    ) -> Self:
        """Validate edges between artifact ids, and store their ends as positions."""
        artifacts = conform(artifacts, ARTIFACT_COLUMNS, required=["id"], what="artifacts")
        artifacts = sorted_by(artifacts[list(ARTIFACT_COLUMNS)], "id")
        edges = conform(edges, EDGE_COLUMNS, required=["source", "target"], what="edges")
        edges = edges.with_columns(pl.col("relation").fill_null("derived"))[list(EDGE_COLUMNS)]
        evidence, transforms = (
            edges[name].drop_nulls().unique() for name in ("evidence_id", "transform_id")
        )
        graph = LineageGraph(edges, context, artifacts["id"], evidence, transforms)
        return cls(
            origin,
            context,
            artifacts.with_columns(pl.col("has_table").fill_null(True)),
            compact(edges.with_columns(source=graph.source_codes, target=graph.target_codes)),
            facts or {},
        )

    def named_edges(self) -> pl.DataFrame:
        ids, edges = self.artifacts["id"], self.edges
        return edges.with_columns(
            pl.exclude("source", "target").cast(TEXT),
            source=ids.gather(edges["source"]),
            target=ids.gather(edges["target"]),
        )


def overlay(*layers: Iterable[Declaration]) -> list[Declaration]:
    """The last declaration of each origin, sorted by origin."""
    latest = {declaration.origin: declaration for layer in layers for declaration in layer}
    return [latest[origin] for origin in sorted(latest)]


def is_dashboard(kind: str | None) -> bool:
    return (kind or "").lower() in DASHBOARD_KINDS


def of_dashboard_kind() -> pl.Expr:
    """`is_dashboard` of the column `kind`."""
    return pl.col("kind").str.to_lowercase().is_in(DASHBOARD_KINDS).fill_null(False)
