"""One table's fingerprint and metrics, from a few queries inside its engine.

One pass gives the fingerprint and each column's metrics by day. Two narrow ones follow, over the
columns that have few values and over the keys.
"""

from collections.abc import Collection, Sequence
from dataclasses import replace
from math import floor, isfinite
from typing import Any

import numpy as np

from pipewhy.capture.engines.column_probe import (
    COUNTED_AT_ONCE,
    ColumnProbe,
    in_chunks,
    with_fields,
)
from pipewhy.capture.engines.dialect import Dialect
from pipewhy.capture.engines.engine import Reader, ResultRows
from pipewhy.capture.engines.sql_types import Column
from pipewhy.capture.engines.table_sql import Key, MetricsQuery, SqlColumn, TableSql
from pipewhy.capture.extent import Extent
from pipewhy.capture.table import ChangedWhileRead, Plan
from pipewhy.content.fingerprint import BATCH_ROWS
from pipewhy.metrics import column_roles
from pipewhy.metrics.definitions import METRICS, MOST_PERIODS
from pipewhy.metrics.stored_days import StoredDays
from pipewhy.metrics.tally import HashSums, Tally
from pipewhy.metrics.totals import Array, MeasuredColumn, Totals, number_label

#: A column has up to twelve aggregates, and PostgreSQL allows 1,664 in one query.
_MEASURED_AT_ONCE = 100


