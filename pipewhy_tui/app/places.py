"""Where the user is. Navigation is a stack of places, which the breadcrumbs show."""

from dataclasses import dataclass, field
from typing import TypeAlias

PANES = ("checkpoints", "downstream", "divergence", "earliest", "incidents")

#: The checkpoints before and after. None means the default.
Pair: TypeAlias = tuple[str | None, str | None]


@dataclass
class Place:
    """Two places are equal if they show the same thing, wherever their cursors are."""

    view: str
    subject: str | None = None
    upstream: bool = False
    column: str | None = None
    #: The checkpoint that a fork compares its subject with.
    other: str | None = None
    #: The pane whose tab is highlighted. A page that is opened from a pane keeps that pane.
    pane: str = field(default="", compare=False)
    #: The key of the selected row, and its position for when no row has that key any more.
    cursor: str | None = field(default=None, compare=False)
    position: int | None = field(default=None, compare=False)
    filter: str = field(default="", compare=False)
    #: The filter that last moved the cursor in the graph, where a filter hides nothing.
    found_by: str = field(default="", compare=False)
    #: The tables that a tree unfolds, or that the graph draws. None means the default.
    opened: frozenset[str] | None = field(default=None, compare=False)
    #: The table and the column whose path is lit in the graph.
    lit: tuple[str, str] | None = field(default=None, compare=False)
    #: For the checkpoints that had any, the suspects' ids. None until each has been judged.
    suspects: dict[str, list[str]] | None = field(default=None, compare=False)
    #: The pair to compare from here on, if going here changes it.
    pair: Pair | None = field(default=None, compare=False)
    crumb: str = field(default="", compare=False)


class Trail:
    def __init__(self, start: Place) -> None:
        start.pane = start.view
        self.places = [start]

    @property
    def here(self) -> Place:
        return self.places[-1]

    def go(self, place: Place) -> None:
        """A place is on the trail once, so that switching panes does not make it grow."""
        place.pane = place.view if place.view in PANES else self.here.pane
        if place in self.places:
            earlier = self.places.pop(self.places.index(place))
            place.cursor = place.cursor or earlier.cursor
            place.position, place.opened = earlier.position, earlier.opened
            place.suspects = earlier.suspects
        self.places.append(place)

    @property
    def crumbs(self) -> list[str]:
        """Since the last switch of pane."""
        panes = [each.pane for each in self.places]
        start = max((n for n in range(1, len(panes)) if panes[n] != panes[n - 1]), default=0)
        return [each.crumb for each in self.places[start:]]

    def back(self) -> bool:
        if len(self.places) == 1:
            return False
        self.places.pop()
        return True
