"""The base of every view: a frame of rows, of which only the visible ones are rendered."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache, partial
from typing import Any, ClassVar, NamedTuple, TypeAlias

import polars as pl
from rich.console import Console, Group, RenderableType
from rich.text import Text

from pipewhy_tui.app.case import Case
from pipewhy_tui.app.places import Place
from pipewhy_tui.text.artifact_details import artifact_detail
from pipewhy_tui.text.charts import finding_charts
from pipewhy_tui.text.formatting import Row, fitted, line
from pipewhy_tui.text.layout import heading
from pipewhy_tui.text.review import dashboard_input, model_detail
from pipewhy_tui.text.sql_diff import sql_diff_line
from pipewhy_tui.text.verdict import about_artifact

#: The title and the body of the detail box.
Detail: TypeAlias = tuple[str, RenderableType]

_PAGE = 128
_MOST_DIFF_LINES = 40


class Room(NamedTuple):
    """What a view that draws itself has to draw in."""

    width: int
    height: int
    #: Whether the detail box stands beside or below it.
    has_detail: bool
    console: Console


class View(ABC):
    """Each row has a `key`. A row with a null key is a heading, which the cursor skips."""

    #: What the view shows, for the help.
    ABOUT: ClassVar[str]
    #: Whether `drawn` gives its lines, and not `row_line`.
    IS_DRAWN: ClassVar[bool] = False
    #: The keys that do nothing in it, and that the footer therefore leaves out.
    IDLE_KEYS: ClassVar[tuple[str, ...]] = ()

    def __init__(self, case: Case, place: Place) -> None:
        self.case, self.place = case, place
        #: A copy, because the user may keep typing while this view is built.
        self.filter = place.filter
        self.title: Text = line()
        self.crumb = place.view.title()
        #: What to say where there are no rows: why, and which command would fill the view.
        self.empty: RenderableType = line("There is nothing here.")
        #: Replaces the default headline, if set.
        self.headline: Text | None = None
        #: What y copies where there are no rows.
        self.whole_text: str | None = None
        self._matched = (0, 0)
        rows = self.load()
        self.rows = pl.DataFrame(schema={"key": pl.String}) if rows is None else rows
        if self.filter and self._matched[1]:
            self.title = line(f"{self._matched[0]:,} of {self._matched[1]:,} match")
            self.empty = line("Nothing matches the filter. Esc clears it.")
        self._headings = self.rows["key"].is_null().arg_true()
        self._page = lru_cache(maxsize=4)(lambda n: self.rows.slice(n * _PAGE, _PAGE).to_dicts())

    @property
    def subject(self) -> str:
        assert self.place.subject is not None
        return self.place.subject

    @abstractmethod
    def load(self) -> pl.DataFrame | None:
        """Set the title, and return the rows."""

    @abstractmethod
    def row_line(self, row: Row, width: int) -> Text: ...

    @property
    def idle_keys(self) -> set[str]:
        idle = set(self.IDLE_KEYS)
        if not (self.count or self.filter):
            idle |= {"enter", "slash"} if self.whole_text else {"enter", "slash", "y"}
        return idle | ({"left_square_bracket"} if self.case.investigation.review else set())

    @property
    def is_rough(self) -> bool:
        """Whether it is drawn before `refine` has done its slow part."""
        return False

    def refine(self) -> bool:
        """Runs in a worker, and says whether it changed the place."""
        return False

    def heading_line(self, row: Row, width: int) -> Text:
        return heading(row["heading"], row["members"])

    def drawn(self, cursor: int | None, room: Room) -> list[Text]:
        return []

    def position_at(self, x: int, y: int, cursor: int | None, room: Room) -> int | None:
        """The row that is drawn at this cell."""
        return None

    def artifact(self, row: Row) -> str | None:
        """The artifact that a row stands for, which stays selected when the pane changes."""
        return row.get("id")

    def detail(self, row: Row) -> Detail:
        """Runs in a worker."""
        if (review := self.case.investigation.review) and (model := review.model(row["id"])):
            with_diff = self.place.view not in ("reviewed", "sql")
            return model.label, model_detail(review, model, with_diff=with_diff, is_narrow=True)
        details = self.case.investigation.describe(row["id"], self.case.comparison)
        found, parts = self.case.explanation, []
        if found:
            parts = [finding_charts(found, details.id, f) for f in found.findings(details.id)[:1]]
        if details.code_change:
            parts.append(Group(*map(sql_diff_line, details.code_change[:_MOST_DIFF_LINES])))
        about = Group(*(about_artifact(found, details.id) if found else ()))
        if review:
            inputs = filter(None, map(review.model, details.parents["id"]))
            about = Group(*(dashboard_input(review, each) for each in inputs))
        timing_first = self.place.view == "earliest"
        return details.label, Group(about, artifact_detail(details, parts, timing_first))

    def open(self, row: Row) -> Place | None:
        return Place("artifact", row["id"])

    def key_for(self, row: Row) -> str | None:
        """The keyboard key that Enter on this row presses in the previous view."""
        return None

    def fold(self, row: Row, unfold: bool) -> bool:
        """Fold or unfold a row, and say whether that changed the place."""
        return False

    def unfold(self, row: Row) -> bool:
        """Draw more around a row, and say whether that changed the place."""
        return False

    def light(self, row: Row) -> bool:
        """Light the next of a row's columns, and say whether that changed the place."""
        return False

    def incident(self, row: Row) -> str | None:
        return None

    def copied(self, row: Row) -> str:
        return str(self.incident(row) or self.artifact(row) or row["key"])

    def start(self) -> int | None:
        """Where the cursor goes: to the row it was on, or else to its old position."""
        found = self.position_of(self.place.cursor)
        return self.nearest(self.place.position or 0, 1) if found is None else found

    @property
    def count(self) -> int:
        return self.rows.height

    def row(self, position: int) -> dict[str, Any]:
        return self._page(position // _PAGE)[position % _PAGE]

    def line(self, position: int, width: int) -> Text:
        row = self.row(position)
        return (self.heading_line if row["key"] is None else self.row_line)(row, width)

    def heading_above(self, position: int) -> int | None:
        count = self._headings.search_sorted(position, "right")
        return self._headings[count - 1] if count else None

    def position_of(self, key: str | None) -> int | None:
        return None if key is None else self.rows["key"].index_of(key)

    def nearest(self, position: int, direction: int) -> int | None:
        """The nearest selectable row in `direction`, or else in the opposite direction."""
        position = max(0, min(position, self.count - 1))
        for step in (direction, -direction) if self.count else ():
            for each in range(position, self.count if step > 0 else -1, step):
                if self.row(each)["key"] is not None:
                    return each
        return None

    def matching(self, rows: pl.DataFrame, *columns: str) -> pl.DataFrame:
        """The rows that contain the filter's text in any of these columns, ignoring case."""
        if not self.filter:
            return rows
        holds = pl.col(columns).str.contains(f"(?i){pl.escape_regex(self.filter)}")
        matched = rows.filter(pl.any_horizontal(holds))
        self._matched = (matched.height, rows.height)
        return matched


def under_headings(groups: Iterator[tuple[str, pl.DataFrame]]) -> pl.DataFrame | None:
    """A group without a title gets no heading."""
    pieces = []
    for title, members in (group for group in groups if group[1].height):
        above = [pl.DataFrame({"heading": [title], "members": [members.height]})] if title else []
        pieces += [*above, members]
    return pl.concat(pieces, how="diagonal") if pieces else None


@dataclass(frozen=True)
class Entry:
    """One row of a page."""

    key: str
    text: Callable[[int], Text]
    leads_to: Place | None = None
    artifact: str | None = None
    detail: Callable[[], Detail] | None = None


def fixed(text: Text) -> Callable[[int], Text]:
    """For an entry whose text does not depend on the width, and is only truncated."""
    return partial(fitted, text)


class Page(View):
    """A view whose rows are few and of many kinds."""

    @abstractmethod
    def sections(self) -> Iterator[tuple[str, Sequence[Entry]]]: ...

    def load(self) -> pl.DataFrame | None:
        self._entries: dict[str, Entry] = {}
        listed = []
        for title, entries in self.sections():
            keyed = {f"{title}/{entry.key}": entry for entry in entries}
            self._entries |= keyed
            listed += [(key, title, entry.text(200).plain) for key, entry in keyed.items()]
        schema = dict.fromkeys(("key", "section", "words"), pl.String)
        rows = self.matching(pl.DataFrame(listed, schema=schema, orient="row"), "words")
        groups = rows.group_by("section", maintain_order=True)
        return under_headings((str(title), members) for (title,), members in groups)

    def entry(self, row: Row) -> Entry:
        return self._entries[row["key"]]

    def heading_line(self, row: Row, width: int) -> Text:
        return heading(row["heading"])

    def row_line(self, row: Row, width: int) -> Text:
        return self.entry(row).text(width)

    def open(self, row: Row) -> Place | None:
        return self.entry(row).leads_to

    def artifact(self, row: Row) -> str | None:
        return self.entry(row).artifact or self.place.subject

    def detail(self, row: Row) -> Detail:
        own = self.entry(row).detail
        return own() if own else super().detail({"id": self.artifact(row)})
