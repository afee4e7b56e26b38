"""Mutes an artifact, a column or a metric, lists all that is muted or accepted, and undoes it."""

from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta
from typing import Literal

from pipewhy.compare.pipeline_history import PipelineHistory
from pipewhy.errors import PipewhyError, listed, suggestion
from pipewhy.explain.diagnosis import FEWEST_CHECKPOINTS
from pipewhy.explain.explainer import Explainer
from pipewhy.graph.names import match_case
from pipewhy.source import Source
from pipewhy.triage.finding import METRIC_NAMES

#: A finding of these names no column, so a mute of one for a column would cover nothing.
_OF_WHOLE_TABLES = ("rows", "stale", "absent", "run", "test")


@dataclass(frozen=True)
class Muted:
    """A mute, an acceptance, or a column that the config's `ignore` lists."""

    #: The first letter of its kind and a number, as in `m1`.
    id: str
    kind: Literal["mute", "acceptance", "ignore"]
    artifact: str
    #: None stands for every column, and for every metric.
    column: str | None = None
    metric: str | None = None
    #: The checkpoint that was accepted.
    checkpoint: str | None = None
    at: datetime | None = None
    #: A mute covers the checkpoints before this time. With None it never ends.
    until: datetime | None = None
    #: Whether the newest checkpoint is too late for it.
    expired: bool = False
    who: str | None = None
    note: str | None = None


class Muting:
    def __init__(self, source: Source, history: PipelineHistory, explainer: Explainer) -> None:
        self._source, self._history, self._explainer = source, history, explainer

    def mute(
        self,
        artifact: str,
        column: str | None,
        metric: str | None,
        span: timedelta | None,
        note: str | None,
        who: str | None,
    ) -> Muted:
        if metric is not None and metric not in METRIC_NAMES:
            ending = suggestion(metric, METRIC_NAMES)
            ending = f", only {', '.join(METRIC_NAMES)}." if ending == "." else ending
            raise PipewhyError("unknown_metric", f"There is no metric {metric!r}{ending}")
        if column is not None and metric in _OF_WHOLE_TABLES:
            raise PipewhyError("usage", f"{metric!r} is about a whole table: leave out the column.")
        if span is not None and span <= timedelta(0):
            raise PipewhyError("invalid_span", "A mute must last longer than zero.")
        artifact_id = self._explainer.resolve(artifact)
        column = None if column is None else self._column_named(artifact_id, column)
        now = datetime.now(UTC)
        until = None if span is None else min(now, self._newest_time() or now) + span
        number = self._source.mute(artifact_id, column, metric, until, note, who)
        self._explainer.diagnosis.cache_clear()
        return next(each for each in self._mutes() if each.id == f"m{number}")

    def all(self) -> list[Muted]:
        return [*self._mutes(), *self._acceptances(), *self._ignored()]

    def unmute(self, muted_id: str) -> Muted:
        known = {each.id: each for each in self.all()}
        if (found := known.get(muted_id.lower())) is None:
            ending = f"`pipewhy muted` lists {listed(list(known))}" if known else "nothing is muted"
            raise PipewhyError("unknown_mute", f"Nothing has the id {muted_id!r}: {ending}.")
        if found.kind == "ignore":
            raise PipewhyError(
                "muted_in_config",
                f"To unmute {found.column!r}, remove it from the `ignore` of {found.artifact}, in "
                "pipewhy.toml or in meta.pipewhy.",
            )
        self._source.undo("mutes" if found.kind == "mute" else "acceptances", int(found.id[1:]))
        self._explainer.diagnosis.cache_clear()
        return found

    def _mutes(self) -> list[Muted]:
        newest = self._newest_time() or datetime.now(UTC)
        rows = self._source.mutes().iter_rows(named=True)
        mutes = (Muted(f"m{row.pop('number')}", "mute", **row) for row in rows)
        return [replace(each, expired=bool(each.until and each.until <= newest)) for each in mutes]

    def _acceptances(self) -> list[Muted]:
        rows = self._source.acceptances(numbered=True).rename({"checkpoint_id": "checkpoint"})
        return [Muted(f"a{row.pop('number')}", "acceptance", **row) for row in rows.to_dicts()]

    def _ignored(self) -> list[Muted]:
        tables = self._history.table_settings
        columns = sorted({(name, column) for name in tables for column in tables[name].ignore})
        return [Muted(f"i{number}", "ignore", *each) for number, each in enumerate(columns, 1)]

    def _newest_time(self) -> datetime | None:
        newest = self._history.newest
        return self._history.timeline.row(newest)["time"] if newest else None

    def _column_named(self, artifact_id: str, name: str) -> str:
        known = self._history.columns.columns(artifact_id)
        if name.casefold() not in map(str.casefold, known):
            known = [*known, *self._measured_columns(artifact_id)]
        (column,) = match_case([name], known)
        if column not in known:
            cause = f"{self._history.lineage().label(artifact_id)} has no known column {name!r}"
            raise PipewhyError("missing_column", cause + suggestion(name, known))
        return column

    def _measured_columns(self, artifact_id: str) -> list[str]:
        """Adds the fields of structs, and the columns that were lost lately, which `why` names."""
        latest, newest = self._history.latest_observations(), self._history.newest
        table = ((latest and latest.of(artifact_id)) or {}).get("table")
        if not (newest and table):
            return []
        path = self._history.timeline.ancestry(newest, FEWEST_CHECKPOINTS)
        measured = self._source.metric_history(path, [0] * len(path)).metrics.columns
        return measured.filter(table=table)["column"].drop_nulls().unique().sort().to_list()
