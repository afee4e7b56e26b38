"""The answers about lineage and change, as lines."""

from functools import partial

import polars as pl
from rich.text import Text

from pipewhy.compare import Comparison
from pipewhy.compare.column_changes import column_tree
from pipewhy.graph import PipelineGraph
from pipewhy.graph.columns import ColumnReach
from pipewhy.graph.info import Info
from pipewhy.investigation import Investigation
from pipewhy.lineage import Impact, Reachability
from pipewhy_tui.cli.output import MOST_LINES
from pipewhy_tui.cli.text.layout import Lines, legend, listing, note, title
from pipewhy_tui.text import columns, lines, sentences
from pipewhy_tui.text.badges import ROLES, TIMING, Badge, badges_of
from pipewhy_tui.text.text import counted, fitted, line, moment, some

_MOST_GAPS = 10


def info(found: Info, width: int) -> Lines:
    undeclared = f", {found.undeclared:,} of them not in the graph" if found.undeclared else ""
    newest = f", the newest {found.newest}" if found.newest else ""
    for label, value in {
        "project": "" if found.namespace == "default" else found.namespace,
        "artifacts": f"{found.artifacts:,}{undeclared}",
        "edges": f"{found.edges:,}, between {counted(found.pairs, 'distinct pair')}",
        "inferred": found.inferred
        and f"{counted(found.inferred, 'pair')}, from a run's inputs and outputs",
        "joined": found.aliases and f"{counted(found.aliases, 'other name')} of the same tables",
        "coverage": found.coverage,
        "checkpoints": f"{found.checkpoints:,}{newest}",
    }.items():
        if value:
            yield line(fitted((label, "muted"), 13), str(value))
    problems = pl.DataFrame({"text": [*found.failures, *found.checkpoint_faults, *found.doubts]})
    yield from listing(problems, lambda row: line(("! ", "alarm"), row["text"]))


def overview(found: Info, width: int) -> Lines:
    yield from info(found, width)
    yield note("The app needs a terminal. `pipewhy --help` lists the commands that do not.")


def path(investigation: Investigation, steps: list[str], width: int) -> Lines:
    if len(steps) > MOST_LINES:
        yield note(f"… {len(steps) - MOST_LINES:,} earlier, from {steps[0]}; --json lists all.")
    rows = [investigation.timeline.row(step) for step in steps[-MOST_LINES:]]
    if expired := investigation.timeline.row(steps[0])["expired_parent"]:
        yield note(f"… {expired} and what came before it have expired")
    names = max(line(row["checkpoint_id"]).cell_len for row in rows)
    for row in rows:
        summary = lines.checkpoint_summary(row)
        name = fitted(row["checkpoint_id"], names)
        yield line(("● ", "accent"), name, "  ", (moment(row["time"]), "muted"), "  ", summary)


def reach(
    investigation: Investigation, found: Reachability, relations: tuple[str, ...] | None, width: int
) -> Lines:
    outline = investigation.outline(found.start, found.direction, relations=relations)
    rows = outline.lines(outline.opening(MOST_LINES))
    yield from listing(rows, lines.declared_tree_line)
    side = "downstream" if found.direction == "forward" else "upstream"
    yield line()
    caveat = sentences.coverage_caveat(found.coverage)
    yield line(f"{counted(outline.tree.size, 'artifact')} declared {side}. ", (caveat, "doubt"))


def reach_column(
    investigation: Investigation, found: ColumnReach, include_self: bool, width: int
) -> Lines:
    lineage = investigation.lineage()
    rows = column_tree(found, lineage, None)
    yield from listing(rows, lambda row: fitted(columns.declared_line(row), width))
    yield line()
    yield line(
        columns.tally(found), " ", (sentences.coverage_caveat(lineage.context.coverage), "doubt")
    )
    yield from (line((said, "doubt")) for said in columns.gaps(found, lineage)[:_MOST_GAPS])
    yield from legend([badge for role, badge in ROLES.items() if role in rows["role"]])


def diff(comparison: Comparison, width: int) -> Lines:
    known = comparison.counts["changed"] or comparison.counts["unchanged"]
    yield title(comparison, (sentences.tally if known else sentences.what_changed)(comparison))
    # Where nothing at all was observed, a list of all that is unknown would bury the signs.
    rows = comparison.rows.filter(pl.col("group") != "unchanged", comparison.is_observed)
    names = lines.name_width(rows["label"], width - 45)
    shown: dict[Badge, None] = {}

    def row_line(row: lines.Row) -> Text:
        shown.update(dict.fromkeys(badges_of(row)))
        return line("  ", lines.divergence_line(row, names, 1000))

    for (group,), members in rows.group_by("group", maintain_order=True):
        yield line()
        yield lines.heading(sentences.GROUP_HEADINGS[str(group)], members.height)
        yield from listing(members, row_line)
    if comparison.signs.height:
        yield line()
        yield lines.heading("What the exports say, which is weaker than a fingerprint")
    yield from listing(
        comparison.signs,
        lambda row: line("  ", (comparison.label(row["id"]), "bold"), "  ", row["says"]),
    )
    if rows["reason"].is_not_null().any():
        yield line()
    yield from listing(
        rows.drop_nulls("reason"),
        lambda row: line(f"{row['label']} was not read: {row['reason']}."),
    )
    yield from legend(list(shown))


def rank(comparison: Comparison, width: int) -> Lines:
    yield title(comparison, sentences.what_was_first(comparison))
    rows = comparison.lineage.described(comparison.ranking.rows)
    names = lines.name_width(rows["label"], width - 55)
    for clock, members, span in lines.clock_domains(rows):
        yield line()
        yield lines.axis_line(clock, span, names, width) if span else lines.heading("Unranked")
        yield from listing(members, partial(lines.window_line, span=span, names=names, width=width))
    yield from legend([badge for timing, badge in TIMING.items() if timing in rows["timing"]])
    if rows["timing"].eq("tied").any() and len(comparison.path) == 2:
        yield note("One step gives every change the same window; --before takes a longer range.")


def impact(
    found: Impact, lineage: PipelineGraph, comparison: Comparison | None, width: int
) -> Lines:
    starts = some([lineage.label(start) for start in found.starts[:3]], len(found.starts))
    rows = lineage.described(found.exposed).sort("has_table", "observed", "label")
    sharing = rows.filter(pl.col("role").is_null()) if "role" in rows.columns else rows.clear()
    rows = rows.join(sharing, on="id", how="anti", maintain_order="left")
    summary = line((starts, "bold"), ": ", sentences.exposure(rows))
    yield title(comparison, summary) if comparison else summary
    room = min(width, lines.name_width(pl.concat([rows, sharing])["label"], width) + 16)

    def row_line(row: lines.Row) -> Text:
        owner = line("  ", (row["owner"], "muted")) if row["owner"] else None
        return line(lines.artifact_line(row, room), owner, "  ", columns.use(row))

    if rows.height:
        yield line()
    yield from listing(rows, row_line)
    if sharing.height:
        yield line()
        yield lines.heading("Downstream of its table, and not of this column", sharing.height)
        yield from listing(sharing, row_line)
    if not comparison and rows.height:
        yield note("Without two checkpoints to compare, whether they changed is unknown.")
    if caveat := sentences.coverage_caveat(found.coverage):
        yield line((caveat, "doubt"))
