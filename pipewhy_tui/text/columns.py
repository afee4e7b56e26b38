"""Column lineage: the column tree and `pipewhy reach --column`."""

from collections import Counter
from collections.abc import Iterator, Sequence

from rich.text import Text

from pipewhy.investigation import Investigation
from pipewhy.results import ANY, ColumnReach, Hop, PipelineGraph
from pipewhy_tui.text.badges import ROLES, legend, status_badge
from pipewhy_tui.text.coverage import coverage_caveat
from pipewhy_tui.text.formatting import Row, counted, fitted, line, some
from pipewhy_tui.text.layout import Lines, listing
from pipewhy_tui.text.lineage_tree import tree_guide

_MOST_GAPS = 10


def column_name(label: str, column: str | None) -> Text:
    if column is None or column == ANY:
        return line(label, (", its rows" if column is None else ", any column", "muted"))
    return line((f"{label}.", "muted"), column)


def declared_column_line(row: Row) -> Text:
    if not row["trail"]:
        return line(column_name(row["label"], row["column"]), style="bold")
    note = line("  ", (row["note"], "muted")) if row["note"] else None
    named = column_name(row["label"], row["column"])
    return line(tree_guide(row["trail"]), " ", named, "  ", ROLES[row["role"]].text, note)


def column_tree_line(row: Row, width: int) -> Text:
    badge = status_badge(row)
    start = line(
        tree_guide(row["trail"]), badge.text, " ", column_name(row["label"], row["column"])
    )
    role = fitted(ROLES[row["role"]].text if row["trail"] else "", 9)
    return line(fitted(start, width - 19), " ", role, (row["observed"], badge.style))


def column_counts(reach: ColumnReach) -> str:
    counts = Counter(hop.role for hop in reach.columns)
    side = "downstream" if reach.direction == "forward" else "upstream"
    roles = ", ".join(f"{counts[role]:,} {role}" for role in ROLES if counts[role])
    return f"{counted(counts.total(), 'column')} {side}{': ' if roles else ''}{roles}."


def column_gaps(reach: ColumnReach, lineage: PipelineGraph) -> list[str]:
    """Each table at which the column lineage becomes unknown, with the reason."""
    turns = {
        (hop.via[0] if reach.direction == "reverse" else hop.id, hop.reason)
        for hop in reach.hops.values()
        if hop.via and hop.reason and reach.hops[hop.via].role != "unknown"
    }
    return sorted(f"{lineage.label(where)}: {why}" for where, why in {*turns, *reach.gaps})


def column_use(row: Row) -> Text:
    """How an exposed artifact uses a column."""
    if not row.get("role"):
        return line()
    named = [column for column in row["columns"] if column != ANY]
    message = (
        some(named) if named else "it reads a table that has it" if not row["has_table"] else ""
    )
    return line(fitted(ROLES[row["role"]].text, 10), (message, "muted"))


def column_path_lines(hops: Sequence[Hop], lineage: PipelineGraph) -> Iterator[Text]:
    for number, hop in enumerate(hops):
        note = line("  ", (hop.note, "accent")) if hop.note else None
        yield line("→ " if number else "", column_name(lineage.label(hop.id), hop.column), note)


def reach_column_output(
    investigation: Investigation, found: ColumnReach, include_self: bool, width: int
) -> Lines:
    lineage = investigation.lineage()
    rows = investigation.column_tree(found)
    yield from listing(rows, lambda row: fitted(declared_column_line(row), width))
    yield line()
    yield line(column_counts(found), " ", (coverage_caveat(lineage.context.coverage), "doubt"))
    yield from (line((gap, "doubt")) for gap in column_gaps(found, lineage)[:_MOST_GAPS])
    yield from legend([badge for role, badge in ROLES.items() if role in rows["role"]])
