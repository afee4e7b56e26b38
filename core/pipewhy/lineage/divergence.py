"""Finds the artifacts that changed between two checkpoints, and what is uncertain about each."""

from collections.abc import Iterable
from dataclasses import dataclass

import polars as pl

from pipewhy.content.schemes import PARTIAL
from pipewhy.errors import PipewhyError
from pipewhy.lineage.check_result import CheckResult
from pipewhy.lineage.frames import TEXT, OwnsFrames, flags, hconcat
from pipewhy.lineage.graph import LineageContext, LineageGraph
from pipewhy.lineage.ids import looked_up, positions_in
from pipewhy.lineage.index import LineageIndex
from pipewhy.lineage.observations import Observations

CANDIDATE_STATUSES = ("changed", "appeared", "disappeared")
UNCERTAIN_STATUSES = ("incomparable", "unknown")

_CHECK_COLUMNS: dict[str, pl.DataType] = {
    "edge_id": pl.Int64(),
    **dict.fromkeys(("source", "target", "content", "outcome"), TEXT),
}


@dataclass(frozen=True)
class Divergence(OwnsFrames):
    """Every declared or observed artifact, compared between checkpoints `before` and `after`.

    Attributes:
        rows: Sorted by `id`, with `status`, `uncertainty` (a list), and each checkpoint's read
            status, fingerprint and scheme, as `before_status`, `after_status` and so on.
        checks: One row for each check and each candidate (`id`) at an end of its edge. `role` says
            which end changed: `source`, `target` or `both`.
    """

    before: str
    after: str
    context: LineageContext
    rows: pl.DataFrame
    checks: pl.DataFrame

    @property
    def candidates(self) -> pl.DataFrame:
        """The rows of the artifacts that changed, appeared or disappeared."""
        return self.rows.filter(pl.col("status").is_in(CANDIDATE_STATUSES))

    @property
    def uncertain(self) -> pl.DataFrame:
        """The rows of the artifacts whose status is `unknown` or `incomparable`."""
        return self.rows.filter(pl.col("status").is_in(UNCERTAIN_STATUSES))

    @property
    def unchanged(self) -> int:
        """The number of artifacts that are known not to have changed."""
        return int((self.rows["status"] == "unchanged").sum())


def change_status(before: str = "before_", after: str = "after_") -> pl.Expr:
    """An expression for how an artifact changed between two observations.

    `before` and `after` are the prefixes of their `status`, `fingerprint` and `scheme` columns.
    """
    was, now = pl.col(f"{before}status"), pl.col(f"{after}status")
    read_twice = (was == "read") & (now == "read")
    old, new = (pl.col(f"{side}scheme").str.strip_suffix(PARTIAL) for side in (before, after))
    return (
        pl.when(read_twice & old.ne_missing(new))
        .then(pl.lit("incomparable"))
        .when(read_twice & (pl.col(f"{before}fingerprint") != pl.col(f"{after}fingerprint")))
        .then(pl.lit("changed"))
        .when(read_twice & _is_partial(before, after))
        .then(pl.lit("unknown"))
        .when(read_twice | ((was == "absent") & (now == "absent")))
        .then(pl.lit("unchanged"))
        .when((was == "absent") & (now == "read"))
        .then(pl.lit("appeared"))
        .when((was == "read") & (now == "absent"))
        .then(pl.lit("disappeared"))
        .otherwise(pl.lit("unknown"))
    )


def _is_partial(before: str = "before_", after: str = "after_") -> pl.Expr:
    schemes = pl.col(f"{before}scheme", f"{after}scheme")
    return pl.any_horizontal(schemes.str.ends_with(PARTIAL).fill_null(False))


