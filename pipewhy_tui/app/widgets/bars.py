"""The single lines around the panes: the tabs, the breadcrumbs and the key hints."""

from collections.abc import Callable, Container, Sequence
from dataclasses import dataclass
from typing import TypeAlias

from rich.text import Text
from textual import events
from textual.message import Message
from textual.widget import Widget

from pipewhy_tui.app.keys import KEYS
from pipewhy_tui.app.places import PANES
from pipewhy_tui.text.formatting import fitted, line, shortened

#: Each key's name, and the label that is shown for it.
KeyLabels: TypeAlias = list[tuple[str, Text]]


@dataclass
class KeyClicked(Message):
    """A click that stands for a key."""

    key: str


class Bar(Widget):
    """One line of text that is rebuilt to fit the width."""

    _text_for_width: Callable[[int], Text] | None = None

    def show(self, text_for_width: Callable[[int], Text]) -> None:
        self._text_for_width = text_for_width
        self.refresh()

    def render(self) -> Text:
        width = self.content_size.width
        return fitted(self._text_for_width(width) if self._text_for_width else "", width)


class KeyBar(Bar):
    """A line of labels, each of which presses its key when it is clicked."""

    _key_labels: Callable[[int], KeyLabels] | None = None

    def show_keys(self, key_labels: Callable[[int], KeyLabels]) -> None:
        self._key_labels = key_labels
        self.show(lambda width: line(*(text for _, text in key_labels(width))))

    def on_click(self, event: events.Click) -> None:
        end = self.styles.padding.left
        for key, text in self._key_labels(self.content_size.width) if self._key_labels else ():
            if event.x < (end := end + text.cell_len):
                self.post_message(KeyClicked(key))
                return


def tabs(active: str, width: int) -> KeyLabels:
    return [(str(n), line(_tab(pane, pane == active), " ")) for n, pane in enumerate(PANES, 1)]


def _tab(pane: str, active: bool) -> Text:
    number, name = f" {PANES.index(pane) + 1} ", f"{pane.title()} "
    if active:
        return line((number + name, "accent.strong"), style="reverse")
    return line((number, "accent"), (name, "muted"))


def breadcrumbs(crumbs: Sequence[str], width: int) -> Text:
    """As many of the last breadcrumbs as fit."""
    for start in range(len(crumbs)):
        earlier = [*(["…"] if start else []), *crumbs[start:-1]]
        text = line(*((f"{crumb} › ", "muted") for crumb in earlier), (crumbs[-1], "bold"))
        if text.cell_len <= width:
            return text
    return line((shortened(crumbs[-1], width), "bold")) if crumbs else line()


def warning_line(warnings: Sequence[str], width: int) -> Text:
    more = f" and {len(warnings) - 1:,} more" * (len(warnings) > 1)
    end = line((more, "changed"), "  ", ("W", "accent.strong"), (" shows", "muted"))
    return line(fitted((f"! {''.join(warnings[:1])}", "changed"), width - end.cell_len), end)


def key_hints(view: str, has_tables: bool, idle: Container[str], width: int) -> KeyLabels:
    """Help and quit are always shown. The others follow the order of `KEYS` while they fit."""
    hints = [
        (key.name, line((key.shown, "accent.strong"), " ", (key.hint, "muted"), "  "))
        for key in KEYS
        if key.is_hinted_in(view) and key.name not in idle and (has_tables or not key.needs_tables)
    ]
    if view == "palette":
        # Every other key is typed into it.
        return [hint for hint in hints if hint[0] in ("enter", "escape")]
    while sum(text.cell_len for _, text in hints) > width and len(hints) > 2:
        # Everyone tries Esc without a hint.
        hints.pop(next((n for n, (name, _) in enumerate(hints) if name == "escape"), -3))
    return hints
