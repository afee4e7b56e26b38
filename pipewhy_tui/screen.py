"""The one screen. It turns keys into moves, and draws what a worker made of them."""

from collections import deque
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import TYPE_CHECKING

from textual.app import ComposeResult
from textual.containers import Container
from textual.screen import Screen
from textual.widgets import Static
from textual.worker import Worker, get_current_worker

from pipewhy.errors import PipewhyError
from pipewhy_tui.keys import BY_NAME
from pipewhy_tui.places import PANES, Pair, Place
from pipewhy_tui.widgets.bars import Bar, Tabs, breadcrumbs, key_hints
from pipewhy_tui.widgets.detail import DetailBox
from pipewhy_tui.widgets.line_editor import LineEditor
from pipewhy_tui.widgets.pane import Pane
from pipewhy_tui.widgets.virtual_list import VirtualList
from pipewhy_tui.wording.text import line, literal, shortened

# These load polars, which waits until the first frame is drawn.
if TYPE_CHECKING:
    from pipewhy.investigation import Investigation
    from pipewhy_tui.case import Case
    from pipewhy_tui.navigator import Navigator, Scene
    from pipewhy_tui.panes.view import View
    from pipewhy_tui.tasks import Task
    from pipewhy_tui.wording.lines import Row

_POLL_SECONDS = 2
_NEED_NO_VIEW = ("q", "question_mark", "r")
_OPEN_AN_EDITOR = ("slash", "o", "m", "A")


