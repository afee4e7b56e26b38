"""The framed list, with its prompt, its notice when empty, and its spinner."""

from itertools import cycle
from time import monotonic

from rich.console import RenderableType
from rich.text import Text
from textual.app import ComposeResult
from textual.containers import Vertical
from textual.content import Content

from pipewhy_tui.app.widgets.canvas import Canvas
from pipewhy_tui.app.widgets.notice import Notice
from pipewhy_tui.app.widgets.prompt import Prompt
from pipewhy_tui.app.widgets.virtual_list import VirtualList


class Pane(Vertical):
    def __init__(self) -> None:
        super().__init__(id="pane")
        self.list = VirtualList("list")
        self.canvas, self.prompt = Canvas(id="canvas"), Prompt()
        self._notice = Notice(id="notice")
        self._frames = cycle("⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏")
        self._working_since: float | None = None
        self._cancel_hint = self._status = ""

    def compose(self) -> ComposeResult:
        yield self.list
        yield self.canvas
        yield self._notice
        yield self.prompt

    def on_mount(self) -> None:
        self.set_interval(0.15, self._spin)

    def set_title(self, title: Text, notice: RenderableType | None) -> None:
        """A notice takes the place of the list."""
        self.border_title = Content.from_rich_text(title, self.app.console)
        self.screen.set_class(notice is not None, "-empty")
        self._notice.show(notice or "")

    @property
    def shows_spinner(self) -> bool:
        """Quick work shows none, so that the frame does not flicker."""
        return self._working_since is not None and monotonic() - self._working_since > 0.4

    def set_working(self, working: bool, can_cancel: bool = False) -> None:
        self._working_since = monotonic() if working else None
        self._cancel_hint = " · esc cancels" if can_cancel else ""
        self.set_status("")

    def set_status(self, status: str) -> None:
        self._status = status
        # Setting it draws the whole pane again.
        if status or self.border_subtitle:
            self.border_subtitle = status

    def _spin(self) -> None:
        if self._working_since is not None and self.shows_spinner:
            seconds = monotonic() - self._working_since
            doing = f"{self._status or 'working'}, {seconds:.0f} s"
            self.border_subtitle = f"{next(self._frames)} {doing}{self._cancel_hint}"
