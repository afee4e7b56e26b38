"""An artifact or a checkpoint, in full."""

import json
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, TypeAlias

import polars as pl
from rich.console import Group, RenderableType
from rich.table import Table

from pipewhy.compare import ArtifactDetails
from pipewhy_tui.text import sentences
from pipewhy_tui.text.badges import BADGES, TIMING, Badge, badges_of, status_badge
from pipewhy_tui.text.lines import Row, checkpoint_summary
from pipewhy_tui.text.text import Part, line, moment, shortened, some, sparkline

Fact: TypeAlias = tuple[Part, Part]

_LONGEST_VALUE = 400
_MOST_FIELDS = 60
_SIGNS = [BADGES[code] for code in ("added", "removed", "rewired", "code")]


def facts(rows: Iterable[Fact]) -> RenderableType:
    """Labels beside values that wrap. A row without a value is left out."""
    table = Table.grid(padding=(0, 2, 0, 0))
    table.add_column(no_wrap=True, max_width=24, overflow="ellipsis")
    table.add_column(overflow="fold")
    for label, value in rows:
        if value:
            table.add_row(line((label, "muted") if isinstance(label, str) else label), line(value))
    return table if table.row_count else Group()


def paragraphs(*parts: RenderableType | None) -> RenderableType:
    kept = [part for part in parts if part and getattr(part, "renderables", True)]
    return Group(*[piece for part in kept for piece in (line(), part)][1:])


def explained(badges: Iterable[Badge]) -> RenderableType:
    return Group(*(line(badge.text, "  ", (badge.meaning, "muted")) for badge in badges))


def artifact(
    dossier: ArtifactDetails, pictures: Sequence[RenderableType], timing_first: bool
) -> RenderableType:
    """What was observed, then how sure that is, then what is only declared."""
    change, window = dossier.change, dossier.window
    timing = [TIMING[window["timing"]]] if window else []
    doubts = [_particular(badge, dossier) for badge in badges_of(change)] if change else []
    # The exports' own sentences say the same, with the names.
    doubts = [badge for badge in doubts if badge not in _SIGNS]
    return paragraphs(
        Group(
            facts(_observed(dossier)),
            explained(timing + doubts if timing_first else doubts + timing),
        ),
        *pictures,
        facts(_declared(dossier)),
    )


def _particular(badge: Badge, dossier: ArtifactDetails) -> Badge:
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
        rank = window["best_rank"] and f", rank {sentences.rank_range(window)}"
        yield (
            "when",
            f"after {window['after_checkpoint']}, by {window['until_checkpoint']}{rank or ''}",
        )
    yield "exposed", sentences.exposure(dossier.exposed)
    yield "seen in", sentences.with_owners(sentences.dashboards(dossier.exposed))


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
    yield "about", " ".join((declared.get("description") or "").split())[:_LONGEST_VALUE]


def _status(status: str) -> Part:
    bad = status in ("error", "fail", "runtime error", "aborted")
    return status, "alarm" if bad else "changed" if status in ("warn", "skipped") else ""


def checkpoint(row: Row, path: Sequence[str], expired: str | None) -> RenderableType:
    """`path` runs from the root to it, and is empty if a `fault` is in the way.

    `expired` is the parent of its first step, if the store has forgotten that.
    """
    fault = row["fault"] and line(("✗ No path from a root. ", "alarm.strong"), row["fault"])
    steps = (
        list(path) if len(path) <= 16 else [*path[:3], f"… {len(path) - 9:,} more …", *path[-6:]]
    )
    origin = "a capture" if row["capture_number"] else "an export"
    known: list[Fact] = [
        ("time", row["time"] and f"{moment(row['time'])} UTC"),
        ("tables", checkpoint_summary(row) or ("none observed", "muted")),
        ("path", " › ".join([*([f"{expired} (expired)"] if expired else []), *steps])),
        ("from", origin if row["record"] else "observations alone, so its parent is unknown"),
    ]
    return paragraphs(fault, facts(_own_fields(json.loads(row["record"] or "{}"))), facts(known))


def own_summary(row: Row) -> str:
    """The first few short fields of a checkpoint's record, which tell it from its neighbours."""
    fields = _own_fields(json.loads(row["record"] or "{}"))
    short = [
        f"{key} {value}" for key, value in fields if 0 < len(value) <= 16 and value[0] not in "[{"
    ]
    return ", ".join(short[:3])


def _own_fields(record: dict[str, Any]) -> Sequence[tuple[str, str]]:
    """Whatever else the producer wrote, such as a trainer's step."""
    metadata = record.get("metadata")
    fields = {**record, **metadata, "metadata": None} if isinstance(metadata, dict) else record
    said = ("checkpoint_id", "parent_checkpoint_id", "created_at")
    return [
        (shortened(key, 24), (value if isinstance(value, str) else _json(value))[:_LONGEST_VALUE])
        for key, value in fields.items()
        if key not in said and not key.startswith("pipewhy:") and value is not None
    ][:_MOST_FIELDS]


def _json(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False)
