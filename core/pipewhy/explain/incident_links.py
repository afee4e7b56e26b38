"""Links incidents and verdicts: registers changes, and finds an incident's evidence and impact."""

from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Protocol

from pipewhy.compare import Comparison
from pipewhy.compare.artifact_queries import ArtifactQueries
from pipewhy.compare.pipeline_history import PipelineHistory
from pipewhy.errors import PipewhyError
from pipewhy.explain.explainer import Explainer
from pipewhy.explain.explanation import Explanation
from pipewhy.explain.incident_observations import observations_to_register
from pipewhy.lineage import Assignment, IncidentObservation, IncidentPolicy
from pipewhy.source import Source
from pipewhy.workspace.incidents import Incidents, TrackedIncident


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
        return self._register(self.observations(comparison, artifacts), {}, who)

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
        return self._register(self.observations(comparison, impact) if impact else [], impact, who)

    def incidents_of(self, explanation: Explanation) -> list[TrackedIncident]:
        suspects = {each.id for each in explanation.suspects}
        incidents = self._source.tracked_incidents() if suspects else []
        return [each for each in reversed(incidents) if each.artifact in suspects]

    def inherited_from(self, observation: IncidentObservation) -> tuple[str, ...]:
        comparison, artifact_id = self.evidence_of(observation), observation.group.artifact
        suspects = self._explainer.diagnosis(comparison).verdict().suspects if comparison else ()
        return next((each.inherited for each in suspects if each.id == artifact_id), ())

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
        observations: Sequence[IncidentObservation],
        impact: Mapping[str, tuple[str, ...]],
        who: str | None,
    ) -> Registration:
        assignments = self._source.incidents.register(observations, who=who)
        touched = {each.incident for each in assignments}
        incidents = [each for each in self._source.tracked_incidents() if each.id in touched]
        return Registration(assignments, incidents, impact)
