"""One row of an answer as one line, the same in a pane and in a command's output."""

from collections.abc import Iterator, Mapping
from datetime import datetime
from typing import Any, TypeAlias

import polars as pl
from rich.text import Text

from pipewhy_tui.text import sentences
from pipewhy_tui.text.badges import MARKS, TIMING, badge_strip, badges_of, status_badge
from pipewhy_tui.text.text import fitted, line, moment, shortened

Row: TypeAlias = Mapping[str, Any]
Span: TypeAlias = tuple[datetime, datetime]

_DEEPEST_GUIDE = 10
#: The characters that take two cells, near enough to size a column by.
_WIDE = (
    r"[\p{Han}\p{Hangul}\p{Hiragana}\p{Katakana}\p{Emoji_Presentation}\u{30fc}\u{ff01}-\u{ff60}]"
)


def name_width(labels: pl.Series, room: int) -> int:
    longest = labels.str.len_chars().max()
    if (labels.str.len_bytes() > labels.str.len_chars()).any():
        longest = (labels.str.len_chars() + labels.str.count_matches(_WIDE)).max()
    return max(8, min(longest if isinstance(longest, int) else 0, room))


def name(row: Row, width: int, style: str = "") -> Text:
    return fitted((shortened(row["label"], width), style), width)


def heading(title: str, count: int | None = None) -> Text:
    return line((title, "accent.strong"), None if count is None else (f"  {count:,}", "muted"))


def divergence_line(row: Row, names: int, width: int, trend: Text | None = None) -> Text:
    start = line(
        status_badge(row).text,
        " ",
        name(row, names),
        " ",
        fitted(sentences.row_change(row), 12, right=True),
        "  ",
        line(trend, " ") if trend else None,
    )
    return line(start, badge_strip(badges_of(row), width - start.cell_len))


def tree_line(row: Row, width: int) -> Text:
    return artifact_line(row, width, guide_of(row["trail"]), *_edge_notes(row))


def declared_tree_line(row: Row) -> Text:
    """Without what was observed, and without cutting the name."""
    kind = None if row["has_table"] else line((_without_table(row), "muted"))
    notes = (line("  ", note) for note in (kind, *_edge_notes(row)) if note)
    name = (row["label"], "muted" if row["mark"] else "")
    return line(guide_of(row["trail"]), " " if row["trail"] else "", name, *notes)


def guide_of(trail: str) -> Text:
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
    """The glyph and the name, then any notes, and at the right what was observed."""
    badge = status_badge(row)
    observed = row["observed"] if row["has_table"] else _without_table(row)
    end = line((observed, badge.style))
    start = line(start, badge.text, " ")
    noted = line(*(line("  ", note) for note in notes if note))
    room = width - start.cell_len - end.cell_len - 1
    label = shortened(row["label"], max(room - noted.cell_len, room // 2, 4))
    style = "muted" if row.get("mark") else "" if row["has_table"] else "bold"
    return line(start, fitted(line((label, style), noted), room), " ", end)


def _without_table(row: Row) -> str:
    return "ephemeral" if row["kind"] == "model" else shortened(row["kind"] or "no table", 12)


def clock_domains(ranked: pl.DataFrame) -> Iterator[tuple[str, pl.DataFrame, Span | None]]:
    """Each clock's rows with the ends of its axis, and then the unranked without an axis."""
    has_rank = pl.col("best_rank").is_not_null()
    for (clock,), rows in ranked.filter(has_rank).group_by("clock", maintain_order=True):
        span = rows.select(pl.col("after").min(), pl.col("until").max()).row(0)
        yield str(clock), rows.sort("after", "until", "label"), span
    if (unranked := ranked.filter(~has_rank)).height:
        yield "", unranked, None


def window_line(row: Row, span: Span | None, names: int, width: int) -> Text:
    badge = TIMING[row["timing"]]
    start = line(fitted(sentences.rank_range(row), 7, right=True), " ", name(row, names), " ")
    if span is None:
        return line(start, badge.text)
    cells = bar_width(names, width)
    left, right = ((row[end] - span[0]) / (span[1] - span[0]) * cells for end in ("after", "until"))
    left = min(round(left), cells - 1)
    right = max(round(right), left + 1)
    bar = line(
        ("·" * left, "muted"),
        ("━" * (right - left - 1) + "┫", "changed" if row["earliest"] else "accent"),
        ("·" * (cells - right), "muted"),
    )
    return line(start, bar, " ", badge.text)


def bar_width(names: int, width: int) -> int:
    return max(6, width - names - 18)


def axis_line(clock: str, span: Span, names: int, width: int) -> Text:
    cells = bar_width(names, width)
    start, end = moment(span[0]), moment(span[1])
    if len(start) + len(end) >= cells:
        start, end = (
            text[5:] if span[0].year == span[1].year else text[:10] for text in (start, end)
        )
    axis = start + end.rjust(max(cells - len(start), len(end) + 1))
    return line(fitted(heading(f"Clock {clock}"), names + 9), (axis, "muted"))


def checkpoint_summary(row: Row) -> Text:
    if row["read"] is None:
        return line(("pruned", "muted") if row["pruned"] else None)
    failed = line(", ", (f"{row['failed']:,} failed", "alarm")) if row["failed"] else None
    return line((f"{row['read']:,} read", "muted"), failed)
