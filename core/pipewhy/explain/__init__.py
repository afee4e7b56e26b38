"""A verdict for a person: the evidence, what is exposed, and a query that confirms it."""

from pipewhy.explain.diagnosis import Diagnosis
from pipewhy.explain.explanation import Explanation

__all__ = ["Diagnosis", "Explanation"]