class Measurement:
    """`extent` says how much is read. Without an earlier reading, that is settled by `run`."""

    def __init__(
        self,
        dialect: Dialect,
        reader: Reader,
        relation: str,
        described: Sequence[Column],
        plan: Plan,
        extent: Extent,
    ) -> None:
        self._dialect, self._reader, self._plan, self.extent = dialect, reader, plan, extent
        self._options, self._names = plan.metrics, [each.name for each in described]
        self._whole = self._sql = TableSql(dialect, relation, described)
        self._columns = with_fields(dialect, described, self._options)
        self._keys = self._options.keys_among(self._names)
        self._probe = ColumnProbe(reader, self._whole, self._columns, self._options)
        self._time: SqlColumn | None = None
        #: The last capture's choices, where they stand in for a look at the first rows.
        self._known: StoredDays | None = None
        earlier, types = plan.earlier, {each.name: each.type_name for each in described}
        spares_a_scan = extent.earlier or not dialect.LIMIT_SAVES
        if earlier and spares_a_scan and not earlier.differs(types, self._options):
            self._known = earlier.stored
            for column in self._columns:
                self._known.give_role(column.measured)
            self._time = self._named(earlier.resume.time_column)

    def planned(self) -> tuple[list[str], list[str]]:
        """The queries on the first rows, and the others. None is run.

        Without the first rows, text is taken as text, and as having few values.
        """
        first = [] if self._known else self._probe.planned()
        columns = [
            each._replace(measured=replace(each.measured, kind=each.measured.kind or "text"))
            for each in self._columns
        ]
        time = self._time if self._known else self._probe.time_column(may_read=False)
        last, day = self._options.last_period, self.extent.first_day
        if day is None and self.extent.name == "recent":
            day = last - self._plan.recent_days
        sql = self._whole.since(time, day) if time and day is not None else self._whole
        queries = [each.sql for each in self._metrics_queries(sql, columns, time)]
        few = [each for each in columns if each.measured.counts_values]
        days = (last - MOST_PERIODS, last)
        queries += [sql.values(each, time, days) for each in in_chunks(few, COUNTED_AT_ONCE)]
        keys: list[Key] = [*self._likely_keys(columns), *self._keys]
        return first, queries + ([sql.duplicates(keys)] if keys else [])

    def run(self) -> Tally:
        if not self._known:
            self._probe.run()
            self._time = self._probe.time_column()
        self._narrow()
        tally = self._metrics()
        filled = [
            c.measured.name for n, c in enumerate(self._columns) if tally.totals.has_values(n)
        ]
        if self._probe.finds_later_spellings(filled):
            tally = self._metrics()
        if self._time and self._time.measured.kind is None:
            # Dates that were text are all null now, and can no longer be compared with a date.
            self._time = None
        self._count_values(tally.totals)
        self._count_duplicates(tally)
        if tally.rows <= BATCH_ROWS and self.extent.first_day is None:
            tally.keyed = self._keyed(tally.totals)
        return tally

    def _named(self, name: str | None) -> SqlColumn | None:
        return next((each for each in self._columns if each.measured.name == name), None)

    def _narrow(self) -> None:
        extent, time = self.extent, self._time
        if extent.name != "recent":
            return
        if time is None:
            self.extent = Extent("whole", note="it has no time column")
            return
        if extent.first_day is None:
            ((newest,),) = self._reader.fetch(self._whole.newest(time, self._options.last_period))
            if newest is None or not isfinite(newest):
                self.extent = Extent("whole", note="its time column has no latest day")
                return
            today = min(floor(newest), self._options.last_period - 1)
            self.extent = replace(extent, first_day=today - self._plan.recent_days + 1)
        self._sql = self._whole.since(time, self.extent.first_day or 0)

    def _metrics_queries(
        self, sql: TableSql, columns: Sequence[SqlColumn], time: SqlColumn | None
    ) -> list[MetricsQuery]:
        hidden = any(each.measured.is_private for each in columns)
        brief = [each._replace(is_brief=True) if self._is_brief(each) else each for each in columns]
        last = self._options.last_period
        return [
            sql.metrics(some, time, last, with_fingerprint=not number, has_private=hidden)
            for number, some in enumerate(in_chunks(brief, _MEASURED_AT_ONCE))
        ]

    def _is_brief(self, column: SqlColumn) -> bool:
        """One that had many values after its first rows would need a second pass each time."""
        measured, earlier = column.measured, self._plan.earlier
        had_many = earlier and measured.name in earlier.columns_of_many_values
        return measured.counts_values and not (measured.form or had_many)

    def _metrics(self) -> Tally:
        totals = Totals([each.measured for each in self._columns])
        totals.time_column = self._time and self._time.measured.name
        queries = self._metrics_queries(self._sql, self._columns, self._time)
        found = self._reader.fetch(queries[0].sql)
        totals.make_room(np.sort([int(day) for day, *_ in found if day is not None]))
        totals.rows[self._slots(totals, [row[0] for row in found])] = [int(row[1]) for row in found]
        sums_by_day: dict[int, HashSums] = {
            int(day): (int(total) % 2**64,)
            for day, _, total, *_ in found
            if day is not None and total is not None
        }
        for places, query in zip(
            in_chunks(range(len(totals.columns)), _MEASURED_AT_ONCE), queries, strict=True
        ):
            self._add(totals, places, query, found if query is queries[0] else None)
        return Tally(totals, self._names, (int(found[0][3]) % 2**64 if found else 0,), sums_by_day)

    def _add(
        self,
        totals: Totals,
        places: Sequence[int],
        query: MetricsQuery,
        found: ResultRows | None = None,
        known: Collection[str] = (),
    ) -> None:
        found = self._reader.fetch(query.sql) if found is None else found
        slots, counts = self._slots(totals, [row[0] for row in found]), [int(r[1]) for r in found]
        if sum(counts) != totals.rows.sum() or (totals.rows[slots] != counts).any():
            raise ChangedWhileRead
        for number, (place, name) in enumerate(query.figures, 4):
            cells = _cells([row[number] for row in found], name)
            if name == "digest" and totals.columns[places[place]].hides_daily_digest:
                # Each row has the digest of the whole table.
                cells[1:] = 0
            if name not in known:
                totals.add(name, places[place], slots, cells)

    def _slots(self, totals: Totals, days: Sequence[Any]) -> Array:
        found = np.array([np.nan if day is None else float(day) for day in days])
        if not np.isin(found[~np.isnan(found)], totals.periods).all():
            raise ChangedWhileRead
        return totals.slots_of(found)

    def _days(self, totals: Totals, first_slot: int = 1) -> tuple[int, int]:
        last = self._options.last_period
        return int(totals.periods[first_slot - 1]) if len(totals.periods) else last, last

    def _count_values(self, totals: Totals) -> None:
        places = [
            n for n, c in enumerate(totals.columns) if c.counts_values and totals.has_values(n)
        ]
        brief = {place for place in places if self._is_brief(self._columns[place])}
        for some in in_chunks(places, COUNTED_AT_ONCE):
            for place, counts in zip(some, self._values(totals, some), strict=True):
                column, grid = totals.columns[place], np.array(list(counts.values()))
                if not counts:
                    column.values = None
                    continue
                if place in brief:
                    totals.add_counted(place, list(counts), grid)
                    brief.remove(place)
                column.add_values([_label(column, text) for text in counts], grid)
        for some in in_chunks(sorted(brief), _MEASURED_AT_ONCE):
            columns, last = [self._columns[place] for place in some], self._options.last_period
            query = self._sql.metrics(columns, self._time, last, with_fingerprint=False)
            self._add(totals, some, query, known=("nulls", "digest"))

    def _values(self, totals: Totals, places: Sequence[int]) -> list[dict[str, Array]]:
        """For each column, the rows with each value in each slot. Empty if it has too many."""
        columns = [self._columns[place] for place in places]
        found = self._reader.fetch(self._sql.values(columns, self._time, self._days(totals)))
        counts: list[dict[str, Array]] = [{} for _ in columns]
        slots = self._slots(totals, [row[1] for row in found])
        for (place, _, text, rows), slot in zip(found, slots, strict=True):
            counts[place].setdefault(text, np.zeros(len(totals.rows), np.int64))[slot] += rows
        for place, own in zip(places, counts, strict=True):
            is_spelled = totals.columns[place].form
            if own and not is_spelled and np.any(sum(own.values()) != totals.values_by_slot(place)):
                raise ChangedWhileRead
        return [dict(sorted(each.items())) for each in counts]

    def _likely_keys(self, columns: Sequence[SqlColumn]) -> list[SqlColumn]:
        """Each exact count sorts a column, so a large table gets one or two."""
        candidates = {each.measured.name: each for each in self._possible_keys(columns)}
        if self._known:
            names = [*self._known.unique, *self._known.repeating]
            return [candidates[name] for name in names if name in candidates][:2]
        earlier = self._plan.earlier.unique_columns if self._plan.earlier else ()
        samples = {name: self._probe.samples.get(name) for name in candidates}
        counts = {
            n: (s.present - s.distinct, s.present) if s else (0, 1) for n, s in samples.items()
        }
        # A key that has just broken stays one.
        unique = {n: each for n, each in counts.items() if not each[0] or n in earlier}
        first, *others = (
            column_roles.likely_keys(unique) or column_roles.likely_keys(counts) or [""]
        )
        names = [first, *filter(column_roles.is_named_like_a_key, others)]
        return [candidates[name] for name in names if name]

    def _possible_keys(self, columns: Sequence[SqlColumn]) -> list[SqlColumn]:
        return [
            each
            for each in columns
            if each.measured.name in self._names
            and column_roles.can_be_key(each.measured.kind, each.measured.is_whole)
        ]

    def _count_duplicates(self, tally: Tally) -> None:
        totals, stored = tally.totals, self.extent.earlier and self.extent.earlier.stored
        is_small = tally.rows <= BATCH_ROWS
        columns = (self._possible_keys if is_small else self._likely_keys)(self._columns)
        keys: list[Key] = [*columns, *self._keys]
        if stored:
            # Some days cannot tell how many of the earlier duplicates lay in them.
            broken = [key for key in self._keys if stored.keys.get(" + ".join(key))]
            self._count(
                self._whole, tally, [*filter(None, map(self._named, stored.repeating)), *broken]
            )
            keys = [c for c in columns if c.measured.name in stored.unique]
            keys += [key for key in self._keys if key not in broken]
        if self._count(self._sql, tally, keys) - {tally.rows}:
            raise ChangedWhileRead
        if tally.rows and not any(
            column.duplicates == 0 and totals.is_filled(n)
            for n, column in enumerate(totals.columns)
        ):
            found = self._reader.fetch(self._sql.repeated_rows(self._time, self._days(totals)))
            by_day = {day if day is None else int(day): int(count) for day, count in found}
            tally.duplicates = sum(by_day.values())
            totals.duplicates = np.array([by_day.get(day, 0) for day in totals.periods], np.int64)

    def _count(self, sql: TableSql, tally: Tally, keys: Sequence[Key]) -> set[int]:
        """Returns the counts of rows that the queries saw."""
        seen = set()
        for some in in_chunks(keys, COUNTED_AT_ONCE):
            ((rows, *counts),) = self._reader.fetch(sql.duplicates(some))
            seen.add(int(rows))
            for key, count in zip(some, counts, strict=True):
                if isinstance(key, SqlColumn):
                    key.measured.duplicates = int(count)
                else:
                    tally.keys[" + ".join(key)] = int(count)
        return seen

    def _keyed(self, totals: Totals) -> list[tuple[int, int, str, float]]:
        if not (found := totals.keyed_columns()):
            return []
        (measured, figures), first = found, totals.first_keyed_slot
        key, keyed = next(each for each in self._columns if each.measured is measured), []
        for places in in_chunks(figures, _MEASURED_AT_ONCE):
            columns, time = [self._columns[n] for n in places], self._time if first else None
            sql = self._sql.by_key(columns, key, time, self._days(totals, first))
            rows: ResultRows = [row for row in self._reader.fetch(sql) if row[1] is not None]
            slots = self._slots(totals, [row[0] for row in rows]).tolist()
            keyed += [
                (place, slot, _label(measured, label), float(amount))
                for (_, label, *amounts), slot in zip(rows, slots, strict=True)
                for place, amount in zip(places, amounts, strict=True)
                if amount is not None and slot >= first
            ]
        return keyed


def _cells(figures: Sequence[Any], metric: str) -> Array:
    """From a driver's numbers. An aggregate of no values is null."""
    if metric == "digest":
        return np.array([int(each or 0) % 2**32 for each in figures], np.int64)
    nothing = np.nan if METRICS[metric].aggregate in ("min", "max") else 0
    return np.array([nothing if each is None else float(each) for each in figures])


def _label(column: MeasuredColumn, text: str) -> str:
    return number_label(float(text)) if column.kind == "number" else text
