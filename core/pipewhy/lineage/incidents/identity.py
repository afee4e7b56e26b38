"""What makes two sightings the same thing, and what makes them the same kind of thing."""

from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from typing import Any

from pipewhy.errors import PipewhyError
from pipewhy.lineage.ranking import Ranking

_LONGEST_WINDOW = timedelta(days=36_500)


@dataclass(frozen=True)
class IncidentPolicy:
    """A change recurs if its whole window lies within `window` of its incident's anchor."""

    version: int = 1
    window: timedelta = timedelta(days=7)

    def __post_init__(self) -> None:
        if type(self.version) is not int or not 0 < self.version < 2**63:
            raise PipewhyError("invalid_policy", "A policy's version is a whole number from 1.")
        if (
            not isinstance(self.window, timedelta)
            or not timedelta() < self.window <= _LONGEST_WINDOW
        ):
            raise PipewhyError(
                "invalid_policy", "A policy's window is longer than nothing, and up to 100 years."
            )


@dataclass(frozen=True)
class IncidentGroup:
    """Only observations of one group can share an incident. A null `clock` is an unknown one."""

    namespace: str
    scope: str
    artifact: str
    kind: str
    clock: str | None
    policy: IncidentPolicy


@dataclass(frozen=True)
class IncidentObservation:
    """One sighting of a change. All its fields together are its identity."""

    group: IncidentGroup
    before: str
    after: str
    before_fingerprint: str | None
    after_fingerprint: str | None
    #: The window `(start, end]`, or None at both ends.
    start: datetime | None = None
    end: datetime | None = None

    def __post_init__(self) -> None:
        start, end = self.start, self.end
        if start is None and end is None:
            return
        if not (start and end and start.tzinfo and end.tzinfo):
            raise PipewhyError("invalid_window", "A window has two ends, each with a time zone.")
        # Python compares times of one zone by their digits, which is wrong when clocks go back.
        object.__setattr__(self, "start", start.astimezone(UTC))
        object.__setattr__(self, "end", end.astimezone(UTC))
        if start.astimezone(UTC) >= end.astimezone(UTC):
            raise PipewhyError("invalid_window", "A window must end after it starts.")

    @property
    def ineligible(self) -> str | None:
        """Why it cannot be placed in time, `no_window` or `unknown_clock`; None if it can."""
        if self.start is None:
            return "no_window"
        return "unknown_clock" if self.group.clock is None else None

    @property
    def eligible(self) -> bool:
        return self.ineligible is None

    def fields(self) -> tuple[Any, ...]:
        """Its whole identity, flat, starting with its window."""
        group = self.group
        return (
            *(self.start, self.end, group.namespace, group.scope, group.artifact, group.kind),
            *(group.clock, group.policy.version, group.policy.window, self.before, self.after),
            *(self.before_fingerprint, self.after_fingerprint),
        )

    def canonical_order(self) -> tuple[tuple[bool, Any], ...]:
        """By time, and then by the rest of its identity. What is missing comes last."""
        return tuple((value is None, value) for value in self.fields())


def incident_observations(
    ranking: Ranking, policy: IncidentPolicy | None = None
) -> tuple[IncidentObservation, ...]:
    """One for each candidate, sorted by artifact."""
    divergence, policy = ranking.divergence, policy or IncidentPolicy()
    context = divergence.context
    rows = ranking.rows.join(divergence.rows.drop("status"), on="id").sort("id")
    return tuple(
        IncidentObservation(
            IncidentGroup(
                context.namespace, context.scope, row["id"], row["status"], row["clock"], policy
            ),
            divergence.before,
            divergence.after,
            *(row[f"{side}_fingerprint"] for side in ("before", "after")),
            *((row["after"], row["until"]) if row["after"] and row["until"] else (None, None)),
        )
        for row in rows.iter_rows(named=True)
    )
