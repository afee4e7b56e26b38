"""A page of labelled sentences, which wrap and may have a picture beneath them."""

from collections.abc import Callable, Iterator
from itertools import accumulate, takewhile
from typing import NamedTuple

from rich.console import RenderableType
from rich.text import Text

from pipewhy_tui.app.panes.view import Detail, Entry, Page, Room, fixed
from pipewhy_tui.app.places import Place
from pipewhy_tui.text.formatting import Row, fitted, line

LABELS = 11


class Passage(NamedTuple):
    label: str
    text: Text
    #: Drawn beneath it while it is selected, if there is no detail box to show that.
    picture: Callable[[], RenderableType] | None = None
    #: Whether the page's own picture may stand beneath it.
    has_pin: bool = False
    #: Whether on a small screen it takes one line until it is selected, as SQL does.
    is_folded: bool = False

    @property
    def whole(self) -> Text:
        return line(fitted((self.label, "accent"), LABELS), self.text)


class WrappedPage(Page):
    """Each entry's key is its place in `passages`."""

    IS_DRAWN = True
    passages: list[Passage]
    #: Always drawn if there is no detail box, with the number of its lines that must be seen.
    pinned: tuple[Callable[[], RenderableType], int] | None = None

    def entry_for(
        self, passage: Passage, to: Place | None, about: str | None, detail: Callable[[], Detail]
    ) -> Entry:
        """Keeps the passage, and gives the entry that stands for it."""
        self.passages.append(passage)
        return Entry(str(len(self.passages) - 1), fixed(passage.whole), to, about, detail)

    def copied(self, row: Row) -> str:
        return self._passage(self.entry(row)).text.plain

    def drawn(self, cursor: int | None, room: Room) -> list[Text]:
        return [text for _, text in self._visible(cursor, room)]

    def position_at(self, x: int, y: int, cursor: int | None, room: Room) -> int | None:
        return next((position for position, _ in self._visible(cursor, room)[y:]), None)

    def _passage(self, entry: Entry) -> Passage:
        return self.passages[int(entry.key)]

    def _visible(self, cursor: int | None, room: Room) -> list[tuple[int, Text]]:
        """Each line with its row. The page scrolls only as far as the selected row needs."""
        pin = self._pin(room)
        lines = [
            (position, line(("▌" if position == cursor and not number else " ", "accent"), text))
            for position in range(self.count)
            for number, text in enumerate(self._wrapped(position, position == cursor, room, pin))
        ]
        own = [n for n, (position, _) in enumerate(lines) if position == cursor] or [0]
        top = min(max(0, own[-1] + 2 - room.height), own[0], max(0, len(lines) - room.height))
        shown = lines[top : top + room.height]
        if top + room.height < len(lines) and len(shown) > 1:
            position, text = shown[-1]
            shown[-1] = position, line(("↓", "accent"), text[1:])
        return shown

    def _pin(self, room: Room) -> int | None:
        """The last row that has a pin and leaves the picture its room, or else the last of all."""
        if not self.pinned or room.has_detail:
            return None
        pins = [n for n in range(self.count) if self._passage(self.entry(self.row(n))).has_pin]
        heights = (len(list(self._wrapped(n, False, room, None))) for n in range(self.count))
        free = room.height - self.pinned[1]
        fitting = len(list(takewhile(lambda height: height <= free, accumulate(heights))))
        return max([n for n in pins if n < fitting] or pins, default=None)

    def _wrapped(
        self, position: int, is_selected: bool, room: Room, pin: int | None
    ) -> Iterator[Text]:
        label, text, picture, _, is_folded = self._passage(self.entry(self.row(position)))
        if self.pinned and position == pin:
            picture = self.pinned[0]
        elif not is_selected:
            picture = None
        margin = LABELS if room.width > 3 * LABELS else 0
        width = max(room.width - margin - 2, 1)
        is_whole = is_selected or room.has_detail or not is_folded
        for number, each in enumerate(
            text.wrap(room.console, width) if is_whole else [fitted(text, width)]
        ):
            each.stylize("bold" if is_selected else "")
            yield line(fitted(("" if number else label, "accent"), margin), each)
        if picture and not room.has_detail:
            options = room.console.options.update(width=width, height=None)
            for segments in room.console.render_lines(picture(), options, pad=False):
                yield line(
                    " " * margin, Text.assemble(*((s.text, s.style or "") for s in segments))
                )
