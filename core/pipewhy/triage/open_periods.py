"""Findings in periods whose rows changed after they were first seen.

A period that is still filling is judged against earlier ones at the same age. One that was
restated went wrong at the capture that made it unusual, and not at the one that first had it.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from pipewhy.triage import samples
from pipewhy.triage.column_values import Judged, judged
from pipewhy.triage.finding import HINT, Finding
from pipewhy.triage.forecast import Array
from pipewhy.triage.loads import Loads
from pipewhy.triage.measures import measures

Found = tuple[Judged, Array, Finding]

#: A period that usually has less than this share of its rows at some age is still filling then.
_FULL = 0.98
#: What missing rows cannot cause.
_ONLY_ADDED = ("nulls", "malformed", "negatives", "zeros")


def reviewed(loads: Loads, found: Sequence[Found]) -> Iterator[tuple[int, Finding]]:
    """Only breaks are worth the second look."""
    by_period: defaultdict[int, list[Found]] = defaultdict(list)
    for series, steps, finding in found:
        if finding.is_break and series.samples.view == "periods":
            by_period[int(series.field("day")[steps[0]])].append((series, steps, finding))
        else:
            yield series.table, finding
    for period, some in by_period.items():
        subjects = [series.subject[:2] for series, *_ in some]
        wanted = pl.DataFrame(subjects, ["table", "column"], orient="row")
        versions = loads.columns.join(wanted, on=wanted.columns, how="semi", maintain_order="left")
        versions = versions.filter(pl.col("period") <= period, pl.col("rows") > 0)
        filling, alike = _at_the_same_age(loads, versions, period)
        onsets = _versions(loads, versions.filter(period=period))
        for series, steps, finding in some:
            if series.table in filling:
                young = alike.get(series.subject)
                if young is not None and not np.isnan(young.width[-1]):
                    is_odd = young.strengths[-1] >= HINT
                else:
                    rose = series.values[steps[0]] > series.expected[steps[0]]
                    is_odd = (rose and finding.kind in _ONLY_ADDED) or _is_unit_error(finding)
                if not is_odd:
                    continue
            if versions_seen := onsets.get(series.subject):
                places, values = versions_seen
                limit = max(series.width[steps[0]], series.measure.floor)
                # A version's scale is its own, so they are compared in the table's units.
                low, high = series.real(
                    series.expected[steps[0]] + np.array([-limit, limit]) * HINT
                )
                usual = np.flatnonzero((values >= low - 1e-9) & (values <= high + 1e-9))
                first = int(places[min(usual.max(initial=-1) + 1, len(places) - 1)])
                finding = replace(finding, since=min(first, finding.since or first))
            baseline = max(loads.first_with_periods[series.table], loads.start, loads.recent - 1)
            if (finding.since or 0) > baseline:
                yield series.table, finding


def _is_unit_error(finding: Finding) -> bool:
    return finding.kind in ("mean", "size", "cell") and finding.effect > 5


def _at_the_same_age(
    loads: Loads, versions: pl.DataFrame, period: int
) -> tuple[set[int], dict[object, Judged]]:
    """The tables in which the period is still filling, and their series as they were at its age."""
    tables, periods = versions["table"].to_numpy(), versions["period"].to_numpy()
    then = loads.days[loads.last_load[tables, -1]] - (period - periods)
    slack = min(0.25, 0.45 * float(np.median(np.diff(loads.days))))
    first = np.maximum(loads.first_with_periods[tables], loads.start)
    young = versions.filter(loads.days[np.maximum(versions["place"], first)] <= then + slack)
    cell = ["table", "period"]
    rows = (
        young.group_by(cell)
        .agg(pl.col("rows").last())
        .join(versions.group_by(cell).agg(final=pl.col("rows").last()), on=cell)
    )
    shares = (
        rows.filter(pl.col("period") < period)
        .group_by("table")
        .agg(filled=pl.col("rows").sum() / pl.col("final").sum())
    )
    filling = set(shares.filter(pl.col("filled") < _FULL)["table"])
    # With nothing to go by, a day that is not over is filling.
    is_today = loads.is_timed and loads.days[-1] < period + 1
    filling |= set(tables.tolist()) - set(shares["table"]) if is_today else set()
    young = young.filter(pl.col("table").is_in(filling))
    found = judged(loads, [samples.by_period(loads, young)], every=True) if filling else []
    return filling, {each.subject: each for each in found}


def _versions(loads: Loads, versions: pl.DataFrame) -> dict[object, tuple[Array, Array]]:
    """For each series, the places at which one period was stored, and its value at each."""
    versions = versions.filter(pl.len().over("table", "column") > 1).with_columns(day="period")
    if versions.is_empty():
        return {}
    seen = samples.stepped("periods", loads, versions, "place")
    found: dict[object, tuple[Array, Array]] = {}
    for measure in measures(seen):
        for position in range(len(measure.owners)):
            series = Judged(seen, measure, position, *np.zeros((3, 0)))
            known = ~np.isnan(series.values)
            if known.any():
                found[series.subject] = (
                    series.field("place")[known],
                    series.real(series.values[known]),
                )
    return found
