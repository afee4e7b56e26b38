"""The days of a table's rows that hold a fault, and the good days to compare them with."""

from collections.abc import Sequence

import polars as pl

from pipewhy.explain.diagnosis import Diagnosis
from pipewhy.explain.stored_table import StoredTable
from pipewhy.triage import Finding
from pipewhy.triage.sentences import day_number

#: Four weeks show each weekday four times. Fewer than three days show no habit.
_MOST_GOOD_DAYS, _FEWEST_GOOD_DAYS = 28, 3
#: Late rows trickle into earlier days. A load's own days gain this share of what any does.
_OF_THE_LOAD = 0.2
#: Rows come late for so many days, and a daily load comes up to some hours early.
_OPEN_DAYS, _A_DAY = 3, 0.8


def bad_days(
    diagnosis: Diagnosis, table: StoredTable, findings: Sequence[Finding]
) -> tuple[int, int] | None:
    """The first and the last, as days since 1970."""
    if named := [each.days for each in findings if each.days]:
        return day_number(min(each[0] for each in named)), day_number(max(e[1] for e in named))
    now, before = table.rows_by_day(), table.rows_by_day(table.before)
    if not (before and table.last_good is not None):
        return None
    then, today = map(diagnosis.day_at, (table.last_good, table.place))
    waited = today - then if then and today else table.place - table.last_good
    if any(each.kind in ("stale", "run") for each in findings) and now.keys() == before.keys():
        waited = max([waited, *(each.observed or 0 for each in findings if each.kind == "stale")])
        # Where loads come several times a day, the newest day is not complete.
        return (max(now) + (waited >= _A_DAY), max(now) + round(waited))
    if any(each.kind == "duplicates" for each in findings) and (days := repeated_days(table)):
        return days[0], days[-1]
    lost = [day for day, rows in before.items() if now.get(day, 0) < rows]
    if lost and any(
        each.kind == "rows" and each.lacks_rows and not each.detail for each in findings
    ):
        return min(lost), max(lost)
    oldest = min(now, default=0)
    moved = {d: abs(now.get(d, 0) - before.get(d, 0)) for d in {*now, *before} if d >= oldest}
    days = [
        day for day, rows in moved.items() if rows >= max(_OF_THE_LOAD * max(moved.values()), 1)
    ]
    # The newest day may be the one that is missing.
    days += [max(before) + round(waited)] * any(each.lacks_rows for each in findings)
    return (min(days), max(days)) if days else None


def repeated_days(table: StoredTable) -> list[int]:
    """The days that have gained rows which repeat another in every column."""
    now, before = (
        each.columns.filter(pl.col("column").is_null()).select("period", "duplicates")
        for each in (table.now, table.before)
    )
    both = now.join(before, "period", "left").fill_null(0)
    return sorted(both.filter(pl.col("duplicates") > pl.col("duplicates_right"))["period"])


def rewritten_days(table: StoredTable, column: str | None) -> list[int]:
    """The days of the last good capture whose rows, or values in the column, are others now."""
    figure = "digest" if column else "rows"
    now, before = (
        each.columns.filter(pl.col("column").eq_missing(column))
        .select("period", figure)
        .drop_nulls()
        for each in (table.now, table.before)
    )
    both = before.filter(pl.col("period") >= min(now["period"], default=0)).join(
        now, "period", "left"
    )
    return sorted(both.filter(pl.col(figure).ne_missing(pl.col(f"{figure}_right")))["period"])


def settled_days(table: StoredTable) -> list[int]:
    """The days that were over and had their late rows when the table was last good."""
    days, oldest = list(table.rows_by_day(table.before)), min(table.rows_by_day(), default=0)
    return [day for day in days if oldest <= day < days[-1] - _OPEN_DAYS]


def good_days(table: StoredTable, bad: tuple[int, int]) -> list[int]:
    """Earlier days with rows: only weekend days, or only working days, if the bad ones are."""
    every = list(table.rows_by_day())
    # The oldest day may be cut off.
    earlier = [day for day in every[len(every) > _FEWEST_GOOD_DAYS + 1 :] if day < bad[0]]
    earlier = earlier[-_MOST_GOOD_DAYS:]
    kinds = set(map(_is_weekend, range(bad[0], min(bad[1], bad[0] + 6) + 1)))
    alike = [day for day in earlier if _is_weekend(day) in kinds]
    return next((each for each in (alike, earlier) if len(each) >= _FEWEST_GOOD_DAYS), [])


def _is_weekend(day: int) -> bool:
    # 1 January 1970 was a Thursday.
    return day % 7 in (2, 3)
