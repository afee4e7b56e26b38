"""A review: its models, and for each its edit, its columns and the dashboards below it."""

from collections.abc import Iterator, Sequence
from functools import partial

from rich.console import Group
from rich.text import Text

from pipewhy.review import ColumnReview, ModelReview, Review
from pipewhy_tui.app.panes.view import Detail, Entry, Page, fixed
from pipewhy_tui.app.places import Place
from pipewhy_tui.text import review_words as words
from pipewhy_tui.text.formatting import counted, line
from pipewhy_tui.text.layout import facts
from pipewhy_tui.text.review import column_detail, model_line
from pipewhy_tui.text.sql_diff import sql_diff_line


class _OfReview(Page):
    @property
    def review(self) -> Review:
        assert self.case.investigation.review
        return self.case.investigation.review


class ReviewedModels(_OfReview):
    ABOUT = (
        "The edited models and those below them, with what the change does to each. Enter opens a "
        "model, s shows its edit, and 2 follows it down to the dashboards."
    )

    def sections(self) -> Iterator[tuple[str, Sequence[Entry]]]:
        models = self.review.models
        tables = sum(each.has_table for each in models)
        ephemeral = f" and {len(models) - tables:,} ephemeral" * (tables < len(models))
        self.crumb, self.title = "Review", line(counted(tables, "model"), ephemeral)
        self.empty = line("No model was edited.")
        others = "Below them" if any(each.edited for each in models) else "Compared"
        for title, is_edited in (("Edited", True), (others, False)):
            yield title, [_model_entry(each) for each in models if bool(each.edited) == is_edited]

    def start(self) -> int | None:
        keys = (key for key, each in self._entries.items() if each.artifact == self.place.cursor)
        self.place.cursor = next(keys, self.place.cursor)
        return super().start()


class ReviewedModel(_OfReview):
    ABOUT = (
        "What the change does to one model. Enter on a column follows it down the lineage, and on "
        "a model opens that."
    )

    def sections(self) -> Iterator[tuple[str, Sequence[Entry]]]:
        review, lineage = self.review, self.case.lineage
        known = {each.id: each for each in review.models}
        model = known[self.subject]
        self.crumb, self.title = model.label, model_line(model)
        is_declared = lineage.artifact(model.id) is not None
        tree = Place("downstream", model.id) if is_declared else None
        yield "", [Entry("rows", fixed(line(words.outcome(model))), tree)]
        moved = words.telling_columns(model)
        yield "Columns that moved", [self._column(model, each, is_declared) for each in moved]
        yield (
            "Follows from",
            [_model_entry(known[e]) for e in model.edits if e != model.id and e in known],
        )
        readers = lineage.neighbours(model.id, "forward")
        yield "Read by", [_model_entry(known[each]) for each in readers if each in known]
        yield (
            "Dashboards below it",
            [
                Entry(
                    each.id,
                    fixed(line((each.label, "bold"), "  ", (each.owner or "", "muted"))),
                    Place("downstream", each.id, upstream=True)
                    if lineage.artifact(each.id)
                    else None,
                    each.id if lineage.artifact(each.id) else None,
                )
                for each in model.dashboards
            ],
        )
        for title, lines in model.edit.diffs.items() if model.edit else ():
            yield title, [Entry(str(n), fixed(sql_diff_line(each))) for n, each in enumerate(lines)]
        same = [each for each in model.diff.columns if each not in moved]
        yield "Other columns", [self._column(model, each, is_declared) for each in same]

    def _column(self, model: ModelReview, column: ColumnReview, is_declared: bool) -> Entry:
        return Entry(
            column.name,
            fixed(_column_line(self.review, model, column)),
            Place("column", model.id, column=column.name)
            if is_declared and column.schema != "removed"
            else None,
            detail=partial(_column_detail, self.review, model, column),
        )


def _model_entry(model: ModelReview) -> Entry:
    return Entry(model.id, fixed(model_line(model)), Place("reviewed", model.id), model.id)


def _column_line(review: Review, model: ModelReview, column: ColumnReview) -> Text:
    name, changed, total, mean, *_ = words.column_cells(review, model, column)
    change = column.schema if column.schema != "same" else column.noise
    figure = f"sum {total}" if total else mean and f"mean {mean}"
    effect = figure or (changed and f"{changed} changed")
    return line(
        name,
        "  ",
        (effect, "changed" if column.has_moved else "muted"),
        "  ",
        (change or "", "doubt"),
    )


def _column_detail(review: Review, model: ModelReview, column: ColumnReview) -> Detail:
    types = " → ".join(dict.fromkeys(filter(None, (column.type.before, column.type.after))))
    more = facts([("type", types), ("set aside", column.noise)])
    return f"{model.label}.{column.name}", Group(column_detail(review, model, column), more)
