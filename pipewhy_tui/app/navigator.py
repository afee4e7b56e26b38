"""The state behind the screen: the compared checkpoints, and the places the user has visited."""

from collections.abc import Callable
from copy import copy
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Self

from rich.text import Text

from pipewhy.errors import PipewhyError
from pipewhy.investigation import Investigation
from pipewhy_tui.app.case import Case
from pipewhy_tui.app.panes import first_place, view_of
from pipewhy_tui.app.panes.view import View
from pipewhy_tui.app.places import Pair, Place, Trail
from pipewhy_tui.text.coverage import gaps_label
from pipewhy_tui.text.divergence import what_changed
from pipewhy_tui.text.formatting import capture_name, counted, line, moment
from pipewhy_tui.text.review import review_headline
from pipewhy_tui.text.verdict import verdict_headline

_EXPECTED_ERRORS = ("no_checkpoints", "no_parent", "ambiguous_checkpoint")


@dataclass(frozen=True)
class Scene:
    """Everything that the screen draws, computed in a worker."""

    view: View
    cursor: int | None
    title: Text
    headline: Text


class Navigator:
    """Navigating only changes the state, and is instant. `scene` does the slow work."""

    def __init__(
        self, investigation: Investigation, pair: Pair, clock: Callable[[], datetime]
    ) -> None:
        self.case = Case.of(investigation, *pair, clock)
        self.trail = Trail(first_place(self.case))
        self._pair = self._compared = pair
        #: The artifact that stays selected from pane to pane.
        self.artifact: str | None = None
        self._stepped_from: str | None = None

    def scene(self) -> Scene:
        if self._pair != self._compared:
            self.case = Case.of(self.case.investigation, *self._pair, self.case.clock)
            self._compared = self._pair
        place = self.trail.here
        try:
            view = view_of(self.case, place)
        except PipewhyError as error:
            if error.code not in ("unknown_artifact", "missing_column"):
                raise
            # The pair has changed, and its graph lacks this artifact or column.
            place = self.trail.places[-1] = Place("downstream", pane="downstream")
            view = view_of(self.case, place)
        place.crumb = view.crumb
        return Scene(view, view.start(), _title(self.case), view.headline or _headline(self.case))

    def copy(self) -> Self:
        """A copy that later navigation does not change. Cursor positions stay shared."""
        copied = copy(self)
        copied.trail = copy(self.trail)
        copied.trail.places = list(self.trail.places)
        return copied

    def judge_again(self) -> None:
        self.case = Case.of(self.case.investigation, *self._pair, self.case.clock)

    def reload(self, load: Callable[[], Investigation]) -> None:
        self.case = Case.of(load(), *self._pair, self.case.clock)
        self._compared = self._pair

    def select(self, view: View, position: int) -> None:
        row = view.row(position)
        view.place.cursor, view.place.position = row["key"], position
        self.artifact = view.artifact(row) or self.artifact

    def go(self, place: Place) -> None:
        self._pair = place.pair or self._pair
        self.trail.go(replace(place, pair=None))

    def switch(self, pane: str) -> None:
        if pane != "downstream":
            self.go(Place(pane, cursor=None if pane == "checkpoints" else self.artifact))
        elif self.trail.here.view == "downstream":
            self.go(Place(pane, cursor=self.artifact))
        else:
            self.go(Place(pane, self.artifact))

    def draw(self, column: str | None) -> None:
        """The graph of a fault starts at its origin, whichever of its tables is selected."""
        found, table = self.case.explanation, self.artifact
        is_exposed = found and table and table in found.exposed["id"]
        origin = found.suspects[0].id if found and is_exposed else None
        focus = origin or (found and table and found.origin_of(table)) or table
        lit = (table, column) if table and column else None
        self.go(Place("graph", focus, cursor=table, lit=lit))

    def turn(self, artifact: str) -> None:
        here = self.trail.here
        if here.view == "column":
            self.go(Place("column", here.subject, not here.upstream, here.column))
            return
        in_tree = here.view == "downstream" and here.subject is not None
        self.go(Place("downstream", artifact, upstream=not (in_tree and here.upstream)))

    def choose(self, side: str, checkpoint: str) -> None:
        """A new `after` keeps the old `before` only if that is still one of its ancestors."""
        if side == "before":
            self._pair = (checkpoint, self._pair[1])
            return
        before = self._pair[0] if self._pair[0] != checkpoint else None
        try:
            self.case.investigation.timeline.between(before, checkpoint)
        except PipewhyError:
            before = None
        self._pair = (before, checkpoint)

    def step(self, direction: int) -> bool:
        """Go to the next or previous checkpoint. At a fork, take the branch the user came from."""
        timeline, after = self.case.investigation.timeline, self.case.after
        here = self.trail.here
        if here.view == "checkpoints":
            after = here.cursor or after
        if after is None:
            return False
        if direction > 0:
            found = timeline.child(after, self._stepped_from or self.case.investigation.newest)
        else:
            found = next(iter(timeline.ancestry(after, 2)[:-1]), None)
            is_retracing = self._stepped_from and timeline.child(after, self._stepped_from)
            self._stepped_from = self._stepped_from if is_retracing else after
        if found:
            self._pair = (None, found)
            here.cursor = found if here.view == "checkpoints" else here.cursor
        return found is not None


def _title(case: Case) -> Text:
    context, count = case.lineage.context, case.lineage.table_count
    offline = case.investigation.offline
    before, after = (capture_name(each or "") for each in (case.before, case.after))
    parts = [
        line(("pipewhy", "accent.strong")),
        offline and line((f"OFFLINE, as of {moment(offline.as_of)[:16]} UTC", "doubt.strong")),
        line((context.namespace, "bold")) if context.namespace != "default" else None,
        line(before, (" → ", "muted"), after) if case.comparison else line(after),
        gaps_label(context) if count else None,
        line((counted(count, "table"), "muted")) if count else None,
    ]
    return Text("   ").join(part for part in parts if part)


def _headline(case: Case) -> Text:
    if review := case.investigation.review:
        return review_headline(review)
    if case.explanation:
        return verdict_headline(case.explanation, case.clock())
    if case.comparison and (case.comparison.is_observed or case.comparison.metadata_changes.height):
        return what_changed(case.comparison)
    if case.problem and case.problem.code not in _EXPECTED_ERRORS:
        fork = " In pane 1, f compares two branches." * (case.problem.code == "not_an_ancestor")
        return line(("! ", "alarm.strong"), case.problem.message, fork)
    if len(case.investigation.timeline) > 1:
        return line(
            ("? ", "doubt"), "No tables are being compared, so whether any changed is unknown."
        )
    if case.investigation.can_be_captured:
        offer = " captures this dbt project's tables after asking, and looks for a fault in them."
        return line(("? ", "doubt"), "No table has been read yet. ", ("C", "accent.strong"), offer)
    return line(
        ("? ", "doubt"), "Nothing has been observed twice, so whether anything changed is unknown."
    )
