"""The strip that offers a tour, and shows one stop at a time."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from textual.widgets import Static

from pipewhy_tui.app.places import Place
from pipewhy_tui.text.formatting import line


class Stop(NamedTuple):
    place: Place
    text: str


class Tour(Static):
    def __init__(self, stops: Sequence[Stop]) -> None:
        super().__init__(id="tour")
        self._stops, self._stops_shown = stops, 0
        self.display = bool(stops)

    def on_mount(self) -> None:
        self._show("New here?", "A tour of one minute shows how this fault is found.", "starts it")

    def advance(self) -> Place | None:
        if not self.display or self._stops_shown == len(self._stops):
            self.end()
            return None
        place, text = self._stops[self._stops_shown]
        self._stops_shown += 1
        is_last = self._stops_shown == len(self._stops)
        self._show(
            f"{self._stops_shown} of {len(self._stops)}", text, "ends" if is_last else "next"
        )
        return replace(place)

    def is_at(self, place: Place | None) -> bool:
        """Whether the user is where the tour left them. None is where the app opened."""
        stop = self._stops[self._stops_shown - 1].place if self._stops_shown else None
        return self.display and place in (None, stop)

    def end(self) -> None:
        self.display = False

    def _show(self, title: str, text: str, space_does: str) -> None:
        keys = (("space", "accent.strong"), f" {space_does}, ", ("esc", "accent.strong"), " skips")
        self.update(line((f"{title}  ", "accent.strong"), text, "  ", *keys))
