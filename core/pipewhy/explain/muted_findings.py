"""Applies mutes, acceptances and the config's ignored columns to findings."""

from collections import defaultdict
from collections.abc import Sequence
from datetime import datetime

from pipewhy.graph.applied_config import AppliedConfig
from pipewhy.graph.names import names_column
from pipewhy.source import Source
from pipewhy.triage import Finding


class MutedFindings:
    def __init__(
        self,
        source: Source,
        rules: AppliedConfig,
        path: Sequence[str],
        times: Sequence[datetime | None],
    ) -> None:
        self._rules, self._times = rules, times
        places = {checkpoint: place for place, checkpoint in enumerate(path)}
        #: For each artifact, the places on the path where its change was accepted.
        self.accepted: defaultdict[str, set[int]] = defaultdict(set)
        for artifact, checkpoint in source.acceptances()["artifact", "checkpoint_id"].iter_rows():
            if checkpoint in places:
                self.accepted[artifact].add(places[checkpoint])
        self._mutes = source.mutes()["artifact", "column", "metric", "until"].rows_by_key(
            "artifact"
        )

    def covers(self, artifact_id: str, found: Finding, place: int) -> bool:
        """Whether a finding that was made at `place` is muted there."""
        if (found.since or 0) <= self.muted_until(artifact_id, place):
            return True
        column = found.column
        if column is not None and names_column(self._rules.settings(artifact_id).ignore, column):
            return True
        return any(
            metric in (None, found.kind) and (muted is None or _is_part_of(column, muted))
            for muted, metric in self._in_force(artifact_id, place)
        )

    def muted_until(self, artifact_id: str, place: int) -> int:
        """Everything that began in the artifact up to this place is muted. Or -1."""
        if (None, None) in self._in_force(artifact_id, place):
            return place
        return max(self.accepted.get(artifact_id, ()), default=-1)

    def _in_force(self, artifact_id: str, place: int) -> list[tuple[str | None, str | None]]:
        at = self._times[place]
        return [
            (column, metric)
            for column, metric, until in self._mutes.get(artifact_id, ())
            if until is None or at is None or at < until
        ]


def _is_part_of(name: str | None, column: str) -> bool:
    """Muting a struct mutes its fields."""
    return name is not None and f"{name}.".casefold().startswith(f"{column}.".casefold())
