"""What the app shows: an investigation, and the two checkpoints that are being compared."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from datetime import datetime
from functools import cached_property
from typing import Self

from pipewhy.capture import Progress
from pipewhy.errors import PipewhyError
from pipewhy.investigation import Investigation
from pipewhy.results import Comparison, Details, Explanation, PipelineGraph

#: Up to this many tables, the verdict is ready before the first view is drawn.
_JUDGED_AT_ONCE = 40
#: The same for the columns of all of them.
_COLUMNS_AT_ONCE = 800


@dataclass(frozen=True)
class Case:
    investigation: Investigation
    lineage: PipelineGraph
    before: str | None
    after: str | None
    comparison: Comparison | None
    #: Why there is no comparison.
    problem: PipewhyError | None
    #: Gives the present time, from which a capture's age is counted.
    clock: Callable[[], datetime]
    #: None unless there are captures to judge.
    explanation: Explanation | None = None
    #: A large pipeline is shown first, and `judged` in the background.
    awaits_verdict: bool = False

    @classmethod
    def of(
        cls,
        investigation: Investigation,
        before: str | None,
        after: str | None,
        clock: Callable[[], datetime],
    ) -> Self:
        """This can be slow, so call it in a worker."""
        try:
            found = investigation.compare(before, after)
        except PipewhyError as problem:
            after = after or investigation.newest
            case = cls(investigation, investigation.lineage(), before, after, None, problem, clock)
            is_first = problem.code == "no_parent" and before is None
            # A first capture has nothing to be compared with, and is judged by its own days.
            return case._with_verdict() if is_first else case
        case = cls(investigation, found.lineage, found.before, found.after, found, None, clock)
        return case._with_verdict()

    def judged(self, progress: Progress | None = None) -> Self:
        explanation = self.investigation.explanation(self._compared(), progress=progress)
        return replace(self, explanation=explanation, awaits_verdict=False)

    @cached_property
    def warnings(self) -> list[str]:
        found = self.explanation.warnings if self.explanation else ()
        return [*self.investigation.warnings, *found]

    @cached_property
    def explained(self) -> tuple[Details | None, str | None]:
        """This reads the live table, once. If that fails: what is known without it, and why."""
        found = self.judged().explanation if self.awaits_verdict else self.explanation
        if found is None:
            return None, None
        try:
            details = self.investigation.explain(found)
        except PipewhyError as error:
            return Details(found, self.investigation.known_fault(found)), error.message
        self.investigation.keep_explanation(details)
        return details, None

    def _with_verdict(self) -> Self:
        if not self.after or self.investigation.timeline.row(self.after)["capture_number"] is None:
            return self
        columns = self._compared().new.rows["columns"].list.len()
        is_small = len(columns) <= _JUDGED_AT_ONCE and columns.sum() <= _COLUMNS_AT_ONCE
        return self.judged() if is_small else replace(self, awaits_verdict=True)

    def _compared(self) -> Comparison:
        return self.comparison or self.investigation.compare(self.after, self.after)
