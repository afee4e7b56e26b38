"""A picture of the lineage, drawn with box characters. It can be read without colour."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from graphlib import TopologicalSorter
from itertools import accumulate, pairwise
from typing import TypeAlias

from rich.text import Text

from pipewhy.results import Picture, Slot
from pipewhy_tui.text.badges import Badge, status_badge
from pipewhy_tui.text.formatting import Row, fitted, line, shortened

_Cell: TypeAlias = tuple[int, int]

#: A table takes two lines.
_PITCH = 2
_WIDEST, _NARROWEST = 30, 19
_UP, _DOWN, _LEFT, _RIGHT = 1, 2, 4, 8
_LINES = " │││─╯╮┤─╰╭├─┴┬┼"


def mark_of(row: Row) -> Badge:
    """Beside a verdict a routine change is no news."""
    badge = status_badge(row)
    is_routine = "role" in row and badge.word == "●"
    return badge._replace(style="muted") if is_routine else badge


def has_fault(row: Row) -> bool:
    return row.get("role") in ("origin", "inherited")


def name_and_note(row: Row) -> tuple[str, str]:
    """A table's own name, and below it the lit column, else its schema or its owner."""
    schema, _, name = row["label"].rpartition(".") if row["has_table"] else ("", "", row["label"])
    note = schema if row["has_table"] else row["owner"] or ""
    if row["lit"]:
        return row["label"] if row["has_namesake"] else name, f".{row['lit']}"
    return name, note


def folded_note(row: Row) -> str:
    counts = (("‹", row["inputs"]), ("›", row["readers"]))
    return " ".join(
        f"{count:,}{mark}" if mark == "›" else f"{mark}{count:,}" for mark, count in counts if count
    )


