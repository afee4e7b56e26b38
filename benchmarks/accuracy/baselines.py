"""Two simpler ways to name an origin, on the very same captures."""

import numpy as np

from pipewhy.content.profiling import Profile
from pipewhy.explain.diagnosis import Diagnosis
from pipewhy.lineage import reachable

#: The verdict, the first suspect and its `since`.
Answer = tuple[str, str | None, str | None]


def most_upstream_change(diagnosis: Diagnosis) -> Answer:
    comparison = diagnosis.comparison
    first = comparison.rows.filter(group="upstream_most")["id"]
    if first.is_empty():
        return "nothing_unusual", None, None
    return "suspect" if len(first) == 1 else "ambiguous", first[0], comparison.after


def three_sigma(diagnosis: Diagnosis) -> Answer:
    """An alarm where a statistic's last move is 3 deviations from its earlier ones.

    The suspects are the alarmed tables below no other, and the loudest comes first.
    """
    alarms = {}
    for name in diagnosis.profiled:
        series = [_statistics(profile) for profile in diagnosis.history(name).profiles]
        scores = [_loudest(series[: end + 1]) for end in range(len(series))]
        if scores[-1] > 3:
            quiet = max(place for place, score in enumerate(scores) if score <= 3)
            alarms[name] = (scores[-1], diagnosis.path[quiet + 1])
    index = diagnosis.lineage.index
    roots = [
        name
        for name in alarms
        if not alarms.keys() & reachable(index, name, direction="reverse").ids
    ]
    if not roots:
        return "nothing_unusual", None, None
    first = max(sorted(roots), key=alarms.__getitem__)
    return "suspect" if len(roots) == 1 else "ambiguous", first, alarms[first][1]


def _statistics(profile: Profile | None) -> dict[str, float]:
    found = {"rows": profile.rows, "columns": len(profile.columns)} if profile else {}
    for name, column in profile.columns.items() if profile else ():
        found |= {f"nulls {name}": column.nulls, f"repeats {name}": column.repeats or 0}
        if column.count:
            found |= {
                f"mean {name}": column.sum / column.count,
                f"low {name}": column.low,
                f"high {name}": column.high,
            }
    return found


def _loudest(series: list[dict[str, float]]) -> float:
    names = [name for name in series[-1] if all(name in each for each in series)]
    if len(series) < 5 or not names:
        return 0.0
    values = np.array([[each[name] for name in names] for each in series], float)
    moves = np.diff(values, axis=0)
    spread = moves[:-1].std(axis=0, ddof=1) + 1e-9 * (1 + np.abs(values[-1]))
    return float((np.abs(moves[-1] - moves[:-1].mean(axis=0)) / spread).max())
