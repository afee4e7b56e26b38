"""Two checkpoints compared: changed tables, checks, changed rows, columns, SQL and metadata."""

from pipewhy.compare.artifact_details import ArtifactDetails
from pipewhy.compare.checks import Checks
from pipewhy.compare.comparison import Comparison
from pipewhy.compare.row_changes import RowChanges

__all__ = ["ArtifactDetails", "Checks", "Comparison", "RowChanges"]
