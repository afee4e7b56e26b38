"""Which columns changed between two checkpoints, and column lineage as rows for display."""

from collections import defaultdict
from collections.abc import Callable, Mapping
from functools import cache

import polars as pl

from pipewhy.compare.comparison import Comparison
from pipewhy.graph import PipelineGraph
from pipewhy.graph.columns import ANY, ROLES, ColumnReach, Hop
from pipewhy.graph.columns.walk import Node
from pipewhy.metrics.profile import ColumnProfile

_HOP_COLUMNS = dict.fromkeys(("id", "column", "role", "note", "reason", "observed"), pl.String)


def observed_columns(comparison: Comparison | None) -> Callable[[str, str | None], str]:
    """Return a function from (artifact, column) to `changed`, `unchanged` or `unknown`.

    A column of None asks about the table's set of rows. A column's hash ignores float noise, and
    values that only moved between rows.
    """

    @cache
    def sides(artifact_id: str) -> list[Mapping[str, ColumnProfile]]:
        found = comparison.profiles(artifact_id) if comparison else ()
        return [each.columns for each in found]

    def observed(artifact_id: str, column: str | None) -> str:
        row = comparison.row(artifact_id) if comparison else None
        if row is None or row["status"] in ("unknown", "incomparable"):
            return "unknown"
        if row["status"] != "changed":
            return "unchanged" if row["status"] == "unchanged" else "changed"
        if column is None or column == ANY or len(sides(artifact_id)) < 2:
            return "changed" if row["before_rows"] != row["after_rows"] else "unknown"
        old, new = (
            (found := each.get(column)) and (found.digest, found.nulls)
            for each in sides(artifact_id)
        )
        return "changed" if old != new else "unchanged" if new else "unknown"

    return observed


def column_tree(
    reach: ColumnReach, lineage: PipelineGraph, comparison: Comparison | None
) -> pl.DataFrame:
    """One row for each column reached, under its most certain path. See `TreeRows` for `trail`."""
    children: defaultdict[Node | None, list[Hop]] = defaultdict(list)
    shown = {hop.id for hop in reach.hops.values() if hop.column is not None}
    for hop in reversed(list(reach.hops.values())):
        # Every column depends on its table's rows, so that step alone is not worth a line.
        if hop.column is not None or hop.id not in shown or children[hop.id, None]:
            children[hop.via].insert(0, hop)
    observed, rows = observed_columns(comparison), []
    pending = [(hop, "") for hop in reversed(children[None])]
    while pending:
        hop, trail = pending.pop()
        node = (hop.id, hop.column)
        rows.append((*node, hop.role, hop.note, hop.reason, observed(*node), trail))
        below = sorted(
            children[node], key=lambda each: (ROLES.index(each.role), each.column is None)
        )
        pending += [(each, trail + "01"[n > 0]) for n, each in enumerate(reversed(below))]
    return lineage.described(pl.DataFrame(rows, {**_HOP_COLUMNS, "trail": pl.String}, orient="row"))


def with_column_use(exposed: pl.DataFrame, reach: ColumnReach) -> pl.DataFrame:
    """Add each artifact's reached `columns` and their most certain `role`, or null for none."""
    hops = defaultdict(list)
    for hop in reach.columns:
        hops[hop.id].append(hop)
    used = [
        (
            name,
            min((hop.role for hop in found), key=ROLES.index),
            [hop.column for hop in sorted(found, key=lambda hop: ROLES.index(hop.role))],
        )
        for name, found in hops.items()
    ]
    schema = {"id": pl.String(), "role": pl.String(), "columns": pl.List(pl.String)}
    rows = pl.DataFrame(used, schema, orient="row")
    return exposed.join(rows, on="id", how="left", maintain_order="left")
