"""What the app is looking at: an investigation, and the pair of checkpoints that drives it."""

from dataclasses import dataclass
from typing import Self

from pipewhy.answers import Comparison, Explanation
from pipewhy.declared import Lineage
from pipewhy.errors import PipewhyError
from pipewhy.investigation import Investigation


@dataclass(frozen=True)
class Case:
    investigation: Investigation
    lineage: Lineage
    before: str | None
    after: str | None
    comparison: Comparison | None
    #: Why there is no comparison.
    problem: PipewhyError | None
    #: None unless there are captures to judge.
    explanation: Explanation | None = None

    @classmethod
    def of(cls, investigation: Investigation, before: str | None, after: str | None) -> Self:
        """This can take long, so it belongs in a worker."""
        try:
            found = investigation.compare(before, after)
        except PipewhyError as problem:
            after = after or investigation.newest
            return cls(investigation, investigation.lineage(), before, after, None, problem)
        diagnosis = investigation.diagnosis(found)
        captured = investigation.timeline.row(found.after)["capture_number"] is not None
        explanation = Explanation(diagnosis) if captured else None
        return cls(
            investigation, found.lineage, found.before, found.after, found, None, explanation
        )
