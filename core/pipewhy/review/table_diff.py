"""Compares two versions of one table, with the noise set aside."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Literal

from pipewhy.graph.names import names_column
from pipewhy.review import noise
from pipewhy.review.columns import BASE, HEAD, Pair, Versions, is_same_sum, with_renames
from pipewhy.review.keys import Key, Keys
from pipewhy.review.queries import Queries
from pipewhy.review.results import ColumnReview, DateRange, Example, RowCounts, Sides, TableDiff
from pipewhy.review.row_sql import Counts, RowDiff, Unmatched
from pipewhy.review.segment import segment_of

_EXAMPLES_OF_A_KIND, _LONGEST_CELL = 3, 200
_CHANGES: tuple[Literal["changed", "removed", "added"], ...] = ("changed", "removed", "added")


@dataclass(frozen=True)
class Known:
    """What the config and the lineage say about a model."""

    id: str
    label: str
    keys: Sequence[Sequence[str]]
    time_columns: Sequence[str]
    ignore: Sequence[str]
    is_private: Callable[[str], bool]
    #: Whether a column is edited or copied from real data, and so no mark of its build.
    comes_from_data: Callable[[str], bool | None]
    has_same_inputs: Callable[[str, str], bool]
    is_reached_by_edit: Callable[[str], bool]
    #: None to compare all dates.
    trimming: noise.Trimming | None


def table_diff(queries: Queries, known: Known) -> TableDiff:
    return _Differ(Versions(queries), known).result()


class _Differ:
    def __init__(self, versions: Versions, known: Known) -> None:
        self._versions, self._known = versions, known
        for pair in versions.pairs:
            pair.is_private = known.is_private(pair.name)
        versions.measure()
        self._whole = list(versions.rows)
        versions.pairs = with_renames(versions.pairs, known.has_same_inputs)
        rows = min(each or 0 for each in versions.rows)
        for pair in versions.pairs:
            if names_column(known.ignore, pair.name):
                pair.noise = "ignored"
            elif pair.kind == "time" or pair.figures[HEAD].low is not None:
                pair.noise = noise.build_mark(pair, rows, known.comes_from_data(pair.name))
        self._compared = [p for p in versions.pairs if p.is_on_both_sides and not p.noise]
        self._time = noise.time_column(versions.pairs, versions.rows[BASE] or 1, known.time_columns)
        self._key: Key | None = None
        self._diff: RowDiff | None = None

    def result(self) -> TableDiff:
        versions, time = self._versions, self._time
        if not self._compared:
            before, after = versions.rows
            added, removed = (
                max((a or 0) - (b or 0), 0) for a, b in [(after, before), (before, after)]
            )
            counts = RowCounts(before, after, added, removed, 0)
            return TableDiff(counts, [self._column(each, None) for each in versions.pairs])
        ranges = [(each.low, each.high) for each in time.figures] if time else []
        if time and self._known.trimming:
            noise.trim(versions, time, self._known.trimming)
        found = self._count()
        if narrower := self._without_partial_days(ranges, found):
            versions.within = narrower
            versions.measure()
            found = self._count()
        diff = self._diff if any(found[:3]) else None
        key, model = self._key, (self._known.id, self._known.label)
        (before, after), duplicates = versions.rows, key.duplicates if key else Sides[int]()
        return TableDiff(
            RowCounts(before, after, found.added, found.removed, found.changed, duplicates),
            [self._column(each, found) for each in versions.pairs],
            key and tuple(self._compared[n].name for n in key.places),
            bool(key and key.is_inferred),
            self._date_range(),
            time.name if time else None,
            segment_of(self._unmatched, diff, self._keys.different, model) if diff else None,
            self._examples(diff, found) if diff else (),
        )

    def _without_partial_days(
        self, ranges: Sequence[tuple[float, float]], found: Counts
    ) -> tuple[Pair, float, float] | None:
        if not (self._versions.within and self._diff):
            return None
        changed = (p.name for p, rows in zip(self._compared, found.differing, strict=True) if rows)
        (base_start, base_end), (head_start, head_end) = ranges
        # Fresher sources only add rows.
        has_lost_rows = found.removed and head_end > base_end and head_start <= base_start
        if has_lost_rows or any(map(self._known.is_reached_by_edit, changed)):
            return None
        time, first, last = self._versions.within
        span = self._diff.span(self._place(time))
        narrower = span and noise.without_partial_days(ranges, first, last, span)
        return (time, *narrower) if narrower else None

    def _place(self, pair: Pair) -> int:
        return next(n for n, each in enumerate(self._compared) if each is pair)

    def _count(self) -> Counts:
        self._unmatched = Unmatched(self._versions, self._compared)
        self._keys = Keys(self._unmatched)
        if self._versions.rows[BASE] == self._versions.rows[HEAD] and not self._unmatched.exist():
            declared, zeros = self._keys.declared(self._known.keys), [0] * len(self._compared)
            self._key, self._diff = Key(declared, False, Sides()) if declared else None, None
            return Counts(0, 0, 0, zeros, zeros)
        self._key = self._keys.find(self._known.keys)
        self._diff = RowDiff(self._unmatched, self._key and self._key.places)
        return self._diff.counts()

    def _date_range(self) -> DateRange | None:
        if not self._versions.within:
            return None
        time, *ends = self._versions.within
        is_date = time.columns[-1].type.family == "date"
        first, last = (noise.as_time(each, is_date=is_date) for each in ends)
        sides = zip(self._whole, self._versions.rows, strict=True)
        return DateRange(time.name, first, last, Sides(*((a or 0) - (b or 0) for a, b in sides)))

    def _column(self, pair: Pair, found: Counts | None) -> ColumnReview:
        rows, (was, now), aside = self._versions.rows, pair.figures, pair.noise
        changed = share = None
        if found and any(each is pair for each in self._compared):
            place, in_both = self._place(pair), (rows[BASE] or 0) - found.removed
            aside = "float noise" if found.noisy[place] else None
            if self._key or not any(found[:3]):
                changed = found.differing[place]
                share = changed / in_both if in_both else 0.0
        nulls = [
            (n or 0) - f.filled if s else None
            for n, f, s in zip(rows, pair.figures, pair.sides, strict=True)
        ]
        has_same_sum = is_same_sum(was.sum, now.sum, pair.kind)
        rows_moved = bool(found and (found.added or found.removed) and not pair.noise)
        shown = [None if pair.is_private else each for each in pair.figures]
        names = [each and each[1].name for each in pair.sides]
        return ColumnReview(
            pair.name,
            self._schema_change(pair),
            names[BASE],
            Sides(*(each and each[1].type_name for each in pair.sides)),
            changed,
            share,
            Sides(*(each and each.sum for each in shown)),
            Sides(*(each and each.mean for each in shown)),
            Sides(*nulls),
            aside,
            bool(changed)
            or (
                rows_moved and pair.is_on_both_sides and not (has_same_sum and nulls[0] == nulls[1])
            ),
        )

    def _schema_change(self, pair: Pair) -> Any:
        if not pair.is_on_both_sides:
            return "added" if pair.sides[HEAD] else "removed"
        was, now = pair.columns
        if was.name.casefold() != now.name.casefold():
            return "renamed"
        # Fetched or read without its type, a column of nulls has none.
        is_told = self._versions.queries.scratch is None or all(f.filled for f in pair.figures)
        is_retyped = self._versions.queries.has_own_types and was.type_name != now.type_name
        return "retyped" if is_retyped and is_told else "same"

    def _examples(self, diff: RowDiff, found: Counts) -> list[Example]:
        key, examples = list(self._key.places) if self._key else [], []
        for change in (each for each in _CHANGES if getattr(found, each)):
            for counts, was, now, differs in diff.examples(change, _EXAMPLES_OF_A_KIND):
                shown = [was if change != "added" else None, now if change != "removed" else None]
                # Several rows of one key were merged, so only the key is a real row's.
                is_one_row = not key or int(counts[change == "added"]) == 1
                cells = {
                    pair.name: Sides(*(_text(pair, side[n]) if side else None for side in shown))
                    for n, pair in enumerate(self._compared)
                    if is_one_row and n not in key and (change != "changed" or int(differs[n]))
                }
                own = shown[BASE] or now
                names = {self._compared[n].name: _text(self._compared[n], own[n]) for n in key}
                examples.append(Example(change, names, cells))
        return examples


def _text(pair: Pair, value: Any) -> str | None:
    if pair.is_private:
        return "(private)"
    if value is None:
        return None
    if pair.kind == "hashed":
        return f"({pair.columns[-1].type.family})"
    if pair.kind == "time" and isinstance(value, float):
        return noise.as_time(value, is_date=False)
    # Beyond 15 digits a float shows only its noise.
    value = float(f"{value:.15g}") if isinstance(value, float) else value
    return (str(bool(value)).lower() if pair.kind == "boolean" else str(value))[:_LONGEST_CELL]
