"""Charts drawn in text. Each can be read without colour."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import compress

from rich.console import Console, ConsoleOptions, Group, RenderableType
from rich.text import Text

from pipewhy.results import ANY, Explanation, Shares, Trend, amount, date_span, percent
from pipewhy.triage import Finding
from pipewhy_tui.text.badges import status_badge
from pipewhy_tui.text.formatting import Part, capture_name, fitted, line, share, shortened, some
from pipewhy_tui.text.layout import paragraphs

#: So many fit the detail of an 80x24 screen.
_CHART_LINES = 4
#: The cells for the first and the last date.
_AXIS_LABELS = 22
_EIGHTHS = " ▏▎▍▌▋▊▉"


@dataclass(frozen=True)
class Chart:
    """A metric at each date, over the band that was expected at the date in question."""

    trend: Trend
    lines: int = _CHART_LINES

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> Iterator[Text]:
        found = self.trend
        known = [value for value in (*found.values, *found.band) if value is not None]
        low, high, shown = min(known), max(known), share if found.is_share else amount

        def nearest(value: float) -> int:
            return round((value - low) / (high - low) * (self.lines - 1)) if high > low else 0

        # Rounding must not draw a value on the wrong side of the band's edge.
        floor, ceiling = int(low < found.band[0]), self.lines - 1 - (high > found.band[1])
        bottom, top = (min(max(nearest(edge), floor), ceiling) for edge in found.band)

        def level(value: float) -> int:
            if value < found.band[0]:
                return min(nearest(value), bottom - 1)
            if value > found.band[1]:
                return max(nearest(value), top + 1)
            return min(max(nearest(value), bottom), top)

        labels = {self.lines - 1: shown(high) * (high > low), 0: shown(low)}
        margin, legend = max(map(len, labels.values())), self._legend()
        room = options.max_width - margin - 2
        beside = max(each.cell_len for each in legend) + 2
        is_beside = room - beside >= max(_AXIS_LABELS, 3 * len(found.values) * (self.lines > 5))
        room = max(room - beside * is_beside, 8)
        step = min(4, max(1, room // len(found.values)))
        points = list(zip(found.checkpoints, found.values, found.unusual, strict=False))[
            -(room // step) :
        ]
        for number, height in enumerate(reversed(range(self.lines))):
            ground = "░" if bottom <= height <= top else " "
            row = line((labels.get(height, "").rjust(margin) + " ┤", "muted"))
            for _, value, is_unusual in points:
                is_here = value is not None and level(value) == height
                mark = (
                    (("▲", "alarm") if is_unusual else ("●", "accent"))
                    if is_here
                    else (ground, "muted")
                )
                row = line(row, (ground * (step - 1), "muted"), mark)
            yield line(row, "  ", legend[number]) if is_beside and number < len(legend) else row
        width = max(step * len(points), _AXIS_LABELS)
        axis = _axis([label for label, *_ in points], step, width)
        yield line((" " * (margin + 2) + axis, "muted"))
        yield from () if is_beside else legend

    def _legend(self) -> list[Text]:
        found = self.trend
        odd = list(compress(found.checkpoints, found.unusual))
        dates = date_span([*odd[:1], *odd[-1:]])
        marked = [line(("▲ ", "alarm"), (dates, "muted"))] if dates else []
        return [line((f"░ expected {band_text(found)}", "muted")), *marked]


def band_text(trend: Trend) -> str:
    return " to ".join(dict.fromkeys(map(share if trend.is_share else amount, trend.band)))


def side_titles(shares: Shares) -> tuple[str, str]:
    return ("earlier rows", "new rows") if shares.of_new_rows else ("before", "after")


def _axis(labels: Sequence[str], step: int, width: int) -> str:
    """The first and the last label, and between them as many as fit, each ending at its point."""
    first, last = (shortened(capture_name(labels[end]), width // 2 - 1) for end in (0, -1))
    axis = first
    for place, label in enumerate(labels, 1):
        # The year stands at both ends already.
        short = re.sub(r"^\d{4}-(?=\d\d-\d\d$)", "", label)
        if len(axis) + len(short) + 2 <= place * step <= width - len(last) - 2:
            axis += short.rjust(place * step - len(axis))
    return axis + last.rjust(width - len(axis))


@dataclass(frozen=True)
class Histogram:
    shares: Shares

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> Iterator[Text]:
        found = self.shares
        longest = max(line(label).cell_len for label in (found.column, *(b[0] for b in found.bars)))
        names = min(longest, options.max_width // 3)
        side = min(26, (options.max_width - names - 2) // 2)
        heads: tuple[Part, ...] = (
            fitted(found.column, names),
            "  ",
            *(fitted(each, side) for each in side_titles(found)),
        )
        yield line(*heads, style="muted")
        for label, was, now in found.bars:
            bars = (_bar(was, side, "accent"), _bar(now, side, "changed"))
            yield line(fitted(label or '""', names), "  ", *bars)


def _bar(part: float, width: int, style: str) -> Text:
    return bar(part, width, style, percent(part) if part else "·", label_room=6)


def bar(part: float, width: int, style: str, label: str, label_room: int = 10) -> Text:
    whole, eighths = divmod(round(part * max(width - label_room, 1) * 8), 8)
    drawn = ("█" * whole + _EIGHTHS[eighths]).rstrip()
    label = label.replace("under ", "<")
    return fitted(line((drawn, style), " " if drawn else "", (label, "muted")), width)


def finding_charts(
    explanation: Explanation, artifact_id: str, finding: Finding, lines: int = _CHART_LINES
) -> RenderableType:
    """A finding's trend chart and histogram, the more informative one first."""
    history = explanation.trend(artifact_id, finding)
    shares = explanation.histogram(artifact_id, finding)
    both = [Chart(history, lines) if history else None, Histogram(shares) if shares else None]
    return paragraphs(*(both[::-1] if finding.kind == "value" else both))


def path_chart(explanation: Explanation) -> RenderableType:
    """The path down from the origin, with each table's status and affected columns."""
    rows = explanation.rows.filter(explanation.rows["id"].is_in(explanation.path))
    seen = {row["id"]: row for row in rows.to_dicts()}
    carried = dict(explanation.exposed["id", "columns"].iter_rows())
    carried[explanation.suspects[0].id] = explanation.suspects[0].columns
    steps = []
    for number, name in enumerate(explanation.path):
        row, is_last = seen[name], number == len(explanation.path) - 1
        named = [column for column in carried.get(name) or () if column != ANY]
        note = some(named, most=2) if row["has_table"] else row["owner"]
        guide = ("└▶ " if is_last else "├▶ ") if number else ""
        label = (row["label"], "bold" if is_last or not number else "")
        steps.append(
            line((guide, "muted"), status_badge(row).text, " ", label, "  ", (note or "", "muted"))
        )
    return Group(*steps)
