"""Incidents and their observations: the Incidents pane and `pipewhy incidents`."""

from collections import Counter
from collections.abc import Sequence

from rich.console import Group, RenderableType
from rich.text import Text

from pipewhy.investigation import Investigation
from pipewhy.lineage import Assignment
from pipewhy.results import Event, PipelineGraph, Registration, TrackedIncident
from pipewhy_tui.text.badges import ASSIGNMENTS, legend
from pipewhy_tui.text.fault import headline
from pipewhy_tui.text.formatting import (
    capture_name,
    counted,
    fitted,
    line,
    moment,
    shortened,
    some,
    window_text,
)
from pipewhy_tui.text.layout import MOST_LINES, Fact, Lines, facts, heading, note, paragraphs

EVIDENCE_GONE = "Its checkpoints are gone, so its evidence cannot be shown."


def incident_line(incident: TrackedIncident, lineage: PipelineGraph, names: int) -> Text:
    last = incident.assignments[-1].observation
    times = len(incident.assignments)
    seen = f"{times}×, last " * (times > 1) + f"at {capture_name(last.after)}"
    is_open = incident.state == "open"
    return line(
        ("● ", "alarm") if is_open else ("✓ ", "good"),
        fitted((incident.id, "bold"), 8),
        fitted(shortened(lineage.label(incident.artifact), names), names + 2),
        fitted(incident.owner or ("no owner", "doubt" if is_open else "muted"), 16),
        (f" {seen}", "muted"),
    )


def incident_sentence(incident: TrackedIncident) -> str:
    owner = f"owned by {incident.owner}" if incident.owner else "with no owner"
    seen = some([capture_name(e.observation.after) for e in reversed(incident.assignments)])
    return f"{incident.id} is {incident.state}, {owner}; seen at {seen}."


def assignment_line(assignment: Assignment, lineage: PipelineGraph | None = None) -> Text:
    """Without `lineage` it leaves out the artifact's name, as on the incident's own page."""
    seen, badge = assignment.observation, fitted(ASSIGNMENTS[assignment.outcome].text, 12)
    if lineage is None:
        return line(badge, _pair(assignment), (f"  {seen.group.kind}", "muted"))
    return line(badge, fitted((assignment.incident, "bold"), 8), lineage.label(seen.group.artifact))


def _pair(assignment: Assignment) -> str:
    seen = assignment.observation
    return f"{capture_name(seen.before)} → {capture_name(seen.after)}"


def what_happened(incident: TrackedIncident, lineage: PipelineGraph) -> str:
    label = lineage.label(incident.artifact)
    return f"{label}: {incident.finding}" if incident.finding else f"{label} {incident.group.kind}"


def why_assigned(assignment: Assignment) -> str:
    seen, anchor = assignment.observation, moment(assignment.anchor)
    span = _counted_days(seen.group.policy.window.total_seconds() / 86_400)
    if assignment.outcome == "untimed":
        lack = "no window" if seen.ineligible == "no_window" else "a window on an unknown clock"
        return f"It has {lack}, so it is an incident of its own and cannot recur."
    return {
        "new": f"It matches no recent incident. This one is anchored at {anchor}, "
        f"and the same change within {span} counts as a recurrence.",
        "recurrence": f"Its window ends at {moment(seen.end)}, within {span} of the anchor "
        f"at {anchor}.",
        "late": f"Its window starts at {moment(seen.start)}, before the anchor at {anchor}, "
        "so it is an incident of its own.",
        "repeat": "This observation was already registered, so nothing was added.",
    }[assignment.outcome]


def _counted_days(days: float) -> str:
    return f"{days:g} day{'' if days == 1 else 's'}"


def registration_summary(assignments: Sequence[Assignment]) -> str:
    if not assignments:
        return "There was nothing to register."
    if len(assignments) == 1:
        return f"{assignments[0].incident}: {assignments[0].outcome}."
    counts = Counter(each.outcome for each in assignments)
    outcomes = [f"{count:,} {outcome}" for outcome, count in counts.most_common()]
    return f"{counted(len(assignments), 'observation')}: {some(outcomes, most=5)}."


