"""Every badge and glyph with its meaning, for the detail box, the help and the docs."""

from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

from rich.console import Group, RenderableType
from rich.text import Text

from pipewhy.results import METADATA_GROUPS
from pipewhy_tui.text.formatting import fitted, line
from pipewhy_tui.text.layout import Lines


class Badge(NamedTuple):
    word: str
    style: str
    meaning: str

    @property
    def text(self) -> Text:
        return line((self.word, self.style))


STATUS = {
    "unusual": Badge("▲", "alarm", "It is unusual compared with its own history."),
    "inherited": Badge("△", "changed", "It is unusual, and likely inherited that from a ▲."),
    "changed": Badge("●", "changed", "It was read at both checkpoints, and its content differs."),
    "appeared": Badge("+", "changed", "It was absent before, and is there now."),
    "disappeared": Badge("−", "changed", "It was there before, and is absent now."),
    "unchanged": Badge(
        "○", "good", "It has the same content at both checkpoints, or is absent at both."
    ),
    "incomparable": Badge("≠", "doubt", "Its two fingerprints use different schemes."),
    "unknown": Badge(
        "?", "doubt", "It was not read whole at both checkpoints, so it may have changed."
    ),
    "without_table": Badge("◇", "muted", "It has no table to read, so nothing is known."),
}


BADGES = {
    "origin": Badge(
        "UNUSUAL", "alarm", "Nothing upstream explains this. That does not prove it is the cause."
    ),
    "inherited": Badge("INHERITED", "changed", "It is unusual, and so is a table upstream of it."),
    "slight": Badge("SLIGHT", "muted", "A small deviation, and its inputs look normal."),
    "read_failed": Badge("READ FAILED", "alarm", "Reading it failed, so it may have changed."),
    "added": Badge("ADDED", "good", "It is new in the lineage."),
    "removed": Badge(
        "REMOVED", "alarm", "It was removed from the lineage, and is shown as it was before."
    ),
    "rewired": Badge("REWIRED", "changed", "Its inputs changed."),
    "code": Badge(
        "SQL", "changed", "dbt reports that its SQL changed. The data itself was not compared."
    ),
    "failed": Badge("RUN FAILED", "alarm", "An export reports that a run which writes it failed."),
    "skipped": Badge("SKIPPED", "changed", "An export reports that its run was skipped."),
    "stale": Badge("STALE", "changed", "Its freshness check did not pass."),
    "test": Badge("TEST", "changed", "One of its tests failed or warned."),
    "metadata": Badge(
        "METADATA", "changed", "An export reports another change, such as a new row count."
    ),
    "not_observed": Badge(
        "NOT OBSERVED", "doubt", "One of the two checkpoints has no observation of it."
    ),
    "without_table": Badge(
        "NO TABLE", "muted", "A dashboard or an ephemeral model has nothing to read."
    ),
    "check_failed": Badge(
        "CHECK ✗", "alarm", "A check on one of its edges failed. In the app, c shows why."
    ),
    "schemes_differ": Badge(
        "OTHER SCHEME",
        "doubt",
        "Its two fingerprints use different schemes, for example CSV and then Parquet, so they "
        "cannot be compared.",
    ),
    "partly_read": Badge(
        "RECENT ONLY", "doubt", "Only its latest days were read, so older rows may have changed."
    ),
    "schema_changed": Badge("SCHEMA", "changed", "Its columns or their types differ."),
    "not_in_graph": Badge(
        "NOT IN GRAPH", "doubt", "It is not in the lineage, so its inputs and outputs are unknown."
    ),
    "ancestor_unobserved": Badge(
        "UNREAD ABOVE",
        "doubt",
        "A table upstream was not read, and the change may have begun there.",
    ),
    "ancestor_without_table": Badge(
        "VIA EPHEMERAL", "muted", "Everything upstream was read, except a model that has no table."
    ),
    "check_inconclusive": Badge(
        "CHECK ?", "doubt", "A check on one of its edges was inconclusive."
    ),
    "check_passed": Badge(
        "CHECK ✓", "good", "The checks on its edges passed. Their input may still be wrong."
    ),
    "no_check": Badge("NO CHECK", "muted", "No copy or transform check covers this change."),
    "coverage_incomplete": Badge(
        "GRAPH GAPS", "muted", "The graph is not known to be complete, so it may have other inputs."
    ),
}


TIMING = {
    "distinct": Badge(
        "DISTINCT",
        "good",
        "Its window overlaps no other, so its rank among the known changes is exact.",
    ),
    "tied": Badge(
        "TIED", "changed", "Other changes have the same window, so their order is unknown."
    ),
    "overlapping": Badge(
        "OVERLAPS", "changed", "Its window overlaps another, so either may have been first."
    ),
    "unknown_clock": Badge(
        "UNKNOWN CLOCK", "doubt", "Its times have no zone or are on two clocks, so it is unranked."
    ),
    "no_window": Badge(
        "NO WINDOW",
        "doubt",
        "Its observation times are missing or out of order, so it is unranked.",
    ),
}


MARKS = {
    "shared": Badge("↗ shared", "muted", "It is also on another path, and is unfolded there."),
    "inferred": Badge(
        "~ inferred", "muted", "Inferred: the same run read this input and wrote this output."
    ),
    "cycle": Badge("↺ cycle", "doubt", "This edge closes a cycle."),
}


