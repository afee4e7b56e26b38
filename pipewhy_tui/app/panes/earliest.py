"""When each change happened, as bars on a time axis for each clock."""

import polars as pl
from rich.text import Text

from pipewhy_tui.app.panes import advice
from pipewhy_tui.app.panes.view import View, under_headings
from pipewhy_tui.text import lines, sentences
from pipewhy_tui.text.lines import Row
from pipewhy_tui.text.text import counted, line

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
        self.headline = sentences.what_was_first(comparison)
        self._spans = {clock: span for clock, _, span in lines.clock_domains(rows)}
        rows = self.matching(rows, "label", "id")
        self._names = lines.name_width(rows["label"], 60)
        return under_headings(
            (clock or _UNRANKED, members) for clock, members, _ in lines.clock_domains(rows)
        )

    def heading_line(self, row: Row, width: int) -> Text:
        if span := self._spans.get(row["heading"]):
            return lines.axis_line(row["heading"], span, self._name_width(width), width)
        return lines.heading("Unranked", row["members"])

    def row_line(self, row: Row, width: int) -> Text:
        span = self._spans[row["clock"]] if row["best_rank"] else None
        return lines.window_line(row, span, self._name_width(width), width)

    def _name_width(self, width: int) -> int:
        return max(8, min(self._names, width - 42))
