"""Columns, their roles and the SQL that makes them."""

from collections import Counter
from collections.abc import Iterator, Sequence

from rich.text import Text

from pipewhy.graph import PipelineGraph
from pipewhy.graph.columns import ANY, ColumnReach, Hop
from pipewhy_tui.text.badges import ROLES, status_badge
from pipewhy_tui.text.lines import Row, guide_of
from pipewhy_tui.text.text import counted, fitted, line, some

_DIFF_STYLES = {"+": "good", "-": "alarm", "@": "accent"}


def name(label: str, column: str | None) -> Text:
    if column is None or column == ANY:
        return line(label, (", its rows" if column is None else ", any column", "muted"))
    return line((f"{label}.", "muted"), column)


def declared_line(row: Row) -> Text:
    if not row["trail"]:
        return line(name(row["label"], row["column"]), style="bold")
    note = line("  ", (row["note"], "muted")) if row["note"] else None
    named = name(row["label"], row["column"])
    return line(guide_of(row["trail"]), " ", named, "  ", ROLES[row["role"]].text, note)


def tree_line(row: Row, width: int) -> Text:
    badge = status_badge(row)
    start = line(guide_of(row["trail"]), badge.text, " ", name(row["label"], row["column"]))
    role = fitted(ROLES[row["role"]].text if row["trail"] else "", 9)
    return line(fitted(start, width - 19), " ", role, (row["observed"], badge.style))


def tally(reach: ColumnReach) -> str:
    counts = Counter(hop.role for hop in reach.columns)
    side = "downstream" if reach.direction == "forward" else "upstream"
    roles = ", ".join(f"{counts[role]:,} {role}" for role in ROLES if counts[role])
    return f"{counted(counts.total(), 'column')} {side}{': ' if roles else ''}{roles}."


def gaps(reach: ColumnReach, lineage: PipelineGraph) -> list[str]:
    """Where the way turns unknown, and why."""
    turns = {
        (hop.via[0] if reach.direction == "reverse" else hop.id, hop.reason)
        for hop in reach.hops.values()
        if hop.via and hop.reason and reach.hops[hop.via].role != "unknown"
    }
    return sorted(f"{lineage.label(where)}: {why}" for where, why in {*turns, *reach.gaps})


def use(row: Row) -> Text:
    """How an exposed artifact uses a column."""
    if not row.get("role"):
        return line()
    named = [column for column in row["columns"] if column != ANY]
    told = some(named) if named else "it reads a table that has it" if not row["has_table"] else ""
    return line(fitted(ROLES[row["role"]].text, 10), (told, "muted"))


def way(hops: Sequence[Hop], lineage: PipelineGraph) -> Iterator[Text]:
    for number, hop in enumerate(hops):
        note = line("  ", (hop.note, "accent")) if hop.note else None
        yield line("→ " if number else "", name(lineage.label(hop.id), hop.column), note)


def diff_line(text: str) -> Text:
    return line((text, _DIFF_STYLES.get(text[:1], "")))
