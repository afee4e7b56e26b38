"""The tree below or above an artifact, and the list to choose that artifact from."""

import polars as pl
from rich.text import Text

from pipewhy_tui.app.panes import advice
from pipewhy_tui.app.panes.view import View, under_headings
from pipewhy_tui.app.places import Place
from pipewhy_tui.text.formatting import Row, counted, line
from pipewhy_tui.text.impact import dashboards, what_is_exposed
from pipewhy_tui.text.lineage_tree import artifact_line, tree_line

_OPENING_LINES = 300


class Downstream(View):
    ABOUT = (
        "Everything downstream or upstream of a table, and whether it changed. Each table "
        "is unfolded and counted once. Enter makes a row the root, or on the root opens its page."
    )

    def load(self) -> pl.DataFrame | None:
        case, place = self.case, self.place
        outline = case.investigation.outline(
            self.subject, "reverse" if place.upstream else "forward", case.comparison
        )
        side = "upstream" if place.upstream else "downstream"
        label = (case.comparison or case.lineage).label(self.subject)
        self.crumb = f"{label} {'↑' if place.upstream else '↓'}"
        self.title = line(f"{outline.tree.size:,} {side} of ", (label, "bold"))
        if not place.upstream:
            self.headline = what_is_exposed(
                label, outline.members(), case.lineage.context, is_compared=bool(case.comparison)
            )
        if self.filter:
            return self._judged(self.matching(outline.members(), "label", "id"), pl.col("id"))
        if place.opened is None:
            place.opened = outline.opening(_OPENING_LINES)
        # Only the row where an artifact unfolds has its id as key, so the cursor can go there.
        elsewhere = pl.concat_str("id", "parent", separator="\0")
        key = pl.when(pl.col("mark").is_null()).then("id").otherwise(elsewhere)
        return self._judged(outline.lines(place.opened), key)

    def _judged(self, rows: pl.DataFrame, key: pl.Expr) -> pl.DataFrame:
        if found := self.case.explanation:
            roles = found.rows["id", "role"].drop_nulls()
            rows = rows.join(roles, on="id", how="left", maintain_order="left")
        return rows.with_columns(key=key)

    def row_line(self, row: Row, width: int) -> Text:
        return (artifact_line if self.filter else tree_line)(row, width)

    def open(self, row: Row) -> Place | None:
        if row["id"] == self.place.subject:
            return Place("artifact", row["id"])
        return Place("downstream", row["id"], self.place.upstream)

    def fold(self, row: Row, unfold: bool) -> bool:
        """Folding a row that is already folded moves to its parent."""
        opened = self.place.opened or frozenset()
        if unfold and row.get("has_children"):
            self.place.opened = opened | {row["id"]}
        elif not unfold and row.get("is_open"):
            self.place.opened = opened - {row["id"]}
        elif not unfold and row.get("parent"):
            self.place.cursor = row["parent"]
        else:
            return False
        return True


class Artifacts(View):
    ABOUT = "Every table and dashboard, sources first. Enter shows what is downstream of it."
    IDLE_KEYS = ("right",)

    def load(self) -> pl.DataFrame | None:
        rows = self.case.investigation.artifacts(self.case.comparison)
        self.crumb, boards = "Tables", dashboards(rows).height
        self.title = line(
            counted(rows.height - boards, "table"),
            f" and {counted(boards, 'dashboard')}" * bool(boards),
        )
        self.empty = advice.no_lineage()
        rows = self.matching(rows, "label", "id").with_columns(key="id").sort("label")
        reads, feeds = pl.col("inputs") > 0, pl.col("outputs") > 0
        groups = {
            "Sources": ~reads & feeds,
            "In between": reads & feeds,
            "Ends": reads & ~feeds,
            "Without edges": ~reads & ~feeds,
        }
        return under_headings((title, rows.filter(where)) for title, where in groups.items())

    def row_line(self, row: Row, width: int) -> Text:
        feeds = line((f"feeds {row['outputs']:,}", "muted")) if row["outputs"] else None
        return artifact_line(row, width, None, feeds)

    def open(self, row: Row) -> Place | None:
        return Place("downstream", row["id"], upstream=bool(row["inputs"] and not row["outputs"]))
