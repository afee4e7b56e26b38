"""Old rows that were deleted, added or rewritten, further back than is the table's habit."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import polars as pl

from pipewhy.triage.finding import HINT, Finding
from pipewhy.triage.forecast import FEWEST_VALUES
from pipewhy.triage.loads import Loads, carried_on, cells, key_of
from pipewhy.triage.sentences import as_date, finding

#: Rows come late and are corrected for a few days, also in a table that has not yet shown it.
_OPEN_DAYS = 3
#: History is settled beyond this many times the furthest that changes have reached back.
_MARGIN = 2
#: A break touches this share of a usual day's rows or total, or several days. One customer's
#: correction does not.
_OF_A_DAYS_ROWS, _OF_A_DAY, _SEVERAL_DAYS = 0.1, 0.25, 3
#: Totals that differ by less are float noise, or the rounding with which a day's are stored.
_NOISE = 1e-6
#: The period that stands for all the rows before a table's earliest one.
_OLDER = -(10**6)

_FIGURES = ("rows", "digest", "nulls", "sum", "squares", "place")


def revisions(loads: Loads) -> pl.DataFrame:
    """Each change of a period that a table had before: `detail`, `age`, and old and new figures."""
    rows = loads.columns.select("id", "table", "column", "period", "kind", "low", *_FIGURES)
    tables, places = cells(rows)
    is_later = (
        places > np.maximum(loads.first_with_periods, loads.start)[tables]
    ) & loads.has_periods[tables]
    ages = loads.newest[tables, places - 1] - rows["period"].to_numpy()
    rows = rows.with_columns(
        key=key_of("id", "period"), age=pl.Series(ages, nan_to_null=True), is_later=is_later
    )
    is_old, is_new = (pl.Series(is_later & each) for each in (ages >= 0, ages < 0))
    versions = rows.filter(rows["key"].is_in(rows["key"].filter(is_old).implode()))
    versions = _with_neighbours(versions, "key").filter("is_later", pl.col("age") >= 0)
    changes = pl.concat([versions, rows.filter(is_new)], how="diagonal")
    whole = rows.filter(pl.col("period").is_null())
    found = pl.concat([versions, _older_rows(loads, whole, changes)], how="diagonal_relaxed")
    # After a lost capture, the version before may be the wrong one, or missing.
    for place in (np.flatnonzero(loads.is_blind[loads.start :]) + loads.start).tolist():
        is_known = (pl.col("place_before").fill_null(-1) > place) & (pl.col("period") != _OLDER)
        found = found.filter((pl.col("place") < place) | is_known)
    gain = pl.col("rows") - pl.col("rows_before").fill_null(0)
    detail = (
        pl.when(pl.col("column").is_not_null())
        .then(
            pl.when((pl.col("rows") == pl.col("rows_before")) & _differs("")).then(pl.lit("edited"))
        )
        .when(gain != 0)
        .then(pl.when(gain > 0).then(pl.lit("gained")).otherwise(pl.lit("lost")))
    )
    found = found.with_columns(pl.col("rows_before").fill_null(0), detail=detail).drop_nulls(
        "detail"
    )
    # A window that moves on, or a purge of the oldest rows, is judged by the table's size alone.
    oldest = _oldest(loads, whole)
    tables, places = cells(found)
    is_purge = (oldest[tables, places] > oldest[tables, places - 1]) & (
        found["period"].to_numpy() <= oldest[tables, places]
    )
    return found.filter(
        ~is_purge & (loads.rows[tables, places] > 0) & (loads.rows[tables, places - 1] > 0)
    )


def rewritten(loads: Loads, changes: pl.DataFrame) -> Iterator[tuple[int, Finding]]:
    may_be_settled = (pl.col("age") > _OPEN_DAYS) | (pl.col("detail") == "lost")
    changes = changes.filter(
        pl.col("table").is_in(pl.col("table").filter(may_be_settled).implode())
    )
    if changes.is_empty():
        return
    subject, age = ["table", "column", "detail"], pl.col("age")
    reach = changes.group_by(*subject, "place").agg(age.max()).sort("place")
    own = reach.with_columns(own=age.cum_max().shift().over(subject)).drop("age")
    # Where rows come late, any column of those days can change.
    late = reach.filter(detail="gained").select("table", "place", late=age.cum_max().over("table"))
    recent = changes.filter(pl.col("place") >= loads.recent).sort("place")
    recent = recent.join(own, on=[*subject, "place"], nulls_equal=True, maintain_order="left")
    recent = recent.join_asof(
        late, on="place", by="table", allow_exact_matches=False, check_sortedness=False
    )
    habit = _MARGIN * pl.max_horizontal("own", "late").fill_null(-1) + 1
    is_settled = (age > habit) & may_be_settled
    change = pl.col("rows_now") - pl.col("rows_before")
    is_unmended = (
        pl.when(pl.col("detail") == "edited")
        .then(_differs("_now"))
        .otherwise(change * (pl.col("rows") - pl.col("rows_before")) > 0)
    )
    recent = recent.with_columns(settled_from=pl.max_horizontal(habit, _OPEN_DAYS) + 1)
    found = (
        recent.filter(is_settled, is_unmended)
        .group_by(*subject, "place", maintain_order=True)
        .agg(
            pl.col("rows", "rows_before", "sum", "sum_before").sum(),
            pl.col("id", "kind").last(),
            moved=(pl.col("sum") - pl.col("sum_before")).abs().sum(),
            days=pl.len(),
            first=pl.col("period").min(),
            last=pl.col("period").max(),
            gap=(age - pl.col("settled_from")).min(),
        )
    )
    if found.is_empty():
        return
    usual = (
        loads.periods.filter(pl.col("rows") > 0).group_by("table").agg(day=pl.col("rows").median())
    )
    found = found.with_columns(first_seen=loads.first_of(found["id"]))
    for row in found.join(usual, on="table", maintain_order="left").iter_rows(named=True):
        yield row["table"], _as_finding(loads, row)


def _as_finding(loads: Loads, row: dict[str, Any]) -> Finding:
    table, place = row["table"], row["place"]
    now, before, has_figures = row["rows"], row["rows_before"], True
    if row["detail"] != "edited":
        is_large = abs(now - before) >= max(2, _OF_A_DAYS_ROWS * row["day"])
        effect = abs(now - before) / loads.rows[table, place - 1]
    else:
        now, before, has_figures = row["sum"], row["sum_before"], row["kind"] == "number"
        share = row["moved"] / (abs(before) or row["moved"] or 1) if has_figures else 0
        is_large = row["days"] >= _SEVERAL_DAYS or share * row["rows"] >= _OF_A_DAY * row["day"]
        effect = share * row["rows"] / loads.rows[table, place]
    first = row["first_seen"]
    has_rested = loads.has_rested[table] and first <= max(loads.first[table], loads.start)
    earlier_loads = loads.loaded[table, first + 1 : place].sum()
    # The first load that is seen of a weekly table may do what every load does.
    has_rested &= bool(earlier_loads or loads.is_lookup[table] or row["detail"] == "lost")
    is_known = has_rested or earlier_loads >= FEWEST_VALUES
    return finding(
        "history",
        row["column"],
        **{} if is_large and is_known else {"strength": HINT, "is_drift": True},
        since=place,
        observed=now if has_figures else None,
        expected=(before, before) if has_figures else None,
        rows=row["rows"],
        detail=row["detail"],
        effect=effect,
        days=_days(loads, row),
    )


def _days(loads: Loads, row: dict[str, Any]) -> tuple[str, str] | None:
    table, first, last = row["table"], row["first"], row["last"]
    if last == _OLDER:
        return None
    # Days that are still open always change. A change that runs up to them does not stop there.
    if row["days"] >= _SEVERAL_DAYS and row["gap"] < _SEVERAL_DAYS:
        last = loads.newest[table, row["place"]]
    if first == _OLDER:
        times = loads.totals.filter(table=table, column=loads.time_columns[table])
        first = times["low"].min()
    return as_date(first), as_date(last)


def _with_neighbours(versions: pl.DataFrame, key: str) -> pl.DataFrame:
    """In order, each with the figures of the version `_before` it, and of the one true `_now`."""
    versions = versions.sort(key, maintain_order=True)
    keys, figures = versions[key].to_numpy(), pl.col(_FIGURES)
    return versions.with_columns(
        pl.when(pl.col(key) == pl.col(key).shift()).then(figures.shift()).name.suffix("_before"),
        figures.gather(np.searchsorted(keys, keys, side="right") - 1).name.suffix("_now"),
    )


def _differs(suffix: str) -> pl.Expr:
    """Whether a column's figures differ from those before."""
    new = {name: pl.col(name + suffix) for name in _FIGURES}
    old = {name: pl.col(f"{name}_before") for name in _FIGURES}
    size = (old["squares"] * old["rows"]).sqrt()
    moved = ((new["sum"] - old["sum"]).abs() > _NOISE * size) | (
        (new["squares"] - old["squares"]).abs() > _NOISE * old["squares"]
    )
    is_other = (new["digest"] != old["digest"]) & (moved | (pl.col("kind") != "number"))
    # A private column has no hash for a day.
    is_other &= (new["digest"] != 0) & (old["digest"] != 0)
    return is_other | (new["nulls"] != old["nulls"])


