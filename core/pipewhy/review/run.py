"""Decides which models a review covers and in what order, and puts their results together."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import polars as pl

from pipewhy.capture import Progress
from pipewhy.capture.observe import reason_of
from pipewhy.capture.table import Limits, Table
from pipewhy.errors import PipewhyError, listed
from pipewhy.graph import Config, PipelineGraph
from pipewhy.graph.applied_config import AppliedConfig
from pipewhy.graph.columns import ColumnGraph
from pipewhy.graph.declaration import is_dashboard, of_dashboard_kind
from pipewhy.graph.selectors import selected
from pipewhy.review.builds import Build
from pipewhy.review.causes import Causes
from pipewhy.review.code import Code
from pipewhy.review.deferral import Deferral
from pipewhy.review.edits import dashboard_changes, edits_between
from pipewhy.review.knowledge import Knowledge
from pipewhy.review.queries import together
from pipewhy.review.results import Dashboard, ModelReview, Review, RowCounts, Sides, Status
from pipewhy.review.table_diff import table_diff

_ORDER: Sequence[Status] = ("changed", "removed", "unknown", "added", "unchanged")


class Settings(NamedTuple):
    config: Config
    select: Sequence[str]
    key: Sequence[str]
    all_dates: bool
    limits: Limits
    progress: Progress | None
    #: Whether every table is compared where nothing was edited.
    compares_all: bool


class ReviewRun:
    def __init__(self, base: Build, head: Build, settings: Settings, warnings: list[str]) -> None:
        self._settings, self._warnings = settings, warnings
        has_both = all(each.exports.declarations for each in (base, head))
        known = head.exports if head.exports.declarations else base.exports
        if known.declarations and not has_both:
            base, head = (replace(each, exports=known) for each in (base, head))
        self._base, self._head = base, head
        old, new = self._codes = Code(base), Code(head)
        self._knows_edits = has_both and bool(old.digests and new.digests)
        self._edits = edits_between(old, new) if has_both else {}
        self._rules = AppliedConfig(head.lineage, settings.config, self._undeclared())
        self._warnings += [each.message for each in self._rules.problems]
        self._columns: list[dict[str, list[str]]] = [{}, {}]
        graphs = (
            ColumnGraph(AppliedConfig(base.lineage, Config()), self._columns[0].get),
            ColumnGraph(self._rules, self._columns[1].get),
        )
        self._causes = Causes(graphs[1], new, self._edits)
        self._done: dict[str, ModelReview] = {}
        self._knowledge = Knowledge(
            self._rules, graphs, self._edits, self._causes, self._done, settings.key
        )
        self._deferral = Deferral(base, head, self._codes)

    def result(self) -> Review:
        models = _parents_first(self._scope(), self._head.lineage)
        for done, model in enumerate(models):
            described = self._described(model)
            if self._settings.progress:
                self._settings.progress(done, len(models), described.label)
            above = self._above(model)
            review = self._compared(described, above)
            explained = self._causes.explained(review)
            review = explained if self._knows_edits else review
            self._done[model] = self._qualified(review, above)
        self._warn_of_key()
        places = {model: place for place, model in enumerate(models)}
        causes = {edit for each in self._done.values() for edit in each.edits}
        return Review(
            sorted(self._done.values(), key=lambda e: (*_importance(e, causes), places[e.id])),
            list(dashboard_changes(*self._codes)),
            list(dict.fromkeys(self._warnings)),
            bool(self._base.opened and self._head.opened),
            Sides(self._base.exports, self._head.exports),
        )

    def _undeclared(self) -> list[str]:
        names = {*self._base.tables, *self._head.tables}
        return sorted(names.difference(*(each.models for each in self._codes)))

    def _scope(self) -> set[str]:
        every = self._codes[0].models | self._codes[1].models
        tables = {*self._base.tables, *self._head.tables}
        if self._settings.select:
            found = selected(self._settings.select, self._head.lineage, self._undeclared())
        elif not self._knows_edits or (self._settings.compares_all and not self._edits):
            found = tables | self._head.lineage.reached(self._edits, "forward")
        else:
            found = self._head.lineage.reached(self._edits, "forward") | {*self._undeclared()}
        kinds = {name: every[name]["kind"] if name in every else None for name in found}
        # A source that is only declared anew, or no longer, is the same table as it was.
        return {
            name
            for name, kind in kinds.items()
            if not is_dashboard(kind) and (name in every or name in tables)
            if kind != "source" or all(name in each.models for each in self._codes)
        }

    def _described(self, model: str) -> ModelReview:
        lineage = (self._head if model in self._codes[1].models else self._base).lineage
        row = lineage.artifact(model) or {}
        below = sorted(lineage.reached([model], "forward") - {model})
        rows = lineage.described(pl.DataFrame({"id": below}, {"id": pl.String}))
        shown = rows.filter(of_dashboard_kind())["id", "label", "owner"]
        dashboards = tuple(Dashboard(*each) for each in shown.iter_rows())
        readers = lineage.neighbours(model, "forward") if dashboards else []
        return ModelReview(
            model,
            lineage.label(model),
            "unknown",
            model in self._edits if self._knows_edits and row else None,
            self._edits.get(model),
            owner=row.get("owner"),
            dashboards=dashboards,
            owners_below=tuple(rows["owner"].drop_nulls().unique().sort()),
            has_table=row.get("has_table", True),
            read_by=tuple(each for each in dashboards if each.id in readers),
        )

    def _compared(self, review: ModelReview, above: Sequence[ModelReview]) -> ModelReview:
        model, (old, new) = review.id, self._codes
        tables = [each.tables.get(model) for each in (self._base, self._head)]
        if review.edited is None:
            is_whole = [bool(e.opened and e.opened.lists_all) for e in (self._base, self._head)]
            exists = [bool(t) or not whole for t, whole in zip(tables, is_whole, strict=True)]
        else:
            exists = [bool(each.models.get(model, {}).get("has_table")) for each in (old, new)]
        status: Status | None = {(0, 1): "added", (1, 0): "removed"}.get(tuple(exists))  # type: ignore[arg-type,assignment]
        if not any(exists):
            reason = "it is ephemeral, so its effect shows in the models that read it"
            return replace(review, reason=reason if not review.has_table else "no side has it")
        review = replace(review, has_table=True)
        tables = [
            table if is_there else None for table, is_there in zip(tables, exists, strict=True)
        ]
        if obstacle := self._deferral.obstacle(model, tables, exists, above):
            if status:
                return replace(review, status=status, notes=(f"It was not read: {obstacle}.",))
            return replace(review, reason=obstacle)
        encoding, settings = self._rules.encoding(model), self._settings
        tables = [
            each.in_encoding(encoding) if isinstance(each, Table) else each for each in tables
        ]
        try:
            is_one = self._base.place == self._head.place
            with together(tables, are_one_place=is_one, limits=settings.limits) as queries:
                for side, columns in enumerate(self._columns):
                    columns[model] = [each.name for each in queries.columns(side)]
                is_partial = bool(self._following_target(model)) if self._knows_edits else None
                known = self._knowledge.of(review, above, may_be_partial=is_partial)
                diff = table_diff(
                    queries, replace(known, trimming=None) if settings.all_dates else known
                )
        # Each driver has its own exception types.
        except (Exception, pl.exceptions.PanicException) as error:
            if isinstance(error, PipewhyError) and error.code == "missing_extra":
                raise
            if type(error).__module__ == "builtins" and not isinstance(error, OSError | ValueError):
                raise
            return replace(review, reason=f"it could not be read: {reason_of(error)}")
        notes = tuple(f"{note[0].upper()}{note[1:]}." for note in queries.notes)
        status = status or ("changed" if diff.differs else "unchanged")
        return replace(review, status=status, diff=diff, notes=notes)

    def _above(self, model: str) -> list[ModelReview]:
        """The ancestors that this review covers."""
        ancestors = self._head.lineage.reached([model], "reverse")
        return [self._done[each] for each in sorted(ancestors) if each in self._done]

    def _following_target(self, model: str) -> list[str]:
        """It and those ancestors that may read other rows in each build, and were not deferred."""
        old, new = self._codes
        return [
            self._head.lineage.label(each)
            for each in sorted(self._head.lineage.reached([model], "reverse") & new.models.keys())
            if each in self._head.tables or not new.models[each]["has_table"]
            if new.follows_target(each, old)
        ]

    def _qualified(self, review: ModelReview, above: Sequence[ModelReview]) -> ModelReview:
        """A result says little if the builds differ above it in more than their code."""
        if review.status == "unchanged" and (doubt := self._deferral.doubt(review, above)):
            return replace(review, status="unknown", reason=doubt)
        notes = [*review.notes, *self._deferral.notes(review, above)]
        trimmed = [each.label for each in above if each.diff.date_range]
        is_rows_only = all(each.schema == "same" for each in review.diff.columns)
        if review.status == "changed" and trimmed:
            others = f"the builds hold other dates of {listed(trimmed, 2)}"
            if is_rows_only and not (review.diff.date_range and review.edits):
                reason = f"{others}, and its rows cannot be narrowed to those that both have"
                rows = RowCounts(review.diff.rows.before, review.diff.rows.after)
                diff = replace(review.diff, rows=rows, columns=(), segment=None, examples=())
                return replace(
                    review, status="unknown", reason=reason, diff=diff, is_unexplained=False
                )
            if not review.diff.date_range:
                notes.append(f"Its figures also differ because {others}.")
        is_whole = review.status == "changed" and not (trimmed or review.diff.date_range)
        if is_whole and self._knows_edits and (following := self._following_target(review.id)):
            notes.append(
                "It may also differ because the two builds can read other rows, by their target "
                f"or their variables, in {listed(following, 2)}."
            )
        return replace(review, notes=tuple(notes))

    def _warn_of_key(self) -> None:
        names = {name.casefold() for name in self._settings.key}
        columns = ({each.casefold() for each in own} for own in self._columns[1].values())
        if names and self._columns[1] and not any(names <= own for own in columns):
            self._warnings.append(f"No table has the key {listed(list(self._settings.key))}.")


def _parents_first(models: set[str], lineage: PipelineGraph) -> list[str]:
    """A model has more ancestors than any of them has."""
    return sorted(models, key=lambda each: (len(lineage.reached([each], "reverse")), each))


def _importance(review: ModelReview, causes: set[str]) -> tuple[int, bool, bool, bool]:
    if review.has_table:
        place = _ORDER.index(review.status)
    else:
        place = 0 if review.id in causes else len(_ORDER)
    return place, not review.is_unexplained, not review.edited, not review.dashboards
