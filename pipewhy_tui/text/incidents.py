"""Incidents, and why each observation went where it did."""

from collections import Counter
from collections.abc import Sequence

from rich.console import Group, RenderableType
from rich.text import Text

from pipewhy.graph import PipelineGraph
from pipewhy.investigation import Investigation
from pipewhy.lineage import Assignment
from pipewhy.workspace.incidents import Event, TrackedIncident
from pipewhy_tui.text.badges import ASSIGNMENTS
from pipewhy_tui.text.details import Fact, facts, paragraphs
from pipewhy_tui.text.text import counted, fitted, line, moment, shortened, some

EVIDENCE_GONE = "The checkpoints behind it are gone, and the registry holds identities only."


def incident_line(incident: TrackedIncident, lineage: PipelineGraph, names: int) -> Text:
    first, last = (incident.assignments[end].observation for end in (0, -1))
    times = len(incident.assignments)
    seen = f"at {first.after}" if times == 1 else f"{times}×, last at {last.after}"
    is_open = incident.state == "open"
    return line(
        ("● ", "alarm") if is_open else ("✓ ", "good"),
        fitted((incident.id, "bold"), 8),
        fitted(shortened(lineage.label(incident.artifact), names), names + 2),
        fitted(incident.owner or ("no owner", "doubt" if is_open else "muted"), 16),
        (f" {seen}", "muted"),
    )


def assignment_line(assignment: Assignment, lineage: PipelineGraph | None = None) -> Text:
    """Within its incident's page it needs no name, and so no `lineage`."""
    seen, badge = assignment.observation, fitted(ASSIGNMENTS[assignment.outcome].text, 12)
    if lineage is None:
        return line(badge, f"{seen.before} → {seen.after}", (f"  {seen.group.kind}", "muted"))
    return line(badge, fitted((assignment.incident, "bold"), 8), lineage.label(seen.group.artifact))


def why_assigned(assignment: Assignment) -> str:
    seen, anchor = assignment.observation, moment(assignment.anchor)
    span = counted_days(seen.group.policy.window.total_seconds() / 86_400)
    if assignment.outcome == "untimed":
        lack = "no window" if seen.ineligible == "no_window" else "a window on an unknown clock"
        return f"It has {lack}, so it is an incident of its own that takes no recurrences."
    return {
        "new": f"It matches no recent incident. This one is anchored at {anchor}, "
        f"and takes recurrences for {span}.",
        "recurrence": f"Its window ends at {moment(seen.end)}, within {span} of the anchor "
        f"at {anchor}.",
        "late": f"Its window starts at {moment(seen.start)}, before its kind's anchor at {anchor}, "
        "so it is an incident of its own.",
        "repeat": "This very observation was registered already, so nothing was added.",
    }[assignment.outcome]


def counted_days(days: float) -> str:
    return f"{days:g} day{'' if days == 1 else 's'}"


def registered(assignments: Sequence[Assignment]) -> str:
    if not assignments:
        return "There was nothing to register."
    if len(assignments) == 1:
        return f"{assignments[0].incident}: {assignments[0].outcome}."
    counts = Counter(each.outcome for each in assignments)
    outcomes = [f"{count:,} {outcome}" for outcome, count in counts.most_common()]
    return f"{counted(len(assignments), 'observation')}: {some(outcomes, most=5)}."


def event_line(event: Event) -> Text:
    told = {
        "assigned": f"assigned it to {event.text or 'nobody'}",
        "noted": "noted",
        "recurred": "registered",
    }
    text = None if event.action == "assigned" or not event.text else f": {event.text}"
    action = told.get(event.action, f"{event.action} it")
    return line(
        (f"{moment(event.at.replace(second=0))}  ", "muted"),
        (event.who, "accent"),
        f" {action}",
        text,
    )


def impact(inherited: Sequence[str], lineage: PipelineGraph) -> str:
    return some([lineage.label(name) for name in inherited[:6]], len(inherited), 6)


def summary(incident: TrackedIncident, investigation: Investigation) -> list[Fact]:
    lineage = investigation.lineage()
    inherited = investigation.inherited_from(incident.assignments[-1].observation)
    first = incident.assignments[0].observation
    state = (incident.state, "alarm" if incident.state == "open" else "good")
    return [
        ("what", f"{lineage.label(incident.artifact)} {incident.group.kind}"),
        ("state", line(state, f", owned by {incident.owner}" if incident.owner else ", no owner")),
        ("seen", f"{counted(len(incident.assignments), 'time')}, first at {first.after}"),
        ("impact", impact(inherited, lineage)),
    ]


def incident(found: TrackedIncident, investigation: Investigation) -> RenderableType:
    return paragraphs(
        facts(summary(found, investigation)), Group(*map(event_line, found.events[-30:]))
    )


def assignment(found: Assignment, has_evidence: bool) -> RenderableType:
    seen, badge = found.observation, ASSIGNMENTS[found.outcome]
    window = f"{moment(seen.start)} to {moment(seen.end)}, {seen.group.clock or 'unknown clock'}"
    known: list[Fact] = [
        ("compared", f"{seen.before} → {seen.after}"),
        ("window", window if seen.start else None),
        ("evidence", "Enter opens it." if has_evidence else (EVIDENCE_GONE, "doubt")),
        ("was", seen.before_fingerprint),
        ("became", seen.after_fingerprint),
    ]
    return Group(line(badge.text, "  ", why_assigned(found)), facts(known))
