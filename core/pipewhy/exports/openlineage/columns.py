"""Column edges from the facets `columnLineage` and `lineage`, and columns from `schema`."""

from collections.abc import Iterable, Iterator
from typing import Any

from pipewhy.exports.openlineage.events import Run, at, datasets_in
from pipewhy.exports.times import BEFORE_ALL

_NO_FILTERS = "Its events do not say which columns filter or join."


def column_edges(runs: Iterable[Run]) -> Iterator[tuple[str | None, ...]]:
    """Each dataset's column edges, from the latest run of each job that writes it."""
    latest = {
        (target, run.job): edges
        for run in _oldest_first(runs)
        for target, edges in _of_run(run).items()
    }
    return ((target, *edge) for (target, _), edges in latest.items() for edge in edges)


def schemas(runs: Iterable[Run]) -> Iterator[tuple[str, str, str | None]]:
    latest = {
        name: fields
        for run in _oldest_first(runs)
        for name, facets in run.facets.items()
        if isinstance(fields := at(facets, "schema", "fields"), list)
    }
    for name, fields in latest.items():
        for each in fields:
            if column := _text(at(each, "name")):
                yield name, column, _text(at(each, "type"))


def _oldest_first(runs: Iterable[Run]) -> list[Run]:
    return sorted(runs, key=lambda run: max(run.reported_at.values(), default=BEFORE_ALL))


def _of_run(run: Run) -> dict[str, list[tuple[str | None, ...]]]:
    described = {
        name: (at(facet, "fields"), "inputFields", at(facet, "dataset"))
        for name in run.outputs
        if (facet := at(run.facets[name], "columnLineage"))
    }
    explicit = {
        each.id: each.facets["entry"] for each in datasets_in(at(run.job_lineage, "entries"))
    }
    explicit |= {
        name: at(facets, "lineage") for name, facets in run.facets.items() if at(facets, "lineage")
    }
    described |= {
        name: (at(entry, "fields"), "inputs", at(entry, "inputs"))
        for name, entry in explicit.items()
        if at(entry, "fields")
    }
    found = {}
    for name, (fields, key, whole) in described.items():
        edges = list(_inputs(None, whole))
        for column, field in fields.items() if isinstance(fields, dict) else ():
            edges += list(_inputs(column, at(field, key))) or [(column, None, None, "direct", None)]
        if key == "inputFields":
            edges = [each for edge in edges for each in _among(run.inputs, edge)]
        # A producer that reports no transformations has only analysed the select list.
        if not _has_transformations([fields, whole]) and all(edge[0] for edge in edges):
            sources = {edge[1] for edge in edges} - {None}
            edges += [(None, source, "*", "unknown", _NO_FILTERS) for source in sources]
        found[name] = edges
    return found


def _among(inputs: set[str], edge: tuple[str | None, ...]) -> list[tuple[str | None, ...]]:
    """`columnLineage` can name a subquery instead of a table. Any input may then be the source."""
    column, source = edge[:2]
    if source is None or source in inputs:
        return [edge]
    why = f"Its events name {source}, which the run does not read."
    return [(column, each, "*", "unknown", why) for each in inputs]


def _inputs(column: str | None, entries: Any) -> Iterator[tuple[str | None, ...]]:
    for dataset in datasets_in(entries):
        entry = dataset.facets["entry"]
        listed = at(entry, "transformations")
        steps = listed if isinstance(listed, list) and listed else [None]
        for step in steps if _text(at(entry, "field")) else ():
            is_direct = column is not None and str(at(step, "type")).upper() != "INDIRECT"
            note = _text(at(step, "description")) or (_text(at(step, "subtype")) or "").lower()
            role = "direct" if is_direct else "indirect"
            yield (
                column,
                dataset.id,
                entry["field"],
                role,
                None if note in ("", "identity") else note,
            )


def _has_transformations(value: Any) -> bool:
    if isinstance(value, dict):
        return bool(value.get("transformations")) or _has_transformations(list(value.values()))
    return isinstance(value, list) and any(map(_has_transformations, value))


def _text(value: Any) -> str | None:
    return value if isinstance(value, str) and value else None
