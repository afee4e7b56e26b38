"""Collects each artifact's column edges from dbt SQL, OpenLineage, plain exports and the config."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cache, cached_property
from typing import Any, TypeAlias

import polars as pl

from pipewhy.graph.applied_config import AppliedConfig
from pipewhy.graph.columns.dbt_models import Model, Readable, incremental_edges
from pipewhy.graph.columns.edge import ANY, ColumnEdge
from pipewhy.graph.declaration import FACT_COLUMNS

#: Gives the columns that a capture read of an artifact.
Captured: TypeAlias = Callable[[str], Sequence[str] | None]

_EXPORTED = ("column_edges", "event_columns")


class DeclaredColumnEdges:
    def __init__(self, rules: AppliedConfig, captured: Captured) -> None:
        self._lineage, self._rules, self._captured = rules.lineage, rules, captured
        self._facts = cache(self._sorted_facts)
        self._observed = cache(self._observe)
        self._edges: dict[str, list[ColumnEdge]] = {}
        self._parsed: dict[str, tuple[str, list[ColumnEdge]]] = {}

    @cached_property
    def exist(self) -> bool:
        """Whether any export or the config has column lineage."""
        kinds = {kind for each in self._lineage.declarations for kind in each.facts}
        return bool(self._rules.edges or kinds & {"compiled", *_EXPORTED})

    def edges(self, artifact_id: str) -> list[ColumnEdge]:
        """The edges into an artifact. Parents with unknown columns are parsed first."""
        pending, begun = [artifact_id], set()
        while pending:
            if (name := pending.pop()) in self._edges:
                continue
            if name in begun:
                self._edges[name] = self._gather_edges(name)
                continue
            begun.add(name)
            parents = self._lineage.neighbours(name, "reverse") if self._sql(name) else ()
            pending += [name, *(p for p in parents if p not in begun and not self._observed(p))]
        return self._edges[artifact_id]

    def schema(self, artifact_id: str) -> Sequence[str] | None:
        """All its columns: as captured, else as the catalog lists them, else as its SQL gives."""
        if not self._observed(artifact_id):
            self.edges(artifact_id)
        return self._schema_so_far(artifact_id)

    def read_of(self, artifact_id: str) -> list[str]:
        """The artifact's columns that exports name as the source of a column edge."""
        found = (row for kind in _EXPORTED for row in self._rows(kind, artifact_id, "source"))
        return [source_column for _, _, source_column, *_ in found]

    def parsed(self, models: Iterable[str]) -> pl.DataFrame:
        """The edges parsed from these models' SQL, to store as the fact `parsed_columns`."""
        rows = []
        for name in sorted(models):
            self.edges(name)
            key, edges = self._parsed.get(name, ("", []))
            rows += [(name, *edge, key) for edge in edges]
        return pl.DataFrame(rows, FACT_COLUMNS["parsed_columns"], orient="row")

    def _sorted_facts(self, kind: str, by: str) -> pl.DataFrame:
        return self._lineage.facts(kind).drop_nulls(by).sort(by, maintain_order=True)

    def _rows(self, kind: str, artifact_id: str, by: str = "id") -> list[tuple[Any, ...]]:
        rows = self._facts(kind, by)
        if rows.is_empty():
            return []
        start, end = (rows[by].search_sorted(artifact_id, side) for side in ("left", "right"))
        return rows.slice(start, end - start).drop(by).rows()

    def _sql(self, artifact_id: str) -> str | None:
        return next((text for _, text in self._rows("compiled", artifact_id)), None)

    def _observe(self, artifact_id: str) -> Sequence[str] | None:
        listed = (name for name, _ in self._rows("columns", artifact_id))
        return self._captured(artifact_id) or list(dict.fromkeys(listed)) or None

    def _schema_so_far(self, artifact_id: str) -> Sequence[str] | None:
        if observed := self._observed(artifact_id):
            return observed
        names = [each.column for each in self._edges.get(artifact_id, ()) if each.column]
        is_complete = artifact_id in self._parsed and names and ANY not in names
        return list(dict.fromkeys(names)) if is_complete else None

    def _gather_edges(self, artifact_id: str) -> list[ColumnEdge]:
        edges = self._from_sql(artifact_id)
        if outputs := {each.column.casefold() for each in edges if each.column}:
            by: defaultdict[str, list[str]] = defaultdict(list)
            for setting, name in self._rows("kept_by", artifact_id):
                # A key may be an expression, whose other words are no columns.
                by[setting] += [name] if outputs & {ANY, name.casefold()} or name == ANY else []
            edges += incremental_edges(artifact_id, by)
        else:
            # Events are only a fallback, because they are less detailed than the SQL they came
            # from.
            edges += (ColumnEdge(*row) for row in self._rows("event_columns", artifact_id))
        edges += (ColumnEdge(*row) for row in self._rows("column_edges", artifact_id))
        return [*edges, *self._from_config(artifact_id)]

    def _from_sql(self, artifact_id: str) -> list[ColumnEdge]:
        declared, sql = self._lineage.artifact(artifact_id) or {}, self._sql(artifact_id)
        if (declared.get("location") or "").endswith(".py"):
            return [ColumnEdge(None, None, None, "unknown", "It is a Python model.")]
        if sql is None:
            why = "The manifest has no compiled SQL for it: `dbt compile` adds that."
            lacks_it = declared.get("kind") != "seed" and self._rows("code", artifact_id)
            return [ColumnEdge(None, None, None, "unknown", why)] if lacks_it else []
        names = (*self._lineage.neighbours(artifact_id, "reverse"), artifact_id)
        model = Model(sql, self._adapter(artifact_id), [*map(self._readable, names)])
        key, kept = model.key, self._rows("parsed_columns", artifact_id)
        edges = [ColumnEdge(*row) for *row, own in kept if own == key] or model.edges()
        self._parsed[artifact_id] = key, edges
        return list(edges)

    def _readable(self, artifact_id: str) -> Readable:
        declared = self._lineage.artifact(artifact_id) or {}
        table, name = ((declared.get(key) or artifact_id).casefold() for key in ("table", "name"))
        return Readable(
            artifact_id, table, name.replace(".v", "_v"), self._schema_so_far(artifact_id)
        )

    def _adapter(self, artifact_id: str) -> str:
        builds = self._facts("build", "adapter")["id", "adapter"].rows()
        own = (adapter for project, adapter in builds if f".{project}." in artifact_id)
        return str(next(own, builds[0][1] if builds else ""))

    def _from_config(self, artifact_id: str) -> Iterator[ColumnEdge]:
        for edge in (each for each in self._rules.edges if each.target == artifact_id):
            if rule := edge.rule:
                pairs = {rule.key: rule.key, rule.target_column: rule.source_column}
            else:
                names = self._observed(edge.source) or self._observed(artifact_id) or ()
                pairs = {name: name for name in names}
            for column, source in pairs.items():
                note = rule.kind if rule and column != rule.key else None
                yield ColumnEdge(column, edge.source, source, "direct", note)
