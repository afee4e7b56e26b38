"""The actions that use the workspace: the prompt that each shows, and what it then does."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from pipewhy.errors import PipewhyError
from pipewhy.workspace import current_user
from pipewhy_tui.app.navigator import Navigator
from pipewhy_tui.app.places import Place
from pipewhy_tui.text.incidents import incident_sentence, registration_summary, why_assigned
from pipewhy_tui.text.report import summary


@dataclass(frozen=True)
class Task:
    #: Runs in a worker with the answer to the question, and returns a message for the user.
    run: Callable[[str], str]
    question: str = ""
    suggested: str = ""
    #: Whether the message is copied to the clipboard instead of shown.
    copies: bool = False


def task_for(name: str, navigator: Navigator, incident: str | None) -> Task | None:
    if name == "register":
        return Task(partial(_register, navigator))
    if name == "summary":
        return Task(partial(_summary, navigator, incident), copies=True)
    if name == "accept" and navigator.artifact:
        question = (
            f"Accept {navigator.case.lineage.label(navigator.artifact)} as intended, because:"
        )
        return Task(partial(_accept, navigator, navigator.artifact), question)
    if incident is None or name == "accept":
        return None
    if name == "assign":
        question = f"Owner of {incident} (empty for nobody):"
        return Task(partial(_assign, navigator, incident), question, current_user())
    if name == "note":
        return Task(partial(_note, navigator, incident), f"A note on {incident}:")
    return Task(partial(_resolve_or_reopen, navigator, incident))


def _register(navigator: Navigator, _: str) -> str:
    case, artifact = navigator.case, navigator.artifact
    comparison = case.explanation.comparison if case.explanation else case.comparison
    if comparison is None or artifact is None:
        raise PipewhyError("nothing_selected", "Select a changed table in pane 3 to register it.")
    if case.explanation:
        artifact = case.explanation.artifact_to_register(artifact)
    (assignment,) = case.investigation.register_changes(comparison, [artifact]).assignments
    if navigator.trail.here.view == "explain" and (details := case.explained[0]):
        case.investigation.keep_explanation(details)
    navigator.go(Place("incidents", cursor=assignment.incident))
    if assignment.outcome == "new":
        return f"Registered as {assignment.incident}. Press o to assign it."
    if assignment.outcome == "repeat":
        return f"This is {assignment.incident}. Press o to assign it."
    return f"{registration_summary([assignment])} {why_assigned(assignment)}"


def _summary(navigator: Navigator, incident: str | None, _: str) -> str:
    """Summarises the selected incident's last observation, or else the current comparison."""
    investigation, comparison = navigator.case.investigation, navigator.case.comparison
    if incident is None:
        found = navigator.case.explanation
        if found is None and comparison:
            found = investigation.explanation(comparison)
        if found is None:
            raise PipewhyError("nothing_selected", "There is no comparison to summarise.")
        return summary(found, investigation.incidents_of(found))
    tracked = investigation.incidents.get(incident)
    evidence = investigation.evidence_of(tracked.assignments[-1].observation)
    if evidence is None:
        return incident_sentence(tracked)
    return summary(investigation.explanation(evidence, tracked.artifact), [tracked])


def _accept(navigator: Navigator, artifact: str, note: str) -> str:
    navigator.case.investigation.accept(artifact, navigator.case.after, note or None)
    navigator.judge_again()
    return "Accepted. It is no longer reported, nor is what inherited it."


def _assign(navigator: Navigator, incident: str, owner: str) -> str:
    found = navigator.case.investigation.incidents.record(incident, "assigned", owner)
    return f"{incident} is owned by {found.owner or 'nobody'}."


def _note(navigator: Navigator, incident: str, text: str) -> str:
    navigator.case.investigation.incidents.record(incident, "noted", text)
    return f"Noted on {incident}."


def _resolve_or_reopen(navigator: Navigator, incident: str, _: str) -> str:
    incidents = navigator.case.investigation.incidents
    if incidents.get(incident).state == "open":
        incidents.record(incident, "resolved")
        return f"{incident} is resolved. x reopens it."
    incidents.record(incident, "reopened")
    return f"{incident} is open again."
