"""When each change happened, as bars on a time axis for each clock."""

import polars as pl
from rich.text import Text

from pipewhy_tui.app.panes import advice
from pipewhy_tui.app.panes.view import View, under_headings
from pipewhy_tui.text.formatting import Row, counted, line
from pipewhy_tui.text.layout import heading, name_width
from pipewhy_tui.text.ranking import axis_line, clock_domains, what_was_first, window_line

_UNRANKED = "\0"


class Earliest(View):
    ABOUT = (
        "A bar runs from the last checkpoint that showed the old content to the first that did "
        "not. The numbers are the ranks that a change could hold. Equal windows are a tie, and "
        "are listed by name."
    )

    def load(self) -> pl.DataFrame | None:
        comparison = self.case.comparison
        if comparison is None or not comparison.is_observed:
            self.empty = advice.no_comparison(self.case)
            return None
        self.empty = advice.advice(
            "Nothing is known to have changed, so there is nothing to rank.",
            "In pane 1, b chooses an earlier checkpoint to compare from.",
        )
        rows = comparison.lineage.described(comparison.ranking.rows).with_columns(key="id")
        steps = counted(len(comparison.path) - 1, "step")
        self.title = line(f"{counted(rows.height, 'change')} in {steps}")
        self.headline = what_was_first(comparison)
        self._spans = {clock: span for clock, _, span in clock_domains(rows)}
        rows = self.matching(rows, "label", "id")
        self._names = name_width(rows["label"], 60)
        return under_headings(
            (clock or _UNRANKED, members) for clock, members, _ in clock_domains(rows)
        )

    def heading_line(self, row: Row, width: int) -> Text:
        if span := self._spans.get(row["heading"]):
            return axis_line(row["heading"], span, self._name_width(width), width)
        return heading("Unranked", row["members"])

    def row_line(self, row: Row, width: int) -> Text:
        span = self._spans[row["clock"]] if row["best_rank"] else None
        return window_line(row, span, self._name_width(width), width)

    def _name_width(self, width: int) -> int:
        return max(8, min(self._names, width - 42))
