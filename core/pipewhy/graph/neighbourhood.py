"""The few tables around one that are worth drawing, however large the graph is."""

from collections.abc import Collection, Sequence
from typing import NamedTuple

import numpy as np

from pipewhy.graph.declaration import of_dashboard_kind
from pipewhy.graph.pipeline_graph import PipelineGraph
from pipewhy.lineage.graph import Codes
from pipewhy.lineage.index import Adjacency

_MOST_UNUSUAL, _MOST_ENDS, _MOST_BESIDE = 12, 4, 6
#: Of a longer path, so many tables are kept at each end.
_PATH_END = 4


class Neighbourhood(NamedTuple):
    ids: Sequence[str]
    #: Each source and target, and how many tables between them are left out.
    edges: Sequence[tuple[str, str, int]]
    #: For each table, its inputs and its readers that are not drawn.
    folded: dict[str, tuple[int, int]]
    #: The longest path from the focus to an end, whatever is unusual.
    trunk: Sequence[str] = ()


def neighbourhood(
    lineage: PipelineGraph, focus: str, unusual: Sequence[str] = (), kept: Collection[str] = ()
) -> Neighbourhood:
    """`focus`, and the paths from it to what is `unusual` and to the nearest dashboards.

    Without a dashboard below it, the paths lead to the nearest tables that nothing reads. Those of
    `kept` that the graph has are drawn in any case.
    """
    artifacts, index = lineage.graph.artifacts, lineage.index
    if focus not in artifacts:
        return Neighbourhood([focus], [], {focus: (0, 0)})
    start = artifacts.code(focus)
    odd = [artifacts.code(each) for each in unusual[: 50 * _MOST_UNUSUAL] if each in artifacts]
    drawn, skips = {start, *(artifacts.code(each) for each in kept if each in artifacts)}, {}
    trunk: list[int] = []
    for adjacency in (index.forward, index.reverse):
        order, before = adjacency.search(start)
        is_down, ends = adjacency is index.forward, []
        # What lies above it is drawn only if it is unusual, or if nothing lies below.
        if is_down or not len(_beside(index.forward, start)):
            ends = _ends(lineage, adjacency, order[1:], prefers_dashboards=is_down)
        for end in (*ends, *order[np.isin(order, odd)][:_MOST_UNUSUAL].tolist()):
            path = _path(before, start, end)[:: 1 if is_down else -1]
            if (left_out := len(path) - 2 * _PATH_END) > 1:
                skips[path[_PATH_END - 1], path[-_PATH_END]] = left_out
                path = [*path[:_PATH_END], *path[-_PATH_END:]]
            drawn.update(path)
            trunk = path if end in ends and len(path) > len(trunk) else trunk
    drawn.update(_beside(index.reverse, start)[:2].tolist())
    found = _with_edges(lineage, sorted(drawn), skips)
    return found._replace(trunk=list(artifacts.decode(np.array(trunk, np.int32))))


def unfolded(lineage: PipelineGraph, table: str, drawn: Collection[str]) -> set[str]:
    """A few more of a table's inputs and readers."""
    artifacts = lineage.graph.artifacts
    if table not in artifacts:
        return set()
    known = [artifacts.code(each) for each in drawn if each in artifacts]
    sides = (lineage.index.forward, lineage.index.reverse)
    beside = (_beside(each, artifacts.code(table)) for each in sides)
    more = (codes[~np.isin(codes, known)] for codes in beside)
    return {name for codes in more for name in artifacts.decode(codes[:_MOST_BESIDE])}


def _beside(adjacency: Adjacency, code: int) -> Codes:
    # `np.unique` is far slower on a hub's neighbours.
    codes = np.sort(adjacency.neighbours[adjacency.span(code)])
    return np.compress((np.diff(codes, prepend=-1) != 0) & (codes != code), codes)


def _ends(
    lineage: PipelineGraph, adjacency: Adjacency, reached: Codes, *, prefers_dashboards: bool
) -> list[int]:
    is_end = np.diff(adjacency.offsets)[reached] == 0
    if prefers_dashboards:
        ends = lineage.artifacts.select("kind")[reached[is_end]]
        is_dashboard = ends.select(of_dashboard_kind()).to_series().to_numpy()
        if is_dashboard.any():
            return list(reached[is_end][is_dashboard][:_MOST_ENDS].tolist())
    # In a cycle nothing is an end, and the furthest stands for one.
    return list((reached[is_end][:_MOST_ENDS] if is_end.any() else reached[-1:]).tolist())


def _path(before: Codes, start: int, end: int) -> list[int]:
    path = [end]
    while path[-1] != start:
        path.append(int(before[path[-1]]))
    return path[::-1]


def _with_edges(
    lineage: PipelineGraph, drawn: list[int], skips: dict[tuple[int, int], int]
) -> Neighbourhood:
    index, names = lineage.index, lineage.graph.artifacts.decode(np.array(drawn))
    name, edges, folded = dict(zip(drawn, names, strict=True)), dict(skips), {}
    for code in drawn:
        inputs, readers = (_beside(each, code) for each in (index.reverse, index.forward))
        above, below = (each[np.isin(each, drawn)] for each in (inputs, readers))
        edges |= {(code, each): 0 for each in below.tolist()}
        folded[name[code]] = (len(inputs) - len(above), len(readers) - len(below))
    named = [(name[source], name[target], n) for (source, target), n in sorted(edges.items())]
    return Neighbourhood(list(name.values()), named, folded)
