"""One artifact's page: its checks, columns, inputs, outputs and recent checkpoints."""

from collections.abc import Iterator, Sequence
from functools import partial

import polars as pl
from rich.console import Group
from rich.text import Text

from pipewhy.results import ArtifactDetails
from pipewhy_tui.app.panes.view import Detail, Entry, Page, fixed
from pipewhy_tui.app.places import Place
from pipewhy_tui.text.artifact_details import column_change
from pipewhy_tui.text.badges import STATUS
from pipewhy_tui.text.charts import Histogram
from pipewhy_tui.text.checks import check_line
from pipewhy_tui.text.formatting import (
    Row,
    capture_name,
    capture_names,
    counted,
    fitted,
    line,
    shortened,
)
from pipewhy_tui.text.impact import dashboards, exposure_counts
from pipewhy_tui.text.layout import name_width, paragraphs
from pipewhy_tui.text.lineage_tree import artifact_line
from pipewhy_tui.text.verdict import about_artifact, about_column

_MOST_NEIGHBOURS = 50


class ArtifactPage(Page):
    ABOUT = "Everything known about one table. Enter opens the selected row."

    def sections(self) -> Iterator[tuple[str, Sequence[Entry]]]:
        details = self.case.investigation.describe(self.subject, self.case.comparison)
        self.crumb, self.title = details.label, line((details.label, "bold"))
        found = self.case.explanation
        unusual = about_artifact(found, details.id) if found else ()
        message = line(STATUS["unusual"].text, " The evidence, and where it likely began")
        yield "Unusual", [Entry("why", fixed(message), Place("why"))] if any(unusual) else []
        lineage, to_checks = self.case.lineage, Place("checks", details.id)
        checks = [fixed(check_line(check, lineage)) for check in details.checks]
        yield "Checks", [Entry(str(number), text, to_checks) for number, text in enumerate(checks)]
        is_kept = (
            (self.case.comparison.new.of(details.id) or {}).get("retained")
            if self.case.comparison
            else None
        )
        if is_kept and details.change and details.change["status"] == "changed":
            message = line(("~ ", "accent"), "Which rows differ")
            yield "Rows", [Entry("rows", fixed(message), Place("rows", details.id))]
        if details.code_change:
            message = line(("± ", "accent"), "How its SQL changed")
            yield "SQL", [Entry("sql", fixed(message), Place("sql", details.id))]
        yield "Columns", self._columns(details)
        exposure = line(
            ("↓ ", "accent"),
            exposure_counts(details.exposed, is_compared=bool(self.case.comparison)),
        )
        tree = Entry("tree", fixed(exposure), Place("downstream", details.id))
        yield "Exposed", [tree, *_neighbours(dashboards(details.exposed))]
        yield "Reads from", _neighbours(details.parents)
        steps = details.history.reverse() if details.history["status"].is_not_null().any() else None
        yield "Checkpoints, latest first", [] if steps is None else self._steps(steps)

    def _columns(self, details: ArtifactDetails) -> list[Entry]:
        """Opening a column shows its upstream columns, or in a source table its downstream ones."""
        case, upstream = self.case, details.parents.height > 0
        known = case.investigation.columns(case.comparison).columns(details.id)
        rows = details.columns.to_dicts() or [
            dict.fromkeys(("before", "after")) | {"name": n} for n in known
        ]
        observed = case.investigation.column_statuses(
            details.id, [row["name"] for row in rows], case.comparison
        )
        names = name_width(pl.Series([row["name"] for row in rows], dtype=pl.String), 30)
        entries, unusual_columns = [], set()
        for row in rows:
            name = row["name"]
            unusual = about_column(case.explanation, details.id, name)
            status = "unusual" if unusual else observed[name]
            unusual_columns |= {name} if unusual else set()
            tree = Place("column", details.id, upstream, name) if name in known else None
            detail = partial(self._of_column, details.id, name, unusual)
            entries.append(Entry(name, partial(_column, row, status, names), tree, detail=detail))
        return sorted(entries, key=lambda each: each.key not in unusual_columns)

    def _of_column(self, artifact_id: str, column: str, unusual: Sequence[Text]) -> Detail:
        investigation, comparison = self.case.investigation, self.case.comparison
        found = comparison and investigation.column_histogram(artifact_id, column, comparison)
        edges = investigation.columns(comparison).edges(artifact_id)
        made = dict.fromkeys(each.note for each in edges if each.column == column and each.note)
        return column, paragraphs(
            Histogram(found) if found else None,
            Group(*unusual, *(line((note or "", "accent")) for note in made)),
            line(("Enter follows it through the lineage.", "muted")),
        )

    def _steps(self, steps: pl.DataFrame) -> list[Entry]:
        names = name_width(capture_names(steps["checkpoint"]), 24)
        return [
            Entry(
                row["checkpoint"],
                partial(_step, row, names),
                Place("divergence", cursor=self.place.subject, pair=(None, row["checkpoint"])),
            )
            for row in steps.to_dicts()
        ]


def _neighbours(rows: pl.DataFrame) -> list[Entry]:
    return [
        Entry(row["id"], partial(artifact_line, row), Place("artifact", row["id"]), row["id"])
        for row in rows.head(_MOST_NEIGHBOURS).to_dicts()
    ]


def _step(row: Row, names: int, width: int) -> Text:
    glyph = STATUS[row["change"]].text if row["change"] else line(("◆", "muted"))
    size = "" if row["rows"] is None else counted(row["rows"], "row")
    if row["status"] == "read":
        message = line(fitted(size, 14, right=True), "  ", (row["change"] or "", "muted"))
    else:
        status = (row["status"] or "not observed").replace("_", " ")
        message = line((status, "alarm" if row["reason"] else "doubt"), "  ", row["reason"])
    name = fitted(shortened(capture_name(row["checkpoint"]), names), names)
    return fitted(line(glyph, " ", name, " ", message), width)


def _column(row: Row, status: str, names: int, width: int) -> Text:
    if row["before"] != row["after"]:
        message = line(STATUS["changed"].text, " ", (column_change(row), "changed"))
        return fitted(message, width)
    badge, typed = STATUS[status], fitted((row["after"] or "", "muted"), 18)
    message = line(badge.text, " ", fitted(row["name"], names), "  ", typed, (status, badge.style))
    return fitted(message, width)