def _older_rows(loads: Loads, whole: pl.DataFrame, changes: pl.DataFrame) -> pl.DataFrame:
    """What changed in the whole table and in none of its periods, as changes of one more period."""
    key = ["id", "place"]
    gains = [
        (pl.col(n) - pl.col(f"{n}_before").fill_null(0)).sum().alias(f"{n}_dated")
        for n in ("rows", "sum")
    ]
    dated = changes.group_by(key).agg(gains)
    numbers = whole.filter(kind="number")
    counts = whole.filter(key_of("table", "place").is_last_distinct())
    counts = counts.with_columns(
        column=pl.lit(None, pl.String), id=pl.col("table") * loads.ids_a_table
    )
    totals = _with_neighbours(pl.concat([numbers, counts]), "id").drop_nulls("rows_before")
    tables, places = cells(totals)
    totals = totals.filter(
        (places > np.maximum(loads.first_with_periods, loads.start)[tables])
        & loads.has_periods[tables]
    )
    totals = totals.join(dated, on=key, how="left", nulls_equal=True, maintain_order="left")
    rows, total = (
        pl.col(n) - pl.col(f"{n}_before") - pl.col(f"{n}_dated").fill_null(0)
        for n in ("rows", "sum")
    )
    size = (pl.col("squares_before") * pl.col("rows_before")).sqrt()
    is_column = pl.col("column").is_not_null()
    is_change = (
        pl.when(is_column)
        .then((rows == 0) & (total.abs() > 100 * _NOISE * size))
        .otherwise(rows < 0)
    )
    totals = totals.filter(pl.col("id").is_in(pl.col("id").filter(is_change).implode()))
    so_far = [each.reverse().cum_sum().reverse().over("id") for each in (rows, total)]
    # Rows without a date, or in the future, land here too, so a gain says nothing of old rows.
    found = totals.with_columns(
        rows=pl.col("rows_before") + rows,
        rows_now=pl.col("rows_before") + so_far[0],
        sum=pl.col("sum_before") + total,
        sum_now=pl.col("sum_before") + so_far[1],
        is_change=is_change,
    ).filter("is_change")
    unmoved = [
        pl.col(f"{n}_before").alias(n + end) for n in ("nulls", "squares") for end in ("", "_now")
    ]
    return found.with_columns(*unmoved, period=pl.lit(_OLDER, pl.Int32), age=pl.lit(-_OLDER)).drop(
        "is_change", "rows_dated", "sum_dated"
    )


def _oldest(loads: Loads, whole: pl.DataFrame) -> Any:
    """The earliest time in each table's time column, at each place."""
    columns = pl.DataFrame(
        list(loads.time_columns.items()), {"table": pl.Int64, "column": pl.String}, orient="row"
    )
    found = whole.join(columns, on=["table", "column"], maintain_order="left")
    oldest = np.full(loads.rows.shape, np.nan)
    oldest[cells(found)] = found["low"].to_numpy()
    return carried_on(oldest)
