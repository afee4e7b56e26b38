"""The tree below or above an artifact: the Downstream pane and `pipewhy reach`."""

from rich.text import Text

from pipewhy.investigation import Investigation
from pipewhy.lineage import Reachability
from pipewhy_tui.text.badges import MARKS, STATUS, status_badge
from pipewhy_tui.text.coverage import coverage_caveat
from pipewhy_tui.text.formatting import Row, counted, fitted, line, shortened
from pipewhy_tui.text.layout import MOST_LINES, Lines, listing

_DEEPEST_GUIDE = 10


def tree_line(row: Row, width: int) -> Text:
    return artifact_line(row, width, tree_guide(row["trail"]), *_edge_notes(row))


def declared_tree_line(row: Row) -> Text:
    """A row for `pipewhy reach`: the full name, and no observed status."""
    kind = None if row["has_table"] else line((_without_table(row), "muted"))
    notes = (line("  ", note) for note in (kind, *_edge_notes(row)) if note)
    name = (row["label"], "muted" if row["mark"] else "")
    return line(tree_guide(row["trail"]), " " if row["trail"] else "", name, *notes)


def tree_guide(trail: str) -> Text:
    guide = "".join("│ " if level == "1" else "  " for level in trail[-_DEEPEST_GUIDE:-1])
    if len(trail) > _DEEPEST_GUIDE:
        guide = f"{len(trail)}…".ljust(6) + guide[6:]
    if trail:
        guide += "├─" if trail[-1] == "1" else "└─"
    return line((guide, "muted"))


def _edge_notes(row: Row) -> list[Text | None]:
    return [
        line((row["relation"], "accent")) if row["relation"] not in (None, "derived") else None,
        MARKS["inferred"].text if row["inferred"] else None,
        MARKS[row["mark"]].text if row["mark"] else None,
        line(("▸ more", "accent")) if row["has_children"] and not row["is_open"] else None,
    ]


def artifact_line(row: Row, width: int, start: Text | None = None, *notes: Text | None) -> Text:
    """The glyph, the name and any notes, with the observed status at the right."""
    badge = status_badge(row)
    observed = row["observed"] if row["has_table"] else _without_table(row)
    is_unusual = badge in (STATUS["unusual"], STATUS["inherited"])
    end = line(("unusual" if is_unusual else observed, badge.style))
    start = line(start, badge.text, " ")
    noted = line(*(line("  ", note) for note in notes if note))
    room = width - start.cell_len - end.cell_len - 1
    label = shortened(row["label"], max(room - noted.cell_len, room // 2, 4))
    style = "muted" if row.get("mark") else "" if row["has_table"] else "bold"
    return line(start, fitted(line((label, style), noted), room), " ", end)


def _without_table(row: Row) -> str:
    return "ephemeral" if row["kind"] == "model" else shortened(row["kind"] or "no table", 12)


def reach_output(
    investigation: Investigation, found: Reachability, relations: tuple[str, ...] | None, width: int
) -> Lines:
    outline = investigation.outline(found.start, found.direction, relations=relations)
    rows = outline.lines(outline.opening(MOST_LINES))
    yield from listing(rows, declared_tree_line)
    side = "downstream" if found.direction == "forward" else "upstream"
    yield line()
    caveat = coverage_caveat(found.coverage)
    yield line(f"{counted(outline.tree.size, 'artifact')} declared {side}. ", (caveat, "doubt"))
