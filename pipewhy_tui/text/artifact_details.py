"""Everything known about one artifact, for the app's detail box."""

from collections.abc import Iterator, Sequence

import polars as pl
from rich.console import Group, RenderableType

from pipewhy.results import ArtifactDetails
from pipewhy_tui.text.badges import BADGES, TIMING, Badge, badges_of, explained_badges, status_badge
from pipewhy_tui.text.formatting import Part, Row, line, moment, some, sparkline
from pipewhy_tui.text.impact import dashboards, exposure_counts, with_owners
from pipewhy_tui.text.layout import Fact, facts, paragraphs
from pipewhy_tui.text.ranking import rank_range

_LONGEST_DESCRIPTION = 400
_METADATA_BADGES = [BADGES[code] for code in ("added", "removed", "rewired", "code")]


def artifact_detail(
    dossier: ArtifactDetails, pictures: Sequence[RenderableType], timing_first: bool
) -> RenderableType:
    """What was observed, then how sure that is, then what is only declared."""
    change, window = dossier.change, dossier.window
    timing = [TIMING[window["timing"]]] if window else []
    doubts = [_with_specifics(badge, dossier) for badge in badges_of(change)] if change else []
    # The exports' own sentences say the same, with the names.
    doubts = [badge for badge in doubts if badge not in _METADATA_BADGES]
    return paragraphs(
        Group(
            facts(_observed(dossier)),
            explained_badges(timing + doubts if timing_first else doubts + timing),
        ),
        *pictures,
        facts(_declared(dossier)),
    )


def _with_specifics(badge: Badge, dossier: ArtifactDetails) -> Badge:
    """The badge's meaning, with the names and the reason that it has for this artifact."""
    if badge == BADGES["ancestor_unobserved"]:
        unseen = dossier.unobserved_above.filter("has_table")
        names = some(unseen["label"].head(2).to_list(), unseen.height)
        return badge._replace(meaning=f"Not observed above it: {names}. It may have begun there.")
    if badge == BADGES["read_failed"] and dossier.change and dossier.change["reason"]:
        return badge._replace(meaning=f"It may have changed: {dossier.change['reason']}.")
    return badge


def _observed(dossier: ArtifactDetails) -> Iterator[Fact]:
    change, window, history = dossier.change, dossier.window, dossier.history
    size = line()
    if history["rows"].is_not_null().any():
        counts = [change["before_rows"], change["after_rows"]] if change else [history["rows"][-1]]
        spelled = " → ".join("?" if count is None else f"{count:,}" for count in counts)
        trend = sparkline(history["rows"]) if history.height > 2 else ""
        size = line(f"{spelled} rows  ", (trend, "accent"))
    if change and change["group"] != "without_table":
        badge = status_badge(change)
        yield (
            line(badge.text, " ", (change["status"], badge.style)),
            size
            or (
                "Its rows were not read both times." if change["status"] == "unknown" else " ",
                "muted",
            ),
        )
    else:
        yield "size", size
    for sign in dossier.facts["signs"][:4]:
        yield "exports", sign["says"]
    altered = dossier.columns.filter(pl.col("before").ne_missing(pl.col("after")))
    yield (
        "columns",
        some([column_change(row) for row in altered.head(3).to_dicts()], altered.height),
    )
    if window and window["after_checkpoint"]:
        rank = window["best_rank"] and f", rank {rank_range(window)}"
        yield (
            "when",
            f"after {window['after_checkpoint']}, by {window['until_checkpoint']}{rank or ''}",
        )
    yield "exposed", exposure_counts(dossier.exposed)
    yield "seen in", with_owners(dashboards(dossier.exposed))


def column_change(column: Row) -> str:
    name, before, after = column["name"], column["before"], column["after"]
    if before is None or after is None:
        return f"{name} {'added' if before is None else 'removed'}"
    return f"{name} {before} → {after}"


def _declared(dossier: ArtifactDetails) -> Iterator[Fact]:
    declared, known = dossier.declared or {}, dossier.facts
    if (window := dossier.window) and window["after"]:
        clock = window["clock"] or "unknown clock"
        yield "window", f"{moment(window['after'])} to {moment(window['until'])}, {clock}"
    yield "id", dossier.id if dossier.id != dossier.label else None
    yield "kind", ", ".join(filter(None, [declared.get("kind"), declared.get("materialized")]))
    yield (
        "table",
        declared.get("table")
        if declared.get("has_table") and declared["table"] != dossier.label
        else None,
    )
    yield "in", None if declared.get("table") else declared.get("container")
    yield "owner", declared.get("owner")
    yield "reads", some(dossier.parents["label"].head(4).to_list(), dossier.parents.height, 4)
    yield "key", some(sorted({" + ".join(key["columns"]) for key in known["keys"]}))
    for alias in known["aliases"][:6]:
        yield "also", line(alias["alias"], (f", since {alias['why']}", "muted"))
    timed = sorted(known["runs"], key=lambda run: moment(run["ended_at"] or run["started_at"]))
    for run in timed[-1:]:
        when = moment(run["ended_at"] or run["started_at"])
        yield "last run", line(_status(run["status"]), f"  {when}  ", (run["job"], "muted"))
    for source in known["freshness"]:
        yield (
            "freshness",
            line(_status(source["status"]), f"  loaded {moment(source['loaded_at'])}"),
        )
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
    bad = status in ("error", "fail", "runtime error", "aborted")
    return status, "alarm" if bad else "changed" if status in ("warn", "skipped") else ""
