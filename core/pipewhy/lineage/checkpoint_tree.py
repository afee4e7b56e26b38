"""Lays out the checkpoints for display, oldest first, with side branches indented."""

from collections import defaultdict

import polars as pl

from pipewhy.lineage.timeline import Timeline


def forest(timeline: Timeline) -> pl.DataFrame:
    """The timeline's rows in display order, plus `depth`, `starts`, `is_leaf` and `fault`.

    `starts` marks the first checkpoint of a tree or a branch. `fault` says why a checkpoint has no
    path from a root.
    """
    rows = timeline.rows.unique("checkpoint_id", keep="first").sort(
        "capture_number", "time", "checkpoint_id"
    )
    ids = rows["checkpoint_id"].to_list()
    position = {checkpoint_id: number for number, checkpoint_id in enumerate(ids)}
    faults = {
        fault.ids[0]: fault.message
        for fault in sorted(timeline.links.faults(), key=lambda f: f.code == "duplicate_id")
    }
    children: defaultdict[int | None, list[int]] = defaultdict(list)
    for number, parent in enumerate(rows["parent"].to_list()):
        children[None if ids[number] in faults else position.get(parent)].append(number)
    latest = _latest_below(children, len(ids))
    laid_out: list[tuple[int, int, bool, bool, str | None]] = []
    tops = sorted(children[None], key=lambda top: (ids[top] in faults, latest[top]), reverse=True)
    pending = [(top, 0, True, faults.get(ids[top])) for top in tops]
    while pending:
        number, depth, starts, fault = pending.pop()
        below = children.get(number, [])
        laid_out.append((number, depth, starts, not below, fault))
        if len(below) > 1:
            below = sorted(below, key=latest.__getitem__, reverse=True)
        # The branch that leads to the latest checkpoint is not indented.
        pending += [(child, depth + (n > 0), n > 0, fault) for n, child in enumerate(below)]
    schema = {
        "number": pl.UInt32,
        "depth": pl.Int64,
        "starts": pl.Boolean,
        "is_leaf": pl.Boolean,
        "fault": pl.String,
    }
    layout = pl.DataFrame(laid_out, schema=schema, orient="row")
    return rows[layout["number"]].hstack(layout.drop("number"))


def _latest_below(children: dict[int | None, list[int]], count: int) -> list[int]:
    top_down = list(children.get(None, ()))
    for number in top_down:
        top_down += children.get(number, ())
    latest = list(range(count))
    for number in reversed(top_down):
        if below := children.get(number):
            latest[number] = max(number, *(latest[child] for child in below))
    return latest
