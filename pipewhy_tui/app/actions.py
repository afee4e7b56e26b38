"""What each key does. The table in `keys.py` names these methods."""

from functools import partial
from typing import TYPE_CHECKING

from pipewhy.errors import PipewhyError
from pipewhy_tui.app import themes
from pipewhy_tui.app.keys import BY_NAME
from pipewhy_tui.app.places import PANES, Place
from pipewhy_tui.app.screen import MainScreen
from pipewhy_tui.app.widgets.prompt import Question
from pipewhy_tui.text.formatting import counted, literal, shortened

if TYPE_CHECKING:
    from pipewhy.results import PlannedCapture
    from pipewhy_tui.app.workspace_actions import Task

_ARTIFACT_PAGES = ("sql", "checks", "rows")


def _capturing(screen: MainScreen, planned: "PlannedCapture") -> "Task":
    from pipewhy_tui.app.workspace_actions import Task

    def progress(done: int, total: int, name: str) -> None:
        screen.call_later(screen.pane.set_status, f"reading table {done + 1:,} of {total:,}")

    def run(_: str) -> str:
        captured = planned.record(progress)
        screen.navigator.reload(screen.load)
        screen.navigator.go(Place("why"))
        failed = f", and {captured.failed:,} failed" if captured.failed else ""
        return f"Read {counted(captured.read, 'table')}{failed}."

    return Task(run)


