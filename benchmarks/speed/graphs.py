"""Walks over a million artifacts and five million edges, in three shapes."""

import json
from pathlib import Path

from benchmarks.speed.measure import PIPEWHY, Race, command, digest, made, prepared, script

SHAPES = ("layered", "chain", "hub")
ARTIFACTS = 1_000_000
START = "warehouse.table_0000000"


def numbered_edges(shape, count):
    """Every edge leads to a higher number, and the first artifact reaches most others."""
    import numpy as np

    random = np.random.default_rng(1)
    # The chain is a fifth of the artifacts deep, and the hub has half of them as children.
    spine = np.arange(1, {"layered": count // 50, "chain": count // 5, "hub": count // 2}[shape])
    rest = random.integers(len(spine) + 1, count, 5 * count - len(spine))
    if shape == "layered":
        width = len(spine) + 1
        parents = (rest // width - 1) * width + random.integers(0, width, len(rest))
    else:
        parents = (random.random(len(rest)) * rest).astype(np.int64)
    sources = np.concatenate([spine - 1 if shape == "chain" else spine * 0, parents])
    order = random.permutation(len(sources))
    return sources[order], np.concatenate([spine, rest])[order]


def names(count):
    import polars as pl

    return "warehouse.table_" + pl.int_range(count, eager=True).cast(pl.String).str.zfill(7)


def write_exports(folder, shape, count):
    """The graph, and two checkpoints between which every artifact changed."""
    import polars as pl

    folder, ids = Path(folder), names(int(count))
    folder.mkdir(exist_ok=True)
    sources, targets = numbered_edges(shape, int(count))
    edges = pl.DataFrame({"source": ids.gather(sources), "target": ids.gather(targets)})
    edges.write_parquet(folder / "edges.parquet")
    pl.DataFrame({"id": ids}).write_parquet(folder / "artifacts.parquet")
    pl.concat(
        ids.to_frame("artifact").with_columns(
            checkpoint=pl.lit(f"day-{day}"),
            fingerprint=pl.col("artifact").hash(day).cast(pl.String),
            observed_at=pl.lit(f"2025-01-0{day}T03:00:00Z"),
        )
        for day in (1, 2)
    ).write_parquet(folder / "observations.parquet")
    (folder / "checkpoints.csv").write_text(
        "checkpoint_id,parent_checkpoint_id\nday-1,\nday-2,day-1"
    )


def write_workspace(folder, exports):
    from pipewhy.exports import read_exports
    from pipewhy.workspace import Workspace

    Workspace(folder).add(read_exports([exports]))


def exports_of(data, shape, count):
    return made(data / f"{shape}-{count}", write_exports, shape, count)


def workspace_of(data, shape, count):
    return made(
        data / f"{shape}-{count}-workspace", write_workspace, exports_of(data, shape, count)
    )


def _reached(numbers):
    return digest(sorted(int(number) for number in numbers if number))


def by_pipewhy(shape, count):
    import polars as pl

    from pipewhy.lineage import LineageContext, LineageGraph, LineageIndex, reachable

    ids, (sources, targets) = names(count), numbered_edges(shape, count)
    ends = {"source": ids.gather(sources), "target": ids.gather(targets), "relation": "derived"}
    index = LineageIndex(LineageGraph(pl.DataFrame(ends), LineageContext(), ids))
    reachable(index, START)
    return lambda: reachable(index, START), lambda found: _reached(n[-7:] for n in found.ids)


def by_rustworkx(shape, count):
    import rustworkx

    graph = rustworkx.PyDiGraph()
    graph.add_nodes_from(range(count))
    graph.add_edges_from_no_data(
        zip(*(e.tolist() for e in numbered_edges(shape, count)), strict=True)
    )
    return lambda: rustworkx.descendants(graph, 0), _reached


def by_igraph(shape, count):
    import igraph
    import numpy as np

    graph = igraph.Graph(count, np.column_stack(numbered_edges(shape, count)), directed=True)
    return lambda: graph.subcomponent(0, "out"), _reached


def by_scipy(shape, count):
    import numpy as np
    from scipy.sparse import csr_array
    from scipy.sparse.csgraph import breadth_first_order

    ends = tuple(each.astype(np.int32) for each in numbered_edges(shape, count))
    matrix = csr_array((np.ones(len(ends[0])), ends), shape=(count, count))
    return lambda: breadth_first_order(matrix, 0, return_predecessors=False), _reached


def rustworkx_script(edges):
    import polars as pl
    import rustworkx

    graph, rows = rustworkx.PyDiGraph(), pl.read_parquet(edges)
    ids = pl.concat([rows["source"], rows["target"]]).unique().to_list()
    node = dict(zip(ids, graph.add_nodes_from(ids), strict=True))
    graph.add_edges_from_no_data([(node[a], node[b]) for a, b in rows.iter_rows()])
    print(json.dumps({"ids": sorted(ids[n] for n in rustworkx.descendants(graph, node[START]))}))


def reachable(data, scale):
    walkers = (by_pipewhy, by_rustworkx, by_igraph, by_scipy)
    for shape in SHAPES:
        contenders = {
            each.__name__.removeprefix("by_"): prepared(each, shape, int(ARTIFACTS * scale))
            for each in walkers
        }
        yield Race(f"`reachable`, {shape}", contenders, (1, 1, 2))


def reach(data, scale):
    def ids(output):
        return digest(output.split(b'"ids"')[1].split(b"]")[0].replace(b" ", b"").decode())

    for shape in SHAPES:
        graph = (data, shape, int(ARTIFACTS * scale))
        own = ("reach", START, "--json", "--workspace", workspace_of(*graph))
        contenders = {
            "pipewhy": command(PIPEWHY, *own, answer=ids),
            "a rustworkx script": script(
                rustworkx_script, exports_of(*graph) / "edges.parquet", answer=ids
            ),
        }
        yield Race(f"`pipewhy reach --json`, {shape}", contenders, (0.2,), most_runs=3)


def drawn(workspace):
    from pipewhy.investigation import Investigation
    from pipewhy_tui.text.graph import Drawing

    investigation = Investigation.open(workspace)
    comparison = investigation.compare()

    def work():
        return Drawing(investigation.picture(comparison, START), 160).lines(START, 160, 40)

    work()
    return work, lambda lines: f"{len(lines)} lines"


def picture(data, scale):
    """No peer draws a neighbourhood, so it is held against the one walk that any would need."""
    for shape in SHAPES:
        count = int(ARTIFACTS * scale)
        contenders = {
            "pipewhy": prepared(drawn, workspace_of(data, shape, count)),
            "igraph's walk alone": prepared(by_igraph, shape, count),
        }
        yield Race(f"Drawing the graph, {shape}", contenders, (None,), same_answer=False)


RACES = (reachable, reach, picture)
