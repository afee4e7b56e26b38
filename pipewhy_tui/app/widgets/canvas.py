"""Stands in for the list where a view draws itself, as a picture or as a page of wrapped text."""

from typing import TYPE_CHECKING

from rich.text import Text
from textual import events
from textual.geometry import Size
from textual.widget import Widget

from pipewhy_tui.app.widgets.virtual_list import VirtualList

if TYPE_CHECKING:
    from pipewhy_tui.app.panes.view import Room, View


class Canvas(Widget, can_focus=False):
    _view: "View | None" = None
    _cursor: int | None = None

    def show(self, view: "View | None", cursor: int | None) -> None:
        if view or self._view:
            self.refresh(layout=True)
        self._view, self._cursor = view, cursor

    def get_content_height(self, container: Size, viewport: Size, width: int) -> int:
        room = self._room()._replace(width=max(width, 2), height=viewport.height)
        return len(self._view.drawn(self._cursor, room)) if self._view else 0

    def render(self) -> Text:
        has_room = self.content_size.width > 1 and self.content_size.height > 0
        lines = self._view.drawn(self._cursor, self._room()) if self._view and has_room else []
        return Text("\n", no_wrap=True, overflow="crop").join(lines)

    def on_click(self, event: events.Click) -> None:
        if self._view and (offset := event.get_content_offset(self)):
            position = self._view.position_at(*offset, self._cursor, self._room())
            if position is not None:
                self.post_message(VirtualList.Clicked(position, event.chain > 1))

    def _room(self) -> "Room":
        from pipewhy_tui.app.panes.view import Room

        has_detail = self.screen.query_one("#detail").display
        return Room(*self.content_size, has_detail, self.app.console)
