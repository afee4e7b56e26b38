"""Each column's metrics as arrays with a row for each step, in three views of a table.

- By period: the rows of each day. This is the sharpest view, for tables with a time column.
- Whole: all its rows at each load.
- Added: the difference between two loads, where that can be the rows that were added.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import polars as pl

from pipewhy.metrics.definitions import METRICS, MOST_PERIODS
from pipewhy.triage.forecast import Array
from pipewhy.triage.loads import Loads, cells

KINDS = pl.Enum(["number", "time", "text", "boolean", "other", "key"])
_ADDITIVE = ("rows", *(n for n, each in METRICS.items() if each.aggregate in ("count", "sum")))
_FIELDS = (*_ADDITIVE, "low", "high", "distinct", "duplicates", "kind", "as_text", "day", "place")
#: A difference describes added rows if it could at this share of a column's loads.
_MOSTLY = 0.8


class Segments(NamedTuple):
    """For each series of one segment: its column's position, its label and its amounts."""

    owners: Array
    labels: pl.Series
    amounts: Array


@dataclass(frozen=True)
class Samples:
    """Each array has a column for each of `names`, ends with its latest step, and is NaN-padded."""

    view: str
    tables: Array
    names: pl.Series
    fields: Mapping[str, Array]
    values: Segments
    keyed: Segments
    #: For periods as they were at an earlier age: which of the newest ones has that age now.
    days_back: int | None = None

    def __getitem__(self, field: str) -> Array:
        return self.fields[field]

    def of_kind(self, *kinds: str) -> Array:
        return np.isin(self["kind"][-1], [KINDS.categories.to_list().index(each) for each in kinds])

    def only(self, wanted: Array) -> "Samples":
        positions = np.cumsum(wanted) - 1

        def kept(each: Segments) -> Segments:
            own = wanted[each.owners]
            return Segments(
                positions[each.owners[own]], each.labels.filter(own), each.amounts[:, own]
            )

        fields = {name: each[:, wanted] for name, each in self.fields.items()}
        names, segments = self.names.filter(wanted), map(kept, (self.values, self.keyed))
        return Samples(self.view, self.tables[wanted], names, fields, *segments)


def by_period(loads: Loads, rows: pl.DataFrame) -> Samples:
    """From versions of periods, of which the last of each counts."""
    rows = rows.filter(pl.col("column").is_not_null(), pl.col("rows") > 0)
    return stepped("periods", loads, rows.with_columns(day="period"), "period")


def whole(loads: Loads) -> Samples:
    rows = loads.columns.filter(pl.col("period").is_null())
    # A capture that finds nothing new is no observation. It only renews the load before it.
    last_load = np.maximum(loads.last_load[cells(rows)], loads.start)
    rows = rows.with_columns(place=last_load, day=loads.days[last_load])
    latest = pl.col("stored_at") == pl.col("stored_at").max().over("table", "place")
    return stepped("whole", loads, rows.filter(latest), "place")


def stepped(view: str, loads: Loads, rows: pl.DataFrame, step: str) -> Samples:
    """Each table's steps are its latest different values of the column `step`."""
    steps = rows.select("table", step).unique()
    steps = steps.with_columns(back=pl.col(step).rank("ordinal", descending=True).over("table"))
    height = min(MOST_PERIODS, int(steps["back"].to_numpy().max(initial=1)))
    steps = steps.filter(pl.col("back") <= height)
    rows = rows.join(steps, on=["table", step], maintain_order="left")
    names = rows.select("table", "column").unique(maintain_order=True).with_row_index("position")
    rows = rows.join(names, on=["table", "column"], maintain_order="left")
    # Where a step has several versions, the last one is assigned last.
    index = np.full((height, names.height), rows.height)
    index[height - rows["back"].to_numpy(), rows["position"].to_numpy()] = np.arange(rows.height)
    numbers = rows.select(_FIELDS).with_columns(pl.col("kind").cast(KINDS).to_physical())
    fields = {c.name: np.append(c.cast(pl.Float64).to_numpy(), np.nan)[index] for c in numbers}
    # Lengths of text and sizes of numbers are not one series.
    last_kind = fields["kind"][-1]
    for name in ("count", "sum", "low", "high", "zeros", "log_sum"):
        fields[name][(fields["kind"] != last_kind) & ~np.isnan(last_kind)] = np.nan
    version = ["table", "column", "period", "stored_at"]
    used = rows[np.unique(index[index < rows.height])].select(*version, "back", "position")
    segments = loads.segments.filter(pl.col("by") != "magnitude")
    segments = segments.join(used, on=version, nulls_equal=True)
    values = _segments(segments.filter(by="value"), height)
    # A value that a step lacks is in none of its rows, if its values were counted.
    counted = ~np.isnan(fields["distinct"][:, values.owners])
    values = values._replace(amounts=np.where(counted, np.nan_to_num(values.amounts), np.nan))
    keyed = _segments(segments.filter(by="key"), height)
    return Samples(view, names["table"].to_numpy(), names["column"], fields, values, keyed)


def added(loads: Samples) -> Samples:
    """From the `whole` view. Old rows that moved leave differences that no rows could have."""

    def change(values: Array) -> Array:
        return np.diff(values, axis=0, prepend=np.nan)

    fields = {**loads.fields, **{name: change(loads[name]) for name in _ADDITIVE}}
    amounts = change(loads.values.amounts)
    count, low, high = fields["count"], loads["low"], loads["high"]
    mean, slack = fields["sum"] / count, 1e-6 * (np.abs(low) + np.abs(high))
    impossible = ~(fields["rows"] > 0) | (change(low) > slack) | (change(high) < -slack)
    impossible |= (fields["nulls"] < 0) | (count < 0) | (count > fields["rows"])
    impossible |= (mean < low - slack) | (mean > high + slack)
    impossible |= fields["squares"] / count > (np.fmax(np.abs(low), np.abs(high)) + slack) ** 2
    impossible |= fields["squares"] / count < mean**2 - slack * np.abs(mean)
    logs = fields["count"] - fields["zeros"]
    impossible |= fields["log_squares"] / logs < (fields["log_sum"] / logs) ** 2 - 1e-6
    steps, series = np.nonzero(amounts < 0)
    impossible[steps, loads.values.owners[series]] = True
    known = ~np.isnan(fields["rows"])
    impossible |= (known & ~impossible).sum(axis=0) < _MOSTLY * known.sum(axis=0)
    for name in _ADDITIVE:
        fields[name][impossible] = np.nan
    amounts[impossible[:, loads.values.owners]] = np.nan
    nothing = Segments(np.zeros(0, int), pl.Series(dtype=pl.String), amounts[:, :0])
    return replace(
        loads,
        view="added",
        fields=fields,
        values=loads.values._replace(amounts=amounts),
        keyed=nothing,
    )


def _segments(rows: pl.DataFrame, height: int) -> Segments:
    series = rows.select("position", "segment").unique().sort(pl.all()).with_row_index("series")
    rows = rows.join(series, on=["position", "segment"])
    amounts = np.full((height, series.height), np.nan)
    amounts[height - rows["back"].to_numpy(), rows["series"].to_numpy()] = rows["amount"].to_numpy()
    return Segments(series["position"].to_numpy().astype(int), series["segment"], amounts)
