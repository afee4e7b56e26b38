"""The one widget behind every list and tree. It draws only the lines in view."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import ClassVar

from rich.text import Text
from textual import events
from textual.geometry import Region, Size
from textual.message import Message
from textual.scroll_view import ScrollView
from textual.strip import Strip


class VirtualList(ScrollView, can_focus=False):
    COMPONENT_CLASSES: ClassVar[set[str]] = {"virtual-list--cursor"}

    @dataclass
    class Clicked(Message):
        position: int
        twice: bool

    def __init__(self, id: str) -> None:
        super().__init__(id=id)
        self._count = 0
        self._line: Callable[[int, int], Text] = lambda position, width: Text()
        self._heading_above: Callable[[int], int | None] = lambda position: None
        self.cursor: int | None = None

    def show(
        self,
        count: int,
        line: Callable[[int, int], Text],
        heading_above: Callable[[int], int | None],
    ) -> None:
        """`line` is given a position and the width to fill. The heading stays on the top line."""
        self._count, self._line, self._heading_above = count, line, heading_above
        self.virtual_size = Size(0, count)
        self.refresh()

    def point_at(self, position: int | None) -> None:
        for line in (self.cursor, position, self.scroll_offset.y):
            if line is not None:
                self.refresh_line(line)
        self.cursor = position
        self._reveal()
        # The size is not known until a new list has been laid out.
        self.call_after_refresh(self._reveal)

    def render_line(self, y: int) -> Strip:
        position, width = self.scroll_offset.y + y, self.scrollable_content_region.width
        if position >= self._count:
            return Strip.blank(width, self.rich_style)
        if y == 0 and position != self.cursor:
            heading = self._heading_above(position)
            position = position if heading is None else heading
        selected = position == self.cursor
        style = (
            self.get_component_rich_style("virtual-list--cursor") if selected else self.rich_style
        )
        # The mark shows the cursor where there is no colour.
        text = Text.assemble(("▌" if selected else " ", "accent"), self._line(position, width - 2))
        strip = Strip(text.render(self.app.console)).apply_style(style)
        return strip.crop_extend(0, width, style)

    def on_resize(self) -> None:
        self.call_after_refresh(self._reveal)

    def on_click(self, event: events.Click) -> None:
        offset = event.get_content_offset(self)
        if offset is not None and (position := self.scroll_offset.y + offset.y) < self._count:
            self.post_message(self.Clicked(position, event.chain > 1))

    def _reveal(self) -> None:
        if self.cursor is not None:
            # With a line on each side, a heading above the cursor stays in view.
            around = Region(0, max(self.cursor - 1, 0), 1, 3 if self.cursor else 2)
            self.scroll_to_region(around, animate=False, force=True, immediate=True)
