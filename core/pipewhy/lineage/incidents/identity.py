"""Defines when two observed changes are the same, and when they can share an incident."""

from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from typing import Any

from pipewhy.errors import PipewhyError
from pipewhy.lineage.ranking import Ranking

_LONGEST_WINDOW = timedelta(days=36_500)


@dataclass(frozen=True)
class IncidentPolicy:
    """How long an incident accepts recurrences.

    A change joins an incident if its whole time window lies within `window` after the incident's
    anchor, which is the start of the first change's window. Observations under a different `window`
    or `version` never share an incident.
    """

    version: int = 1
    window: timedelta = timedelta(days=7)

    def __post_init__(self) -> None:
        if type(self.version) is not int or not 0 < self.version < 2**63:
            raise PipewhyError("invalid_policy", "A policy's version must be an integer from 1.")
        if (
            not isinstance(self.window, timedelta)
            or not timedelta() < self.window <= _LONGEST_WINDOW
        ):
            raise PipewhyError(
                "invalid_policy", "A policy's window must be positive and at most 100 years."
            )


@dataclass(frozen=True)
class IncidentGroup:
    """What observations must have in common to share an incident.

    `namespace` and `scope` come from the graph's context. `kind` is the kind of change, such as
    `changed` or `appeared`. A `clock` of None is unknown.
    """

    namespace: str
    scope: str
    artifact: str
    kind: str
    clock: str | None
    policy: IncidentPolicy


@dataclass(frozen=True)
class IncidentObservation:
    """One observed change of an artifact, between the checkpoints `before` and `after`.

    Two observations are the same only if all their fields are equal.
    """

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
            raise PipewhyError("invalid_window", "A window needs two ends, with time zones.")
        # Python compares times in one zone by wall clock, which is wrong when clocks go back.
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
        """Whether it has a window on a known clock, which a recurrence needs."""
        return self.ineligible is None

    def fields(self) -> tuple[Any, ...]:
        """Return all its fields and its group's as one flat tuple, starting with the window."""
        group = self.group
        return (
            *(self.start, self.end, group.namespace, group.scope, group.artifact, group.kind),
            *(group.clock, group.policy.version, group.policy.window, self.before, self.after),
            *(self.before_fingerprint, self.after_fingerprint),
        )

    def canonical_order(self) -> tuple[tuple[bool, Any], ...]:
        """Return a sort key: by time, then by the other fields. Missing values sort last."""
        return tuple((value is None, value) for value in self.fields())


def incident_observations(
    ranking: Ranking, policy: IncidentPolicy | None = None
) -> tuple[IncidentObservation, ...]:
    """Return one observation for each candidate in `ranking`, sorted by artifact.

    Pass them to `IncidentRegistry.register`. `policy` defaults to `IncidentPolicy()`.
    """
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
