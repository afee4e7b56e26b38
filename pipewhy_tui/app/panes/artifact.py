"""One artifact's page: its checks, its columns, where it sits and its recent checkpoints."""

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
from pipewhy_tui.text.formatting import Row, counted, fitted, line, shortened
from pipewhy_tui.text.impact import dashboards, exposure_counts
from pipewhy_tui.text.layout import name_width, paragraphs
from pipewhy_tui.text.lineage_tree import artifact_line
from pipewhy_tui.text.verdict import about_artifact, about_column

_MOST_NEIGHBOURS = 50


class ArtifactPage(Page):
    ABOUT = "All that is known about one artifact. Enter follows a row to where it leads."

    def sections(self) -> Iterator[tuple[str, Sequence[Entry]]]:
        dossier = self.case.investigation.describe(self.subject, self.case.comparison)
        self.crumb, self.title = dossier.label, line((dossier.label, "bold"))
        found = self.case.explanation
        unusual = about_artifact(found, dossier.id) if found else ()
        told = line(STATUS["unusual"].text, " The evidence, and where it likely began")
        yield "Unusual", [Entry("why", fixed(told), Place("why"))] if any(unusual) else []
        lineage, to_checks = self.case.lineage, Place("checks", dossier.id)
        checks = [fixed(check_line(check, lineage)) for check in dossier.checks]
        yield "Checks", [Entry(str(number), text, to_checks) for number, text in enumerate(checks)]
        is_kept = (
            (self.case.comparison.new.of(dossier.id) or {}).get("retained")
            if self.case.comparison
            else None
        )
        if is_kept and dossier.change and dossier.change["status"] == "changed":
            told = line(("~ ", "accent"), "Which rows differ")
            yield "Rows", [Entry("rows", fixed(told), Place("rows", dossier.id))]
        if dossier.code_change:
            told = line(("± ", "accent"), "How its SQL changed")
            yield "SQL", [Entry("sql", fixed(told), Place("sql", dossier.id))]
        yield "Columns", self._columns(dossier)
        exposure = line(("↓ ", "accent"), exposure_counts(dossier.exposed))
        tree = Entry("tree", fixed(exposure), Place("downstream", dossier.id))
        yield "Exposed", [tree, *_neighbours(dashboards(dossier.exposed))]
        yield "Reads from", _neighbours(dossier.parents)
        steps = dossier.history.reverse() if dossier.history["status"].is_not_null().any() else None
        yield "Checkpoints, latest first", [] if steps is None else self._steps(steps)

    def _columns(self, dossier: ArtifactDetails) -> list[Entry]:
        """A column leads to what feeds it, or in a source to what it feeds."""
        case, upstream = self.case, dossier.parents.height > 0
        known = case.investigation.columns(case.comparison).columns(dossier.id)
        rows = dossier.columns.to_dicts() or [
            dict.fromkeys(("before", "after")) | {"name": n} for n in known
        ]
        observed = case.investigation.column_statuses(
            dossier.id, [row["name"] for row in rows], case.comparison
        )
        names = name_width(pl.Series([row["name"] for row in rows], dtype=pl.String), 30)
        entries, odd = [], set()
        for row in rows:
            name = row["name"]
            unusual = about_column(case.explanation, dossier.id, name)
            status = "unusual" if unusual else observed[name]
            odd |= {name} if unusual else set()
            tree = Place("column", dossier.id, upstream, name) if name in known else None
            detail = partial(self._of_column, dossier.id, name, unusual)
            entries.append(Entry(name, partial(_column, row, status, names), tree, detail=detail))
        return sorted(entries, key=lambda each: each.key not in odd)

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
        names = name_width(steps["checkpoint"], 24)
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
        told = line(fitted(size, 14, right=True), "  ", (row["change"] or "", "muted"))
    else:
        status = (row["status"] or "not observed").replace("_", " ")
        told = line((status, "alarm" if row["reason"] else "doubt"), "  ", row["reason"])
    return fitted(
        line(glyph, " ", fitted(shortened(row["checkpoint"], names), names), " ", told), width
    )


def _column(row: Row, status: str, names: int, width: int) -> Text:
    if row["before"] != row["after"]:
        told = line(STATUS["changed"].text, " ", (column_change(row), "changed"))
        return fitted(told, width)
    badge, typed = STATUS[status], fitted((row["after"] or "", "muted"), 18)
    told = line(badge.text, " ", fitted(row["name"], names), "  ", typed, (status, badge.style))
    return fitted(told, width)
