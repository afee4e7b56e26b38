"""What changed between the two checkpoints, and what cannot be known."""

import polars as pl
from rich.text import Text

from pipewhy_tui.panes import advice
from pipewhy_tui.panes.view import View, under_headings
from pipewhy_tui.wording import lines, sentences
from pipewhy_tui.wording.lines import Row


class Divergence(View):
    ABOUT = (
        "Each artifact is compared with its own earlier fingerprint. Being downstream of a change "
        "does not count as one, and being furthest upstream does not make a change the cause."
    )

    def load(self) -> pl.DataFrame | None:
        comparison = self.case.comparison
        if comparison is None or not (comparison.old.rows.height or comparison.new.rows.height):
            self.empty = advice.no_comparison(self.case)
            return None
        self.title = sentences.tally(comparison)
        rows = self.matching(comparison.rows, "label", "id").with_columns(key="id")
        self._names = lines.name_width(rows["label"], 60)
        groups = rows.group_by("group", maintain_order=True)
        return under_headings(
            (sentences.GROUP_HEADINGS[str(group)], members) for (group,), members in groups
        )

    def row_line(self, row: Row, width: int) -> Text:
        return lines.divergence_line(row, max(8, min(self._names, width - 34)), width)
