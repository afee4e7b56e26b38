"""A run's edges: inputs times outputs, unless a facet says which feeds which."""

from collections.abc import Iterator
from typing import Any

from pipewhy.exports.openlineage.events import Dataset, Run, at, datasets_in


def stated(run: Run) -> Iterator[tuple[Dataset | str, list[Dataset]]]:
    """Each target of a `lineage` facet, with all its inputs. They may be listed nowhere else."""
    for target in datasets_in(at(run.job_lineage, "entries")):
        yield target, _inputs(target.facets["entry"])
    for name, facets in run.facets.items():
        facet = facets.get("lineage")
        if isinstance(at(facet, "inputs"), list) or at(facet, "fields"):
            yield name, _inputs(facet)


def preferred(run: Run) -> Iterator[tuple[str, str | None, bool]]:
    """Each target with a source, and whether that edge is only inferred."""
    explicit: dict[str, set[str]] = {}
    for target, inputs in stated(run):
        name = target if isinstance(target, str) else target.id
        explicit.setdefault(name, set()).update(each.id for each in inputs)
    # Column lineage also names subqueries, which are no datasets.
    by_column = {
        target: named
        for target in run.outputs - explicit.keys()
        if (named := _column_sources(run.facets[target].get("columnLineage")) & run.inputs)
    }
    # It may leave out an input that only filters, and nothing says where that one goes.
    unplaced = run.inputs.difference(*explicit.values(), *by_column.values())
    for target, sources in (explicit | by_column).items():
        yield from ((target, source, False) for source in (*sources, None))
    for target in run.outputs - explicit.keys():
        guessed = unplaced if target in by_column else run.inputs
        yield from ((target, source, True) for source in guessed)


def _inputs(entry: Any) -> list[Dataset]:
    fields = at(entry, "fields")
    lists = [
        at(entry, "inputs"),
        *(at(each, "inputs") for each in (fields.values() if isinstance(fields, dict) else ())),
    ]
    return [dataset for each in lists for dataset in datasets_in(each)]


def _column_sources(facet: Any) -> set[str]:
    fields = at(facet, "fields")
    lists = [
        at(facet, "dataset"),
        *(
            at(each, "inputFields")
            for each in (fields.values() if isinstance(fields, dict) else ())
        ),
    ]
    return {dataset.id for each in lists for dataset in datasets_in(each)}
