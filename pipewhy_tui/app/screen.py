"""The main screen. It builds each view in a worker, and then draws it."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from datetime import datetime
from functools import partial
from typing import TYPE_CHECKING

from textual.app import ComposeResult
from textual.containers import Container
from textual.screen import Screen
from textual.worker import Worker, get_current_worker

from pipewhy.errors import PipewhyError
from pipewhy_tui.app.places import Pair, Place
from pipewhy_tui.app.widgets.bars import (
    Bar,
    KeyBar,
    KeyClicked,
    breadcrumbs,
    key_hints,
    tabs,
    warning_line,
)
from pipewhy_tui.app.widgets.detail import DetailBox
from pipewhy_tui.app.widgets.notice import Notice
from pipewhy_tui.app.widgets.pane import Pane
from pipewhy_tui.app.widgets.tour import Stop, Tour
from pipewhy_tui.app.widgets.virtual_list import VirtualList
from pipewhy_tui.text.formatting import line

# These import polars, which would delay the first frame.
if TYPE_CHECKING:
    from pipewhy.investigation import Investigation
    from pipewhy.results import PlannedCapture
    from pipewhy_tui.app.case import Case
    from pipewhy_tui.app.navigator import Navigator, Scene
    from pipewhy_tui.app.panes.view import View
    from pipewhy_tui.text.formatting import Row

_POLL_SECONDS = 2


class MainScreen(Screen[None]):
    navigator: "Navigator"
    #: The state as it was last drawn, which a cancelled move goes back to.
    _drawn: "Navigator"

    def __init__(
        self,
        load: "Callable[[], Investigation]",
        pair: Pair,
        tour: Sequence[Stop],
        clock: Callable[[], datetime],
    ) -> None:
        super().__init__()
        self.HORIZONTAL_BREAKPOINTS = [(0, "-narrow"), (110, "-wide")]
        self.VERTICAL_BREAKPOINTS = [(0, "-tiny"), (16, "-tall")]
        self.load, self._first_pair, self._clock = load, pair, clock
        self.view: View | None = None
        self.failure: PipewhyError | None = None
        self.busy = False
        self._can_cancel = self._is_refining = False
        self._work: Worker[None] | None = None
        self._awaiting_verdict: Case | None = None
        self.pane, self.detail, self.tour = Pane(), DetailBox(), Tour(tour)
        self.offer: Callable[[], PlannedCapture | None] = lambda: None
        #: Called each time a worker's result has been drawn.
        self.when_ready: Callable[[], None] = lambda: None

    def compose(self) -> ComposeResult:
        yield Bar(id="title")
        yield Notice(id="headline")
        yield Bar(id="warning")
        yield KeyBar(id="tabs")
        with Container(id="body"):
            yield self.pane
            yield self.detail
        yield self.tour
        yield Bar(id="crumbs")
        yield KeyBar(id="keys")

    def on_mount(self) -> None:
        self.query_one("#title", Bar).show(lambda width: line(("pipewhy", "accent.strong")))
        self.query_one("#keys", KeyBar).show_keys(partial(key_hints, "", False, ()))
        self.query_one("#tabs", KeyBar).show_keys(partial(tabs, ""))
        self.pane.set_title(line(), line(("Loading…", "muted")))
        # A worker that imports the library would hold up the first frame.
        self.busy = True
        self.call_after_refresh(self._start)
        self.set_interval(_POLL_SECONDS, self._start_poll)

    def _start(self) -> None:
        self.busy = False
        self.show_place(self._open)

    def show_place(self, first: Callable[[], None] | None = None, *, writes: bool = False) -> None:
        """In a worker, call `first` and build the current place's view. Then draw it."""
        if self.busy or (self.view is None and first is None):
            return

        def work(navigator: "Navigator | None") -> None:
            try:
                if first:
                    first()
                finish = partial(self._draw, (navigator or self.navigator).scene())
            except PipewhyError as error:
                finish = partial(self._fail, error)
            self.call_later(self._finish, get_current_worker(), finish)

        self.busy, self._can_cancel = True, bool(self.view) and not writes
        self.pane.set_working(True, self._can_cancel)
        self._work = self.run_worker(
            partial(work, self.navigator if self.view else None), thread=True
        )

    def cancel(self) -> bool:
        """Go back to what was last drawn. A thread cannot be stopped, so its result is ignored."""
        if not (self.view and self._work and self._can_cancel and self.pane.shows_spinner):
            return False
        self._work.cancel()
        self.navigator, self._work = self._drawn.copy(), None
        self.view.place.filter, self.busy = self.view.filter, False
        self.pane.set_working(False)
        self.pane.prompt.close()
        self.pane.prompt.show(self.view.filter)
        return True

    def go(self, place: Place) -> None:
        self.navigator.go(place)
        self.show_place()

    def reload(self) -> None:
        self.show_place(partial(self.navigator.reload, self.load) if self.view else self._open)

    def select(self, position: int | None) -> None:
        self.pane.list.point_at(position)
        is_drawn = self.view and self.view.IS_DRAWN and self.view.count
        self.pane.canvas.show(self.view if is_drawn else None, position)
        if self.view is None or position is None:
            return
        self.navigator.select(self.view, position)
        self.detail.describe(partial(self.view.detail, self.view.row(position)))

    @property
    def row(self) -> "Row | None":
        cursor = self.pane.list.cursor
        return None if self.view is None or cursor is None else self.view.row(cursor)

    def on_virtual_list_clicked(self, event: VirtualList.Clicked) -> None:
        if self.view and not self.busy and event.position < self.view.count:
            self.select(self.view.nearest(event.position, 1))
            if event.twice:
                self.post_message(KeyClicked("enter"))

    def _start_poll(self) -> None:
        # A bucket that cannot be reached takes longer to say so than the interval.
        if not any(each.group == "poll" and not each.is_finished for each in self.workers):
            self.run_worker(self._poll, group="poll", thread=True)

    def _poll(self) -> None:
        """Reload if a capture was recorded while the app is open, or a bucket went or came back."""
        with suppress(PipewhyError):
            if self.view and not self.busy:
                investigation = self.navigator.case.investigation
                was_offline = bool(investigation.offline)
                if investigation.is_outdated():
                    self.call_later(self.reload)
                elif was_offline != bool(investigation.offline):
                    self.call_later(self.show_place)

    def _open(self) -> None:
        from pipewhy_tui.app.navigator import Navigator

        self.navigator = Navigator(self.load(), self._first_pair, self._clock)

    def _finish(self, work: Worker[None], finish: Callable[[], None]) -> None:
        if work is not self._work:
            return
        self.busy = False
        self.pane.set_working(False)
        finish()
        if self.view and self.view.filter != self.view.place.filter:
            self.view.place.position = 0
            self.show_place()
        self.when_ready()

    def _draw(self, scene: "Scene") -> None:
        view, place = scene.view, scene.view.place
        self.view, self.failure, self._drawn = view, None, self.navigator.copy()
        crumbs = self.navigator.trail.crumbs
        self.set_class(view.IS_DRAWN and place.view == "graph", "-graph")
        self.set_class(view.IS_DRAWN and place.view != "graph", "-wrapped")
        self.query_one("#title", Bar).show(lambda width: scene.title)
        self.query_one("#headline", Notice).show(scene.headline)
        self.query_one("#warning", Bar).show(partial(warning_line, view.case.warnings))
        self.set_class(bool(view.case.warnings), "-warned")
        self.query_one("#tabs", KeyBar).show_keys(partial(tabs, place.pane))
        self.query_one("#crumbs", Bar).show(partial(breadcrumbs, crumbs))
        is_observed = view.case.comparison and view.case.comparison.is_observed
        has_tables = bool(is_observed or view.case.explanation)
        has_tables &= view.case.investigation.review is None
        hints = partial(key_hints, place.view, has_tables, view.idle_keys)
        self.query_one("#keys", KeyBar).show_keys(hints)
        self.pane.set_title(view.title, None if view.count else view.empty)
        self.pane.prompt.show(place.filter)
        self.pane.list.show(view.count, view.line, view.heading_above)
        self.select(scene.cursor)
        if view.is_rough and not self._is_refining:
            self._is_refining = True
            self.run_worker(partial(self._refine, view), group="refine", thread=True)
        if view.case.awaits_verdict and view.case is not self._awaiting_verdict:
            self._awaiting_verdict = view.case
            self.run_worker(
                partial(self._compute_verdict, view.case),
                group="verdict",
                exclusive=True,
                thread=True,
            )

    def _refine(self, view: "View") -> None:
        has_changed = False
        with suppress(PipewhyError):
            has_changed = view.refine()
        self.call_later(self._show_refined, view, has_changed)

    def _show_refined(self, view: "View", has_changed: bool) -> None:
        self._is_refining = False
        # A view that was drawn meanwhile was not refined.
        if self.view and self.view.is_rough and (has_changed or self.view is not view):
            self.show_place()

    def _compute_verdict(self, case: "Case") -> None:
        worker = get_current_worker()

        def progress(done: int, total: int, name: str) -> None:
            if worker.is_cancelled:
                raise PipewhyError("cancelled", "Another pair was chosen, or the app closed.")
            self.call_later(self.pane.set_status, f"judging table {done + 1:,} of {total:,}")

        with suppress(PipewhyError):
            self.call_later(self._show_verdict, case, case.judged(progress))

    def _show_verdict(self, case: "Case", judged: "Case") -> None:
        if self.busy:
            self.set_timer(0.1, partial(self._show_verdict, case, judged))
        elif self.navigator.case is case:
            self.navigator.case = judged
            self.show_place()

    def _fail(self, error: PipewhyError) -> None:
        from pipewhy_tui.app.panes import advice

        self.view = None
        # A new user has no workspace yet, which is not an error.
        self.failure = None if error.code == "no_workspace" else error
        self.pane.set_title(line(), advice.cannot_open(error))