class Drawing:
    """At one width. `lines` gives the part of it around the selected table."""

    def __init__(self, picture: Picture, width: int) -> None:
        self._picture, self._places = picture, picture.layers.places
        self._rows = {row["id"]: row for row in picture.tables.to_dicts()}
        self._tracks: dict[Slot, int] = {}
        self._track_cells: Counter[int] = Counter()
        self._hooks: set[tuple[Slot, Slot]] = set()
        self._lay_tracks()
        columns = range(max(column for column, _ in self._places.values()) + 1)
        gaps = [self._track_cells[n] + 4 for n in columns]
        needed = [self._needed(n) for n in columns]
        most = next(
            (
                n
                for n in range(_WIDEST, _NARROWEST, -1)
                if sum(min(n, w) for w in needed) + sum(gaps[:-1]) <= width
            ),
            _NARROWEST,
        )
        self._widths = [min(most, each) for each in needed]
        self._starts = [0, *accumulate(map(sum, zip(self._widths, gaps, strict=True)))]
        self.width = self._starts[-1] - gaps[-1]
        self.height = _PITCH * (max(row for _, row in self._places.values()) + 1)

    def lines(self, selected: str | None, width: int, height: int) -> list[Text]:
        left, top, beyond = self._view(selected, width, height)
        right = left + width - (left + width < self.width)
        cells, shown = self._edges(selected), []
        for y in range(top, min(top + height - len(beyond), self.height)):
            part = fitted(_from_cell(self._line(y, cells, selected, right), left), width + 1)
            part.truncate(right - left, overflow="crop")
            more = line(("»", "accent")) if right < left + width and y == top else None
            shown.append(line(part, more))
        if left:
            shown[0] = line(("«", "accent"), _from_cell(shown[0], 1))
        return [*shown, *beyond]

    def table_at(self, x: int, y: int, selected: str | None, width: int, height: int) -> str | None:
        left, top, _ = self._view(selected, width, height)
        x, y = x + left, y + top
        for name, each in self._rows.items():
            is_within = 0 <= x - self._starts[each["column"]] < self._widths[each["column"]]
            if is_within and y // _PITCH == each["row"]:
                return str(name)
        return None

    def _view(self, selected: str | None, width: int, height: int) -> tuple[int, int, list[Text]]:
        """The top left cell of what is visible, and a line for the ends that lie beyond it."""
        column, row = self._places.get(selected or "", (0, 0))
        left = _window(self._starts[column], self._widths[column], width, self.width)
        beyond = [*self._ends_beyond(left + width, width)] if height > 2 * _PITCH else []
        return left, _window(_PITCH * row, _PITCH, height - len(beyond), self.height), beyond

    def _ends_beyond(self, right: int, width: int) -> Iterator[Text]:
        """Dashboards first, and of those the furthest."""
        feeding = {source for source, _ in self._picture.layers.routes}
        ends = [
            row
            for name, row in self._rows.items()
            if name not in feeding
            if self._starts[row["column"]] + self._widths[row["column"]] > right
        ]
        ends.sort(key=lambda row: (row["has_table"], -row["column"]))
        for most in range(len(ends), 0, -1):
            named = (line("  ", mark_of(row).text, " ", row["label"]) for row in ends[:most])
            rest = f"  and {len(ends) - most} more" * (most < len(ends))
            text = line((" on to", "muted"), *named, (rest, "muted"), (" »", "accent"))
            if text.cell_len <= width or most == 1:
                yield fitted(text, width, right=True)
                return

    def _needed(self, column: int) -> int:
        rows = (row for row in self._rows.values() if row["column"] == column)
        texts = (
            (name, f"{note} {folded_note(row)}".strip())
            for row in rows
            for name, note in [name_and_note(row)]
        )
        return 3 + max((line(text).cell_len for both in texts for text in both), default=0)

    def _steps(self) -> Iterator[tuple[tuple[str, str], Slot, Slot]]:
        for edge, route in self._picture.layers.routes.items():
            yield from ((edge, left, right) for left, right in pairwise(route))

    def _lay_tracks(self) -> None:
        """Each slot that feeds another row has an upright track. Lines are read from left to right
        only, so others join a line after it has branched, and by a hook if they branch too."""
        feeds: defaultdict[Slot, set[Slot]] = defaultdict(set)
        for _, left, right in self._steps():
            feeds[left].add(right)
        row = {slot: place[1] for slot, place in self._places.items()}
        turning = [s for s in feeds if any(row[t] != row[s] for t in feeds[s])]
        after = {
            s: [o for o in turning if o != s and any(row[t] == row[o] for t in feeds[s] & feeds[o])]
            for s in turning
        }
        reached = {t for s in feeds for t in feeds[s] if row[t] == row[s]}
        for slot in TopologicalSorter(after).static_order():
            joins = {(slot, t) for t in feeds[slot] & reached if row[t] != row[slot]}
            hooks, column = joins if len(feeds[slot]) > 1 else set(), self._places[slot][0]
            self._tracks[slot] = self._track_cells[column]
            self._track_cells[column] += 1 + bool(hooks)
            self._hooks |= hooks
            reached |= feeds[slot]

    def _edges(self, selected: str | None) -> dict[_Cell, tuple[str, str]]:
        """Where lines only cross, the upright one passes in front."""
        joined: defaultdict[_Cell, int] = defaultdict(int)
        turns, styles, marks = set(), dict[_Cell, str](), dict[_Cell, str]()
        for edge, left, right in self._steps():
            cells, style = self._route(left, right), self._style(edge, selected)
            for first, second in pairwise(cells):
                ways = {(1, 0): (_RIGHT, _LEFT), (0, 1): (_DOWN, _UP), (0, -1): (_UP, _DOWN)}
                there, back = ways[second[0] - first[0], second[1] - first[1]]
                joined[first] |= there
                joined[second] |= back
            turns |= {
                b
                for a, b, c in zip(cells, cells[1:], cells[2:], strict=False)
                if a[0] != c[0] and a[1] != c[1]
            }
            styles |= {cell: style for cell in cells if style != "muted" or cell not in styles}
            if isinstance(right, str):
                is_long = edge in self._picture.skipped
                marks[cells[-1]] = (
                    "⋯"
                    if is_long
                    else "▶"
                    if self._is_lit(edge) or marks.get(cells[-1]) == "▶"
                    else "▸"
                )
        return {
            cell: (
                marks.get(cell) or _LINES[ways if cell in turns or ways < 15 else _UP],
                styles[cell],
            )
            for cell, ways in joined.items()
        }

    def _route(self, left: Slot, right: Slot) -> list[_Cell]:
        (column, was), (_, now) = self._places[left], self._places[right]
        start, gap = self._starts[column], self._starts[column] + self._widths[column]
        own = (
            min(line(name_and_note(self._rows[left])[0]).cell_len + 3, self._widths[column]) + 1
            if isinstance(left, str)
            else -1
        )
        end, y, to = self._starts[column + 1] - 1, _PITCH * was, _PITCH * now
        turn = gap + 2 + self._tracks[left] if was != now else end
        step, hook = 1 if to > y else -1, (left, right) in self._hooks
        return [
            *((x, y) for x in range(start + own, turn)),
            *((turn, each) for each in range(y, to, step)),
            *[(turn + 1, to - step)] * hook,
            *((x, to) for x in range(turn + hook, end + 1)),
        ]

    def _is_lit(self, edge: tuple[str, str]) -> bool:
        return all(self._rows[end]["lit"] for end in edge)

    def _style(self, edge: tuple[str, str], selected: str | None) -> str:
        if self._is_lit(edge):
            return "doubt.strong"
        if all(has_fault(self._rows[end]) for end in edge):
            return "alarm"
        return "accent" if selected in edge else "muted"

    def _line(
        self, y: int, cells: Mapping[_Cell, tuple[str, str]], selected: str | None, right: int
    ) -> Text:
        labels = {}
        for row in (row for row in self._rows.values() if row["row"] == y // _PITCH):
            label, start = self._label(row, y % _PITCH, selected), self._starts[row["column"]]
            # A name that the screen's edge cuts must not pass for a whole one.
            is_cut = start < right < start + line(label.plain.rstrip()).cell_len
            labels[start] = fitted(label, right - start) if is_cut else label
        text = Text()
        while (x := text.cell_len) < self.width:
            text.append_text(labels.get(x) or line(cells.get((x, y), " ")))
        return text

    def _label(self, row: Row, place: int, selected: str | None) -> Text:
        (name, note), room = name_and_note(row), self._widths[row["column"]] - 3
        if place:
            folded = folded_note(row)
            room -= len(folded) + bool(folded)
            note = shortened(note, room) if room > 1 else ""
            style = "doubt" if row["lit"] else "muted"
            return line("   ", (note, style), " " * bool(note and folded), (folded, "good"))
        is_selected, mark = row["id"] == selected, mark_of(row)
        style = "bold reverse" if is_selected else mark.style if row.get("role") else ""
        short = fitted(name, min(room, line(name).cell_len)).plain
        return line(("▌" if is_selected else " ", "accent"), mark.text, " ", (short, style))


def _window(start: int, size: int, room: int, whole: int) -> int:
    """Where the visible part begins, so that what is selected lies in its middle if need be."""
    return max(0, min(start + size // 2 - room // 2, whole - room))


def _from_cell(text: Text, cells: int) -> Text:
    """Half of a wide character becomes a space."""
    place = next(n for n in range(len(text) + 1) if n == len(text) or text[:n].cell_len >= cells)
    return line(" " * (text[:place].cell_len - cells), text[place:]) if cells else text


def graph_key(picture: Picture, unknown: str = "unknown") -> Text:
    rows = picture.tables.to_dicts()
    words = {"▲": "origin", "△": "inherited", "●": "changed", "○": "same", "?": unknown}
    marks = {mark.word: mark for mark in map(mark_of, rows)}
    parts = [line(marks[w].text, f" {word}") for w, word in words.items() if w in marks]
    parts += [line(("2›", "good"), " folded")] * any(map(folded_note, rows))
    parts += [line("⋯ tables between")] * bool(picture.skipped)
    parts += [line(("↺", "doubt"), " a cycle's last edge is left out")] * bool(
        picture.layers.backward
    )
    return Text("  ").join(parts)
