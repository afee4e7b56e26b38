"""What was recorded: `pipewhy capture` and `pipewhy import`."""

from collections.abc import Sequence

import polars as pl

from pipewhy.capture import Captured
from pipewhy.results import Imported, PlannedCapture
from pipewhy_tui.text.formatting import Row, byte_size, counted, line, some
from pipewhy_tui.text.layout import Lines, note


def capture_output(recorded: Sequence[Captured], width: int) -> Lines:
    for each in recorded:
        parent = f"after {each.parent}" if each.parent else "the first checkpoint"
        unread = each.tables.filter(status="not_read")["reason"].value_counts().sort("reason")
        yield line(
            ("✓ ", "good") if each.read else ("! ", "alarm"),
            "Captured ",
            (each.checkpoint, "bold"),
            f", {parent}: {counted(each.read, 'table')} read",
            (f", {each.failed:,} failed", "alarm") if each.failed else None,
            *((f", {count:,} not read ({reason})", "doubt") for reason, count in unread.rows()),
            ".",
        )
    captured = recorded[-1]
    yield from _cost_lines(captured.tables.filter(status="read"))
    unbound = captured.tables.filter(~pl.col("bound"))["table"].to_list()
    if len(unbound) == captured.tables.height and not captured.not_found:
        yield note("These tables have no lineage. Add it with --lineage PATH.")
    elif unbound:
        yield note(f"Not in the graph, and kept under their own names: {some(unbound, most=5)}.")
    if kept := captured.tables.drop_nulls("retained")["table"].to_list():
        yield note(f"Retained the rows of {some(kept, most=5)}.")
    if captured.not_found:
        yield note(f"No table was found for {some(captured.not_found, most=5)}.")
    if captured.parent:
        yield note("`pipewhy why` looks for what is unusual, and `pipewhy` opens the app.")
    else:
        yield note(
            "`pipewhy why` judges the days that the tables hold. Capture again after each run."
        )


def _cost_lines(tables: pl.DataFrame) -> Lines:
    if tables.is_empty():
        return
    scanned, size = tables.filter(pl.col("extent") != "reused"), tables["scanned_bytes"]
    said = f"Scanned {counted(int(tables['scanned_rows'].sum()), 'row')}"
    said += f" in {counted(scanned.height, 'table')}" if scanned.height else ""
    said += "." if size.has_nulls() or scanned.is_empty() else f", {byte_size(int(size.sum()))}."
    if (reused := tables.filter(pl.col("extent").is_in(["reused", "changed_days"]))).height:
        rows = counted(int(reused["reused_rows"].sum()), "unchanged row")
        said += f" Reused {rows} in {counted(reused.height, 'table')}."
    yield note(said)
    if (recent := tables.filter(extent="recent")).height:
        skipped = recent["skipped_rows"]
        rows = "the older rows" if skipped.has_nulls() else counted(int(skipped.sum()), "older row")
        yield note(f"Skipped {rows} of {some(recent['table'].to_list())}, which may have changed.")
    yield from _notes(tables)


def _notes(tables: pl.DataFrame) -> Lines:
    grouped = tables.drop_nulls("note").group_by("note").agg("table").sort("note")
    for reason, names in grouped.iter_rows():
        yield note(f"Not limited to the latest days, as {reason}: {some(names)}.")


def plan_lines(plan: PlannedCapture, workspace: str) -> Lines:
    yield line(plan_sentence(plan, most=40))
    yield note(f"It changes nothing there, and keeps their metrics in {workspace}.")


def plan_sentence(plan: PlannedCapture, most: int = 6) -> str:
    tables, names = counted(len(plan.tables), "table"), some(plan.tables, most=most)
    return f"A capture reads every row of {tables} in {plan.where}: {names}."


def dry_run_output(tables: pl.DataFrame, width: int) -> Lines:
    for row in tables.filter(pl.col("sql").list.len() > 0).iter_rows(named=True):
        yield note(f"-- {row['table']}")
        yield from (line(sql, ";") for sql in row["sql"])
        yield line()
    for row in tables.iter_rows(named=True):
        known_as = f"  {row['artifact']}" if row["artifact"] != row["table"] else ""
        if row["reason"]:
            yield line(row["table"], (f"  not read: {row['reason']}", "doubt"))
        else:
            yield line(row["table"], (known_as, "muted"), f"  {_extent(row)}")
    read = tables.filter(pl.col("reason").is_null())
    yield from _notes(read)
    sizes = read["estimated_bytes"]
    cost = f", and scan about {byte_size(int(sizes.sum()))}" if sizes.count() else ""
    if sizes.count() and sizes.has_nulls():
        cost += f" besides {sizes.null_count():,} with no estimate"
    yield line(f"A capture would read {counted(read.height, 'table')}{cost}. None was read.")


def _extent(row: Row) -> str:
    if row["extent"] == "reused":
        return "unchanged, so no scan"
    days = f"rows from {row['read_from']} on" if row["read_from"] else "its latest days"
    size = row["estimated_bytes"]
    said = "all rows" if row["extent"] == "whole" else days
    return said + ("" if size is None else f", {byte_size(size)}")


def import_output(added: Imported, width: int) -> Lines:
    counts = {
        "artifact": added.artifacts,
        "edge": added.edges,
        "checkpoint": added.checkpoints,
        "observation": added.observations,
    }
    parts = [counted(number, noun) for noun, number in counts.items() if number]
    message = f"Imported {some(parts, most=4)}." if parts else "Nothing in it was new."
    yield line(("✓ ", "good"), message)


def capture_warnings(captured: Captured) -> list[str]:
    failures = captured.tables.filter(status="failed")["table", "reason"].iter_rows()
    unread = (f"{table} was not read: {reason}." for table, reason in failures)
    return [*dict.fromkeys(captured.warnings), *unread]
