"""Everything known about one artifact, for the app's detail box."""

from collections.abc import Iterator, Sequence

import polars as pl
from rich.console import Group, RenderableType

from pipewhy.results import FAILED_STATUSES, ArtifactDetails
from pipewhy_tui.text.badges import BADGES, TIMING, Badge, badges_of, explained_badges, status_badge
from pipewhy_tui.text.formatting import (
    Part,
    Row,
    capture_name,
    line,
    moment,
    some,
    sparkline,
    window_text,
)
from pipewhy_tui.text.impact import dashboards, exposure_counts, with_owners
from pipewhy_tui.text.layout import Fact, facts, paragraphs

_LONGEST_DESCRIPTION = 400
_METADATA_BADGES = [BADGES[code] for code in ("added", "removed", "rewired", "code")]


def artifact_detail(
    details: ArtifactDetails, pictures: Sequence[RenderableType], timing_first: bool
) -> RenderableType:
    """The observed facts, the badges' meanings, any charts, and then the declared facts."""
    change, window = details.change, details.window
    timing = [TIMING[window["timing"]]] if window else []
    doubts = [_with_specifics(badge, details) for badge in badges_of(change)] if change else []
    # The "exports" rows already say this, in more detail.
    doubts = [badge for badge in doubts if badge not in _METADATA_BADGES]
    return paragraphs(
        Group(
            facts(_observed(details)),
            explained_badges(timing + doubts if timing_first else doubts + timing),
        ),
        *pictures,
        facts(_declared(details)),
    )


def _with_specifics(badge: Badge, details: ArtifactDetails) -> Badge:
    """The badge, with this artifact's own table names or failure reason as its meaning."""
    if badge == BADGES["ancestor_unobserved"]:
        unseen = details.unobserved_above.filter("has_table")
        names = some(unseen["label"].head(2).to_list(), unseen.height)
        return badge._replace(
            meaning=f"Not observed upstream: {names}. The change may have begun there."
        )
    if badge == BADGES["read_failed"] and details.change and details.change["reason"]:
        return badge._replace(meaning=f"It may have changed: {details.change['reason']}.")
    return badge


def _observed(details: ArtifactDetails) -> Iterator[Fact]:
    change, window, history = details.change, details.window, details.history
    size = line()
    if history["rows"].is_not_null().any():
        counts = [change["before_rows"], change["after_rows"]] if change else [history["rows"][-1]]
        row_counts = " → ".join("?" if count is None else f"{count:,}" for count in counts)
        trend = sparkline(history["rows"]) if history.height > 2 else ""
        size = line(f"{row_counts} rows  ", (trend, "accent"))
    if change and change["group"] != "without_table":
        badge = status_badge(change)
        yield (
            line(badge.text, " ", (change["status"], badge.style)),
            size
            or (
                "It was not read at both checkpoints." if change["status"] == "unknown" else " ",
                "muted",
            ),
        )
    else:
        yield "size", size
    for reported in details.facts["signs"][:4]:
        yield "exports", reported["says"]
    altered = details.columns.filter(pl.col("before").ne_missing(pl.col("after")))
    yield (
        "columns",
        some([column_change(row) for row in altered.head(3).to_dicts()], altered.height),
    )
    if window and window["after_checkpoint"]:
        best, worst = window["best_rank"], window["worst_rank"]
        order = "" if best is None else f", number {best:,} to change"
        order = order if best == worst else f"; its order among {worst - best + 1:,} is unknown"
        yield (
            "when",
            f"after {capture_name(window['after_checkpoint'])}, "
            f"by {capture_name(window['until_checkpoint'] or '?')}{order}",
        )
    yield "exposed", exposure_counts(details.exposed, is_compared=bool(change))
    yield "seen in", with_owners(dashboards(details.exposed))


def column_change(column: Row) -> str:
    name, before, after = column["name"], column["before"], column["after"]
    if before is None or after is None:
        return f"{name} {'added' if before is None else 'removed'}"
    return f"{name} {before} → {after}"


def _declared(details: ArtifactDetails) -> Iterator[Fact]:
    declared, known = details.declared or {}, details.facts
    if (window := details.window) and window["after"]:
        yield "window", window_text(window["after"], window["until"], window["clock"])
    yield "id", details.id if details.id != details.label else None
    yield "kind", ", ".join(filter(None, [declared.get("kind"), declared.get("materialized")]))
    yield (
        "table",
        declared.get("table")
        if declared.get("has_table") and declared["table"] != details.label
        else None,
    )
    yield "in", None if declared.get("table") else declared.get("container")
    yield "owner", declared.get("owner")
    yield "reads", some(details.parents["label"].head(4).to_list(), details.parents.height, 4)
    yield "key", some(sorted({" + ".join(key["columns"]) for key in known["keys"]}))
    for alias in known["aliases"][:6]:
        yield "also", line(alias["alias"], (f", since {alias['why']}", "muted"))
    timed = sorted(known["runs"], key=lambda run: moment(run["ended_at"] or run["started_at"]))
    for run in timed[-1:]:
        when = moment(run["ended_at"] or run["started_at"])
        yield "last run", line(_status(run["status"]), f"  {when}  ", (run["job"], "muted"))
    for source in known["freshness"]:
        checked = source["checked_at"] and (f"  checked {moment(source['checked_at'])}", "muted")
        loaded = f"  loaded {moment(source['loaded_at'])}"
        yield "freshness", line(_status(source["status"]), loaded, checked)
    latest = {test["test"]: test for test in sorted(known["tests"], key=lambda t: moment(t["at"]))}
    if tests := list(latest.values()):
        others = [
            f"{test['test']} ({test['status']})" for test in tests if test["status"] != "pass"
        ]
        passed = f"{len(tests) - len(others):,} of {len(tests):,} passed"
        yield "tests", line(passed, (f"; {some(others)}", "alarm") if others else None)
    for kind, key in (("sizes", "rows"), ("versions", "version")):
        for fact in sorted(known[kind], key=lambda fact: moment(fact["at"]))[-1:]:
            yield f"reported {key}", str(fact[key])
    yield "defined at", declared.get("location")
    yield "about", " ".join((declared.get("description") or "").split())[:_LONGEST_DESCRIPTION]


def _status(status: str) -> Part:
    bad = status in FAILED_STATUSES
    return status, "alarm" if bad else "changed" if status in ("warn", "skipped") else ""
