"""Checks and row diffs. Raw content and qualified outcome are always shown apart."""

from collections.abc import Iterator, Sequence

from rich.console import RenderableType
from rich.table import Table
from rich.text import Text

from pipewhy.compare import RowChanges
from pipewhy.content import RowExample
from pipewhy.graph import PipelineGraph
from pipewhy.lineage import CheckResult, Reason
from pipewhy_tui.text.badges import OUTCOMES
from pipewhy_tui.text.details import Fact, facts, paragraphs
from pipewhy_tui.text.text import counted, fitted, line, some, when_any

_SIGNS = {"added": ("+", "good"), "removed": ("−", "alarm"), "changed": ("~", "changed")}
_KEY_SOURCES = {"given": "as given", "config": "from the config", "dbt": "from dbt"}


def edge_name(check: CheckResult, lineage: PipelineGraph) -> str:
    return f"{lineage.label(check.source)} → {lineage.label(check.target)}"


def check_line(check: CheckResult, lineage: PipelineGraph) -> Text:
    relation = lineage.graph.edge(check.edge_id).relation
    return line(
        fitted(OUTCOMES[check.outcome].text, 14),
        edge_name(check, lineage),
        (f"  {relation}, content {check.content}", "muted"),
    )


def reason_line(reason: Reason) -> Text:
    return line(
        reason.message, (f" ({counted(reason.count, 'row')})", "bold") if reason.count else None
    )


def example_line(cells: Sequence[tuple[str, str | None]]) -> Text:
    return Text("  ").join(line((f"{name} ", "muted"), cell(value)) for name, value in cells)


def check(result: CheckResult, lineage: PipelineGraph) -> RenderableType:
    outcome = OUTCOMES[result.outcome]
    content = {
        "same": "same: the two fingerprints are equal",
        "different": "different: the two fingerprints differ, as after any real transform",
        "unknown": "unknown: there are no two fingerprints to compare",
    }[result.content]
    relation = lineage.graph.edge(result.edge_id).relation
    known: list[Fact] = [
        ("outcome", line(outcome.text, "  ", outcome.meaning)),
        *(("why", reason_line(reason)) for reason in result.reasons),
        ("content", content.split(",")[0] if relation == "copy" else content),
        ("declared", relation),
    ]
    return facts(known)


def cell(value: str | None, style: str = "") -> Text:
    if value is None:
        return line(("∅", "muted"))
    return line((value if value and value == value.strip() else f'"{value}"', style))


def row_tally(changes: RowChanges) -> Text:
    diff = changes.diff
    counts = {"added": diff.added, "removed": diff.removed, "changed": diff.changed}
    parts = [
        line((f"{count:,} {change}", _SIGNS[change][1] if count else "muted"))
        for change, count in counts.items()
        if diff.key or change != "changed"
    ]
    return Text(", ").join([*parts, line((f"{diff.unchanged:,} the same", "muted"))])


def row_notes(changes: RowChanges) -> Iterator[Fact]:
    diff = changes.diff
    if changes.key_from:
        yield "key", f"{' + '.join(diff.key)}, {_KEY_SOURCES[changes.key_from]}"
    else:
        yield "key", "none, so a row that was edited counts as removed and added"
    yield "by column", ", ".join(f"{name} {count:,}" for name, count in diff.columns.items())
    yield "new columns", when_any(diff.columns_added, ", not compared")
    yield "lost columns", when_any(diff.columns_removed, ", not compared")
    yield "ignored", some(changes.ignored, most=9)
    if any(diff.null_keys):
        yield (
            "null keys",
            "{:,} rows before and {:,} after; a null matches a null".format(*diff.null_keys),
        )
    if any(diff.duplicate_keys):
        told = "{:,} rows before and {:,} after; those that cannot be paired are removed and added"
        yield "shared keys", (told.format(*diff.duplicate_keys), "doubt")


def row_line(example: RowExample, key: Sequence[str]) -> Text:
    row = example.after or example.before or {}
    start = line(_SIGNS[example.change], " ")
    if example.change != "changed":
        return line(
            start, example_line([(name, row[name]) for name in dict.fromkeys([*key, *row])])
        )
    before = example.before or {}
    moves = (
        line("  ", (f"{name} ", "muted"), cell(before[name]), " → ", cell(row[name], "changed"))
        for name in example.differing
    )
    return line(start, example_line([(name, row[name]) for name in key]), *moves)


def side_by_side(example: RowExample, changes: RowChanges) -> RenderableType:
    sides = {changes.before: example.before, changes.after: example.after}
    shown = {name: row for name, row in sides.items() if row is not None}
    table = Table(box=None, padding=(0, 2, 0, 0), header_style="accent", pad_edge=False)
    for title in ("", *shown):
        table.add_column(line(title), overflow="fold")
    names = dict.fromkeys([*example.differing, *(name for row in shown.values() for name in row)])
    for name in names:
        style = "changed" if name in example.differing else ""
        cells = (cell(row[name], style) if name in row else line() for row in shown.values())
        table.add_row(line((name, style or "muted")), *cells)
    return paragraphs(table)