class MainScreen(Screen[None]):
    navigator: "Navigator"
    #: The state as it was last drawn, which a cancelled move goes back to.
    _drawn: "Navigator"

    def __init__(self, load: "Callable[[], Investigation]", pair: Pair) -> None:
        super().__init__()
        self.HORIZONTAL_BREAKPOINTS = [(0, "-narrow"), (110, "-wide")]
        self._load, self._first_pair = load, pair
        self.view: View | None = None
        self.failure: PipewhyError | None = None
        self.busy = False
        self.typed_ahead: deque[tuple[str, str | None]] = deque()
        self._can_cancel = False
        self._work: Worker[None] | None = None
        self._judging: Case | None = None
        self._editor: LineEditor | None = None
        self._pane, self._detail = Pane(), DetailBox()
        self._list = self._pane.list

    def compose(self) -> ComposeResult:
        yield Bar(id="title")
        yield Static(id="headline")
        yield Tabs()
        with Container(id="body"):
            yield self._pane
            yield self._detail
        yield Bar(id="crumbs")
        yield Bar(id="keys")

    def on_mount(self) -> None:
        self.query_one("#title", Bar).show(lambda width: line(("pipewhy", "accent.strong")))
        self.query_one("#keys", Bar).show(partial(key_hints, ""))
        self.query_one(Tabs).light("")
        self._pane.entitle(line(), line(("Loading…", "muted")))
        # A worker that imports the library would hold up the first frame.
        self.busy = True
        self.call_after_refresh(self._start)
        self.set_interval(
            _POLL_SECONDS,
            lambda: self.run_worker(self._poll, group="poll", exclusive=True, thread=True),
        )

    def _start(self) -> None:
        self.busy = False
        self.show_place(self._open)

    def show_place(self, first: Callable[[], None] | None = None, *, writes: bool = False) -> None:
        """Work out the current place's scene in a worker, after `first`, and then draw it."""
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
        self._pane.set_working(True, self._can_cancel)
        self._work = self.run_worker(
            partial(work, self.navigator if self.view else None), thread=True
        )

    def _cancel(self) -> None:
        """A thread cannot be stopped, so it is left to finish on a state that nobody looks at."""
        assert self.view is not None and self._work is not None
        self._work.cancel()
        self.navigator, self._work, self._editor = self._drawn.copy(), None, None
        self.view.place.filter, self.busy = self.view.filter, False
        self.typed_ahead.clear()
        self._pane.set_working(False)
        self._pane.show_input(None, self.view.filter)

    def press(self, key: str, typed: str | None) -> None:
        """A key that is typed ahead waits for the view that it was meant for."""
        if key == "escape" and self._can_cancel and self._pane.has_waited:
            self._cancel()
            return
        typing = self._editor or any(name in _OPEN_AN_EDITOR for name, _ in self.typed_ahead)
        if key in _NEED_NO_VIEW and not typing and (self.view is None or not self.typed_ahead):
            self._act(key)
            return
        self.typed_ahead.append((key, typed))
        self._catch_up()

    def _catch_up(self) -> None:
        """Typing needs no view, and never waits."""
        while self.typed_ahead and (not self.busy or (self._editor and self._is_typing())):
            key, typed = self.typed_ahead.popleft()
            if self._editor and key not in ("up", "down"):
                self._edit(self._editor, key, typed)
            elif self.view:
                self._act(key)

    def _is_typing(self) -> bool:
        key, typed = self.typed_ahead[0]
        return typed is not None or key == "backspace"

    def _act(self, key: str) -> None:
        if key in BY_NAME:
            action = BY_NAME[key].action
            name, *arguments = (action,) if isinstance(action, str) else action
            getattr(self, f"action_{name}")(*arguments)

    def _edit(self, editor: LineEditor, key: str, typed: str | None) -> None:
        if key in ("enter", "escape"):
            self._editor = None
        editor.press(key, typed)
        here = self.navigator.trail.here
        wanted = "" if key == "escape" else editor.text
        more_follows = self._editor and self.typed_ahead and self.typed_ahead[0][1]
        if editor.submit and key == "enter":
            editor.submit(editor.text)
        elif not editor.submit and here.filter != wanted and not more_follows:
            here.filter, here.position = wanted, 0
            self.show_place()
        self._pane.show_input(self._editor, here.filter)

    def _ask(self, editor: LineEditor) -> None:
        self._editor = editor
        self._pane.show_input(editor, "")

    def action_move(self, rows: int) -> None:
        if self.view and self._list.cursor is not None:
            self._select(self.view.nearest(self._list.cursor + rows, 1 if rows > 0 else -1))

    def action_page(self, pages: int) -> None:
        self.action_move(pages * max(self._list.size.height - 1, 1))

    def action_jump(self, to_end: bool) -> None:
        self.action_move(2**40 if to_end else -(2**40))

    def action_open(self) -> None:
        if self.view and (row := self._row()) and (place := self.view.open(row)):
            self.navigator.go(place)
            self.show_place()

    def action_back(self) -> None:
        here = self.navigator.trail.here
        if here.filter or self.navigator.trail.back():
            here.filter = ""
            self.show_place()

    def action_pane(self, pane: str) -> None:
        self.navigator.switch(pane)
        self.show_place()

    def action_inspect(self, page: str) -> None:
        if artifact := self._artifact():
            self.navigator.go(Place(page, artifact))
            self.show_place()

    def action_why(self) -> None:
        self.navigator.go(Place("why"))
        self.show_place()

    def action_turn(self) -> None:
        if artifact := self._artifact():
            self.navigator.turn(artifact)
            self.show_place()

    def action_fold(self, unfold: bool) -> None:
        if self.view and (row := self._row()) and self.view.fold(row, unfold):
            self.show_place()

    def action_choose(self, side: str) -> None:
        if self.navigator.trail.here.view == "checkpoints" and (row := self._row()):
            self.navigator.choose(side, row)
            self.show_place()

    def action_task(self, name: str) -> None:
        from pipewhy_tui.tasks import task_for

        row = self._row()
        task = task_for(
            name, self.navigator, self.view.incident(row) if self.view and row else None
        )
        if task and task.question:
            self._ask(LineEditor(task.question, task.suggested, partial(self._perform, task), True))
        elif task:
            self._perform(task, "")

    def _perform(self, task: "Task", answer: str) -> None:
        def perform() -> None:
            try:
                self.notify(literal(task.run(answer)), markup=False)
            except PipewhyError as error:
                self.notify(literal(error.message), severity="error", markup=False)

        self.app.clear_notifications()
        self.show_place(perform, writes=True)

    def action_copy(self) -> None:
        if self.view and (row := self._row()):
            self.app.copy_to_clipboard(copied := self.view.copied(row))
            self.notify(f"Copied {shortened(copied, 60)}", markup=False, timeout=2)

    def action_filter(self) -> None:
        self._ask(LineEditor("/", self.navigator.trail.here.filter))

    def action_quit(self) -> None:
        self.app.exit()

    def action_reload(self) -> None:
        self.show_place(partial(self.navigator.reload, self._load) if self.view else self._open)

    def action_scroll_detail(self, direction: int) -> None:
        self._detail.scroll_relative(y=3 * direction, animate=False)

    def action_zoom(self) -> None:
        detail, rows = self.has_class("-zoom-detail"), self.has_class("-zoom-list")
        self.set_class(not (detail or rows), "-zoom-detail")
        self.set_class(detail, "-zoom-list")

    def action_help(self) -> None:
        from pipewhy_tui.help import HelpScreen

        view = self.view
        self.app.push_screen(
            HelpScreen(view.place.view, view.ABOUT) if view else HelpScreen("", "")
        )

    def on_tabs_chosen(self, event: Tabs.Chosen) -> None:
        if self._editor is None:
            self.press(str(PANES.index(event.pane) + 1), None)

    def on_virtual_list_clicked(self, event: VirtualList.Clicked) -> None:
        if self.view and not self.busy and event.position < self.view.count:
            self._select(self.view.nearest(event.position, 1))
            if event.twice:
                self.action_open()

    def _poll(self) -> None:
        """A capture may land while the app is open."""
        with suppress(PipewhyError):
            if self.view and not self.busy and self.navigator.case.investigation.is_outdated():
                self.call_later(self.action_reload)

    def _open(self) -> None:
        from pipewhy_tui.navigator import Navigator

        investigation = self._load()
        self.navigator = Navigator(investigation, self._first_pair)
        for warning in investigation.warnings[:3]:
            self.notify(literal(warning), severity="warning", markup=False, timeout=10)

    def _finish(self, work: Worker[None], finish: Callable[[], None]) -> None:
        if work is not self._work:
            return
        self.busy = False
        self._pane.set_working(False)
        finish()
        if self.view and self.view.filter != self.view.place.filter:
            self.view.place.position = 0
            self.show_place()
        self._catch_up()

    def _draw(self, scene: "Scene") -> None:
        view, place = scene.view, scene.view.place
        self.view, self.failure, self._drawn = view, None, self.navigator.copy()
        crumbs = [each.crumb for each in self.navigator.trail.places]
        self.query_one("#title", Bar).show(lambda width: scene.title)
        self.query_one("#headline", Static).update(scene.headline)
        self.query_one(Tabs).light(place.pane)
        self.query_one("#crumbs", Bar).show(partial(breadcrumbs, crumbs))
        self.query_one("#keys", Bar).show(partial(key_hints, place.view))
        self._pane.entitle(view.title, None if view.count else view.empty)
        self._pane.show_input(self._editor, place.filter)
        self._list.show(view.count, view.line, view.heading_above)
        self._select(scene.cursor)
        if view.case.awaits_verdict and view.case is not self._judging:
            self._judging = view.case
            self.run_worker(
                partial(self._judge, view.case), group="judge", exclusive=True, thread=True
            )

    def _judge(self, case: "Case") -> None:
        worker = get_current_worker()

        def progress(done: int, total: int, name: str) -> None:
            if worker.is_cancelled:
                raise PipewhyError("cancelled", "Another pair was chosen, or the app closed.")
            self.call_later(self._pane.set_status, f"judging table {done + 1:,} of {total:,}")

        with suppress(PipewhyError):
            self.call_later(self._adopt, case, case.judged(progress))

    def _adopt(self, case: "Case", judged: "Case") -> None:
        if self.busy:
            self.set_timer(0.1, partial(self._adopt, case, judged))
        elif self.navigator.case is case:
            self.navigator.case = judged
            self.show_place()

    def _fail(self, error: PipewhyError) -> None:
        from pipewhy_tui.panes import advice

        self.view = None
        # Having no workspace yet is a beginning, and no failure.
        self.failure = None if error.code == "no_workspace" else error
        self._pane.entitle(line(), advice.cannot_open(error))

    def _select(self, position: int | None) -> None:
        self._list.point_at(position)
        if self.view is None or position is None:
            return
        self.navigator.select(self.view, position)
        self._detail.describe(partial(self.view.detail, self.view.row(position)))

    def _row(self) -> "Row | None":
        cursor = self._list.cursor
        return None if self.view is None or cursor is None else self.view.row(cursor)

    def _artifact(self) -> str | None:
        row = self._row()
        return self.view.artifact(row) if self.view and row else None
