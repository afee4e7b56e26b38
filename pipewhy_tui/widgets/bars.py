"""The single lines around the panes: the tabs, the breadcrumbs and the key hints."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from rich.text import Text
from textual import events
from textual.message import Message
from textual.widget import Widget

from pipewhy_tui.keys import KEYS
from pipewhy_tui.places import PANES
from pipewhy_tui.wording.text import fitted, line, shortened


class Bar(Widget):
    """One line that is worded again for each width."""

    _words: Callable[[int], Text] | None = None

    def show(self, words: Callable[[int], Text]) -> None:
        self._words = words
        self.refresh()

    def render(self) -> Text:
        width = self.content_size.width
        return fitted(self._words(width) if self._words else "", width)


class Tabs(Bar):
    @dataclass
    class Chosen(Message):
        pane: str

    def light(self, pane: str) -> None:
        self.show(lambda width: Text(" ").join(_tab(each, each == pane) for each in PANES))

    def on_click(self, event: events.Click) -> None:
        end = 0
        for pane in PANES:
            end += _tab(pane, False).cell_len + 1
            if event.x < end:
                self.post_message(self.Chosen(pane))
                return


def _tab(pane: str, lit: bool) -> Text:
    number, name = f" {PANES.index(pane) + 1} ", f"{pane.title()} "
    if lit:
        return line((number + name, "accent.strong"), style="reverse")
    return line((number, "accent"), (name, "muted"))


def breadcrumbs(crumbs: Sequence[str], width: int) -> Text:
    """The end of the trail, as much of it as fits."""
    for start in range(len(crumbs)):
        earlier = [*(["…"] if start else []), *crumbs[start:-1]]
        text = line(*((f"{crumb} › ", "muted") for crumb in earlier), (crumbs[-1], "bold"))
        if text.cell_len <= width:
            return text
    return line((shortened(crumbs[-1], width), "bold")) if crumbs else line()


def key_hints(view: str, width: int) -> Text:
    """Help and quit always show, and the others in the table's order while there is room."""
    hints = [
        line((key.shown, "accent.strong"), " ", (key.hint, "muted"))
        for key in KEYS
        if key.hint and key.works_in(view)
    ]
    while (text := Text("  ").join(hints)).cell_len > width and len(hints) > 2:
        hints.pop(-3)
    return text
