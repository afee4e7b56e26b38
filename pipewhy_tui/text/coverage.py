"""Whether the lineage graph is known to be complete."""

from rich.text import Text

from pipewhy.lineage import LineageContext
from pipewhy_tui.text.formatting import line


def coverage_label(context: LineageContext) -> Text:
    if context.is_complete:
        return line("graph complete")
    return line(("graph partial" if context.coverage == "partial" else "coverage unknown", "doubt"))


def coverage_caveat(coverage: str) -> str:
    if coverage == "complete":
        return ""
    return f"The graph's coverage is {coverage}, so there may be more."
