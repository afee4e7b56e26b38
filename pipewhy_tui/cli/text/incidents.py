"""Incidents, as lines."""

from collections.abc import Mapping, Sequence

from pipewhy.graph import PipelineGraph
from pipewhy.investigation import Investigation
from pipewhy.lineage import Assignment
from pipewhy.workspace.incidents import TrackedIncident
from pipewhy_tui.cli.output import MOST_LINES
from pipewhy_tui.cli.text.layout import Lines, legend, note
from pipewhy_tui.text import details, lines
from pipewhy_tui.text import incidents as words
from pipewhy_tui.text.badges import ASSIGNMENTS
from pipewhy_tui.text.text import line


def register(
    assignments: Sequence[Assignment],
    _: Sequence[TrackedIncident],
    impact: Mapping[str, Sequence[str]],
    lineage: PipelineGraph,
    width: int,
) -> Lines:
    yield line(words.registered(assignments))
    yield from (words.assignment_line(each, lineage) for each in assignments[:MOST_LINES])
    for origin, inherited in impact.items():
        if inherited:
            yield note(
                f"The impact of {lineage.label(origin)}: {words.impact(inherited, lineage)}."
            )
    outcomes = {each.outcome for each in assignments}
    yield from legend([badge for outcome, badge in ASSIGNMENTS.items() if outcome in outcomes])


def listed(incidents: Sequence[TrackedIncident], lineage: PipelineGraph, width: int) -> Lines:
    if not incidents:
        yield line("There are no such incidents.")
        yield note("`pipewhy incidents register ARTIFACT` opens one.")
    shown = incidents[-MOST_LINES:]
    names = max((len(lineage.label(each.artifact)) for each in shown), default=0)
    yield from (words.incident_line(each, lineage, min(names, 50)) for each in shown)
    if len(shown) < len(incidents):
        yield note(f"… and {len(incidents) - len(shown):,} older; --json lists all.")


def show(incident: TrackedIncident, investigation: Investigation, width: int) -> Lines:
    yield line((incident.id, "bold"))
    yield details.facts(words.summary(incident, investigation))
    yield line()
    yield lines.heading("Observations")
    for each in incident.assignments[-MOST_LINES:]:
        yield line("  ", words.assignment_line(each))
        yield note(f"    {words.why_assigned(each)}")
    if investigation.evidence_of(incident.assignments[0].observation) is None:
        yield line(("  " + words.EVIDENCE_GONE, "doubt"))
    yield line()
    yield lines.heading("What people did")
    yield from (line("  ", words.event_line(event)) for event in incident.events)


def recorded(incident: TrackedIncident, investigation: Investigation, width: int) -> Lines:
    yield from listed([incident], investigation.lineage(), width)
    yield line("  ", words.event_line(incident.events[-1]))
