"""Parses column lineage from dbt SQL during a capture, and stores it so that it is parsed once."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import polars as pl

from pipewhy.graph import Config, Declaration, PipelineGraph
from pipewhy.graph.applied_config import AppliedConfig
from pipewhy.graph.columns.declared_edges import DeclaredColumnEdges

_FACT = "parsed_columns"


def with_parsed_columns(
    declared: Sequence[Declaration],
    earlier: Sequence[Declaration],
    captured: Mapping[str, Sequence[str]],
    literal: bool,
) -> Sequence[Declaration]:
    """Add the fact `parsed_columns` to each declaration that has compiled SQL.

    Results in the `earlier` lineage are reused for models whose SQL and input schemas are
    unchanged.
    """
    if not any("compiled" in each.facts for each in declared):
        return declared
    cached = {each.origin: each.facts[_FACT] for each in earlier if _FACT in each.facts}
    with_cache = [_with_fact(each, cached.get(each.origin)) for each in declared]
    column_edges = DeclaredColumnEdges(
        AppliedConfig(PipelineGraph(with_cache, literal), Config()), captured.get
    )
    return [
        _with_fact(
            each,
            column_edges.parsed(each.facts["compiled"]["id"]) if "compiled" in each.facts else None,
        )
        for each in declared
    ]


def _with_fact(declaration: Declaration, parsed: pl.DataFrame | None) -> Declaration:
    if parsed is None:
        return declaration
    return replace(declaration, facts={**declaration.facts, _FACT: parsed})
