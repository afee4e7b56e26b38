"""A run's edges: from every input to every output, unless a facet says which feeds which."""

from collections.abc import Iterator
from typing import Any

from pipewhy.exports.openlineage.events import Dataset, Run, at, datasets_in


def explicit_inputs(run: Run) -> Iterator[tuple[Dataset | str, list[Dataset]]]:
    """Each target of a `lineage` facet with its inputs, which the event may not list elsewhere."""
    entries = at(run.job_lineage, "entries")
    described: list[tuple[Dataset | str, Any]] = [
        (each, each.facets["entry"]) for each in datasets_in(entries)
    ]
    described += [(name, facets.get("lineage")) for name, facets in run.facets.items()]
    for target, entry in described:
        # An empty list means that it has no inputs. A missing list means that they are unknown.
        if isinstance(at(entry, "inputs"), list) or at(entry, "fields"):
            yield target, _inputs(entry, entries if isinstance(entries, list) else [], run)


def renames(run: Run) -> Iterator[tuple[str, Dataset]]:
    """Each dataset that the run renamed, with what it was called before."""
    for name, facets in run.facets.items() if run.status not in ("error", "aborted") else ():
        former = at(facets, "lifecycleStateChange", "previousIdentifier")
        yield from ((name, each) for each in datasets_in([former]))


def preferred(run: Run) -> Iterator[tuple[str, str | None, bool]]:
    """Each target with a source, and whether that edge is only inferred."""
    explicit: dict[str, set[str]] = {}
    for target, inputs in explicit_inputs(run):
        name = target if isinstance(target, str) else target.id
        explicit.setdefault(name, set()).update(each.id for each in inputs)
    yield from ((name, former.id, False) for name, former in renames(run))
    # Column lineage also names subqueries, which are no datasets.
    by_column = {
        target: named
        for target in run.outputs - explicit.keys()
        if (named := _column_sources(run.facets[target].get("columnLineage")) & run.inputs)
    }
    # Column lineage may omit an input that only filters, so that input may feed any output.
    unplaced = run.inputs.difference(*explicit.values(), *by_column.values())
    for target, sources in (explicit | by_column).items():
        yield from ((target, source, False) for source in (*sources, None))
    for target in run.outputs - explicit.keys():
        guessed = unplaced if target in by_column else run.inputs
        yield from ((target, source, True) for source in guessed)


def _inputs(entry: Any, entries: list[Any], run: Run) -> list[Dataset]:
    """An input that is a job stands for that job's own inputs. Without a name it is this job."""

    def job_of(item: Any) -> str | None:
        return f"{at(item, 'namespace')}/{at(item, 'name')}" if at(item, "name") else run.job

    found: list[Dataset] = []
    met: set[str | None] = set()
    pending = [entry]
    while pending:
        current = pending.pop()
        fields = at(current, "fields")
        for part in (current, *(fields.values() if isinstance(fields, dict) else ())):
            items = inputs if isinstance(inputs := at(part, "inputs"), list) else []
            found += datasets_in(items)
            for job in {job_of(item) for item in items if at(item, "type") == "JOB"} - met:
                met.add(job)
                own = [
                    each for each in entries if at(each, "type") == "JOB" and job_of(each) == job
                ]
                pending += own
                found += run.read.values() if not own and job == run.job else ()
    return found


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
