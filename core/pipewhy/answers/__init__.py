"""The analysis applied to stored or exported evidence, in the shapes that people are shown."""

from pipewhy.answers.checks import Checks
from pipewhy.answers.comparison import Comparison
from pipewhy.answers.diagnosis import Diagnosis
from pipewhy.answers.dossier import Dossier
from pipewhy.answers.explanation import Explanation
from pipewhy.answers.row_changes import RowChanges
from pipewhy.answers.source import Source

__all__ = ["Checks", "Comparison", "Diagnosis", "Dossier", "Explanation", "RowChanges", "Source"]
