"""Judges one table from its profiles, without a workspace."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from pipewhy.graph.names import names_column
from pipewhy.metrics import MetricHistory, Metrics, changes
from pipewhy.metrics.profile import Profile, as_metrics
from pipewhy.triage.detection import Step, detect
from pipewhy.triage.forecast import BREAK_LASTS
from pipewhy.triage.loads import Pipeline, TableFacts
from pipewhy.triage.sentences import finding

_OWN = ""


class Readings(NamedTuple):
    """The checkpoints at which a table was read: their places, times and profiles."""

    steps: list[int]
    clock: list[float]
    profiles: list[Profile]


@dataclass(frozen=True)
class TableHistory:
    """One table at each checkpoint of a path.

    Attributes:
        profiles: Its profile at each checkpoint, or None where it was not read.
        clock: Each checkpoint's time in days, from any start.
        absent: The places where a capture listed the tables, and this one was not among them.
        accepted: The places where someone accepted its change.
        accepted_above: The places where someone accepted the change of one of its ancestors.
        ignore: Columns that are not judged, by name or by a pattern with `*`.
    """

    profiles: Sequence[Profile | None]
    clock: Sequence[float]
    absent: Collection[int] = ()
    accepted: Collection[int] = ()
    accepted_above: Collection[int] = ()
    ignore: Collection[str] = ()

    @property
    def series(self) -> Readings:
        """The checkpoints that have a profile."""
        steps = [place for place, each in enumerate(self.profiles) if each]
        return Readings(steps, [self.clock[n] for n in steps], list(filter(None, self.profiles)))


@dataclass(frozen=True)
class Assessment:
    """One table, judged at each checkpoint as `why` would have judged it then.

    Attributes:
        steps: By place on the path. The first checkpoint has none, nor has an unread one.
        restarted: Whether someone accepted a change of it.
    """

    steps: Mapping[int, Step] = field(default_factory=dict)
    restarted: bool = False


def assess(history: TableHistory, parents: Mapping[str, TableHistory] | None = None) -> Assessment:
    """Return the table of `history` judged at each checkpoint, also against its named `parents`."""
    tables = {**(parents or {}), _OWN: history}
    stored: list[Metrics] = []
    for place in range(len(history.profiles)):
        profiles = {name: found for name, each in tables.items() if (found := each.profiles[place])}
        stored.append(changes.changes(as_metrics(profiles), stored, complete=False))
    every = Metrics.concat([Metrics().at(0), *(each.at(n) for n, each in enumerate(stored))])
    known = MetricHistory(list(history.clock), every, is_timed=False)
    facts = {name: TableFacts(name) for name in parents or {}}
    widths = [len(each.columns) for each in history.series.profiles]
    pipeline = Pipeline(facts | {_OWN: TableFacts(_OWN, list(facts))}, 1, max([1, *widths]))
    accepted, steps = max([-1, *history.accepted, *history.accepted_above]), {}
    for place in history.series.steps[1:]:
        step = detect(known, pipeline, place)[_OWN]
        steps[place] = step.with_findings(
            replace(each, is_muted=each.is_muted or (each.since or 0) <= accepted)
            for each in step.findings
            if each.column is None or not names_column(history.ignore, each.column)
        )
    missing = sorted(n for n in history.absent if n > max(history.series.steps, default=n))
    if missing and missing[0] > accepted:
        gone = Step("absent", (finding("absent", since=missing[0]),), missing[0], len(steps))
        steps |= dict.fromkeys(missing[:BREAK_LASTS], gone)
    return Assessment(steps, accepted >= 0)
