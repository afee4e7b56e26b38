"""The published analysis: what changed, what changed first and what is downstream of it.

It does no I/O. A declared edge is never taken as evidence of a change, missing evidence is reported
as `unknown`, and results do not depend on the order of the input.
"""

from pipewhy.content import SCHEME, Fingerprinter, fingerprint
from pipewhy.lineage.allowed_statuses import STATUS_FAMILIES, UNCERTAINTY
from pipewhy.lineage.artifact_tree import LineageTree
from pipewhy.lineage.change_windows import ObservationWindows, observed_windows
from pipewhy.lineage.check_result import Checked, CheckResult, Reason
from pipewhy.lineage.checkpoints import (
    CheckpointCycleError,
    CheckpointLineageError,
    CheckpointRecord,
    DuplicateCheckpointError,
    InvalidParentError,
    MissingParentError,
    UnknownLeafError,
    resolve_checkpoint_lineage_path,
    validate_checkpoint_lineage,
)
from pipewhy.lineage.checks import (
    RetainedRecords,
    TransformRule,
    check_cents_to_dollars,
    check_copy,
    check_retained_records,
    check_transform,
)
from pipewhy.lineage.divergence import Divergence, divergence_candidates
from pipewhy.lineage.downstream_impact import Impact, impact
from pipewhy.lineage.graph import Edge, LineageContext, LineageGraph, LineageGraphError
from pipewhy.lineage.ids import IdArray, UnknownArtifactError
from pipewhy.lineage.incidents import (
    Assignment,
    Incident,
    IncidentGroup,
    IncidentObservation,
    IncidentPolicy,
    IncidentRegistry,
    RegistryError,
    incident_observations,
)
from pipewhy.lineage.index import LineageIndex
from pipewhy.lineage.observations import Evidence, Observations, Snapshot
from pipewhy.lineage.ranking import ClockDomain, Ranking, rank_earliest
from pipewhy.lineage.reach import Reachability, reachable
from pipewhy.schema_version import ANALYSIS_SCHEMA_VERSION

__all__ = [
    "ANALYSIS_SCHEMA_VERSION",
    "SCHEME",
    "STATUS_FAMILIES",
    "UNCERTAINTY",
    "Assignment",
    "CheckResult",
    "Checked",
    "CheckpointCycleError",
    "CheckpointLineageError",
    "CheckpointRecord",
    "ClockDomain",
    "Divergence",
    "DuplicateCheckpointError",
    "Edge",
    "Evidence",
    "Fingerprinter",
    "IdArray",
    "Impact",
    "Incident",
    "IncidentGroup",
    "IncidentObservation",
    "IncidentPolicy",
    "IncidentRegistry",
    "InvalidParentError",
    "LineageContext",
    "LineageGraph",
    "LineageGraphError",
    "LineageIndex",
    "LineageTree",
    "MissingParentError",
    "ObservationWindows",
    "Observations",
    "Ranking",
    "Reachability",
    "Reason",
    "RegistryError",
    "RetainedRecords",
    "Snapshot",
    "TransformRule",
    "UnknownArtifactError",
    "UnknownLeafError",
    "check_cents_to_dollars",
    "check_copy",
    "check_retained_records",
    "check_transform",
    "divergence_candidates",
    "fingerprint",
    "impact",
    "incident_observations",
    "observed_windows",
    "rank_earliest",
    "reachable",
    "resolve_checkpoint_lineage_path",
    "validate_checkpoint_lineage",
]
