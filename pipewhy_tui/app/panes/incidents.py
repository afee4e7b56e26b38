"""The incidents, and one incident's observations."""

from collections.abc import Iterator, Sequence
from functools import partial

import polars as pl
from rich.text import Text

from pipewhy.errors import PipewhyError
from pipewhy.lineage import Assignment
from pipewhy_tui.app.panes import advice
from pipewhy_tui.app.panes.view import Detail, Entry, Page, View, fixed, under_headings
from pipewhy_tui.app.places import Place
from pipewhy_tui.text.formatting import Row, fitted, line
from pipewhy_tui.text.incidents import (
    assignment_detail,
    assignment_line,
    event_line,
    incident_detail,
    incident_line,
    what_happened,
)
from pipewhy_tui.text.layout import name_width


class Incidents(View):
    ABOUT = (
        "An incident is a change that someone registered, with a permanent id. The same kind of "
        "change in the same table counts as a recurrence, within the policy's time window."
    )

    def load(self) -> pl.DataFrame | None:
        if self.case.investigation.review:
            self.empty = advice.advice("A review has no incidents.", "Pane 3 lists its models.")
            return None
        try:
            found = self.case.investigation.incidents.all()
        except PipewhyError as error:
            self.empty = advice.advice("There are no incidents to show.", error.message)
            return None
        self._incidents = {each.id: each for each in found}
        self.empty = advice.no_incidents()
        rows = pl.DataFrame(
            [(each.id, each.artifact, each.state, each.owner) for each in reversed(found)],
            schema=dict.fromkeys(("key", "id", "state", "assignee"), pl.String),
            orient="row",
        )
        rows = self.case.lineage.described(rows).sort("state", maintain_order=True)
        opened = rows.filter(state="open").height
        self.title = line(f"{opened:,} open, {rows.height - opened:,} resolved")
        # Coming from another pane, the cursor names an artifact: select its latest incident.
        self.place.cursor = next(
            iter(rows.filter(id=self.place.cursor or "")["key"]), self.place.cursor
        )
        rows = self.matching(rows, "key", "label", "assignee")
        self._names = name_width(rows["label"], 40)
        return under_headings(
            (state.title(), rows.filter(state=state)) for state in ("open", "resolved")
        )

    def row_line(self, row: Row, width: int) -> Text:
        names = max(8, min(self._names, width - 44))
        return fitted(incident_line(self._incidents[row["key"]], self.case.lineage, names), width)

    def detail(self, row: Row) -> Detail:
        return row["key"], incident_detail(self._incidents[row["key"]], self.case.investigation)

    def open(self, row: Row) -> Place | None:
        return Place("incident", row["key"])

    def incident(self, row: Row) -> str | None:
        return str(row["key"])


class IncidentPage(Page):
    ABOUT = "Each observation of this incident, and why it is here. Enter opens its evidence."

    def sections(self) -> Iterator[tuple[str, Sequence[Entry]]]:
        found = self._incident = self.case.investigation.incidents.get(self.subject)
        self.crumb = found.id
        self.headline = line((f"{found.id}  ", "bold"), what_happened(found, self.case.lineage))
        self.title = line((found.id, "bold"), " ", self.case.lineage.label(found.artifact))
        yield (
            "Observations, latest first",
            [
                Entry(str(number), fixed(assignment_line(each)), detail=partial(self._why, each))
                for number, each in reversed(list(enumerate(found.assignments)))
            ],
        )
        whole = (found.id, incident_detail(found, self.case.investigation))
        yield (
            "Activity",
            [
                Entry(f"event {number}", fixed(event_line(event)), detail=lambda: whole)
                for number, event in enumerate(found.events)
            ],
        )

    def open(self, row: Row) -> Place | None:
        key = self.entry(row).key
        if not key.isdigit():
            return None
        seen = self._incident.assignments[int(key)].observation
        return Place("artifact", seen.group.artifact, pair=(seen.before, seen.after))

    def artifact(self, row: Row) -> str | None:
        return self._incident.artifact

    def incident(self, row: Row) -> str | None:
        return self._incident.id

    def _why(self, assignment: Assignment) -> Detail:
        evidence = self.case.investigation.evidence_of(assignment.observation)
        return self._incident.id, assignment_detail(assignment, evidence is not None)
