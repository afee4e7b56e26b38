"""The analysis: what changed, what changed first and what is exposed. It does no I/O.

Declared is not observed, unknown is an answer, and the order of the input changes nothing.
"""

from pipewhy.content import SCHEME, Fingerprinter, fingerprint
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
from pipewhy.lineage.divergence import Divergence, divergence_candidates
from pipewhy.lineage.exposure import Impact, impact
from pipewhy.lineage.graph import Edge, LineageContext, LineageGraph, LineageGraphError
from pipewhy.lineage.ids import IdArray, UnknownArtifactError
from pipewhy.lineage.index import LineageIndex
from pipewhy.lineage.observations import Evidence, Observations, Snapshot
from pipewhy.lineage.outcomes import CheckResult, Reason
from pipewhy.lineage.ranking import ClockDomain, Ranking, rank_earliest
from pipewhy.lineage.reach import Reachability, reachable
from pipewhy.lineage.tree import LineageTree
from pipewhy.lineage.windows import ObservationWindows, observed_windows

__all__ = [
    "SCHEME",
    "CheckResult",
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
    "Snapshot",
    "UnknownArtifactError",
    "UnknownLeafError",
    "divergence_candidates",
    "fingerprint",
    "impact",
    "observed_windows",
    "rank_earliest",
    "reachable",
    "resolve_checkpoint_lineage_path",
    "validate_checkpoint_lineage",
]
