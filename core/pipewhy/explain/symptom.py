"""A suspect's findings as one thing that can be measured on each row."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal, TypeAlias

import polars as pl

from pipewhy.capture.sql_table import SqlTable
from pipewhy.explain.diagnosis import Diagnosis
from pipewhy.explain.fault_days import bad_days, good_days, rewritten_days, settled_days
from pipewhy.explain.stored_table import StoredTable
from pipewhy.metrics.definitions import LARGEST
from pipewhy.triage import Finding
from pipewhy.triage.sentences import day_number

#: `rows` counts them, `level` and `lag` average a number, and the others are true of a row or not.
Kind: TypeAlias = Literal[
    "duplicates",
    "nulls",
    "malformed",
    "rows",
    "zeros",
    "negatives",
    "future",
    "outside",
    "level",
    "unexpected",
    "value",
    "fractions",
    "case",
    "lag",
]
#: The one that says most about which rows are wrong comes first.
_ORDER: tuple[Kind, ...] = Kind.__args__  # type: ignore[attr-defined]
_LEVELS = ("mean", "size", "spread", "cell", "history", "parent")


@dataclass(frozen=True)
class Symptom:
    """Days count from 1970. Without `good` ones, the last good capture stands in for them."""

    kind: Kind
    column: str | None = None
    #: 1 where there is more of it than there should be, and -1 where there is less.
    direction: int = 1
    #: The key for `duplicates`, the labels for `value`, `unexpected` and `case`, and the limits
    #: for `outside` and `future`. With any, a `level` is stuck and `malformed` is about times.
    arguments: tuple[Any, ...] = ()
    #: The column holds text, whose length is measured.
    is_text: bool = False
    #: A dbt test forbids it.
    is_declared: bool = False
    time_column: str | None = None
    bad: tuple[int, int] | None = None
    good: tuple[int, ...] = ()

    @property
    def is_share(self) -> bool:
        return self.kind not in ("rows", "level", "lag")

    @property
    def is_forbidden(self) -> bool:
        """Whether no row of a healthy table has it."""
        return self.kind in ("duplicates", "unexpected", "future") or self.is_declared

    def as_rows(self) -> "Symptom":
        return replace(self, kind="rows")

    def figure(self, table: SqlTable) -> str:
        """For `level` and `lag`: each row's number, in the unit that a person would use."""
        column = self.column or ""
        if self.kind == "lag":
            day = f"floor({table.days(self.time_column or column)})"
            return f"24 * ({table.days(column)} - {day})"
        return f"length({table.text(column)})" if self.is_text else table.number(column)

    def test(self, table: SqlTable) -> str:
        """For a share: what is true of the rows that have it."""
        column, labels = self.column or "", self.arguments
        match self.kind:
            case "duplicates":
                key = ", ".join(map(table.column, labels))
                order = table.column(self.time_column or labels[0])
                return f"row_number() OVER (PARTITION BY {key} ORDER BY {order}) > 1"
            case "nulls":
                return f"{table.column(column)} IS NULL"
            case "malformed":
                read = table.days(column) if labels else table.number(column)
                is_read = f"coalesce(abs({read}) < {LARGEST}, FALSE)"
                return f"{table.column(column)} IS NOT NULL AND NOT {is_read}"
            case "future":
                return table.dated(column, labels[0])
            case "value":
                return table.is_in(column, labels)
            case "unexpected":
                return f"NOT {table.is_in(column, labels)}"
            case "case":
                first, other = f"substring({table.text(column)}, 1, 1)", labels[0]
                return f"{first} <> {other}({first})"
        x = self.figure(table)
        if self.kind == "outside":
            return f"{x} NOT BETWEEN {labels[0]!r} AND {labels[1]!r}"
        return {"zeros": f"{x} = 0", "negatives": f"{x} < 0"}.get(self.kind, f"{x} <> round({x})")

    def measure(self, table: SqlTable) -> str:
        """The number whose mean the search compares. Null for a row that has none."""
        if self.kind == "rows":
            return "1"
        if self.kind in ("duplicates", "nulls", "malformed", "value"):
            return f"CASE WHEN {self.test(table)} THEN 1 ELSE 0 END"
        if self.is_share:
            return f"CASE {self.test(table)} WHEN TRUE THEN 1 WHEN FALSE THEN 0 END"
        x = self.figure(table)
        # A wrong unit is a factor, whatever a segment's usual size.
        size = f"CASE WHEN abs({x}) > 0 AND abs({x}) < {LARGEST} THEN ln(abs({x})) END"
        return x if self.kind == "lag" else size


