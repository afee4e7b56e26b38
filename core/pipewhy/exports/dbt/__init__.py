"""dbt's manifest, schema v1 to v12 and Fusion, with the results that were written beside it."""

from pipewhy.exports.dbt.manifest import skimmed
from pipewhy.exports.dbt.project import COMPANIONS, artifact_kind, declarations

__all__ = ["COMPANIONS", "artifact_kind", "declarations", "skimmed"]
