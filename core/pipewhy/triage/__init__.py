"""What is unusual, and where it most likely began. It does no I/O.

This is a layer over `pipewhy.lineage`. It edits no divergence, breaks no tie in a ranking, and
gives reasons in place of a probability. A suspect is never a proven cause.
"""

from pipewhy.metrics.profile import Profile, profile
from pipewhy.triage.detection import Step
from pipewhy.triage.finding import Finding
from pipewhy.triage.history import Assessment, TableHistory, assess
from pipewhy.triage.origin import Circumstances, Suspect, Verdict, find_origin

__all__ = [
    "Assessment",
    "Circumstances",
    "Finding",
    "Profile",
    "Step",
    "Suspect",
    "TableHistory",
    "Verdict",
    "assess",
    "find_origin",
    "profile",
]
