"""The figures behind the pictures: a statistic's history, a column's shares, and every step."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import polars as pl

from pipewhy.content.profiling import ColumnProfile, Profile
from pipewhy.content.profiling.columns import magnitude_edge
from pipewhy.explain.diagnosis import Diagnosis
from pipewhy.lineage.divergence import change_status
from pipewhy.lineage.frames import hconcat
from pipewhy.lineage.ids import looked_up
from pipewhy.triage import Finding
from pipewhy.triage.finding import amount

_MOST_BARS = 5


@dataclass(frozen=True)
class Trend:
    """`band` is the range of the values at the steps that were not unusual."""

    checkpoints: Sequence[str]
    values: Sequence[float | None]
    unusual: Sequence[bool]
    band: tuple[float, float]


@dataclass(frozen=True)
class Shares:
    """Each bar has a label and two shares. Where rows were only added, the second is of those."""

    column: str
    bars: Sequence[tuple[str, float, float]]
    of_new_rows: bool


def trend(diagnosis: Diagnosis, artifact_id: str, finding: Finding) -> Trend | None:
    places, steps = (
        diagnosis.history(artifact_id).series.steps,
        diagnosis.assessment(artifact_id).steps,
    )
    unusual = [place in steps and steps[place].since is not None for place in places]
    points = zip(finding.series, unusual, strict=False)
    if not (usual := [value for value, odd in points if value is not None and not odd]):
        return None
    checkpoints = [diagnosis.path[place] for place in places]
    return Trend(checkpoints, finding.series, unusual, (min(usual), max(usual)))


def shares_since(diagnosis: Diagnosis, artifact_id: str, finding: Finding) -> Shares | None:
    """Between the last usual profile and the present one."""
    series, step = diagnosis.history(artifact_id).series, diagnosis.step(artifact_id)
    since = step.since if step and step.since is not None else series.steps[-1]
    earlier = [
        each for each, place in zip(series.profiles, series.steps, strict=True) if place < since
    ]
    return shares([*earlier[-1:], series.profiles[-1]], finding.column or "")


def shares(profiles: Sequence[Profile], column: str) -> Shares | None:
    """None unless both profiles have a histogram of the column."""
    found = [each.columns[column] for each in profiles if column in each.columns]
    if len(found) != 2:
        return None
    name = next(
        (n for n in ("value", "magnitude", "length", "hour") if all(_bins(c, n) for c in found)), ""
    )
    old, new = (_bins(each, name) for each in found)
    labels = sorted({*old, *new})
    added = {label: new.get(label, 0) - old.get(label, 0) for label in labels}
    # One band holds every row, so it would show nothing: a date has no hour, for one.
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
    return Shares(column, [bar(_range(name, each), each) for each in groups], of_new_rows)


def _bins(column: ColumnProfile, name: str) -> Mapping[Any, int]:
    return (column.values if name == "value" else column.bins.get(name)) or {}


def _range(name: str, bins: Sequence[int]) -> str:
    first, last = bins[0], bins[-1]
    if name == "hour":
        return f"{first:02}:00 to {last + 1:02}:00"
    if name == "length":
        return f"{first} bytes" if first == last else f"{first} to {last} bytes"
    ends = (magnitude_edge(first - (first < 0)), magnitude_edge(last + (last > 0)))
    return " to ".join(dict.fromkeys(map(amount, ends)))


def step_map(diagnosis: Diagnosis, ids: pl.Series, judged: bool) -> pl.Series:
    """For each id a list with its status at each step, which if `judged` may be `unusual`."""
    sides = [
        looked_up(each.rows["artifact", "status", "fingerprint", "scheme"], ids)
        for each in diagnosis.seen
    ]
    spells = {
        name: {
            at for at, step in diagnosis.assessment(name).steps.items() if step.since is not None
        }
        for name in (diagnosis.profiled if judged else ())
    }
    steps = []
    for place, (old, new) in enumerate(pairwise(sides), 1):
        odd = pl.lit(ids).is_in([name for name, places in spells.items() if place in places])
        status = pl.when(odd).then(pl.lit("unusual")).otherwise(change_status(after=""))
        both = hconcat(old.select(pl.all().name.prefix("before_")), new)
        steps.append(both.select(status.cast(pl.Categorical).alias(str(place))))
    return hconcat(*steps).select(steps=pl.concat_list(pl.all())).to_series()