def symptom_of(
    diagnosis: Diagnosis, table: StoredTable, findings: Sequence[Finding]
) -> Symptom | None:
    """None where no row shows the fault, as with a lost column."""
    found = [(s, each) for each in findings for s in _symptoms(diagnosis, table, each)]
    if not found:
        return None
    # A text's length is the last thing that people would look at.
    first, _ = min(
        found,
        key=lambda each: (
            each[0].is_text and each[0].kind == "level",
            _ORDER.index(each[0].kind),
            -each[1].strength,
        ),
    )
    own = [f for s, f in found if (s.kind, s.column) == (first.kind, first.column)]
    first = _dated(diagnosis, table, first, own)
    settled = settled_days(table)
    rewritten = {*rewritten_days(table, first.column)} & {*settled}
    if len(rewritten) > len(settled) / 2:
        # It has changed on most days, so no day is known to be good.
        first_day = min([*rewritten, *(first.bad or ())])
        return replace(first, bad=(first_day, max([*table.rows_by_day(), first_day])), good=())
    return first


def as_stated(diagnosis: Diagnosis, table: StoredTable, finding: Finding) -> Symptom | None:
    """The very figure that a finding's sentence gives."""
    found = next(_symptoms(diagnosis, table, finding), None)
    if found and finding.kind == "value":
        label = typed_value(table, finding.column or "", finding.segment or "")
        found = Symptom("value", finding.column, arguments=(label,))
    return found and _dated(diagnosis, table, found, [finding])


def _dated(
    diagnosis: Diagnosis, table: StoredTable, symptom: Symptom, findings: Sequence[Finding]
) -> Symptom:
    is_unplaced = symptom.kind == "future" and symptom.column == table.time_column
    bad = None if is_unplaced else bad_days(diagnosis, table, findings)
    good = good_days(table, bad) if bad else ()
    return replace(symptom, time_column=table.time_column, bad=bad, good=tuple(good))


def _symptoms(diagnosis: Diagnosis, table: StoredTable, finding: Finding) -> Iterator[Symptom]:
    kind, column = finding.kind, finding.column
    direction = 1 if (finding.observed or 0) > sum(finding.expected or ()) / 2 else -1
    own = table.columns.get(column or "", {})
    is_text = own.get("kind") == "text"
    if kind == "duplicates":
        yield Symptom("duplicates", arguments=_key(table, column))
    elif kind == "test":
        yield from _of_a_test(diagnosis, table, finding)
    elif kind in ("stale", "run"):
        yield from [Symptom("rows", direction=-1)] * bool(table.time_column)
    elif column is None:
        is_count = kind in ("rows", "history", "parent") and finding.expected
        yield from [Symptom("rows", direction=direction)] * bool(is_count)
    elif not own:
        return
    elif kind == "value":
        yield _of_a_value(table, finding, direction)
    elif kind in ("nulls", "zeros", "negatives", "fractions"):
        yield Symptom(kind, column, direction, is_text=is_text)  # type: ignore[arg-type]
    elif kind == "malformed":
        yield Symptom("malformed", column, direction, ("time",) * (own["kind"] == "time"))
    elif kind == "case":
        other = "lower" if finding.segment == "a capital" else "upper"
        yield Symptom("case", column, direction, (other,))
    elif kind == "future":
        yield Symptom("future", column, arguments=(int(finding.expected[1]) + 2,))  # type: ignore[index]
    elif kind == "dates" and table.time_column:
        yield Symptom("lag", column, direction)
    elif kind == "history" and own["nulls"] > _earlier(table, column).get("nulls", 0) * 2:
        yield Symptom("nulls", column)
    elif (
        kind == "history" and own["kind"] != "number" and (gains := _gains(table, column, None)[0])
    ):
        taker = max(gains, key=gains.__getitem__)
        yield Symptom("value", column, 1, (typed_value(table, column, taker),))
    elif kind in _LEVELS and own["kind"] in ("number", "text"):
        is_stuck = kind == "spread" and direction < 0
        yield Symptom("level", column, direction, ("stuck",) * is_stuck, is_text)


def _key(table: StoredTable, column: str | None) -> tuple[str, ...]:
    """A key stands for the whole row, where it repeats as often."""
    if column:
        return (column,) if column in table.columns else tuple(column.split(" + "))
    repeats = table.now.tables["duplicates"][0]
    keys = [name for name, own in table.columns.items() if own["duplicates"] == repeats]
    # Some engines cannot group by the other kinds.
    comparable = (n for n, own in table.columns.items() if own["kind"] != "other")
    return tuple(keys[:1] or comparable)


