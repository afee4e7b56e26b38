"""The line below the list where a filter, an owner or a note is typed."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass

from textual import actions
from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import Horizontal
from textual.widgets import Input

from pipewhy_tui.app.widgets.notice import Notice
from pipewhy_tui.text.formatting import line, literal

_EDITING_KEYS = {each.key: each.action for each in Binding.make_bindings(Input.BINDINGS)}


@dataclass(frozen=True)
class Question:
    label: str
    #: Called with the answer on Enter. A filter has none, because it applies at each key.
    submit: Callable[[str], None] | None = None


class Prompt(Horizontal):
    """Textual's `Input` with a label.

    It takes keys through `edit`, not through the focus. The focus moves too late for keys that
    arrive in one burst, as they do over a slow connection.
    """

    DEFAULT_CSS = """
    Prompt {
        height: 1;

        Static {
            width: auto;
            text-wrap: nowrap;
            text-overflow: ellipsis;
        }
        &.-asking Static {
            max-width: 80%;
            margin-right: 1;
        }
        Input, Input:focus {
            width: 1fr;
            background: transparent;
            background-tint: transparent;
        }
    }
    """

    def __init__(self) -> None:
        super().__init__(id="input")
        self.question: Question | None = None
        self._label = Notice()
        self._input = Input(compact=True, select_on_focus=False)
        self._input.cursor_blink = False

    def compose(self) -> ComposeResult:
        yield self._label
        yield self._input

    @property
    def text(self) -> str:
        return self._input.value

    def ask(self, question: Question, text: str = "") -> None:
        """A suggested answer is selected, so that typing replaces it. A filter is continued."""
        self.question, self._input.value = question, literal(text)
        self._input.action_end()
        if question.submit:
            self._input.select_all()
        self.show("")

    def close(self) -> None:
        self.question = None

    def edit(self, key: str, typed: str | None) -> None:
        if typed:
            self._input.replace(literal(typed), *sorted(self._input.selection))
        elif key in _EDITING_KEYS:
            _, name, arguments = actions.parse(_EDITING_KEYS[key])
            with suppress(actions.SkipAction):
                getattr(self._input, f"action_{name}")(*arguments)

    def show(self, active_filter: str) -> None:
        """Show the open question, or else the active filter, or else nothing."""
        is_asking = self.question is not None
        self.display, self._input.display = is_asking or bool(active_filter), is_asking
        self.set_class(is_asking, "-asking")
        if self.question:
            self._label.show(line((self.question.label, "accent.strong")))
            # `Input` draws its cursor only while it has the focus.
            self._input.focus()
        else:
            self._label.show(line(("/ ", "muted"), active_filter))
