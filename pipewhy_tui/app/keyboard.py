"""Keeps keys in their order. One that is typed ahead waits for the view that it was meant for."""

from collections import deque
from typing import TYPE_CHECKING

from pipewhy_tui.app.actions import Actions
from pipewhy_tui.app.widgets.line_editor import LineEditor

if TYPE_CHECKING:
    from pipewhy_tui.app.screen import MainScreen

_NEED_NO_VIEW = ("q", "question_mark", "r")
_OPEN_AN_EDITOR = ("slash", "o", "m", "A", "colon", "ctrl+p")


class Keyboard:
    def __init__(self, screen: "MainScreen") -> None:
        self._screen, self._actions = screen, Actions(screen)
        self.waiting: deque[tuple[str, str | None]] = deque()
        self.editor: LineEditor | None = None

    def press(self, key: str, typed: str | None = None) -> None:
        in_palette = self.editor and self._screen.navigator.trail.here.view == "palette"
        if key == "escape" and not in_palette and self._screen.cancel():
            self.waiting.clear()
            self.editor = None
            return
        typing = self.editor or any(name in _OPEN_AN_EDITOR for name, _ in self.waiting)
        if key in _NEED_NO_VIEW and not typing and (self._screen.view is None or not self.waiting):
            self._actions.on(key)
            return
        self.waiting.append((key, typed))
        self.catch_up()

    def catch_up(self) -> None:
        """Typing needs no view, and never waits."""
        while self.waiting and (not self._screen.busy or (self.editor and self._is_typing())):
            key, typed = self.waiting.popleft()
            if self.editor and key not in ("up", "down"):
                self._edit(self.editor, key, typed)
            elif self._screen.view:
                self._actions.on(key)

    def ask(self, editor: LineEditor) -> None:
        self.editor = editor
        self._screen.pane.show_input(editor, "")

    def _is_typing(self) -> bool:
        key, typed = self.waiting[0]
        return typed is not None or key == "backspace"

    def _edit(self, editor: LineEditor, key: str, typed: str | None) -> None:
        if key in ("enter", "escape"):
            self.editor = None
        editor.press(key, typed)
        here = self._screen.navigator.trail.here
        wanted = "" if key == "escape" else editor.text
        more_follows = self.editor and self.waiting and self.waiting[0][1]
        if here.view == "palette" and not self.editor:
            self._actions.leave_palette(key == "enter")
            here = self._screen.navigator.trail.here
        elif editor.submit and key == "enter":
            editor.submit(editor.text)
        elif not editor.submit and here.filter != wanted and not more_follows:
            here.filter, here.position = wanted, 0
            self._screen.show_place()
        self._screen.pane.show_input(self.editor, here.filter)