def _of_a_test(diagnosis: Diagnosis, table: StoredTable, finding: Finding) -> Iterator[Symptom]:
    rules = diagnosis.runs.rules(table.place)
    spelled = {name.casefold(): name for name in table.columns}
    for rule in rules.filter(pl.col("test").eq_missing(finding.segment)).iter_rows(named=True):
        columns = [spelled.get(name.casefold()) for name in rule["columns"]]
        if not all(columns) or finding.column not in (None, columns[0]):
            continue
        if rule["rule"] == "unique":
            yield Symptom("duplicates", arguments=tuple(columns))
        elif rule["rule"] == "not_null":
            yield Symptom("nulls", columns[0], is_declared=True)
        elif rule["rule"] == "accepted_values":
            accepted = (typed_value(table, str(columns[0]), each) for each in rule["values"])
            yield Symptom("unexpected", columns[0], arguments=tuple(accepted))


def _of_a_value(table: StoredTable, finding: Finding, direction: int) -> Symptom:
    """A share moves if rows are relabelled, and also if rows are missing or extra."""
    column, label = finding.column or "", finding.segment or ""
    gains, newcomers = _gains(table, column, finding)
    own = gains.pop(label, 0)
    rest, taker = sum(gains.values()), max(gains, key=gains.__getitem__, default=label)
    if direction < 0:
        # Chance moves the others a little, and a relabelling gives one of them what this lost.
        is_relabelled = gains.get(taker, 0) > -own / 2 and (taker in newcomers or rest > -own / 2)
        found = Symptom("value", column, 1, (typed_value(table, column, taker),))
        return found if is_relabelled else Symptom("rows", direction=-1)
    if -rest > 2 * max(own, 0):
        return Symptom("rows", direction=-1)
    found = Symptom("value", column, 1, (typed_value(table, column, label),))
    return found if -rest > own / 2 or not gains else Symptom("rows")


def _gains(
    table: StoredTable, column: str, finding: Finding | None
) -> tuple[dict[str, float], set[str]]:
    """Each value's rows beyond the usual, on the finding's days or in all, and the new values."""
    now, before = (
        each.segments.filter(column=column, by="value") for each in (table.now, table.before)
    )
    day, scale = pl.col("period"), 1.0
    if finding and finding.days:
        first, last = map(day_number, finding.days)
        good = good_days(table, (first, last))
        weekdays = {each % 7 for each in range(first, min(last, first + 6) + 1)}
        good = [each for each in good if each % 7 in weekdays] or good
        now, before = now.filter(day.is_between(first, last)), now.filter(day.is_in(good))
        scale = now["period"].n_unique() / max(len(good), 1)
    else:
        now, before = now.filter(day.is_null()), before.filter(day.is_null())
        if finding and finding.detail == "new rows" and table.last_good:
            # It has also had its usual loads since then.
            scale += (finding.rows or 0) / max(float(before["amount"].sum()), 1)
    if now.is_empty() or before.is_empty():
        return {}, set()
    both = pl.concat([now, before.with_columns(pl.col("amount") * -scale)])
    gains = both.group_by("segment").agg(pl.col("amount").sum()).sort("segment")
    return dict(gains.iter_rows()), set(now["segment"]) - set(before["segment"])


def typed_value(table: StoredTable, column: str, label: str) -> Any:
    """From the label that the metrics give a value."""
    kind, text = table.columns[column]["kind"], label.lower()
    if kind == "boolean":
        return text == "true"
    is_whole = kind == "number" and text.lstrip("-").isdecimal() and column not in table.forms
    return int(label) if is_whole else label


def _earlier(table: StoredTable, column: str) -> dict[str, Any]:
    rows = table.before.columns.filter(pl.col("period").is_null(), pl.col("kind") != "key")
    return next(rows.filter(column=column).iter_rows(named=True), {})


def for_search(table: StoredTable, symptom: Symptom) -> Symptom:
    """Without good days to compare a level with, values far beyond all earlier ones are wrong."""
    if symptom.kind != "level" or symptom.good:
        return symptom
    was, now = _earlier(table, symptom.column or ""), table.columns[symptom.column or ""]
    if None in (was.get("low"), now["low"]):
        return symptom
    is_larger = max(now["high"], -now["low"]) > 2 * max(was["high"], -was["low"])
    is_smaller = now["low"] < was["low"] / 2 < was["low"]
    if not (is_larger or is_smaller):
        return symptom
    return replace(symptom, kind="outside", direction=1, arguments=(was["low"], was["high"]))
