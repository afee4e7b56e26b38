"""Ids that last, for changes that are seen again and again. The registry holds identities only."""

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
