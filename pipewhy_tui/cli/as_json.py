"""Each answer as JSON. Scripts rely on these keys: add freely, and rename nothing."""

from dataclasses import asdict
from typing import Any, TypeAlias

import polars as pl

from pipewhy.answers import Comparison
from pipewhy.capture import Captured
from pipewhy.declared import Lineage
from pipewhy.investigation import Info, Investigation
from pipewhy.lineage import Impact, Reachability
from pipewhy.workspace.imports import Imported

Json: TypeAlias = dict[str, Any]


def capture(captured: Captured) -> Json:
    tables = captured.tables.sort("table")
    return {
        "checkpoint": captured.checkpoint,
        "parent": captured.parent,
        "read": captured.read,
        "failed": captured.failed,
        "at": captured.at,
        "tables": tables["table", "artifact", "bound", "status", "rows", "reason"].to_dicts(),
        "not_found": captured.not_found,
        "warnings": captured.warnings,
    }


def imported(added: Imported) -> Json:
    return {"added": asdict(added)}


def info(found: Info) -> Json:
    return asdict(found)


def path(_: Investigation, steps: list[str]) -> Json:
    return {"path": steps}


def reach(_: Investigation, found: Reachability, relations: tuple[str, ...] | None) -> Json:
    return {
        "artifact": found.start,
        "direction": found.direction,
        "ids": found.ids.to_list(),
        "coverage": found.coverage,
        "failures": found.failures,
    }


def diff(comparison: Comparison) -> Json:
    divergence = comparison.divergence
    described = comparison.rows["id", "before_rows", "after_rows", "schema_changed", "reason"]

    def entries(rows: pl.DataFrame) -> list[Json]:
        own = rows["id", "status", "uncertainty", "before_status", "after_status"]
        return own.join(described, on="id", maintain_order="left").to_dicts()

    return {
        **pair(comparison),
        "candidates": entries(divergence.candidates),
        "uncertain": entries(divergence.uncertain),
        "unchanged": divergence.unchanged,
        "coverage": divergence.context.coverage,
    }


def rank(comparison: Comparison) -> Json:
    ranking = comparison.ranking
    return {
        **pair(comparison),
        "resolved": ranking.resolved,
        "domains": [
            {"clock": each.clock, "earliest": each.earliest.to_list(), "resolved": each.resolved}
            for each in ranking.domains
        ],
        "unranked": ranking.unranked.to_list(),
        "windows": ranking.rows.to_dicts(),
    }


def impact(found: Impact, _: Lineage, comparison: Comparison | None) -> Json:
    return {
        **pair(comparison),
        "starts": found.starts.to_list(),
        "exposed": found.exposed.to_dicts(),
        "unobserved": found.unobserved,
        "coverage": found.coverage,
        "failures": found.failures,
    }


def pair(comparison: Comparison | None) -> Json:
    return {
        "before": comparison.before if comparison else None,
        "after": comparison.after if comparison else None,
    }
