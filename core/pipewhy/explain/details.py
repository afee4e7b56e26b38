"""What `explain` answers: which rows, how much, which commit, and how to repair it."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

import msgspec
import polars as pl
from msgspec.structs import replace

from pipewhy.capture.environment import source_again
from pipewhy.capture.live import live_tables
from pipewhy.capture.sql_table import Value
from pipewhy.errors import PipewhyError, listed
from pipewhy.explain.code_change import CodeChange
from pipewhy.explain.effect import Effect
from pipewhy.explain.explanation import Explanation
from pipewhy.explain.repair import Repair, repair_of
from pipewhy.explain.segments.examples import Examples, examples_of
from pipewhy.explain.segments.located import Located
from pipewhy.explain.segments.locator import Locator, Segment, within_bound
from pipewhy.explain.segments.lookups import Candidate, candidates_of
from pipewhy.explain.segments.queries import Queries
from pipewhy.explain.segments.reading import Reading
from pipewhy.explain.symptom import Symptom, for_search
from pipewhy.graph.columns import ANY
from pipewhy.graph.declaration import is_dashboard
from pipewhy.triage.sentences import as_date

TIMEOUT, CANDIDATES = 300.0, 24
#: Spark groups by at most 64 columns in one query.
_MOST_CANDIDATES = 60
_MOST_MARTS = 20
#: Of a mart's figures that moved, people ask about these first.
_MONEY = re.compile(r"(?i)revenue|amount|sales|total|value|spend|cost|gmv|usd|eur|gbp|cents")
_NO_SYMPTOM = "This kind of fault does not show in single rows."
_NOT_READ = "`pipewhy explain --register` reads the live table, and keeps what it finds."


class Fault(msgspec.Struct, frozen=True):
    """Everything but example rows. Incidents store it, so fields may be added and none changed."""

    id: str
    label: str
    finding: str
    since: str
    #: The table in which it was seen, which may lie below the origin.
    table: str
    table_label: str
    #: A `symptom.Kind`, with its column, its direction and the values that it is about.
    symptom: str | None
    column: str | None
    direction: int
    values: tuple[Value, ...]
    days: tuple[str, str] | None
    #: In the table's own time column: the first and the last bad day, and likewise the good.
    bad_days: tuple[str, str] | None
    good_days: tuple[str, str] | None
    located: Located
    effects: tuple[Effect, ...]
    query: str | None
    change: CodeChange | None
    repair: Repair


@dataclass(frozen=True)
class Details:
    """`fault` is about the first suspect of `explanation`, and None if that has none."""

    explanation: Explanation
    fault: Fault | None = None
    examples: Examples = field(default_factory=Examples)
    #: For a dry run: the tables that would be read, and the queries up to the first grouped one.
    planned_tables: Sequence[str] = ()
    planned_sql: Sequence[str] = ()
    _segment: Segment | None = None

    def run_query(self, tables: Any = None, timeout: float = TIMEOUT) -> pl.DataFrame:
        """The result of `fault.query` on the live table, as text."""
        found = self.explanation
        if not (self.fault and self.fault.query and found.table):
            raise PipewhyError("no_query", "No query can show this fault.")
        with _reading(found, tables, timeout) as reading:
            parts = self._segment.parts if self._segment else ()
            inside = [each.is_in(values, reading.sql_of) for each, values in parts]
            own = reading.sql_of(found.table)
            query = found.query_on(own, inside) or ""
            names, rows = reading.live.names(query), reading.live.fetch(query)
        texts = [list(map(_as_text, row)) for row in rows]
        return pl.DataFrame(texts, dict.fromkeys(names, pl.String), orient="row")


def _as_text(value: Any) -> str | None:
    return None if value is None else f"{value:.8g}" if isinstance(value, float) else str(value)


def details_of(
    found: Explanation, tables: Any, timeout: float, most: int, *, dry_run: bool
) -> Details:
    if not 1 <= most <= _MOST_CANDIDATES:
        raise PipewhyError("usage", f"The candidates must be from 1 to {_MOST_CANDIDATES}.")
    if not found.suspects:
        return Details(found)
    table, symptom = found.table, _searched(found)
    if table is None or symptom is None:
        return Details(found, unread_fault(found, None))
    own = symptom.column if symptom.kind != "rows" else None
    below = found.exposed["id"].to_list()
    candidates = candidates_of(found.diagnosis, table, below, (own, symptom.time_column))
    if dry_run:
        planned = _planned(found, symptom, candidates, most)
        return Details(found, unread_fault(found, None), Examples(), *planned)
    with _reading(found, tables, timeout) as reading:
        key = symptom.arguments if symptom.kind == "duplicates" else ()
        if lost := reading.lacks((symptom.column, symptom.time_column, *key)):
            reason = f"It no longer has the column {listed(lost)}."
            return Details(
                found, _fault(found, Segment(Located("unknown", reason, has_changed=True)))
            )
        rows = (each for each in found.effects if (each.id, each.column) == (table.id, None))
        segment = Locator(reading, reading.usable(candidates), most, next(rows, None)).segment()
        examples = examples_of(reading, segment)
    return Details(found, _fault(found, segment), examples, _segment=segment)


def unread_fault(found: Explanation, kept: Fault | None) -> Fault | None:
    """From what is stored alone, with the rows that an earlier explanation has located."""
    if not found.suspects:
        return None
    reason = _NOT_READ if found.symptom else _NO_SYMPTOM
    fault = _fault(found, Segment(Located("unknown", reason)))
    if kept is None:
        return fault
    # The days may have gone on since, and the rows were counted on those that it names.
    return replace(kept, effects=fault.effects, change=fault.change, repair=fault.repair)


def _searched(found: Explanation) -> Symptom | None:
    return for_search(found.table, found.symptom) if found.table and found.symptom else None


@contextmanager
def _reading(found: Explanation, tables: Any, timeout: float) -> Iterator[Reading]:
    assert found.table
    remembered = tables is None
    if remembered:
        tables = source_again(found.diagnosis.provenance(found.table.place))
    if tables is None:
        cause = "The capture does not say where its tables are: name them with --tables."
        raise PipewhyError("no_tables", cause)
    try:
        with live_tables(tables, timeout) as live:
            yield Reading(live, found.lineage, found.table, _searched(found) or Symptom("rows"))
    except PipewhyError as error:
        if not remembered or "--t" in error.message:
            raise
        if error.code == "no_dbt_project":
            cause = "The table is read through the dbt project that captured it, which is not here"
            advice = "run this in that project, or name the tables with --tables"
            raise PipewhyError(error.code, f"{cause}: {advice}.") from None
        advice = " If the tables are elsewhere now, or need a password, name them with --tables."
        raise PipewhyError(error.code, error.message + advice) from None


def _planned(
    found: Explanation, symptom: Symptom, candidates: Sequence[Candidate], most: int
) -> tuple[list[str], list[str]]:
    assert found.table
    queries = Queries(found.table, symptom, lambda table: table.sql.as_queried())
    unknown = [each for each in candidates if each.values is None and not each.is_key]
    kept, _ = within_bound(candidates, [0 if c.is_key else c.values or 0 for c in candidates], most)
    sql = [queries.probe(unknown)] if unknown else []
    sql.append(queries.by_day(f"({queries.rows(kept)})", len(kept)))
    return list(dict.fromkeys([found.table.label, *(each.table.label for each in candidates)])), sql


def _fault(found: Explanation, segment: Segment) -> Fault:
    first, table, symptom = found.suspects[0], found.table, _searched(found)
    inside = [each.is_in(values, lambda table: table.sql) for each, values in segment.parts]
    own = (each for each in first.findings if symptom and each.column == symptom.column)
    is_labelled = symptom and symptom.kind in ("value", "duplicates")
    return Fault(
        first.id,
        first.label,
        next(own, first.findings[0]).sentence,
        first.since,
        first.seen_in,
        found.lineage.label(first.seen_in),
        symptom.kind if symptom else None,
        symptom.column if symptom else None,
        symptom.direction if symptom else 0,
        symptom.arguments if symptom and is_labelled else (),
        found.days,
        (as_date(symptom.bad[0]), as_date(symptom.bad[1])) if symptom and symptom.bad else None,
        (as_date(symptom.good[0]), as_date(symptom.good[-1])) if symptom and symptom.good else None,
        segment.located,
        tuple(telling_effects(found)),
        found.query_on(table.sql, inside) if table else None,
        found.code_change,
        repair_of(found),
    )


def telling_effects(found: Explanation) -> list[Effect]:
    """On the number that was asked about, or else on each exposed mart. Clear ones come first."""
    lineage, origin = found.lineage, found.suspects[0].id
    fed = dict(found.exposed.drop_nulls("role")["id", "columns"].iter_rows())
    by_table: dict[str, list[Effect]] = {}
    for each in found.effects:
        by_table.setdefault(each.id, []).append(each)
    if found.artifact in by_table:
        marts = [found.artifact]
    elif found.artifact and found.artifact != origin:
        marts = found.diagnosis.parents(found.artifact)
    else:
        # What a dashboard reads, or what nothing reads.
        def is_mart(name: str) -> bool:
            readers = [lineage.artifact(n) or {} for n in lineage.neighbours(name, "forward")]
            return not readers or any(is_dashboard(each["kind"]) for each in readers)

        marts = list(filter(is_mart, fed))
    chosen = []
    for name in [each for each in marts if each in by_table and each in {*fed, origin}] or [origin]:
        columns = fed.get(name) or [ANY]
        own = [e for e in by_table.get(name, ()) if {ANY, e.column} & {*columns} or not e.column]
        asked = [e for e in by_table.get(name, ()) if e.column == (found.column or "")]
        own.sort(
            key=lambda e: (not e.is_clear, not _MONEY.search(e.column or ""), -abs(e.share or 0))
        )
        chosen += asked or own[:1]
    return sorted(chosen, key=lambda each: not each.is_clear)[:_MOST_MARTS]
