"""What changed between the two checkpoints, and what could not be compared."""

import polars as pl
from rich.text import Text

from pipewhy_tui.app.panes import advice
from pipewhy_tui.app.panes.view import View, under_headings
from pipewhy_tui.text.divergence import GROUP_HEADINGS, change_counts, divergence_line
from pipewhy_tui.text.formatting import Row, line
from pipewhy_tui.text.layout import name_width
from pipewhy_tui.text.verdict import spark


class Divergence(View):
    ABOUT = (
        "Tables that are unusual for their own history come first, with a trend of the unusual "
        "metric. Then come the other tables whose fingerprint changed. Nothing here is a proven "
        "cause."
    )

    def load(self) -> pl.DataFrame | None:
        comparison = self.case.comparison
        if comparison is None or not (comparison.is_observed or comparison.metadata_changes.height):
            self.empty = advice.no_comparison(self.case)
            return None
        self.title = change_counts(comparison)
        explanation = self.case.explanation
        rows = explanation.rows if explanation else comparison.rows
        if unusual := rows.filter(
            pl.col("group").cast(pl.String).is_in(["origin", "inherited"])
        ).height:
            self.title = line((f"{unusual:,} unusual", "alarm"), "; ", self.title)
        rows = self.matching(rows, "label", "id").with_columns(key="id")
        self._names = name_width(rows["label"], 60)
        groups = rows.group_by("group", maintain_order=True)
        return under_headings((GROUP_HEADINGS[str(group)], members) for (group,), members in groups)

    def row_line(self, row: Row, width: int) -> Text:
        trend = spark(row.get("series"), 8)
        return divergence_line(row, max(8, min(self._names, width - 40)), width, trend)
