"""The figures behind the pictures: a statistic's history, a column's shares, and every step."""

from collections.abc import Container, Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise
from math import copysign
from typing import Any

import polars as pl

from pipewhy.explain.diagnosis import Diagnosis
from pipewhy.lineage.divergence import change_status
from pipewhy.lineage.frames import hconcat
from pipewhy.lineage.ids import looked_up
from pipewhy.metrics.definitions import MAGNITUDE_OF_ONE
from pipewhy.metrics.profile import ColumnProfile, Profile
from pipewhy.triage import Finding
from pipewhy.triage.sentences import amount, as_date

#: The metrics whose values are shares of rows, from 0 to 1.
SHARE_METRICS = ("nulls", "malformed", "zeros", "negatives", "fractions", "case", "value")

_MOST_BARS = 5


@dataclass(frozen=True)
class Trend:
    """A metric at each step, beside the `band` that was expected at the step in question."""

    #: Each step's date, or its checkpoint where captures were replayed.
    checkpoints: Sequence[str]
    values: Sequence[float | None]
    unusual: Sequence[bool]
    band: tuple[float, float]
    is_share: bool = False


@dataclass(frozen=True)
class Shares:
    """Each bar has a label and two shares. Where rows were only added, the second is of those."""

    column: str
    bars: Sequence[tuple[str, float, float]]
    of_new_rows: bool


def trend(diagnosis: Diagnosis, finding: Finding) -> Trend | None:
    if not (finding.series and finding.expected):
        return None
    low, high = finding.expected
    if finding.days or diagnosis.is_timed:
        labels = list(map(as_date, finding.series_days))
    else:
        labels = [diagnosis.path[int(day)] if day >= 0 else "" for day in finding.series_days]
    is_out = [value is not None and not low <= value <= high for value in finding.series]
    # Only the latest run outside the band was judged against it.
    end = max((n for n, out in enumerate(is_out) if out), default=-1)
    start = max((n for n in range(end) if not is_out[n]), default=-1)
    unusual = [start < n <= end for n in range(len(labels))]
    if finding.days:
        unusual = [finding.days[0] <= label <= finding.days[1] for label in labels]
    return Trend(labels, finding.series, unusual, (low, high), finding.kind in SHARE_METRICS)


def shares_since(diagnosis: Diagnosis, artifact_id: str, finding: Finding) -> Shares | None:
    """Between the last capture before the finding and the latest one."""
    places = diagnosis.places_read(artifact_id)
    earlier = [place for place in places if place < (finding.since or 0)]
    profiles = (diagnosis.profile(artifact_id, place) for place in (*earlier[-1:], *places[-1:]))
    return shares(list(filter(None, profiles)), finding.column or "")


def shares(profiles: Sequence[Profile], column: str) -> Shares | None:
    """None unless both profiles have a histogram of the column."""
    found = [each.columns[column] for each in profiles if column in each.columns]
    if len(found) != 2:
        return None
    name = next((n for n in ("value", "decade") if all(_bins(c, n) for c in found)), "")
    old, new = (_bins(each, name) for each in found)
    labels = sorted({*old, *new})
    added = {label: new.get(label, 0) - old.get(label, 0) for label in labels}
    # One band holds every row, so it would show nothing.
    if len(labels) < 2:
        return None
    of_new_rows = min(added.values()) >= 0 and any(added.values())
    totals = [(counts, sum(counts.values())) for counts in (old, added if of_new_rows else new)]

    def bar(label: str, members: Sequence[Any]) -> tuple[str, float, float]:
        was, now = (sum(counts.get(m, 0) for m in members) / total for counts, total in totals)
        return label, was, now

    if name == "value":
        bars = sorted((bar(each, [each]) for each in labels), key=lambda b: -abs(b[2] - b[1]))
        return Shares(column, bars[:_MOST_BARS], of_new_rows)
    size = -(-len(labels) // _MOST_BARS)
    groups = (labels[start : start + size] for start in range(0, len(labels), size))
    return Shares(column, [bar(_range(each), each) for each in groups], of_new_rows)


def _bins(column: ColumnProfile, name: str) -> Mapping[Any, int]:
    return (column.values if name == "value" else column.bins.get(name)) or {}


def _range(decades: Sequence[int]) -> str:
    ends = (decades[0] - (decades[0] < 0), decades[-1] + (decades[-1] > 0))
    edges = (copysign(10.0 ** (abs(end) - MAGNITUDE_OF_ONE), end) if end else 0 for end in ends)
    return " to ".join(dict.fromkeys(map(amount, edges)))


def step_map(diagnosis: Diagnosis, ids: pl.Series, judged: bool) -> pl.Series:
    """For each id a list with its status at each step, which if `judged` may be `unusual`."""
    sides = [
        looked_up(each.rows["artifact", "status", "fingerprint", "scheme"], ids)
        for each in map(diagnosis.observed_at, diagnosis.shown)
    ]
    steps = []
    for place, (old, new) in zip(diagnosis.shown[1:], pairwise(sides), strict=True):
        suspects = diagnosis.verdict_at(place).suspects if judged else ()
        named = [name for each in suspects if each.weight for name in (each.id, *each.inherited)]
        odd = pl.lit(ids).is_in(named)
        status = pl.when(odd).then(pl.lit("unusual")).otherwise(change_status(after=""))
        both = hconcat(old.select(pl.all().name.prefix("before_")), new)
        steps.append(both.select(status.cast(pl.Categorical).alias(str(place))))
    return hconcat(*steps).select(steps=pl.concat_list(pl.all())).to_series()


def suspects_by_checkpoint(diagnosis: Diagnosis, known: Container[str]) -> dict[str, list[str]]:
    """At each recent checkpoint of the path that is not `known` already."""
    return {
        diagnosis.path[place]: [s.id for s in diagnosis.verdict_at(place).suspects if s.weight]
        for place in diagnosis.shown
        if diagnosis.path[place] not in known
    }
