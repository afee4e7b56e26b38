"""An answer in a sentence."""

from collections.abc import Mapping
from typing import Any

import polars as pl
from rich.text import Text

from pipewhy.compare import Comparison
from pipewhy.compare.comparison import SIGN_GROUPS
from pipewhy.graph.declaration import DASHBOARD_KINDS
from pipewhy.lineage import LineageContext
from pipewhy_tui.text.text import counted, line, some

GROUP_HEADINGS = {
    "origin": "Unusual, and likely where it began",
    "inherited": "Unusual, and likely inherited",
    "slight": "Slightly unusual, below usual inputs",
    "upstream_most": "Changed, furthest upstream",
    "below": "Changed, below another change",
    "added": "Added",
    "removed": "Removed",
    "rewired": "Rewired",
    "code": "Rewritten",
    "signs": "Other signs of change",
    "unknown": "Unknown",
    "without_table": "No table to read",
    "unchanged": "Unchanged",
}
_SIGN_WORDS = {"code": "rewritten", "signs": "with other signs"}


def coverage(context: LineageContext) -> Text:
    if context.is_complete:
        return line("graph complete")
    return line(("graph partial" if context.coverage == "partial" else "coverage unknown", "doubt"))


def coverage_caveat(coverage: str) -> str:
    if coverage == "complete":
        return ""
    return f"The graph's coverage is {coverage}, so there may be more."


def tally(comparison: Comparison) -> Text:
    counts = comparison.counts
    parts = [
        line((f"{counts[group]:,} {word}", style))
        for group, word, style in (
            ("changed", "changed", "changed"),
            ("with_signs", "marked by the exports", "changed"),
            ("unknown", "unknown", "doubt"),
            ("unchanged", "unchanged", "good"),
        )
        if counts[group] or (group == "changed" and comparison.is_observed)
    ]
    return Text(", ").join(parts)


def what_changed(comparison: Comparison) -> Text:
    counts = comparison.counts
    unknown = f" {counts['unknown']:,} could not be compared." if counts["unknown"] else ""
    if not counts["changed"] and not counts["unchanged"]:
        parts = [f"{counts[g]:,} {_SIGN_WORDS.get(g, g)}" for g in SIGN_GROUPS if counts[g]]
        signs = f"By the exports: {some(parts, most=5)}. " if parts else ""
        return line((signs, "changed.strong"), ("No table was read at both checkpoints.", "doubt"))
    if not counts["changed"]:
        same = counted(counts["unchanged"], "artifact")
        return line(("○ ", "good"), f"No change in the {same} that could be compared.{unknown}")
    top = comparison.rows.filter(group="upstream_most")["label"]
    where = line(" Furthest upstream: ", (some(top.head(3).to_list(), len(top)), "bold"), ".")
    return line(
        (f"● {counts['changed']:,} changed.", "changed.strong"),
        where if len(top) else " They all lie on or below a cycle.",
        (unknown, "doubt"),
    )


def what_was_first(comparison: Comparison) -> Text:
    unknown, back = comparison.counts["unknown"], comparison.reverted
    names = some([comparison.lineage.label(name) for name in back.head(2)], len(back))
    return line(
        _first_of_the_known(comparison),
        (f" {unknown:,} could not be compared, and may be earlier.", "doubt") if unknown else None,
        (f" {names} changed and changed back.", "doubt") if names else None,
    )


def _first_of_the_known(comparison: Comparison) -> Text:
    ranking = comparison.ranking
    if ranking.rows.is_empty():
        return line("Nothing is known to have changed, so there is nothing to rank.")
    unranked = f" {len(ranking.unranked):,} could not be ranked." if ranking.unranked else ""
    if not ranking.domains:
        return line(("Unresolved: ", "doubt.strong"), "no change has a window on a known clock.")
    if len(ranking.domains) > 1:
        clocks = counted(len(ranking.domains), "clock")
        return line(("Unresolved: ", "doubt.strong"), f"{clocks} cannot be compared.{unranked}")
    first = ranking.rows.filter("earliest")
    if first.height == 1:
        name = (comparison.lineage.label(first["id"][0]), "bold")
        if ranking.resolved:
            return line(("First to change: ", "good.strong"), name, ". First is not proven cause.")
        return line(("Unresolved: ", "doubt.strong"), name, f" is first of the ranked.{unranked}")
    if first.n_unique(["after", "until"]) == 1:
        told = f"{first.height:,} share the earliest window, and nothing orders them.{unranked}"
        return line(("A tie: ", "changed.strong"), told)
    told = f"{first.height:,} have windows that overlap, and any could be first.{unranked}"
    return line(("Unresolved: ", "changed.strong"), told)


def row_change(row: Mapping[str, Any]) -> Text:
    """What happened to the number of rows, where that is known."""
    before, after, status = row["before_rows"], row["after_rows"], row["status"]
    if status in ("appeared", "disappeared"):
        return line(status)
    if status != "changed" or before is None or after is None:
        return line()
    if before == after:
        return line(("same count", "muted"))
    return line("+" if after > before else "−", counted(abs(after - before), "row"))


def rank_range(row: Mapping[str, Any]) -> str:
    best, worst = row["best_rank"], row["worst_rank"]
    return "" if best is None else f"{best:,}" if best == worst else f"{best:,}–{worst:,}"


def exposure(exposed: pl.DataFrame) -> str:
    """`11 downstream (9 changed, 2 unknown)`."""
    if exposed.is_empty():
        return "nothing is declared downstream"
    counts = dict(exposed["observed"].value_counts().iter_rows())
    parts = [
        f"{counts[key]:,} {key}" for key in ("changed", "unchanged", "unknown") if key in counts
    ]
    return f"{exposed.height:,} downstream ({', '.join(parts)})"


def dashboards(exposed: pl.DataFrame) -> pl.DataFrame:
    return exposed.filter(pl.col("kind").str.to_lowercase().is_in(DASHBOARD_KINDS))


def what_is_exposed(label: str, exposed: pl.DataFrame, context: LineageContext) -> Text:
    named = with_owners(dashboards(exposed), 2)
    return line(
        ("↓ ", "accent"),
        (label, "bold"),
        f": {exposure(exposed)}. ",
        line("Seen in ", (named, "bold"), ". ") if named else None,
        (coverage_caveat(context.coverage), "doubt"),
    )


def with_owners(rows: pl.DataFrame, most: int = 3) -> str:
    """`a (Finance), b and 4 more`."""
    shown = rows.head(most)["label", "owner"].iter_rows()
    names = [f"{label} ({owner})" if owner else label for label, owner in shown]
    return some(names, rows.height, most)