def divergence_candidates(
    index: LineageIndex,
    before: Observations,
    after: Observations,
    checks: Iterable[CheckResult] = (),
) -> Divergence:
    """Compare each artifact's observations at two checkpoints, and return a `Divergence`.

    An artifact is a candidate only if it changed, appeared or disappeared itself. Being downstream
    of a change is not enough.

    Args:
        index: The graph's index.
        before, after: What was read at the earlier and at the later checkpoint.
        checks: Check results for this graph's edges, to link to the candidates.
    """
    graph = index.graph
    ids = graph.artifacts.to_series()
    observed = (each.rows["artifact"].alias("id") for each in (before, after))
    undeclared = pl.concat(each.filter(graph.artifacts.encode(each).is_null()) for each in observed)
    if len(undeclared):
        ids = pl.concat([ids, undeclared.unique()]).sort()
    rows = hconcat(ids.to_frame(), _side(before, "before", ids), _side(after, "after", ids))
    rows = rows.with_columns(code=graph.artifacts.encode(ids), status=change_status())
    is_candidate = pl.col("status").is_in(CANDIDATE_STATUSES)
    links = _link_checks(graph, checks, rows["id", "status"].filter(is_candidate)["id"])
    inconclusive = links.filter(~pl.col("outcome").is_in(["pass", "fail"]))
    unobserved = rows["code"].filter(rows["status"].is_in(UNCERTAIN_STATUSES)).drop_nulls()
    below_unobserved = pl.Series(index.below(unobserved.to_numpy()))
    was, now = pl.col("before_status"), pl.col("after_status")
    uncertainty = flags(
        read_failed=(was == "failed") | (now == "failed"),
        not_observed=(was == "not_read") | (now == "not_read") | was.is_null() | now.is_null(),
        schemes_differ=pl.col("status") == "incomparable",
        not_in_graph=pl.col("code").is_null(),
        no_check=is_candidate & ~pl.col("id").is_in(links["id"].implode()),
        check_inconclusive=pl.col("id").is_in(inconclusive["id"].implode()),
        ancestor_unobserved=is_candidate & pl.lit(below_unobserved).gather("code"),
        coverage_incomplete=is_candidate & pl.lit(not graph.context.is_complete),
        partly_read=_is_partial(),
    )
    rows = rows.select("id", "status", uncertainty.alias("uncertainty"), "^(before|after)_.*$")
    return Divergence(before.checkpoint_id, after.checkpoint_id, graph.context, rows, links)


def _side(observations: Observations, side: str, ids: pl.Series) -> pl.DataFrame:
    found = looked_up(observations.rows["artifact", "status", "fingerprint", "scheme"], ids)
    return found.rename(lambda name: f"{side}_{name}")


def _link_checks(
    graph: LineageGraph, checks: Iterable[CheckResult], candidates: pl.Series
) -> pl.DataFrame:
    selected = sorted({(c.edge_id, c.source, c.target, c.content, c.outcome) for c in checks})
    if not selected:
        return pl.DataFrame(schema={"id": TEXT, **_CHECK_COLUMNS, "role": TEXT})
    frame = pl.DataFrame(selected, schema=_CHECK_COLUMNS, orient="row")
    known = frame["edge_id"].filter(frame["edge_id"].is_between(0, graph.edge_count - 1))
    edge = ["edge_id", "source", "target"]
    foreign = frame.join(graph.edges_at(known.to_numpy()), on=edge, how="anti").sort(edge)
    if foreign.height:
        edge_id, source, target = foreign[edge].row(0)
        raise PipewhyError(
            "foreign_check",
            f"The check of {source!r} to {target!r} does not match this graph's edge {edge_id}.",
        )
    named = pl.concat([frame["source"], frame["target"]])
    changed = named.filter(positions_in(candidates, named).is_not_null()).implode()
    at_source, at_target = pl.col("source").is_in(changed), pl.col("target").is_in(changed)
    role = (
        pl.when(at_source & at_target)
        .then(pl.lit("both"))
        .when(at_source)
        .then(pl.lit("source"))
        .otherwise(pl.lit("target"))
    )
    frame = frame.with_columns(role=role)
    ends = [frame.select(pl.col(end).alias("id"), pl.all()) for end in ("source", "target")]
    linked = pl.concat(ends).filter(pl.col("id").is_in(changed)).unique()
    return linked.sort("id", "source", "target", "edge_id", "outcome")
