"""What the app is looking at: an investigation, and the pair of checkpoints that drives it."""

from dataclasses import dataclass
from typing import Self

from pipewhy.answers import Comparison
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

    @classmethod
    def of(cls, investigation: Investigation, before: str | None, after: str | None) -> Self:
        """This can take long, so it belongs in a worker."""
        try:
            found = investigation.compare(before, after)
        except PipewhyError as problem:
            after = after or investigation.newest
            return cls(investigation, investigation.lineage(), before, after, None, problem)
        return cls(investigation, found.lineage, found.before, found.after, found, None)
