"""The command palette: every action that has a key, and every artifact by a fuzzy name."""

import asyncio
from collections.abc import Callable, Iterator
from functools import partial
from typing import TYPE_CHECKING, cast

from textual.command import CommandInput, CommandPalette, DiscoveryHit, Hit, Hits, Provider
from textual.content import Content

from pipewhy_tui.keys import KEYS
from pipewhy_tui.places import PANES, Place
from pipewhy_tui.wording.text import literal

if TYPE_CHECKING:
    from pipewhy_tui.app import PipewhyApp

_MOST_ARTIFACTS = 20
_MOVES = ("move", "page", "jump", "scroll_detail", "pane", "palette")


class _Everything(Provider):
    async def discover(self) -> Hits:
        for title, key, run in self._actions():
            yield DiscoveryHit(_shown(title, key), run, title)

    async def search(self, query: str) -> Hits:
        main, words = cast("PipewhyApp", self.app).main, query.casefold().split()
        for title, key, run in self._actions():
            if all(word in title.casefold() for word in words):
                yield Hit(0.5, _shown(title, key), run, title)
        case = main.navigator.case
        found = await asyncio.to_thread(
            case.investigation.search, query, case.comparison, _MOST_ARTIFACTS
        )
        for place, (name, label, kind) in enumerate(found["id", "label", "kind"].iter_rows()):
            score = (0.9 if query.casefold() in label.casefold() else 0.4) - place / 1000
            go = partial(main.go, Place("artifact", name))
            yield Hit(score, _shown(label, kind or "artifact"), go, literal(label))

    def _actions(self) -> Iterator[tuple[str, str, Callable[[], None]]]:
        main = cast("PipewhyApp", self.app).main
        for key in KEYS:
            method = key.action if isinstance(key.action, str) else key.action[0]
            if key.help and method not in _MOVES:
                yield key.help, key.shown, partial(main.keyboard.press, key.name)
        for number, pane in enumerate(PANES, 1):
            yield f"Go to {pane.title()}", str(number), partial(main.keyboard.press, str(number))


class Palette(CommandPalette):
    def __init__(self, typed: str) -> None:
        super().__init__([_Everything], placeholder="An action, or an artifact's name")
        self._typed = typed

    def on_mount(self) -> None:
        self.query_one(CommandInput).insert_text_at_cursor(self._typed)


def _shown(title: str, note: str) -> Content:
    return Content.assemble(literal(title), "  ", (literal(note), "dim"))
