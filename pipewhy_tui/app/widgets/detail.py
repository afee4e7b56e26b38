"""The box beside the list, which describes the selected row."""

from collections.abc import Callable
from functools import partial
from threading import Lock
from time import monotonic

from rich.console import Console, ConsoleOptions, RenderableType
from rich.segment import Segment
from rich.text import Text
from textual.app import ComposeResult
from textual.containers import VerticalScroll
from textual.content import Content
from textual.timer import Timer
from textual.widgets import Static
from textual.worker import get_current_worker

from pipewhy.errors import PipewhyError
from pipewhy_tui.text.formatting import line, literal

_PAUSE_SECONDS = 0.1


class _DrawnOnce:
    """Textual draws its content once to learn the height, and again to show it."""

    def __init__(self, body: RenderableType) -> None:
        self._body = body
        self._by_width: dict[int, list[Segment]] = {}

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> list[Segment]:
        if options.max_width not in self._by_width:
            drawn = console.render(self._body, options.reset_height())
            self._by_width[options.max_width] = list(drawn)
        return self._by_width[options.max_width]


class DetailBox(VerticalScroll, can_focus=False):
    def __init__(self) -> None:
        super().__init__(id="detail")
        self._body = Static(id="facts")
        self._one_at_a_time = Lock()
        self._is_slow = False
        self._clear_timer: Timer | None = None

    def compose(self) -> ComposeResult:
        yield self._body

    def describe(self, detail: Callable[[], tuple[str, RenderableType]]) -> None:
        """`detail` gives the title and the body, and is called in a worker."""
        self._clear_timer = self._clear_timer or self.set_timer(2 * _PAUSE_SECONDS, self._clear)
        self.run_worker(partial(self._work, detail), exclusive=True, thread=True)

    def _clear(self) -> None:
        """Hide the previous row's details, which could be mistaken for this row's."""
        # The answer may have come between the timer's firing and this call.
        if self._clear_timer:
            self._show("", line(("…", "muted")))

    def watch_show_vertical_scrollbar(self, overflows: bool) -> None:
        self.border_subtitle = "J K scroll · Z zoom" if overflows else ""

    def _work(self, detail: Callable[[], tuple[str, RenderableType]]) -> None:
        worker = get_current_worker()
        # A key that is held down must not pile up work for rows it has passed.
        if self._is_slow and worker.cancelled_event.wait(_PAUSE_SECONDS):
            return
        with self._one_at_a_time:
            if worker.is_cancelled:
                return
            start = monotonic()
            try:
                title, body = detail()
            except PipewhyError as error:
                title, body = "", line((error.message, "alarm"))
            self._is_slow = monotonic() - start > _PAUSE_SECONDS
            if not worker.is_cancelled:
                self.call_later(self._show, title, body)

    def _show(self, title: str, body: RenderableType) -> None:
        if self._clear_timer:
            self._clear_timer.stop()
        self._clear_timer = None
        self.border_title = Content(literal(title))
        self.scroll_home(animate=False)
        self._body.update(body if isinstance(body, Text) else _DrawnOnce(body))
