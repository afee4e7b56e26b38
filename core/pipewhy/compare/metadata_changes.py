"""Changes that exports report: edited SQL, new edges, failed runs, row counts and so on.

The data itself was not compared. So a metadata change does not make an artifact a candidate, and
having none does not show that it is unchanged. The JSON output lists these under `signs`.
"""

from collections.abc import Iterator

import polars as pl

from pipewhy.graph import PipelineGraph
from pipewhy.graph.declaration import FAILED_STATUSES, OTHER_INVOCATION

_COLUMNS = dict.fromkeys(("id", "kind", "says"), pl.String)
_ACTIONS = {"DROP": "dropped it", "TRUNCATE": "emptied it", "RENAME": "renamed a table to it"}


def metadata_changes(before: PipelineGraph, after: PipelineGraph) -> pl.DataFrame:
    """One row for each change: the artifact's `id`, the `kind`, and a sentence in `says`."""
    found = [] if before.declarations == after.declarations else list(_changes(before, after))
    return pl.concat([pl.DataFrame(schema=_COLUMNS), *found]).sort(pl.all())


def _changes(before: PipelineGraph, after: PipelineGraph) -> Iterator[pl.DataFrame]:
    yield from _graph_changes(before, after)
    code, compiled = (
        _latest_on_both_sides(before, after, kind, "digest") for kind in ("code", "compiled")
    )
    rewritten = code.filter(pl.col("was") != pl.col("now"))
    yield _change(rewritten, "code", pl.lit("Its SQL, or its seed file, changed."))
    recompiled = compiled.filter(pl.col("was") != pl.col("now")).join(
        rewritten, on="id", how="anti"
    )
    yield _change(
        recompiled,
        "compiled",
        pl.lit("Its compiled SQL changed, as a macro, a variable or the target makes it."),
    )
    versions = _latest_on_both_sides(before, after, "versions", "version").filter(
        pl.col("was") != pl.col("now")
    )
    yield _change(versions, "version", pl.format("Its version went from {} to {}.", "was", "now"))
    sizes, same = (
        _latest_on_both_sides(before, after, "sizes", "rows"),
        pl.col("was") == pl.col("now"),
    )
    yield _change(
        sizes.filter(~same),
        "count",
        pl.format("Its reported rows went from {} to {}.", "was", "now"),
    )
    message = pl.format(
        "{} rows were reported both times, which does not show that they are the same.", "now"
    )
    yield _change(sizes.filter(same), "same_count", message)
    yield from _run_and_test_results(before, after)


def _graph_changes(before: PipelineGraph, after: PipelineGraph) -> Iterator[pl.DataFrame]:
    if before.artifacts.is_empty():
        return
    old, new = (each.artifacts.select("id") for each in (before, after))
    yield _change(new.join(old, on="id", how="anti"), "added", pl.lit("It is new in the lineage."))
    yield _change(
        old.join(new, on="id", how="anti"), "removed", pl.lit("It is no longer in the lineage.")
    )
    was, now = (each.graph.edges.select("source", id="target").unique() for each in (before, after))
    kept = old.join(new, on="id", how="semi")
    for lineage, own, others, template in (
        (after, now, was, "It now reads {}."),
        (before, was, now, "It no longer reads {}."),
    ):
        moved = own.join(others, on=["source", "id"], how="anti").join(kept, on="id", how="semi")
        labels = lineage.artifacts.select("label", source="id")
        yield _change(moved.join(labels, on="source"), "rewired", pl.format(template, "label"))


def _run_and_test_results(before: PipelineGraph, after: PipelineGraph) -> Iterator[pl.DataFrame]:
    status = pl.col("status")
    runs, earlier = after.facts("runs"), before.facts("runs").drop_nulls("batch")
    runs = runs.join(earlier, on=["id", "batch", "job", "started_at"], how="anti")
    left_over = before.facts("runs").filter(pl.col("job").str.ends_with(OTHER_INVOCATION))
    runs = runs.join(left_over, on=runs.columns, how="anti", nulls_equal=True)
    yield _change(
        runs.filter(status.is_in(FAILED_STATUSES)),
        "failed",
        pl.format("A run of {} ended in: {}.", pl.col("job").fill_null("a job"), status),
    )
    yield _change(runs.filter(status == "skipped"), "skipped", pl.lit("Its run was skipped."))
    done = pl.coalesce(
        pl.col("action").replace_strict(_ACTIONS, default=None, return_dtype=pl.String),
        pl.format("wrote {} rows", "written"),
        pl.lit("wrote it"),
    )
    wrote = pl.format("{} {}.", pl.col("job").fill_null("A job"), done)
    yield _change(runs.drop_nulls("batch").filter(status == "success"), "written", wrote)
    tests = after.facts("tests").join(before.facts("tests"), on=["id", "test", "at"], how="anti")
    tests = tests.filter(status.is_in([*FAILED_STATUSES, "warn"]))
    yield _change(tests, "test", pl.format("The test {} gave: {}.", "test", status))
    stale = after.facts("freshness").filter(status != "pass")
    yield _change(stale, "stale", pl.format("Its freshness check gave: {}.", status))


def _latest_on_both_sides(
    before: PipelineGraph, after: PipelineGraph, kind: str, column: str
) -> pl.DataFrame:
    """The latest value on each side, for the artifacts that have one on both."""
    facts = [each.facts(kind) for each in (before, after)]
    was, now = (
        (rows.sort("at") if "at" in rows.columns else rows)
        .unique("id", keep="last")
        .select("id", pl.col(column).alias(side))
        for rows, side in zip(facts, ("was", "now"), strict=True)
    )
    return was.join(now, on="id")


def _change(rows: pl.DataFrame, kind: str, says: pl.Expr) -> pl.DataFrame:
    return rows.select("id", kind=pl.lit(kind), says=says).unique()
