"""The pieces that every command's output is made of."""

from collections.abc import Callable, Iterator
from typing import TypeAlias

import polars as pl
from rich.console import RenderableType
from rich.text import Text

from pipewhy.compare import Comparison
from pipewhy_tui.cli.output import MOST_LINES
from pipewhy_tui.text import lines
from pipewhy_tui.text.badges import Badge
from pipewhy_tui.text.text import fitted, line

Lines: TypeAlias = Iterator[RenderableType]


def title(comparison: Comparison, summary: Text) -> Text:
    return line((f"{comparison.before} → {comparison.after}", "bold"), "   ", summary)


def note(text: str) -> Text:
    return line((text, "muted"))


def legend(badges: list[Badge]) -> Lines:
    if badges:
        yield line()
    room = max((len(badge.word) for badge in badges), default=0) + 2
    for badge in badges:
        yield line(fitted(badge.text, room), (badge.meaning, "muted"))


def listing(rows: pl.DataFrame, row_line: Callable[[lines.Row], Text]) -> Lines:
    yield from map(row_line, rows.head(MOST_LINES).iter_rows(named=True))
    if rows.height > MOST_LINES:
        yield note(f"… and {rows.height - MOST_LINES:,} more; --json lists all.")
