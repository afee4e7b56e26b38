"""Stable incident ids for changes that recur. Owners and notes are stored by the workspace."""

from pipewhy.lineage.incidents.identity import (
    IncidentGroup,
    IncidentObservation,
    IncidentPolicy,
    incident_observations,
)
from pipewhy.lineage.incidents.registry import Assignment, Incident, IncidentRegistry
from pipewhy.lineage.incidents.serialization import RegistryError

__all__ = [
    "Assignment",
    "Incident",
    "IncidentGroup",
    "IncidentObservation",
    "IncidentPolicy",
    "IncidentRegistry",
    "RegistryError",
    "incident_observations",
]
