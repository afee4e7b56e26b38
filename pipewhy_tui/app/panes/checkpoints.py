"""The forest of checkpoints, and the path to the selected one."""

import polars as pl
from rich.text import Text

from pipewhy_tui.app.panes import advice
from pipewhy_tui.app.panes.view import Detail, View
from pipewhy_tui.app.places import Place
from pipewhy_tui.text.checkpoints import checkpoint_detail, checkpoint_summary, record_summary
from pipewhy_tui.text.formatting import (
    Row,
    capture_names,
    counted,
    fitted,
    line,
    moment,
    shortened,
    some,
)

_DEEPEST = 5


class Checkpoints(View):
    ABOUT = (
        "Checkpoints are listed from their root (◆) or an expired ancestor (┆), with side "
        "branches indented. The other panes compare the two that are marked before and after. "
        "▲ marks the recent ones at which a table was unusual. Enter compares one with its parent."
    )

    def load(self) -> pl.DataFrame | None:
        rows = self.case.investigation.forest().with_columns(key="checkpoint_id")
        branches, self._suspects = int(rows["is_leaf"].sum()), self.place.suspects or {}
        broken = int(rows["fault"].is_not_null().sum())
        self.title = line(
            counted(rows.height, "capture" if rows["capture_number"].count() else "checkpoint"),
            f", in {branches:,} branches" if branches > 1 else "",
            (f", {broken:,} without a path", "alarm") if broken else None,
            (", judging each…", "muted") if self.is_rough and self.place.suspects is None else None,
        )
        self.empty = advice.no_checkpoints()
        self._compared = set(self.case.comparison.path if self.case.comparison else ())
        rows = rows.with_columns(name=capture_names(rows["key"]))
        widths = rows.select(pl.col("name").str.len_chars() + 2 * pl.col("depth").clip(0, _DEEPEST))
        self._names: int = widths.max().item() or 0
        self.place.cursor = self.place.cursor or self.case.after
        # A capture's record holds nothing that its row does not show.
        record = pl.col("record").str.replace_all(r'"parent_checkpoint_id": "[^"]*"', "")
        own = pl.when(pl.col("capture_number").is_null()).then(record)
        return self.matching(rows.with_columns(own=own), "key", "name", "own")

    @property
    def is_rough(self) -> bool:
        return self.case.explanation is not None

    def refine(self) -> bool:
        investigation, found = self.case.investigation, self.case.explanation
        assert found
        latest = found if found.is_latest or not investigation.newest else investigation.why()
        known, self.place.suspects = self.place.suspects, investigation.unusual_checkpoints(latest)
        return known != self.place.suspects

    def row_line(self, row: Row, width: int) -> Text:
        depth = 0 if self.filter else min(row["depth"], _DEEPEST)
        guide = "│ " * (depth - 1) + ("├─" if row["starts"] else "│ ") if depth else ""
        compared = row["key"] in self._compared
        glyph = "✗" if row["fault"] else "◆" if row["starts"] and not row["depth"] else "●"
        glyph = "┆" if row["expired_parent"] else glyph
        style = "alarm" if row["fault"] else "changed" if compared else "accent"
        if suspects := self._suspects.get(row["key"]):
            glyph, style = "▲", "alarm"
        role = {self.case.before: "before", self.case.after: "after"}.get(row["key"], "")
        own = None if row["read"] is not None or row["fault"] else record_summary(row)
        room = max(8 + len(guide), min(self._names, width - (60 if own else 28))) - len(guide)
        name = fitted((shortened(row["name"], room), "bold" if compared else ""), room)
        time = "" if row["name"] == moment(row["time"]) else moment(row["time"])
        summary = line(("no path", "alarm")) if row["fault"] else checkpoint_summary(row)
        if suspects:
            named = some(list(map(self.case.lineage.label, suspects)), most=2)
            summary = line((named, "alarm"), "  ", summary)
        start = line((guide, "muted"), (glyph, style), " ", name, " ")
        parts = (own and line(own), line((time, "muted")), summary)
        rest = Text("  ").join(part for part in parts if part)
        return fitted(line(start, fitted((role, "changed.strong"), 7), rest), width)

    def detail(self, row: Row) -> Detail:
        timeline = self.case.investigation.timeline
        # A duplicated id invalidates every path, not only those that pass through it.
        row = {**row, "fault": timeline.fault_of(row["key"])}
        path = [] if row["fault"] else timeline.path(row["key"])
        return row["key"], checkpoint_detail(
            row, path, timeline.row(path[0])["expired_parent"] if path else None
        )

    def open(self, row: Row) -> Place | None:
        return Place("divergence", pair=(None, row["key"]))
