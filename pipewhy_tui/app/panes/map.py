"""A grid of every table's status at every recent checkpoint."""

import re

import polars as pl
from rich.text import Text

from pipewhy_tui.app.panes import advice
from pipewhy_tui.app.panes.view import View, under_headings
from pipewhy_tui.text.badges import STATUS
from pipewhy_tui.text.formatting import Row, capture_name, counted, fitted, line, shortened
from pipewhy_tui.text.layout import name_cell, name_width

#: Routine statuses are dimmed, so that the others stand out.
_CELLS = {
    **{status: badge.text for status, badge in STATUS.items()},
    "changed": line(("●", "muted")),
    "unchanged": line(("·", "muted")),
}
_KEY = line(
    *(line("  ", _CELLS[s], f" {s}") for s in ("unusual", "changed", "unchanged", "unknown"))
)


class Map(View):
    ABOUT = (
        "A row for each table and a column for each checkpoint, the latest at the right. A fault "
        "shows as a run of ▲ that starts upstream. [ and ] change the last checkpoint."
    )
    IDLE_KEYS = ("v",)

    def load(self) -> pl.DataFrame | None:
        comparison, explanation = self.case.comparison, self.case.explanation
        diagnosis = comparison and self.case.investigation.diagnosis(comparison)
        if not (comparison and diagnosis and comparison.is_observed and len(diagnosis.path) > 1):
            self.empty = advice.no_comparison(self.case)
            return None
        self._path = diagnosis.path[diagnosis.shown[0] + 1 :]
        self.title = line(counted(len(self._path), "capture"), _KEY)
        rows = (explanation.rows if explanation else comparison.rows).filter("has_table")
        rows = self.matching(rows["id", "label"], "label", "id").with_columns(key="id")
        self._names = name_width(rows["label"], 40)
        steps = self.case.investigation.status_map(
            comparison, rows["id"], judged=explanation is not None
        )
        return under_headings(iter([("Steps", rows.with_columns(steps))]))

    def heading_line(self, row: Row, width: int) -> Text:
        names, cell, count = self._layout(width)
        room = min(max(cell * count, 22), width - names - 1)
        first, last = (capture_name(self._path[end]) for end in (-count, -1))
        if len(first) + len(last) >= room - cell:
            # Without their clock times, and if that is not enough only the last.
            first, last = (re.sub(r" \d\d:[\d:]+$", "", each) for each in (first, last))
            first = first if len(first) + len(last) < room else ""
        ends = first + shortened(last, room).rjust(max(room - cell + 1 - len(first), len(last) + 1))
        return line(" " * (names + cell), (ends, "accent"))

    def row_line(self, row: Row, width: int) -> Text:
        names, cell, count = self._layout(width)
        steps = (fitted(_CELLS[status], cell, right=True) for status in row["steps"][-count:])
        return line(name_cell(row, names), " ", *steps)

    def _layout(self, width: int) -> tuple[int, int, int]:
        """The width of a name, the width of a checkpoint, and how many checkpoints fit."""
        names = min(self._names, max(width // 3, 8))
        room = max(width - names - 1, 1)
        return names, min(4, max(1, room // len(self._path))), min(room, len(self._path))
