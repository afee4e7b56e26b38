"""The lineage between a fault's origin and the dashboards, as a picture."""

from functools import lru_cache, partial

import polars as pl
from rich.text import Text

from pipewhy_tui.app.panes import advice
from pipewhy_tui.app.panes.view import Room, View
from pipewhy_tui.text.formatting import Row, line
from pipewhy_tui.text.graph import Drawing, graph_key
from pipewhy_tui.text.review_words import telling_columns


class Graph(View):
    ABOUT = (
        "The tables between the likeliest origin and the dashboards. A count such as 2› stands for "
        "readers that are not drawn, and ‹2 for inputs: + draws them. [ and ] replay how the fault "
        "spread, and L lights the path of a column."
    )
    IS_DRAWN = True

    def load(self) -> pl.DataFrame | None:
        case, place = self.case, self.place
        found = case.explanation or case.comparison
        kept = {*(place.opened or ()), *filter(None, [place.cursor])}
        picture = case.investigation.picture(found, place.subject, kept=kept, lit=place.lit)
        if picture is None:
            self.empty = advice.no_lineage()
            return None
        self._picture, self._drawing = picture, lru_cache(maxsize=2)(partial(Drawing, picture))
        # It keeps its shape while earlier captures are replayed.
        place.subject, place.opened = picture.focus, frozenset(picture.tables["id"])
        place.cursor = place.cursor if place.cursor in place.opened else picture.focus
        if self.filter and self.filter != place.found_by:
            matches = self.matching(picture.tables, "label", "id")["id"]
            place.cursor = next(iter(matches), place.cursor)
        place.found_by = self.filter
        self.title = graph_key(picture, "not compared" if case.investigation.review else "unknown")
        return picture.tables.with_columns(key="id")

    def row_line(self, row: Row, width: int) -> Text:
        return line(row["label"])

    def drawn(self, cursor: int | None, room: Room) -> list[Text]:
        return self._drawing(room.width).lines(self._id_at(cursor), room.width, room.height)

    def position_at(self, x: int, y: int, cursor: int | None, room: Room) -> int | None:
        drawing = self._drawing(room.width)
        return self.position_of(
            drawing.table_at(x, y, self._id_at(cursor), room.width, room.height)
        )

    def fold(self, row: Row, unfold: bool) -> bool:
        """Right goes to a reader and left to an input, on the nearest row. If none is drawn, those
        that are folded come out."""
        own, other = (0, 1) if unfold else (1, 0)
        layers = self._picture.layers
        beside = [
            edge[other] for edge in (*layers.routes, *layers.backward) if edge[own] == row["id"]
        ]
        if not beside:
            return bool(row["readers" if unfold else "inputs"]) and self.unfold(row)
        distances = {
            name: (abs(place[1] - row["row"]), abs(place[0] - row["column"]))
            for name in beside
            for place in [layers.places[name]]
        }
        self.place.cursor = min(beside, key=distances.__getitem__)
        return True

    def unfold(self, row: Row) -> bool:
        drawn = self.place.opened or frozenset()
        self.place.opened = drawn | self.case.investigation.beside(
            row["id"], drawn, self.case.comparison
        )
        return True

    def light(self, row: Row) -> bool:
        """Each of the table's columns in turn, the unusual ones first, and then none."""
        case, name = self.case, row["id"]
        found = case.explanation.findings(name) if case.explanation else ()
        every = case.investigation.columns(case.comparison).columns(name)
        first = [each.column for each in found]
        if (review := case.investigation.review) and (model := review.model(name)):
            first = [each.name for each in telling_columns(model)]
        columns = [each for each in dict.fromkeys([*first, *every]) if each in every]
        lit = self.place.lit
        place = columns.index(lit[1]) + 1 if lit and lit[0] == name and lit[1] in columns else 0
        self.place.lit = (name, str(columns[place])) if place < len(columns) else None
        return bool(columns or lit)

    def _id_at(self, cursor: int | None) -> str | None:
        return None if cursor is None else str(self.row(cursor)["id"])
