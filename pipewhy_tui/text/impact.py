"""What is exposed downstream of an artifact: `pipewhy impact`."""

import polars as pl
from rich.text import Text

from pipewhy.lineage import Impact, LineageContext
from pipewhy.results import Comparison, PipelineGraph, of_dashboard_kind
from pipewhy_tui.text.checkpoints import pair_title
from pipewhy_tui.text.columns import column_use
from pipewhy_tui.text.coverage import coverage_caveat
from pipewhy_tui.text.formatting import Row, line, some
from pipewhy_tui.text.layout import Lines, heading, listing, name_width, note
from pipewhy_tui.text.lineage_tree import artifact_line


def exposure_counts(exposed: pl.DataFrame, *, is_compared: bool = True) -> str:
    """`11 downstream (9 changed, 2 unknown)`. Only a comparison has such counts."""
    if exposed.is_empty():
        return "nothing is declared downstream"
    if not is_compared:
        return f"{exposed.height:,} downstream"
    counts = dict(exposed["observed"].value_counts().iter_rows())
    parts = [
        f"{counts[key]:,} {key}" for key in ("changed", "unchanged", "unknown") if key in counts
    ]
    return f"{exposed.height:,} downstream ({', '.join(parts)})"


def dashboards(exposed: pl.DataFrame) -> pl.DataFrame:
    return exposed.filter(of_dashboard_kind())


def what_is_exposed(
    label: str, exposed: pl.DataFrame, context: LineageContext, *, is_compared: bool
) -> Text:
    named = with_owners(dashboards(exposed), 2)
    return line(
        ("↓ ", "accent"),
        (label, "bold"),
        f": {exposure_counts(exposed, is_compared=is_compared)}. ",
        line("Seen in ", (named, "bold"), ". ") if named else None,
        (coverage_caveat(context.coverage), "doubt"),
    )


def with_owners(rows: pl.DataFrame, most: int = 3) -> str:
    """`a (Finance), b and 4 more`."""
    shown = rows.head(most)["label", "owner"].iter_rows()
    names = [f"{label} ({owner})" if owner else label for label, owner in shown]
    return some(names, rows.height, most)


def impact_output(
    found: Impact, lineage: PipelineGraph, comparison: Comparison | None, width: int
) -> Lines:
    starts = some([lineage.label(start) for start in found.starts[:4]], len(found.starts))
    rows = lineage.described(found.exposed).sort("has_table", "observed", "label")
    sharing = rows.filter(pl.col("role").is_null()) if "role" in rows.columns else rows.clear()
    rows = rows.join(sharing, on="id", how="anti", maintain_order="left")
    summary = line((starts, "bold"), ": ", exposure_counts(rows))
    yield pair_title(comparison, summary) if comparison else summary
    room = min(width, name_width(pl.concat([rows, sharing])["label"], width) + 16)

    def row_line(row: Row) -> Text:
        owner = line("  ", (row["owner"], "muted")) if row["owner"] else None
        return line(artifact_line(row, room), owner, "  ", column_use(row))

    if rows.height:
        yield line()
    yield from listing(rows, row_line)
    if sharing.height:
        yield line()
        yield heading("Downstream of its table, and not of this column", sharing.height)
        yield from listing(sharing, row_line)
    if not comparison and rows.height:
        yield note("Without two checkpoints to compare, whether they changed is unknown.")
    if caveat := coverage_caveat(found.coverage):
        yield line((caveat, "doubt"))
