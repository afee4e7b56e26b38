"""Which incident each observation belongs to. An incident's id never changes."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from datetime import datetime
from itertools import groupby
from typing import Any, Literal, Self, TypeAlias

import polars as pl

from pipewhy.lineage.incidents import serialization
from pipewhy.lineage.incidents.identity import IncidentGroup, IncidentObservation

AssignmentOutcome: TypeAlias = Literal["new", "recurrence", "repeat", "late", "untimed"]


@dataclass(frozen=True)
class Assignment:
    """The incident that an observation was assigned to, and why.

    `outcome` is `new`, `recurrence`, `repeat`, `late` or `untimed`: see `docs/incidents.md`.
    `anchor` is the incident start time that the observation was compared with, or for `new` the
    start of the new incident.
    """

    observation: IncidentObservation
    incident: str
    outcome: AssignmentOutcome
    anchor: datetime | None = None


@dataclass(frozen=True)
class Incident:
    """An incident's `id` and its `assignments`, in the order of registration."""

    id: str
    assignments: tuple[Assignment, ...]

    @property
    def group(self) -> IncidentGroup:
        """The group that all its observations share."""
        return self.assignments[0].observation.group

    @property
    def anchor(self) -> datetime | None:
        """When it started. None for a late or untimed incident, which accepts no recurrences."""
        first = self.assignments[0]
        return first.anchor if first.outcome == "new" else None


class IncidentRegistry:
    """An immutable record of the incident that each observation belongs to.

    Any `observations` are registered as a first batch. Ids are `INC-1`, `INC-2` and so on, in the
    order of registration. `len` gives the number of incidents.
    """

    def __init__(self, observations: Iterable[IncidentObservation] = ()) -> None:
        self._log: list[tuple[int, Assignment]] = []
        self._seen: dict[IncidentObservation, Assignment] = {}
        self._current: dict[IncidentGroup, Assignment] = {}
        self._opened = 0
        self._add(observations)

    def __len__(self) -> int:
        return self._opened

    def __eq__(self, other: object) -> bool:
        return isinstance(other, IncidentRegistry) and self._log == other._log

    def __hash__(self) -> int:
        return hash(tuple(self._log))

    @property
    def incidents(self) -> tuple[Incident, ...]:
        """All incidents, oldest first."""
        members: dict[str, list[Assignment]] = {}
        for _, assignment in self._log:
            members.setdefault(assignment.incident, []).append(assignment)
        return tuple(Incident(name, tuple(each)) for name, each in members.items())

    def register(
        self, observations: Iterable[IncidentObservation]
    ) -> tuple[Self, tuple[Assignment, ...]]:
        """Assign a batch of observations to incidents, leaving this registry unchanged.

        Returns the new registry and one assignment for each observation, in `canonical_order`.
        """
        grown = type(self)()
        grown._log, grown._seen = self._log.copy(), self._seen.copy()
        grown._current, grown._opened = self._current.copy(), self._opened
        return grown, grown._add(observations)

    def export_arrays(self) -> dict[str, pl.Series]:
        """Return the registry as named columns, from which `from_arrays` restores it."""
        return serialization.export(
            (batch, each.incident, each.outcome, each.anchor, *each.observation.fields())
            for batch, each in self._log
        )

    @classmethod
    def from_arrays(cls, stored: Mapping[str, Any]) -> Self:
        """Return the registry that `export_arrays` stored as `stored`.

        The registrations are replayed. Raises `RegistryError` unless that gives the same arrays.
        """
        arrays = serialization.checked(stored)
        registry = cls()
        for _, batch in groupby(serialization.observations(arrays), key=lambda row: row[0]):
            registry._add(observation for _, observation in batch)
        serialization.require_equal(arrays, registry.export_arrays())
        return registry

    def _add(self, observations: Iterable[IncidentObservation]) -> tuple[Assignment, ...]:
        batch = self._log[-1][0] + 1 if self._log else 1
        assignments = []
        for observation in sorted(observations, key=IncidentObservation.canonical_order):
            assignment = self._assign(observation)
            assignments.append(assignment)
            if assignment.outcome != "repeat":
                self._log.append((batch, assignment))
                self._seen[observation] = assignment
                self._opened += assignment.outcome != "recurrence"
            if assignment.outcome == "new":
                self._current[observation.group] = assignment
        return tuple(assignments)

    def _assign(self, observation: IncidentObservation) -> Assignment:
        if known := self._seen.get(observation):
            return Assignment(observation, known.incident, "repeat", known.anchor)
        fresh, start, end = f"INC-{self._opened + 1}", observation.start, observation.end
        if not (observation.eligible and start and end):
            return Assignment(observation, fresh, "untimed")
        current = self._current.get(observation.group)
        if current and current.anchor:
            if start < current.anchor:
                return Assignment(observation, fresh, "late", current.anchor)
            if end - current.anchor <= observation.group.policy.window:
                return Assignment(observation, current.incident, "recurrence", current.anchor)
        return Assignment(observation, fresh, "new", start)