class Actions:
    def __init__(self, screen: MainScreen) -> None:
        self._screen, self._list, self._prompt = screen, screen.pane.list, screen.pane.prompt

    def on(self, name: str) -> None:
        key, view = BY_NAME.get(name), self._screen.view
        if key is None:
            return
        if view and not key.works_in(view.place.view):
            if len(key.name) == 1:
                where = key.only_in[0]
                where = f"pane {PANES.index(where) + 1}" if where in PANES else f"the {where}"
                self._notify(f"{key.name} works in {where}.")
            return
        getattr(self, key.method)(*(() if isinstance(key.action, str) else key.action[1:]))

    def move(self, rows: int) -> None:
        if (view := self._screen.view) and self._list.cursor is not None:
            self._screen.select(view.nearest(self._list.cursor + rows, 1 if rows > 0 else -1))

    def page(self, pages: int) -> None:
        self.move(pages * max(self._screen.pane.content_size.height - 1, 1))

    def jump(self, to_end: bool) -> None:
        self.move(2**40 if to_end else -(2**40))

    def open(self) -> None:
        view, row = self._screen.view, self._screen.row
        if view and row and (place := view.open(row)):
            self._screen.go(place)

    def back(self) -> None:
        trail = self._screen.navigator.trail
        here = trail.here
        if not here.filter and self._screen.tour.is_at(here if len(trail.places) > 1 else None):
            self._screen.tour.end()
        elif here.filter or trail.back():
            here.filter = ""
            self._screen.show_place()

    def pane(self, pane: str) -> None:
        self._screen.navigator.switch(pane)
        self._screen.show_place()

    def show(self, view: str) -> None:
        self._screen.go(Place(view, cursor=self._screen.navigator.artifact))

    def inspect(self, page: str) -> None:
        if artifact := self._artifact():
            self._screen.go(Place(page, artifact))

    def turn(self) -> None:
        if artifact := self._artifact():
            self._screen.navigator.turn(artifact)
            self._screen.show_place()

    def fold(self, unfold: bool) -> None:
        view, row = self._screen.view, self._screen.row
        if view and row and view.fold(row, unfold):
            self._screen.show_place()

    def picture(self) -> None:
        view, row = self._screen.view, self._screen.row
        self._screen.navigator.draw(
            row.get("column") if view and row and view.place.view == "column" else None
        )
        self._screen.show_place()

    def unfold(self) -> None:
        view, row = self._screen.view, self._screen.row
        if view and row and view.unfold(row):
            self._screen.show_place()

    def light(self) -> None:
        view, row = self._screen.view, self._screen.row
        if view and row and view.light(row):
            self._screen.show_place()
        else:
            self._notify("No column of it is known.")

    def choose(self, side: str) -> None:
        if row := self._screen.row:
            self._screen.navigator.choose(side, row["key"])
            self._screen.show_place()

    def fork(self) -> None:
        if row := self._screen.row:
            self._screen.go(Place("fork", row["key"], other=self._screen.navigator.case.after))

    def step(self, direction: int) -> None:
        if self._screen.navigator.case.investigation.review:
            self._notify("A review has only its two builds.")
        elif self._screen.navigator.step(direction):
            self._screen.show_place()
        else:
            self._notify(
                f"There is no checkpoint {'after' if direction > 0 else 'before'} this one."
            )

    def task(self, name: str) -> None:
        from pipewhy_tui.app.workspace_actions import task_for

        screen = self._screen
        incident = screen.view.incident(screen.row) if screen.view and screen.row else None
        task = task_for(name, screen.navigator, incident)
        if task is None:
            self._notify(f"Select {'a table' if name == 'accept' else 'an incident'} first.")
        elif task.question:
            self._prompt.ask(Question(task.question, partial(self._perform, task)), task.suggested)
        else:
            self._perform(task, "")

    def capture(self) -> None:
        from pipewhy_tui.text.capture import plan_sentence

        screen = self._screen

        def plan() -> None:
            try:
                screen.call_later(ask, screen.offer())
            except PipewhyError as error:
                screen.notify(literal(error.message), severity="error", markup=False, timeout=15)

        def ask(planned: "PlannedCapture | None") -> None:
            if planned is None:
                self._notify("This is for a dbt project with no workspace. Run `pipewhy capture`.")
                return
            screen.notify(literal(plan_sentence(planned)), markup=False, timeout=15)
            question = f"Read {counted(len(planned.tables), 'table')}? Type y and Enter to do so:"
            self._prompt.ask(Question(question, partial(agree, planned)))

        def agree(planned: "PlannedCapture", answer: str) -> None:
            if answer.strip().lower() in ("y", "yes"):
                self._perform(_capturing(screen, planned), "")
            else:
                self._notify("Nothing was read.")

        screen.show_place(plan)

    def copy(self) -> None:
        if (view := self._screen.view) and (row := self._screen.row):
            self._copy(view.copied(row))
        elif view and view.whole_text:
            self._copy(view.whole_text)

    def filter(self) -> None:
        self._prompt.ask(Question("/"), self._screen.navigator.trail.here.filter)

    def palette(self) -> None:
        self._screen.go(Place("palette"))
        self._prompt.ask(Question(":"))

    def leave_palette(self, with_choice: bool) -> str | None:
        """Returns the key of the chosen action, for the caller to press."""
        screen = self._screen
        view, row = screen.view, screen.row if with_choice else None
        screen.navigator.trail.back()
        if view and row and (place := view.open(row)):
            screen.navigator.go(place)
        screen.show_place()
        return view.key_for(row) if view and row else None

    def tour(self) -> None:
        if place := self._screen.tour.advance():
            self._screen.go(place)

    def reload(self) -> None:
        self._screen.reload()

    def scroll_detail(self, direction: int) -> None:
        self._screen.detail.scroll_relative(y=3 * direction, animate=False)

    def zoom(self, part: str) -> None:
        for each in ("list", "detail"):
            name = f"-zoom-{each}"
            self._screen.set_class(each == part and not self._screen.has_class(name), name)

    def theme(self) -> None:
        app = self._screen.app
        app.theme = (themes.LIGHT if app.current_theme.dark else themes.DARK).name

    def help(self) -> None:
        from pipewhy_tui.app.help import HelpScreen

        view = self._screen.view
        about = (view.place.view, view.ABOUT) if view else ("", "")
        self._screen.app.push_screen(HelpScreen(*about))

    def quit(self) -> None:
        self._screen.app.exit()

    def _perform(self, task: "Task", answer: str) -> None:
        def perform() -> None:
            try:
                message = task.run(answer)
                self._screen.call_later(self._copy if task.copies else self._notify, message)
            except PipewhyError as error:
                self._screen.notify(literal(error.message), severity="error", markup=False)

        self._screen.show_place(perform, writes=True)

    def _copy(self, text: str) -> None:
        self._screen.app.copy_to_clipboard(text)
        count = len(text.splitlines())
        self._notify(f"Copied {count} lines." if count > 1 else f"Copied {shortened(text, 60)}")

    def _notify(self, text: str) -> None:
        self._screen.app.clear_notifications()
        self._screen.notify(literal(text), markup=False, timeout=4)

    def _artifact(self) -> str | None:
        view, row = self._screen.view, self._screen.row
        subject = view.place.subject if view and view.place.view in _ARTIFACT_PAGES else None
        if not (artifact := view.artifact(row) if view and row else subject):
            self._notify("Select a table first.")
        return artifact
