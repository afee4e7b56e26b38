"""A review in the terminal: `pipewhy review`, and the details of the app."""

from collections.abc import Sequence
from dataclasses import dataclass

from rich.console import Console, ConsoleOptions, Group, RenderableType, RenderResult
from rich.measure import measure_renderables
from rich.padding import Padding
from rich.table import Table
from rich.text import Text

from pipewhy.review import ColumnReview, ModelReview, Review
from pipewhy_tui.text import review_words as words
from pipewhy_tui.text.formatting import line, some
from pipewhy_tui.text.layout import Lines, facts, note, paragraphs
from pipewhy_tui.text.sql_diff import sql_diff_line

GLYPHS = {
    "changed": ("●", "changed"),
    "added": ("+", "accent"),
    "removed": ("−", "alarm"),
    "unknown": ("?", "doubt"),
    "unchanged": ("○", "good"),
}
_MOST_COLUMNS, _MOST_DIFF_LINES = 12, 30


def review_headline(review: Review) -> Text:
    statuses = {each.status for each in review.blocking}
    glyph, style = ("✓", "good") if not statuses else GLYPHS["changed"]
    glyph, style = GLYPHS["unknown"] if statuses == {"unknown"} else (glyph, style)
    return line((f"{glyph} {words.summary(review)}", f"{style}.strong"))


def model_line(model: ModelReview) -> Text:
    glyph, style = GLYPHS[model.status]
    marks = ["edited"] * bool(model.edited and model.status not in ("added", "removed"))
    return line(
        (f"{glyph} ", style),
        (model.label, "bold"),
        "  ",
        (words.outcome(model), style),
        *((f"  {each}", "accent") for each in marks),
        ("  no edit explains it", "doubt") if model.is_unexplained else None,
    )


def review_output(review: Review) -> Lines:
    yield review_headline(review)
    quiet = [each for each in review.models if _is_quiet(each)]
    for model in (each for each in review.models if not _is_quiet(each)):
        yield line()
        yield model_line(model)
        yield Padding(model_detail(review, model, with_diff=True), (0, 0, 0, 2), expand=False)
    if quiet:
        yield line()
        yield line(
            GLYPHS["unchanged"], " No data changed in ", some([e.label for e in quiet], most=30)
        )
    if review.graph_changes:
        yield line()
        yield from map(line, review.graph_changes)
    # Last, where a long review leaves it on the screen.
    for dashboard in sorted({d for m in review.blocking for d in m.read_by}, key=lambda d: d.id):
        owner = f" ({dashboard.owner})" if dashboard.owner else ""
        yield line()
        yield line(("◇ ", "muted"), (dashboard.label, "bold"), owner)
        for model in (each for each in review.blocking if dashboard in each.read_by):
            yield Padding(dashboard_input(review, model), (0, 0, 0, 2), expand=False)


def dashboard_input(review: Review, model: ModelReview) -> RenderableType:
    """A dashboard has no figures of its own, so those of a model that it reads stand in."""
    moved = (("", each) for each in words.figures_by_edit(review, model))
    return facts([("reads", model_line(model)), *moved])


def _is_quiet(model: ModelReview) -> bool:
    has_remarks = model.edit or model.notes or any(words.set_aside(model))
    return model.status == "unchanged" and not has_remarks


def model_detail(
    review: Review, model: ModelReview, *, with_diff: bool, is_narrow: bool = False
) -> RenderableType:
    columns, diffs = words.telling_columns(model), model.edit.diffs if model.edit else {}
    lines = [each for diff in diffs.values() for each in diff] if with_diff else []
    rest = len(columns) - _MOST_COLUMNS
    shown = columns[:_MOST_COLUMNS]
    return paragraphs(
        facts(words.facts_of(review, model)),
        *(column_detail(review, model, each) for each in shown if is_narrow),
        _ColumnTable(review, model, shown) if shown and not is_narrow else None,
        note(f"… and {rest:,} more columns; --json lists all.") if rest > 0 else None,
        Group(*map(note, words.example_lines(model.diff.examples))),
        Group(*map(sql_diff_line, lines[:_MOST_DIFF_LINES])),
    )


def column_detail(review: Review, model: ModelReview, column: ColumnReview) -> RenderableType:
    name, *cells = words.column_cells(review, model, column)
    labels = (head.lower() for head in words.COLUMN_HEADS[1:])
    return Group(line((name, "bold")), facts(zip(labels, cells, strict=True)))


@dataclass(frozen=True)
class _ColumnTable:
    """Where a table would have to split a name or a number, the columns stand below each other."""

    review: Review
    model: ModelReview
    columns: Sequence[ColumnReview]

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        rows = [words.column_cells(self.review, self.model, each) for each in self.columns]
        filled = [
            [line(head.lower()), *map(line, cells)]
            for head, *cells in zip(words.COLUMN_HEADS, *rows, strict=True)
            if any(cells)
        ]
        sizes = [measure_renderables(console, options, cells) for cells in filled]
        widths, room = [each.maximum for each in sizes], options.max_width - 2 * (len(sizes) - 1)
        if sum(each.minimum for each in sizes) > room:
            yield from (column_detail(self.review, self.model, each) for each in self.columns)
            return
        while sum(widths) > room:
            widths[max(range(len(sizes)), key=lambda n: widths[n] - sizes[n].minimum)] -= 1
        table = Table(box=None, pad_edge=False, header_style="muted")
        for cells, width in zip(filled, widths, strict=True):
            table.add_column(cells[0], width=width, overflow="fold")
        for row in zip(*(cells[1:] for cells in filled), strict=True):
            table.add_row(*row)
        yield table
