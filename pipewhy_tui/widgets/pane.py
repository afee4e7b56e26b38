"""The framed list, with its filter and with what it says while it is empty or at work."""

from itertools import cycle
from time import monotonic

from rich.console import RenderableType
from rich.text import Text
from textual.app import ComposeResult
from textual.containers import Vertical
from textual.content import Content
from textual.widgets import Input, Static

from pipewhy_tui.widgets.virtual_list import VirtualList


class Pane(Vertical):
    def __init__(self) -> None:
        super().__init__(id="pane")
        self.list = VirtualList("list")
        self.filter = Input(id="filter", placeholder="Type to filter", compact=True)
        self.filter.cursor_blink = False
        self._notice = Static(id="notice")
        self._frames = cycle("⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏")
        self._working_since: float | None = None

    def compose(self) -> ComposeResult:
        yield self.list
        yield self._notice
        yield self.filter

    def on_mount(self) -> None:
        self.set_interval(0.15, self._spin)

    def entitle(self, title: Text, notice: RenderableType | None) -> None:
        """A notice takes the place of the list."""
        self.border_title = Content.from_rich_text(title, self.app.console)
        self.screen.set_class(notice is not None, "-empty")
        self._notice.update(notice or "")

    def show_filter(self, text: str) -> None:
        """What is being typed is never overwritten."""
        if self.screen.focused is not self.filter:
            self.filter.display, self.filter.value = bool(text), text

    def set_working(self, working: bool) -> None:
        self._working_since = monotonic() if working else None
        self.border_subtitle = ""

    def _spin(self) -> None:
        if self._working_since is not None and (seconds := monotonic() - self._working_since) > 0.2:
            self.border_subtitle = f"{next(self._frames)} working, {seconds:.0f} s"