def event_line(event: Event) -> Text:
    phrases = {
        "assigned": f"assigned it to {event.text or 'nobody'}",
        "noted": "noted",
        "recurred": "registered",
    }
    text = None if event.action == "assigned" or not event.text else f": {event.text}"
    action = phrases.get(event.action, f"{event.action} it")
    return line(
        (f"{moment(event.at.replace(second=0))}  ", "muted"),
        (event.who, "accent"),
        f" {action}",
        text,
    )


def _inherited_names(inherited: Sequence[str], lineage: PipelineGraph) -> str:
    return some([lineage.label(name) for name in inherited[:7]], len(inherited), 6)


def _incident_facts(incident: TrackedIncident, investigation: Investigation) -> list[Fact]:
    lineage = investigation.lineage()
    first, last = (incident.assignments[n].observation for n in (0, -1))
    suspect = investigation.suspect_of(first)
    # A fault is often registered at a later capture than that at which it began.
    began = suspect and suspect.since != first.after and suspect.since
    times = counted(len(incident.assignments), "time")
    kept = investigation.explanation_of(incident)
    state = (incident.state, "alarm" if incident.state == "open" else "good")
    return [
        ("what", what_happened(incident, lineage)),
        ("state", line(state, f", owned by {incident.owner}" if incident.owner else ", no owner")),
        ("when", f"first unusual at {capture_name(began)}" if began else None),
        ("seen", f"{times}, first {'registered ' * bool(began)}at {capture_name(first.after)}"),
        ("impact", _inherited_names(investigation.inherited_from(last), lineage)),
        ("rows", headline(kept) if kept and kept.located.rows is not None else None),
    ]


def incident_detail(found: TrackedIncident, investigation: Investigation) -> RenderableType:
    return paragraphs(
        facts(_incident_facts(found, investigation)), Group(*map(event_line, found.events[-30:]))
    )


def assignment_detail(found: Assignment, has_evidence: bool) -> RenderableType:
    seen, badge = found.observation, ASSIGNMENTS[found.outcome]
    window = window_text(seen.start, seen.end, seen.group.clock)
    known: list[Fact] = [
        ("compared", _pair(found)),
        ("window", window if seen.start else None),
        ("evidence", "Enter opens it." if has_evidence else (EVIDENCE_GONE, "doubt")),
        ("was", seen.before_fingerprint),
        ("became", seen.after_fingerprint),
    ]
    return Group(line(badge.text, "  ", why_assigned(found)), facts(known))


def register_output(registration: Registration, lineage: PipelineGraph, width: int) -> Lines:
    assignments = registration.assignments
    yield line(registration_summary(assignments))
    yield from (assignment_line(each, lineage) for each in assignments[:MOST_LINES])
    for origin, inherited in registration.impact.items():
        if inherited:
            yield note(
                f"The impact of {lineage.label(origin)}: {_inherited_names(inherited, lineage)}."
            )
    outcomes = {each.outcome for each in assignments}
    yield from legend([badge for outcome, badge in ASSIGNMENTS.items() if outcome in outcomes])


def list_output(incidents: Sequence[TrackedIncident], lineage: PipelineGraph, width: int) -> Lines:
    if not incidents:
        yield line("No incidents were found.")
        yield note("`pipewhy incidents register ARTIFACT` opens one.")
    shown = incidents[-MOST_LINES:]
    names = max((len(lineage.label(each.artifact)) for each in shown), default=0)
    yield from (incident_line(each, lineage, min(names, 50)) for each in shown)
    if len(shown) < len(incidents):
        yield note(f"… and {len(incidents) - len(shown):,} older; --json lists all.")


def show_output(incident: TrackedIncident, investigation: Investigation, width: int) -> Lines:
    yield line((incident.id, "bold"))
    yield facts(_incident_facts(incident, investigation))
    yield line()
    yield heading("Observations")
    for each in incident.assignments[-MOST_LINES:]:
        yield line("  ", assignment_line(each))
        yield note(f"    {why_assigned(each)}")
    if investigation.evidence_of(incident.assignments[0].observation) is None:
        yield line(("  " + EVIDENCE_GONE, "doubt"))
    yield line()
    yield heading("Activity")
    yield from (line("  ", event_line(event)) for event in incident.events)


def event_output(incident: TrackedIncident, investigation: Investigation, width: int) -> Lines:
    yield from list_output([incident], investigation.lineage(), width)
    yield line("  ", event_line(incident.events[-1]))
