"""Links incidents and verdicts: registers changes, and finds an incident's evidence and impact."""

from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Protocol

import msgspec

from pipewhy.compare import Comparison
from pipewhy.compare.artifact_queries import ArtifactQueries
from pipewhy.compare.pipeline_history import PipelineHistory
from pipewhy.errors import PipewhyError
from pipewhy.explain.details import Details, Fault, unread_fault
from pipewhy.explain.explainer import Explainer
from pipewhy.explain.explanation import Explanation, NamedSuspect
from pipewhy.explain.incident_observations import observations_to_register
from pipewhy.lineage import Assignment, IncidentObservation, IncidentPolicy
from pipewhy.source import Source
from pipewhy.workspace.incidents import Incidents, TrackedIncident

_CANNOT_WRITE = ("workspace_error", "workspace_unreachable", "unsafe_store")


class IncidentSource(Source, Protocol):
    """The rest of a `Source`. It is declared here because its types belong to the workspace."""

    @property
    def incidents(self) -> Incidents:
        """The registry. A source that cannot store incidents raises `no_workspace`."""

    def tracked_incidents(self) -> Sequence[TrackedIncident]:
        """Every incident, oldest first. A source that cannot store incidents has none."""


@dataclass(frozen=True)
class Registration:
    """The result of registering changes as incidents."""

    assignments: tuple[Assignment, ...]
    #: The incidents that the assignments name, oldest first.
    incidents: list[TrackedIncident]
    #: For each origin that a verdict named, the tables that inherited its fault.
    impact: Mapping[str, tuple[str, ...]]


def explanation_of(incident: TrackedIncident) -> Fault | None:
    with suppress(msgspec.DecodeError):
        return msgspec.json.decode(incident.explanation or "", type=Fault)
    return None


class IncidentLinks:
    def __init__(
        self,
        source: IncidentSource,
        history: PipelineHistory,
        explainer: Explainer,
        policy: IncidentPolicy,
    ) -> None:
        self._source, self._history = source, history
        self._explainer, self._policy = explainer, policy

    def observations(
        self, comparison: Comparison, artifacts: Iterable[str]
    ) -> list[IncidentObservation]:
        wanted = ArtifactQueries(self._history, comparison).resolve_all(artifacts)
        return observations_to_register(self._explainer.diagnosis(comparison), self._policy, wanted)

    def register_changes(
        self, comparison: Comparison, artifacts: Iterable[str], who: str | None
    ) -> Registration:
        return self._register(comparison, self.observations(comparison, artifacts), {}, who)

    def register_origins(
        self, comparison: Comparison, artifacts: Iterable[str], who: str | None
    ) -> Registration:
        questions: Sequence[str | None] = list(artifacts) or [None]
        impact = {
            suspect.id: suspect.inherited
            for artifact in questions
            for suspect in self._explainer.explanation(comparison, artifact).suspects
            if suspect.is_read
        }
        observations = self.observations(comparison, impact) if impact else []
        return self._register(comparison, observations, impact, who)

    def keep(self, details: Details, register: bool, who: str | None) -> TrackedIncident | None:
        found, fault = details.explanation, details.fault
        if fault and register:
            self.register_changes(found.comparison, [fault.id], who)
        incident = self.incident_of(found)
        if not (fault and incident):
            return None
        # What could not be located now, perhaps since it is mended, must not replace what was.
        earlier = explanation_of(incident)
        if earlier and earlier.since == fault.since and fault.located.spread == "unknown":
            return None
        text = msgspec.json.encode(fault).decode()
        try:
            return self._source.incidents.keep(incident.id, "explanation", text, who=who)
        except PipewhyError as error:
            # Someone who may only read the workspace can still investigate.
            if register or error.code not in _CANNOT_WRITE:
                raise
        return None

    def known_fault(self, found: Explanation) -> Fault | None:
        incident = self.incident_of(found)
        kept = incident and explanation_of(incident)
        return unread_fault(found, kept if kept and kept.since == found.suspects[0].since else None)

    def incident_of(
        self, found: Explanation, suspect: NamedSuspect | None = None
    ) -> TrackedIncident | None:
        """That of a suspect, by default the first, if it was registered since its fault began."""
        if (suspect := suspect or next(iter(found.suspects), None)) is None:
            return None
        path = found.diagnosis.path
        since = path[path.index(suspect.since) :]
        for each in self.incidents_of(found):
            seen = (assignment.observation.after for assignment in each.assignments)
            if each.artifact == suspect.id and any(after in since for after in seen):
                return each
        return None

    def incidents_of(self, explanation: Explanation) -> list[TrackedIncident]:
        suspects = {each.id for each in explanation.suspects}
        incidents = self._source.tracked_incidents() if suspects else []
        return [each for each in reversed(incidents) if each.artifact in suspects]

    def suspect_of(self, observation: IncidentObservation) -> NamedSuspect | None:
        comparison, artifact_id = self.evidence_of(observation), observation.group.artifact
        suspects = self._explainer.explanation(comparison).suspects if comparison else ()
        return next((each for each in suspects if each.id == artifact_id), None)

    def evidence_of(self, observation: IncidentObservation) -> Comparison | None:
        with suppress(PipewhyError):
            comparison = self._history.compare(observation.before, observation.after)
            row = comparison.divergence.rows.filter(id=observation.group.artifact)
            found = row["before_fingerprint", "after_fingerprint"].rows()
            if found == [(observation.before_fingerprint, observation.after_fingerprint)]:
                return comparison
        return None

    def _register(
        self,
        comparison: Comparison,
        observations: Sequence[IncidentObservation],
        impact: Mapping[str, tuple[str, ...]],
        who: str | None,
    ) -> Registration:
        assignments = self._source.incidents.register(observations, who=who)
        suspects = self._explainer.explanation(comparison).suspects if assignments else ()
        findings = {each.id: each.evidence[0] for each in suspects if each.is_read}
        for each in assignments:
            if said := findings.get(each.observation.group.artifact):
                self._source.incidents.keep(each.incident, "finding", said, who=who)
        touched = {each.incident for each in assignments}
        incidents = [each for each in self._source.tracked_incidents() if each.id in touched]
        return Registration(assignments, incidents, impact)
