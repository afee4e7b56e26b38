"""The `?` screen: this view's keys, and what each glyph and badge means."""

from typing import ClassVar

from rich.console import Group, RenderableType
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import VerticalScroll
from textual.screen import ModalScreen
from textual.widgets import Static

from pipewhy_tui.app.keys import KEYS
from pipewhy_tui.text.badges import LEGEND
from pipewhy_tui.text.formatting import line
from pipewhy_tui.text.layout import facts, heading


class HelpScreen(ModalScreen[None]):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("escape,question_mark,q,enter", "dismiss"),
        Binding("j,down", "scroll(1)"),
        Binding("k,up", "scroll(-1)"),
        Binding("pagedown,space", "page(1)"),
        Binding("pageup", "page(-1)"),
    ]

    def __init__(self, view: str, about: str) -> None:
        super().__init__()
        self._view, self._about = view, about

    def compose(self) -> ComposeResult:
        keys = [key for key in KEYS if key.shown and key.works_in(self._view)]
        keys.sort(key=lambda key: not key.is_hinted_in(self._view))
        parts = [line(self._about), line(), heading("Keys")]
        sections: list[RenderableType] = [
            facts((line((key.shown, "bold")), key.help) for key in keys)
        ]
        for title, table in LEGEND.items():
            explained = facts((badge.text, badge.meaning) for badge in table.values())
            sections.append(Group(line(), heading(title), explained))
        with VerticalScroll(id="help") as box:
            box.border_title, box.border_subtitle = "Help", "↑ ↓ scroll · esc close"
            yield Static(Group(*parts, *sections))

    def action_scroll(self, lines: int) -> None:
        self.query_one(VerticalScroll).scroll_relative(y=lines, animate=False)

    def action_page(self, pages: int) -> None:
        self.action_scroll(pages * (self.query_one(VerticalScroll).size.height - 1))
