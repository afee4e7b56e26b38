"""Whether the head has a table of its own for a model, and whether that is of the edited code.

dbt reads a model that it has not built from the base, so such a table says nothing of an edit.
"""

from collections.abc import Iterator, Sequence

from pipewhy.capture.table import EngineTable, Table
from pipewhy.errors import listed
from pipewhy.graph.declaration import FAILED_STATUSES, OTHER_INVOCATION
from pipewhy.review.builds import Build
from pipewhy.review.code import Code
from pipewhy.review.results import ModelReview

_NOT_BUILT = (*FAILED_STATUSES, "skipped")


class Deferral:
    def __init__(self, base: Build, head: Build, codes: tuple[Code, Code]) -> None:
        self._codes = codes
        self._base, self._head, lineage = base, head, head.lineage
        # Results that were left over from another command may be of other code.
        runs = lineage.facts("runs").drop_nulls("job") if base.exports is not head.exports else None
        self._statuses = {
            model: status
            for model, job, status in (() if runs is None else runs["id", "job", "status"].rows())
            if job.startswith("dbt") and (status in _NOT_BUILT or OTHER_INVOCATION not in job)
        }
        self._not_selected = set(lineage.facts("selection")["id"] if runs is not None else ())
        self._not_built: set[str] = set()

    def obstacle(
        self,
        model: str,
        tables: Sequence[Table | EngineTable | None],
        exists: Sequence[bool],
        above: Sequence[ModelReview],
    ) -> str | None:
        """Why the model's tables cannot be compared."""
        for build in (self._base, self._head):
            if build.opened is None:
                return build.absence
        if exists[1] and (cause := self._why_not_built(model, tables, above)):
            self._not_built.add(model)
            return cause
        return "the base has no table for it" if exists[0] and not tables[0] else None

    def _why_not_built(
        self, model: str, tables: Sequence[Table | EngineTable | None], above: Sequence[ModelReview]
    ) -> str | None:
        row = self._head.lineage.artifact(model) or {}
        if (status := self._statuses.get(model)) in _NOT_BUILT:
            return f"its build {'was skipped' if status == 'skipped' else 'failed'}"
        if tables[1] is None:
            is_dbt = row.get("kind") in ("model", "seed", "snapshot")
            return (
                "it was not built, so dbt defers to the base's" if is_dbt else "the head lacks it"
            )
        if tables[0] is tables[1]:
            return "both builds name the same table: build the change in a schema of its own"
        rebuilt = [e.label for e in above if e.id in self._statuses and e.status != "unchanged"]
        if model in self._not_selected and rebuilt and row.get("materialized") != "view":
            return f"it was not built again after {listed(rebuilt, 2)}"
        return None

    def doubt(self, review: ModelReview, above: Sequence[ModelReview]) -> str | None:
        """Why it proves nothing that the model is unchanged."""
        if without := self._built_without(above):
            return without
        if not (review.edit or any(each.status == "changed" for each in above)):
            return None
        model, (old, new) = review.id, self._codes
        if model not in old.models or model not in new.models:
            return None
        if new.reads_itself(model):
            return "it was added to a table of an earlier build: build it with --full-refresh"
        if old.incremental_branches(model) != new.incremental_branches(model):
            return "its edit is of the incremental branch, which a first build does not run"
        if review.edit and self._is_stale(model):
            return "its table was built before its edit: build it again"
        return None

    def _is_stale(self, model: str) -> bool:
        if model in self._statuses:
            return False
        was_run = self._head.dbt.was_run_since_its_edit(model)
        return model in self._not_selected if was_run is None else not was_run

    def _built_without(self, above: Sequence[ModelReview]) -> str | None:
        if skipped := [each.label for each in above if each.id in self._not_built]:
            return (
                f"it was built without the change, as {listed(skipped, 2)} above it was not built"
            )
        return None

    def notes(self, review: ModelReview, above: Sequence[ModelReview]) -> Iterator[str]:
        if review.diff.columns and review.id in self._not_selected:
            yield "dbt's last command did not build it, so its table may be of earlier code."
        if review.status == "changed" and (without := self._built_without(above)):
            yield f"In part {without}."
