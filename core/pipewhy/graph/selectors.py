"""dbt's selection syntax, over any lineage: `+orders`, `tag:daily`, `source:raw.*`, `a,b c`."""

import re
from collections.abc import Iterable, Sequence

import polars as pl

from pipewhy.errors import PipewhyError, suggestion
from pipewhy.graph.names import fits
from pipewhy.graph.pipeline_graph import PipelineGraph

_TERM = re.compile(r"(?:(\d*)\+)?(?:([\w.]+):)?(.+?)(?:\+(\d*))?")
#: The column of the artifacts that each method looks at.
_METHODS = {"resource_type": "kind", "config.materialized": "materialized"}
_OTHER_METHODS = ("tag", "source", "path", "fqn")


def selected(
    selectors: Sequence[str], lineage: PipelineGraph, undeclared: Iterable[str]
) -> set[str]:
    """The ids that the selectors match. A term that matches nothing is an error.

    As in dbt, `a b` selects either and `a,b` selects both.
    """
    others = pl.DataFrame({"id": pl.Series(list(undeclared), dtype=pl.String)})
    artifacts = pl.concat([lineage.artifacts, others], how="diagonal")
    return {
        name
        for group in " ".join(selectors).split()
        for name in set.intersection(
            *(_term(each, lineage, artifacts) for each in group.split(","))
        )
    }


def _term(term: str, lineage: PipelineGraph, artifacts: pl.DataFrame) -> set[str]:
    parts = _TERM.fullmatch(term)
    up, method, pattern, down = parts.groups() if parts else (None, None, term, None)
    if term.startswith("@") or method not in (None, *_METHODS, *_OTHER_METHODS):
        known = ", ".join(f"{each}:" for each in (*_OTHER_METHODS, *_METHODS))
        raise PipewhyError("invalid_selector", f"{term!r} is not a name with +, or one of {known}.")
    names = _names(method or ("path" if "/" in pattern else "fqn"), lineage, artifacts)
    found = {artifact for artifact, name in names if name and fits(name, pattern.rstrip("/"))}
    if not found:
        ending = suggestion(pattern, {name for _, name in names if name})
        raise PipewhyError("invalid_selector", f"Nothing matches {term!r}{ending}")
    above = _expand(found, lineage, "target", "source", up)
    return found | above | _expand(found, lineage, "source", "target", down)


def _names(
    method: str, lineage: PipelineGraph, artifacts: pl.DataFrame
) -> list[tuple[str, str | None]]:
    """Each artifact with each name that it goes by."""
    if method == "tag":
        return lineage.facts("tags")["id", "tag"].rows()
    if method in _METHODS:
        return artifacts["id", _METHODS[method]].rows()
    if method == "source":
        sources = artifacts.filter(kind="source")["id", "name"].drop_nulls().iter_rows()
        return [(each, part) for each, name in sources for part in (name, name.split(".")[0])]
    found: list[tuple[str, str | None]] = []
    for artifact, name, table, place in artifacts["id", "name", "table", "location"].iter_rows():
        folders = re.split(r"[/\\]", place or "")
        if method == "path":
            names = ["/".join(folders[:end]) for end in range(1, len(folders) + 1)]
        else:
            dotted = (table or artifact).split(".")
            names = [artifact, name, *(".".join(dotted[start:]) for start in range(len(dotted)))]
            names += [".".join(folders[1:end]) for end in range(2, len(folders))]
        found += [(artifact, each) for each in names]
    return found


def _expand(
    starts: set[str], lineage: PipelineGraph, near: str, far: str, steps: str | None
) -> set[str]:
    """The artifacts within `steps` edges. None means no `+`, and "" means a `+` without a limit."""
    if steps is None:
        return set()
    edges, reached, front = lineage.graph.edges, set(starts), starts
    for _ in range(int(steps) if steps else lineage.artifacts.height):
        front = set(edges.filter(pl.col(near).is_in(list(front)))[far]) - reached
        if not front:
            break
        reached |= front
    return reached
