"""A review's sentences and cells, for the terminal, the app and a comment alike."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from decimal import Decimal
from typing import Any

from pipewhy.review import ColumnReview, Example, ModelReview, Review, Sides
from pipewhy_tui.text.fault import described
from pipewhy_tui.text.formatting import counted, share, some

COLUMN_HEADS = ("Column", "Rows changed", "Sum", "Mean", "Nulls", "From")
_MOST_CELLS = 6


def summary(review: Review) -> str:
    tables = [each for each in review.models if each.has_table]
    counts, edited = Counter(e.status for e in tables), sum(bool(e.edited) for e in review.models)
    noun = "model" if any(each.edited is not None for each in review.models) else "table"
    edits = f"{counted(edited, 'model')} edited" if edited else ""
    if not review.models:
        return "No model was edited, so no table was read."
    if not review.has_data:
        below = f", and {counted(len(review.models) - edited, 'more', 'more')} below" * bool(edits)
        return f"{edits or 'No edit is known'}{below}. No data was compared."
    if not review.blocking:
        compared = f"{counted(len(tables), noun)} compared"
        noise = ", with noise set aside" * any(any(set_aside(each)) for each in tables)
        dates = " on the dates that both builds have" * any(e.diff.date_range for e in tables)
        return f"No data changed{dates}: {' and '.join(filter(None, [edits, compared]))}{noise}."
    words = {"changed": "changed", "added": "new", "removed": "removed"}
    words |= {"unknown": "not compared", "unchanged": "unchanged"}
    parts = [f"{counts[status]:,} {word}" for status, word in words.items() if counts[status]]  # type: ignore[index]
    odd = sum(each.is_unexplained for each in tables)
    ending = f" No edit explains the change in {odd:,}." * bool(odd)
    counted_all = f"Of {counted(len(tables), noun)}, {some(parts, most=5)}."
    return f"{edits}. " * bool(edits) + counted_all + ending


def outcome(model: ModelReview) -> str:
    """In a few words, with the figure that moved most."""
    rows = model.diff.rows
    if model.status in ("unknown", "unchanged"):
        unknown = "not compared" if model.has_table else "ephemeral"
        same = "no data changed" + " on common dates" * bool(model.diff.date_range)
        return same if model.status == "unchanged" else unknown
    if model.status != "changed":
        count = rows.after if model.status == "added" else rows.before
        size = "" if count is None else f", {counted(count, 'row')}"
        return ("new" if model.status == "added" else "removed") + size
    parts = list(filter(None, map(_moved, telling_columns(model)[:1])))
    if rows.before != rows.after:
        parts.append(f"rows {_relative(Sides(rows.before, rows.after)) or f'0 → {rows.after:,}'}")
    elif rows.differ:
        differing = (rows.changed or 0) + (rows.added or 0)
        parts.append(f"{counted(differing, 'row')} {'differs' if differing == 1 else 'differ'}")
    return ", ".join([*parts, *list(schema_changes(model))[: 1 if parts else 2]])


def _moved(column: ColumnReview) -> str:
    """Such as `sum of revenue −17%`. Empty if it has no figure that moved."""
    sides = _figure(column)
    if column.noise or None in (sides.before, sides.after) or sides.before == sides.after:
        return ""
    return f"{column.aggregate} of {column.name} {_relative(sides) or figures(_rounded(sides))}"


def figures_by_edit(review: Review, model: ModelReview) -> Iterator[str]:
    """A line for each edit, since the largest change would otherwise hide those of the others."""
    moved: dict[tuple[str, ...], list[str]] = {}
    for each in telling_columns(model):
        if said := _moved(each):
            moved.setdefault(tuple(each.edits), []).append(said)
    for edits, said_all in moved.items():
        names = some([_edit_name(review, model, each) for each in edits])
        yield f"from {names}: " * bool(names) + some(said_all)


def _figure(column: ColumnReview) -> Sides[Any]:
    return {"sum": column.sum, "mean": column.mean, None: Sides[Any]()}[column.aggregate]


def facts_of(review: Review, model: ModelReview) -> Iterator[tuple[str, str]]:
    """Each with its label. Those without a text are to be left out."""
    diff, edit = model.diff, model.edit
    yield "unknown", model.reason or ""
    if edit:
        yield "edit", some(edit.what, most=4) + (f", in {edit.file}" if edit.file else "")
    yield "rows", _rows(model)
    yield "key", _key(model)
    yield "schema", some(list(schema_changes(model)), most=8)
    if segment := diff.segment:
        every = segment.differing == segment.rows
        count = f"all {segment.rows:,}" if every else f"{segment.differing:,} of {segment.rows:,}"
        yield "where", f"{described(segment.conditions)}: {count} rows differ"
    yield "follows from", follows_from(review, model)
    yield "set aside", "; ".join(set_aside(model))
    yield "feeds", _feeds(model) if model.status != "unchanged" else ""
    yield from (("note", each) for each in model.notes)


def follows_from(review: Review, model: ModelReview) -> str:
    if model.status != "changed":
        return ""
    edits = [_edit_name(review, model, each) for each in model.edits]
    said = [f"the edit{'s' * (len(edits) > 1)} of {some(edits)}"] * bool(edits)
    if model.is_unexplained:
        odd = [each.name for each in model.diff.columns if each.is_unexplained]
        rows = model.diff.rows
        odd += ["its rows"] * bool((rows.added or rows.removed) and not model.row_edits)
        said.append(f"no edit explains the change in {some(odd)}")
    return "; ".join(said)


def _edit_name(review: Review, model: ModelReview, edit: str) -> str:
    return "this model" if edit == model.id else review.label(edit)


def _rows(model: ModelReview) -> str:
    rows = model.diff.rows
    if rows.before is None or rows.after is None:
        return ""
    counts = {"added": rows.added, "removed": rows.removed, "changed": rows.changed}
    moves = [f"{count:,} {word}" for word, count in counts.items() if count]
    both = figures(Sides(rows.before, rows.after)) + " on each side" * (rows.before == rows.after)
    return both + f": {', '.join(moves)}" * bool(moves)


def _key(model: ModelReview) -> str:
    diff = model.diff
    if not diff.rows.differ or model.status in ("added", "removed") or diff.key == ():
        return ""
    if diff.key is None:
        return "none was found, so an edited row counts as removed and added: give --key"
    was, now = diff.rows.duplicates.before, diff.rows.duplicates.after
    repeats = f"; rows that repeat it: {figures(Sides(was, now), False)}" if was or now else ""
    fans_out = ", as when a join fans out" * bool(now and not was)
    return ", ".join(diff.key) + " (inferred)" * diff.is_key_inferred + repeats + fans_out


def schema_changes(model: ModelReview) -> Iterator[str]:
    for each in model.diff.columns if model.status not in ("added", "removed") else ():
        if each.schema == "renamed":
            yield f"{each.was} renamed to {each.name}"
        elif each.schema == "retyped":
            yield f"{each.name} went from {each.type.before} to {each.type.after}"
        elif each.schema != "same":
            yield f"{each.name} {each.schema}"


def set_aside(model: ModelReview) -> Iterator[str]:
    if dates := model.diff.date_range:
        sides = {"base": dates.outside.before, "head": dates.outside.after}
        outside = " and ".join(f"{counted(n, 'row')} of the {s}" for s, n in sides.items() if n)
        both = f"{dates.first} to {dates.last} in {dates.column}"
        yield f"{outside} outside the dates that both have, {both}"
    for kind in dict.fromkeys(each.noise for each in model.diff.columns if each.noise):
        yield f"{some([e.name for e in model.diff.columns if e.noise == kind])} ({kind})"


def _feeds(model: ModelReview) -> str:
    named = [f"{e.label} ({e.owner})" if e.owner else e.label for e in model.dashboards]
    others = [
        each for each in model.owners_below if each not in {d.owner for d in model.dashboards}
    ]
    return "; ".join(
        filter(None, [some(named, most=5), f"models of {some(others)}" * bool(others)])
    )


def telling_columns(model: ModelReview) -> list[ColumnReview]:
    """Those that moved or came, with the largest change of a total first. Ids have no total."""

    def weight(column: ColumnReview) -> tuple[float, float]:
        was, now = _figure(column).before, _figure(column).after
        moved = abs(float(now) / float(was) - 1) if was and now is not None else 0.0
        return -moved, -(column.share or 0)

    is_new = model.status == "added"
    shown = (
        each
        for each in model.diff.columns
        if each.changed
        or (each.has_moved and (each.is_figure or each.nulls.before != each.nulls.after))
        or (each.schema == "added" and (each.is_figure or not is_new))
    )
    return sorted(shown, key=weight)


def column_cells(review: Review, model: ModelReview, column: ColumnReview) -> tuple[str, ...]:
    changed = f"{column.changed:,} ({share(column.share or 0)})" if column.changed else ""
    edits = [_edit_name(review, model, each) for each in column.edits]
    return (
        column.name,
        changed,
        figures(column.sum) if column.aggregate == "sum" else "",
        figures(_rounded(column.mean), column.aggregate == "mean") if column.is_figure else "",
        figures(column.nulls, False) if column.nulls.before or column.nulls.after else "",
        "no edit" if column.is_unexplained else some(edits),
    )


def figures(sides: Sides[Any], with_change: bool = True) -> str:
    """Such as `1,200.50 → 900.25 (−25%)`, with every digit of an exact number."""
    was, now = (None if each is None else _number(each) for each in (sides.before, sides.after))
    if was is None or now is None or was == now:
        return was or now or ""
    change = _relative(sides) if with_change else ""
    return f"{was} → {now}" + f" ({change})" * bool(change)


def _number(value: Any) -> str:
    return f"{value:,.12g}" if isinstance(value, float) else f"{Decimal(value):,f}"


def _rounded(sides: Sides[Any]) -> Sides[float]:
    def short(value: Any) -> float:
        return round(float(value), 2) if abs(value) >= 10 else float(f"{float(value):.4g}")

    return Sides(*(None if each is None else short(each) for each in (sides.before, sides.after)))


def _relative(sides: Sides[Any]) -> str:
    """Empty for a figure that was negative, of which a percentage reads both ways."""
    if (
        sides.before is None
        or sides.before <= 0
        or sides.after is None
        or sides.before == sides.after
    ):
        return ""
    change = (float(sides.after) - float(sides.before)) / float(sides.before)
    return ("+" if change > 0 else "−") + share(max(abs(change), 1e-9))


def example_lines(examples: Sequence[Example]) -> Iterator[str]:
    for each in examples:
        cells: Iterable[str] = (
            f"{name}={_cell(cell.before)} → {_cell(cell.after)}"
            if each.change == "changed"
            else f"{name}={_cell(cell.after if each.change == 'added' else cell.before)}"
            for name, cell in list(each.cells.items())[:_MOST_CELLS]
        )
        key = ", ".join(f"{name}={_cell(value)}" for name, value in each.key.items())
        mark = {"added": "+", "removed": "-", "changed": "~"}[each.change]
        yield f"{mark} {': '.join(filter(None, [key, ', '.join(cells)]))}"


def _cell(text: str | None) -> str:
    return "null" if text is None else text or "''"
