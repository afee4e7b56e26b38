"""Runs the declared checks at one checkpoint, using stored data only."""

import shlex
from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property
from typing import Any

import polars as pl

from pipewhy.errors import PipewhyError, suggestion
from pipewhy.graph.applied_config import AppliedConfig
from pipewhy.graph.config import config_error
from pipewhy.graph.names import match_case
from pipewhy.lineage import (
    CheckResult,
    Edge,
    Evidence,
    Observations,
    Reason,
    RetainedRecords,
    check_transform,
)
from pipewhy.lineage.checks.copies import evaluate_copy
from pipewhy.lineage.checks.edge_observations import EdgeSnapshots
from pipewhy.lineage.checks.transforms import unknown_rule
from pipewhy.lineage.graph import EDGE_COLUMNS
from pipewhy.lineage.ids import looked_up
from pipewhy.lineage.observations import snapshot_of
from pipewhy.metrics.profile import Profile
from pipewhy.source import Source

_OBSERVED_FIELDS = ("status", "fingerprint", "scheme", "evidence_id", "table")


class Checks:
    def __init__(self, source: Source, rules: AppliedConfig, observations: Observations) -> None:
        self._source, self._rules, self._observations = source, rules, observations
        self.checkpoint_id = observations.checkpoint_id
        self.lineage = rules.lineage

    @cached_property
    def results(self) -> tuple[CheckResult, ...]:
        """One result for each copy edge and each transform rule, sorted by source and target."""
        return self._results_of(self.lineage.checkable_edges())

    def _results_of(self, edges: pl.DataFrame) -> tuple[CheckResult, ...]:
        if edges.is_empty():
            return ()
        for side in ("source", "target"):
            seen = looked_up(self._observations.rows["artifact", *_OBSERVED_FIELDS], edges[side])
            edges = edges.with_columns(seen.to_struct(f"{side}_seen"))
        rows = edges.sort("source", "target", "edge_id").iter_rows(named=True)
        return tuple(result for row in rows for result in self._check(row))

    def at(self, artifact_id: str) -> list[CheckResult]:
        return [each for each in self.results if artifact_id in (each.source, each.target)]

    def outcome_of(self, edge_id: int) -> str | None:
        """`pass` only if every check of the edge passes."""
        # Checking one edge alone spares the reading of every other's rows.
        is_known = "results" in vars(self)
        results = (
            self.results
            if is_known
            else self._results_of(self.lineage.checkable_edges().filter(edge_id=edge_id))
        )
        outcomes = sorted({each.outcome for each in results if each.edge_id == edge_id})
        return next((each for each in outcomes if each != "pass"), next(iter(outcomes), None))

    def misspellings(self) -> Iterator[PipewhyError]:
        """An error for each rule or column that the config names and that does not exist."""
        for edge in self._rules.edges:
            if edge.rule is None:
                continue
            if (reason := unknown_rule(edge.rule)) and reason.code == "unknown_rule":
                yield config_error(edge.where, reason.message[0].lower() + reason.message[1:])
            yield from self._missing_columns(
                edge.where, edge.source, edge.rule.key, edge.rule.source_column
            )
            yield from self._missing_columns(
                edge.where, edge.target, edge.rule.key, edge.rule.target_column
            )
        for artifact_id, settings in self._rules.tables.items():
            names = match_case(settings.columns, self._observations.columns_of(artifact_id))
            yield from self._missing_columns(settings.where, artifact_id, *names)

    def _missing_columns(self, where: str, artifact_id: str, *names: str) -> Iterator[PipewhyError]:
        columns = self._observations.columns_of(artifact_id)
        for name in names:
            if name not in columns and name.partition(".")[0] in columns:
                columns = [*columns, *self._fields_of(artifact_id)]
            if columns and name not in columns:
                label = self.lineage.label(artifact_id)
                yield config_error(
                    where, f"{label} has no column {name!r}{suggestion(name, columns)}"
                )

    def _fields_of(self, artifact_id: str) -> list[str]:
        """The columns that were measured, among which a struct's field is `column.field`."""
        table = (self._observations.of(artifact_id) or {})["table"]
        encoded = self._source.profiles_at(self.checkpoint_id).get(table)
        return list(Profile.decode(encoded).columns) if encoded else []

    def _check(self, row: dict[str, Any]) -> Iterator[CheckResult]:
        edge = Edge(row["edge_id"], *(row[name] for name in EDGE_COLUMNS))
        source, target = row["source_seen"], row["target_seen"]
        ends = EdgeSnapshots(
            edge,
            snapshot_of(self.checkpoint_id, edge.source, source),
            snapshot_of(self.checkpoint_id, edge.target, target),
        )
        if edge.relation == "copy":
            yield evaluate_copy(ends, _evidence(ends, source, target))
            return
        rules = self._rules.transforms(edge.source, edge.target)
        if not rules:
            message = "No rule says what this transform should do: declare one in pipewhy.toml."
            yield ends.result("unavailable", Reason("no_rule", message))
            return
        kept = [
            retained_records(self._source, self._observations, end)
            for end in (edge.source, edge.target)
        ]
        for rule in rules:
            result = check_transform(self.lineage.graph, self._observations, edge.id, rule, *kept)
            if result.reasons and result.reasons[0].code == "not_retained":
                lacking = [
                    end
                    for end, rows in zip((edge.source, edge.target), kept, strict=True)
                    if not rows
                ]
                message = (
                    f"{result.reasons[0].message} {how_to_retain(self._observations, *lacking)}"
                )
                result = replace(result, reasons=(Reason("not_retained", message),))
            yield result


def retained_records(
    source: Source, seen: Observations, artifact_id: str
) -> RetainedRecords | None:
    name, snapshot = (seen.of(artifact_id) or {}).get("retained"), seen.snapshot(artifact_id)
    rows = source.retained_rows(name) if name else None
    return None if rows is None or snapshot is None else RetainedRecords(snapshot, rows)


def how_to_retain(seen: Observations, *artifact_ids: str) -> str:
    rows = [seen.of(artifact_id) or {} for artifact_id in artifact_ids]
    if all(row.get("retained") for row in rows):
        return "Their file is no longer in the workspace."
    names = (row.get("table") or name for row, name in zip(rows, artifact_ids, strict=True))
    flags = " ".join(f"--retain {shlex.quote(name)}" for name in names)
    return f"Capturing with {flags} would have kept them."


def _evidence(
    ends: EdgeSnapshots, source: dict[str, Any], target: dict[str, Any]
) -> list[Evidence]:
    """The evidence for a copy check.

    A capture that read both tables counts. In exports, both observations must cite the edge's
    `evidence_id`.
    """
    if not (ends.source and ends.target) or (cited := source["evidence_id"]) is None:
        return []
    if cited != target["evidence_id"]:
        return []
    if source["table"] is not None:
        method = "read both tables in one capture"
        return [Evidence(cited, "pipewhy", method, ends.source, ends.target, ends.edge.id)]
    return [Evidence(cited, "export", "cited by both observations", ends.source, ends.target)]
