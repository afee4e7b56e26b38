"""One line of text that is being typed: a filter, an owner or a note."""

import re
from collections.abc import Callable
from dataclasses import dataclass

from rich.text import Text

from pipewhy_tui.text.formatting import line, shortened


@dataclass
class LineEditor:
    """The screen hands it each key in turn. Textual's `Input` gets the focus too late for keys
    that arrive in one burst, as they do over a slow link."""

    label: str
    text: str = ""
    #: Called with the text on Enter. A filter has none, since it applies at each key.
    submit: Callable[[str], None] | None = None
    #: The text is only a suggestion, which typing replaces.
    suggested: bool = False

    def press(self, key: str, typed: str | None) -> None:
        kept = "" if self.suggested else self.text
        if key == "backspace":
            self.text = kept[:-1]
        elif key in ("ctrl+u", "ctrl+w"):
            self.text = "" if key == "ctrl+u" else re.sub(r"\S*\s*$", "", kept)
        elif typed:
            self.text = kept + typed
        else:
            return
        self.suggested = False

    def words(self, width: int) -> Text:
        label = line((self.label + " ", "accent.strong"))
        text = shortened(self.text, max(width - label.cell_len - 1, 4))
        return line(label, (text, "reverse" if self.suggested else ""), ("▏", "accent"))
