"""Whether the lineage graph is known to be complete."""

from rich.text import Text

from pipewhy.lineage import LineageContext
from pipewhy_tui.text.formatting import line


def gaps_label(context: LineageContext) -> Text | None:
    if context.is_complete:
        return None
    return line((f"lineage {'has' if context.coverage == 'partial' else 'may have'} gaps", "doubt"))


def coverage_caveat(coverage: str) -> str:
    if coverage == "complete":
        return ""
    return (
        f"The lineage {'has' if coverage == 'partial' else 'may have'} gaps, so there may be more."
    )
