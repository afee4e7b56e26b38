"""dbt's manifest, schema v1 to v12 and Fusion, with the results that were written beside it."""

from pipewhy.exports.dbt.builds import COMPANIONS, artifact_kind, declarations
from pipewhy.exports.dbt.manifest import skimmed

__all__ = ["COMPANIONS", "artifact_kind", "declarations", "skimmed"]
