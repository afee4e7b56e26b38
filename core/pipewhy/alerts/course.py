"""Whether a table's fault goes on, or has stopped and only left its rows behind."""

from functools import cached_property

import polars as pl

from pipewhy.explain import Diagnosis, Explanation
from pipewhy.triage import Finding
from pipewhy.triage.sentences import day_number

#: Metrics are kept by day, so a fault is held against a capture of about a day before.
_DAYS_BACK = 0.8


class Course:
    """Of the faults in one table, at the last capture."""

    def __init__(self, diagnosis: Diagnosis, artifact_id: str) -> None:
        self._diagnosis, self._id = diagnosis, artifact_id
        self.breaks = self._breaks_at(diagnosis.last)

    @cached_property
    def is_growing(self) -> bool:
        """True also where the metrics cannot tell."""
        return not all(any(_is_same(old, new) for old in self._earlier) for new in self.breaks)

    @cached_property
    def has_stopped(self) -> bool:
        """It takes half a usual day's rows that came later, and in which nothing is unusual."""
        if self.is_growing:
            return False
        counts = self._diagnosis.metrics_of([self._id]).columns.filter(
            pl.col("column").is_null(), pl.col("period").is_not_null()
        )
        now = counts.unique("period", keep="last").filter(pl.col("rows") > 0)
        then = counts.filter(pl.col("place") <= self._day_before)["period"].to_list()
        last_bad = [day_number(each.days[1]) for each in self.breaks if each.days]
        later = pl.col("period") > max(last_bad or then, default=None)
        has_new_day = pl.col("period").max() > max(then, default=None)
        enough = pl.col("rows").filter(later).sum() >= pl.col("rows").median() / 2
        return bool(now.select(has_new_day & enough).item())

    @cached_property
    def was_missing(self) -> bool:
        """Whether its load was overdue a day ago. That never comes to count as usual."""
        return any(each.kind == "stale" for each in self._earlier)

    @cached_property
    def _earlier(self) -> list[Finding]:
        """Its breaks of about a day before."""
        return self._breaks_at(self._day_before) if self._day_before is not None else []

    @cached_property
    def _day_before(self) -> int | None:
        last, day_at = self._diagnosis.last, self._diagnosis.day_at
        now = day_at(last)
        earlier = sorted({*self._diagnosis.places_read(self._id)} - {last}, reverse=True)
        return next((n for n in earlier if not now or now - (day_at(n) or 0) >= _DAYS_BACK), None)

    def _breaks_at(self, place: int) -> list[Finding]:
        """With those that a person has muted, and without a repair, which is muted too."""
        step = self._diagnosis.steps_at(place, [self._id]).get(self._id)
        return [
            each
            for each in (step.findings if step else ())
            if each.is_break
            and (not each.is_muted or self._diagnosis.muted.covers(self._id, each, place))
        ]


def _is_same(old: Finding, new: Finding) -> bool:
    """Rewritten history is a state that lasts until it is put right, whatever is loaded later."""
    if (old.subject, old.segment) != (new.subject, new.segment) or new.family == "history":
        return False
    if old.days and new.days:
        return new.days[1] <= old.days[1]
    return new.kind == "duplicates" and (new.observed or 0) <= (old.observed or 0)


def status_of(found: Explanation, artifact_id: str) -> str:
    """At the last capture. A table is `removed` if it has left the pipeline."""
    observed = found.comparison.new
    status: str | None = (observed.of(artifact_id) or {}).get("status")
    is_gone = status == "absent" or (status is None and observed.rows["lists_all"].any())
    is_declared = artifact_id in found.lineage.graph.artifacts
    return "removed" if is_gone and not is_declared else status or "not_read"
