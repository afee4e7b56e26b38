"""Which suspects are news, and which faults are over."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import groupby

import polars as pl
from msgspec.structs import replace

from pipewhy.alerts.alert import Alert, Exposed, Subject
from pipewhy.alerts.course import Course, status_of
from pipewhy.explain import Explanation
from pipewhy.explain.explanation import NamedSuspect
from pipewhy.graph.declaration import of_dashboard_kind
from pipewhy.lineage import impact

_MOST_EXPOSED = 50
#: Of more tied suspects, the exposure is followed by table and not by column.
_MOST_FOLLOWED = 5


class Faults:
    def __init__(self, found: Explanation) -> None:
        self._found, self._diagnosis = found, found.diagnosis
        self._origins = [each for each in found.suspects if each.is_read]

    def new(self, lasting: Sequence[Alert], ended: Sequence[Alert]) -> Iterator[Alert]:
        """Suspects that began at one capture are a tie, and share an alert."""

        def is_news(suspect: NamedSuspect) -> bool:
            if any(self._is_about(alert, suspect) for alert in lasting):
                return False
            # `why` reports a fault for as long as its rows stay, also after it has stopped.
            is_left_over = any(
                self._is_about(alert, suspect) and self._was_there(alert, suspect)
                for alert in ended
                if alert.needs_repair
            )
            return not is_left_over or Course(self._diagnosis, suspect.seen_in).is_growing

        for _, tied in groupby(filter(is_news, self._origins), lambda each: each.since):
            yield self._alert(list(tied))

    def ending(self, alert: Alert) -> Alert | None:
        found, diagnosis = self._found, self._diagnosis
        suspects = [each for each in self._origins if self._is_about(alert, each)]
        since = self._places.get(alert.since, -1)
        accepted = (n for each in alert.tables for n in diagnosis.muted.accepted.get(each.id, ()))
        tables = {each.seen_in or each.id for each in alert.tables} | {s.seen_in for s in suspects}
        statuses = {status_of(found, name) for name in tables} - {"removed"}
        if not suspects and (not statuses or any(place >= since for place in accepted)):
            return replace(alert, state="withdrawn")
        is_judged = statuses == {"read"} and found.verdict != "insufficient_evidence"
        if not is_judged or found.comparison.after == alert.checkpoint:
            return None
        # Without a suspect, it may be muted, or now be put down to a table above it.
        courses = [Course(diagnosis, name) for name in tables]
        broken = [each for each in courses if each.breaks]
        if not (broken or suspects):
            was_missing = any(each.was_missing for each in courses)
            has_lapsed = since < diagnosis.recent(diagnosis.last) and not was_missing
            return replace(alert, state="lapsed" if has_lapsed else "recovered")
        if not (broken and all(each.has_stopped for each in broken)):
            return None
        days = [day for course in broken for each in course.breaks for day in each.days or ()]
        still_wrong = (min(days), max(days)) if days else None
        return replace(alert, state="recovered", needs_repair=True, days=still_wrong)

    @cached_property
    def _places(self) -> dict[str | None, int]:
        return {name: place for place, name in enumerate(self._diagnosis.path)}

    def _is_about(self, alert: Alert, suspect: NamedSuspect) -> bool:
        """With more captures, the verdict can move a fault's origin up or down its path."""
        told = {each.id for each in alert.tables}
        below = {name for each in alert.tables for name in each.inherited}
        has_moved = suspect.id in below or not told.isdisjoint(suspect.inherited)
        return suspect.id in told or (has_moved and self._was_there(alert, suspect))

    def _was_there(self, alert: Alert, suspect: NamedSuspect) -> bool:
        return self._places[suspect.since] <= self._places.get(alert.checkpoint, -1)

    def _alert(self, tied: Sequence[NamedSuspect]) -> Alert:
        found, first = self._found, tied[0]
        views = [found.led_by(each) for each in tied[:_MOST_FOLLOWED]]
        others = [s.id for s in tied[_MOST_FOLLOWED:] if s.id in found.lineage.graph.artifacts]
        ids = [each.exposed.drop_nulls("role")["id"] for each in views]
        ids.append(impact(found.lineage.index, others, None).exposed["id"])
        exposed = (
            found.lineage.described(pl.concat(ids).unique().to_frame())
            .with_columns(of_dashboard_kind())
            .sort("kind", "label", descending=[True, False])
        )
        tables = tuple(
            Subject(
                each.id,
                each.label,
                (found.lineage.artifact(each.id) or {}).get("owner"),
                each.evidence[_latest(each)],
                each.columns,
                seen_in=each.seen_in,
                inherited=each.inherited,
            )
            for each in tied
        )
        owners = [*(each.owner for each in tables), *exposed["owner"].unique(maintain_order=True)]
        listed = exposed["id", "label", "owner", "kind"].head(_MOST_EXPOSED).iter_rows()
        last_good = None if first.was_there_at_first else first.last_good
        return Alert(
            kind="fault",
            tables=tables,
            uncleared=tuple(
                each.label
                for each in found.suspects
                if not each.is_read and each.since == first.since
            ),
            since=first.since,
            since_at=first.since_at,
            last_good=last_good,
            last_good_at=found.time_of(last_good) if last_good else None,
            days=first.findings[_latest(first)].days if first.findings else views[0].days,
            exposed=tuple(Exposed(*row) for row in listed),
            exposed_count=exposed.height,
            owners=tuple(dict.fromkeys(filter(None, owners))),
        )


def _latest(suspect: NamedSuspect) -> int:
    """The place of its most telling finding, unless that is of the rows of an earlier fault."""
    ends = [each.days[1] if each.days else "" for each in suspect.findings]
    return ends.index(max(ends)) if ends and ends[0] else 0