GRAPH = {
    "inputs": Badge("‹2", "good", "Two of its inputs are not drawn. + draws up to six more."),
    "readers": Badge("3›", "good", "Three of its readers are not drawn. + draws up to six more."),
    "skipped": Badge("⋯", "muted", "The middle of a path of ten tables or more is left out."),
    "lit": Badge("▶", "doubt", "The lit column's values pass along this edge. L lights the next."),
    "beyond": Badge("« »", "accent", "The picture goes on, and scrolls with the selected table."),
    "cycle": Badge("↺", "doubt", "An edge that closes a cycle is not drawn. The arrows follow it."),
}


ROLES = {
    "direct": Badge("direct", "accent", "The value is computed from that column."),
    "indirect": Badge(
        "indirect",
        "muted",
        "That column filters, joins or groups the rows, or picks a CASE branch.",
    ),
    "unknown": Badge("unknown", "doubt", "The lineage does not say whether that column is used."),
}


OUTCOMES = {
    "pass": Badge("✓ pass", "good", "The evidence shows that the edge does what it declares."),
    "fail": Badge(
        "✗ fail", "alarm", "The evidence shows that the edge does not do what it declares."
    ),
    "unknown": Badge("? unknown", "doubt", "The evidence is too weak to say."),
    "unavailable": Badge(
        "? unavailable", "doubt", "The rows, columns or rule that the check needs are missing."
    ),
    "unsupported": Badge("? unsupported", "doubt", "The check cannot judge such values exactly."),
}


ASSIGNMENTS = {
    "new": Badge("NEW", "alarm", "It opened an incident, anchored at the start of its window."),
    "recurrence": Badge(
        "RECURRENCE", "changed", "It is within the recurrence window that starts at the anchor."
    ),
    "repeat": Badge("REPEAT", "muted", "It was registered already, and nothing was added."),
    "late": Badge("LATE", "doubt", "It starts before the anchor, so it is an incident of its own."),
    "untimed": Badge(
        "UNTIMED", "doubt", "It has no window on a known clock, so it is an incident of its own."
    ),
}


LEGEND = {
    "Glyphs": STATUS,
    "Marks in the graph": GRAPH,
    "Badges": BADGES,
    "Windows": TIMING,
    "Trees": MARKS,
    "Columns": ROLES,
    "Checks": OUTCOMES,
    "Incidents": ASSIGNMENTS,
}


def status_badge(row: Mapping[str, Any]) -> Badge:
    """The glyph for a row with a `status` or an `observed` label."""
    if row.get("role") in ("origin", "inherited"):
        return STATUS["unusual" if row["role"] == "origin" else "inherited"]
    status = row.get("status") or row["observed"]
    return STATUS["without_table" if status == "unknown" and not row["has_table"] else status]


def badges_of(row: Mapping[str, Any]) -> list[Badge]:
    """A comparison row's badges, the most serious first."""
    codes = {*row["uncertainty"], *(["schema_changed"] if row["schema_changed"] else [])}
    if "ancestor_unobserved" in codes and not row["below_unread"]:
        codes ^= {"ancestor_unobserved", "ancestor_without_table"}
    outcomes = set(row["checks"] or ())
    if "fail" in outcomes:
        codes.add("check_failed")
    elif outcomes == {"pass"}:
        codes.add("check_passed")
    if row["status"] == "unknown" and not row["has_table"]:
        codes = {"without_table"}
    codes.add(row.get("role"))
    changes = set(row["signs"] or ())
    codes |= changes
    if row["group"] == "signs" and not changes & BADGES.keys():
        codes.add("metadata")
    # Such a row is listed for a metadata change, and its glyph already says "not observed".
    codes -= {"not_observed"} if row["group"] in METADATA_GROUPS else set()
    return [badge for code, badge in BADGES.items() if code in codes]


def telling_badges(row: Mapping[str, Any]) -> list[Badge]:
    """For a list: without those that nearly every row would have. The detail shows all."""
    common = (BADGES["no_check"], BADGES["coverage_incomplete"])
    return [badge for badge in badges_of(row) if badge not in common]


def badge_strip(badges: list[Badge], width: int) -> Text:
    """As many badges as fit in `width`, and a count of the rest."""
    words: list[Text] = []
    for number, badge in enumerate(badges, 1):
        room_for_the_rest = 0 if len(words) + 1 == number == len(badges) else 4
        if Text("  ").join([*words, badge.text]).cell_len + room_for_the_rest <= width:
            words.append(badge.text)
    rest = [line((f"+{len(badges) - len(words)}", "muted"))] if len(words) < len(badges) else []
    return Text("  ").join([*words, *rest])


def explained_badges(badges: Iterable[Badge]) -> RenderableType:
    return Group(*(line(badge.text, "  ", (badge.meaning, "muted")) for badge in badges))


def legend(badges: list[Badge]) -> Lines:
    if badges:
        yield line()
    room = max((len(badge.word) for badge in badges), default=0) + 2
    for badge in badges:
        yield line(fitted(badge.text, room), (badge.meaning, "muted"))
