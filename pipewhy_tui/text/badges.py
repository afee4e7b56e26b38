"""Every badge and glyph, with what it means. The detail, the help and the docs all read this."""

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
    "unusual": Badge("▲", "alarm", "It is unusual against its own history."),
    "changed": Badge("●", "changed", "Read both times, and its content differs."),
    "appeared": Badge("+", "changed", "It was absent before, and is there now."),
    "disappeared": Badge("−", "changed", "It was there before, and is absent now."),
    "unchanged": Badge("○", "good", "The same content both times, or absent both times."),
    "incomparable": Badge("≠", "doubt", "Its fingerprints are of different schemes."),
    "unknown": Badge("?", "doubt", "It was not read both times, so it may have changed."),
    "without_table": Badge("◇", "muted", "It has no table to read, so nothing is known."),
}


BADGES = {
    "origin": Badge(
        "UNUSUAL", "alarm", "Nothing above it explains this. That is not proof of cause."
    ),
    "inherited": Badge("INHERITED", "changed", "It is unusual below a table that is unusual too."),
    "slight": Badge("SLIGHT", "muted", "A small deviation, and its inputs look normal."),
    "read_failed": Badge("READ FAILED", "alarm", "Reading it failed, so it may have changed."),
    "added": Badge("ADDED", "good", "It is new in the lineage."),
    "removed": Badge("REMOVED", "alarm", "It has left the lineage, and is shown as it was."),
    "rewired": Badge("REWIRED", "changed", "It reads from other artifacts than before."),
    "code": Badge("SQL", "changed", "Its SQL changed. An export says so, and no fingerprint."),
    "failed": Badge("RUN FAILED", "alarm", "An export says that a run which writes it failed."),
    "skipped": Badge("SKIPPED", "changed", "An export says that its run was skipped."),
    "stale": Badge("STALE", "changed", "Its freshness check did not pass."),
    "test": Badge("TEST", "changed", "One of its tests failed or warned."),
    "sign": Badge("SIGN", "changed", "An export shows another sign, such as a row count."),
    "not_observed": Badge(
        "NOT OBSERVED", "doubt", "One of the two checkpoints has no observation of it."
    ),
    "without_table": Badge(
        "NO TABLE", "muted", "A dashboard or an ephemeral model has nothing to read."
    ),
    "check_failed": Badge("CHECK ✗", "alarm", "A check on one of its edges failed: c shows why."),
    "schemes_differ": Badge(
        "OTHER SCHEME",
        "doubt",
        "It was fingerprinted in two ways, as CSV and then as Parquet for one, and they "
        "cannot be compared.",
    ),
    "schema_changed": Badge("SCHEMA", "changed", "Its columns or their types differ."),
    "not_in_graph": Badge(
        "NOT IN GRAPH", "doubt", "No export declares it, so what it reads and feeds is unknown."
    ),
    "ancestor_unobserved": Badge(
        "BLIND UPSTREAM",
        "doubt",
        "Something above it was not observed, and the change may have begun there.",
    ),
    "ancestor_without_table": Badge(
        "VIA EPHEMERAL", "muted", "All above it was read, except a model that has no table."
    ),
    "check_inconclusive": Badge(
        "CHECK ?", "doubt", "A check on one of its edges could neither pass nor fail."
    ),
    "check_passed": Badge(
        "CHECK ✓", "good", "Its checked edges are faithful, which says nothing of their source."
    ),
    "no_check": Badge(
        "NO CHECK", "muted", "No copy or transform check says whether the change is right."
    ),
    "coverage_incomplete": Badge(
        "GRAPH GAPS", "muted", "The graph is not known to be complete, so it may have other inputs."
    ),
}


TIMING = {
    "distinct": Badge(
        "DISTINCT", "good", "Its window meets no other, so it has one rank among the known changes."
    ),
    "tied": Badge("TIED", "changed", "Others have the very same window. Nothing orders them."),
    "overlapping": Badge(
        "OVERLAPS", "changed", "Its window meets another, so either may have been first."
    ),
    "unknown_clock": Badge(
        "UNKNOWN CLOCK", "doubt", "Its times have no zone or are on two clocks, so it is unranked."
    ),
    "no_window": Badge(
        "NO WINDOW", "doubt", "Its observations lack times that go forward, so it is unranked."
    ),
}


MARKS = {
    "shared": Badge("↗ shared", "muted", "Also reached another way, and unfolded there."),
    "inferred": Badge(
        "~ inferred", "muted", "One run read the one and wrote the other, and nothing says more."
    ),
    "cycle": Badge("↺ cycle", "doubt", "This edge closes a cycle."),
}


ROLES = {
    "direct": Badge("direct", "accent", "The value is computed from that column."),
    "indirect": Badge(
        "indirect", "muted", "That column decides which rows there are, or picks a CASE's branch."
    ),
    "unknown": Badge("unknown", "doubt", "That column may matter, and nothing says if it does."),
}


OUTCOMES = {
    "pass": Badge("✓ pass", "good", "The evidence shows that the edge does what it declares."),
    "fail": Badge(
        "✗ fail", "alarm", "The evidence shows that the edge does not do what it declares."
    ),
    "unknown": Badge("? unknown", "doubt", "The evidence is too weak to say."),
    "unavailable": Badge("? unavailable", "doubt", "What the check needs was not kept."),
    "unsupported": Badge("? unsupported", "doubt", "The check cannot judge such values exactly."),
}


ASSIGNMENTS = {
    "new": Badge("NEW", "alarm", "It opened an incident, anchored at the start of its window."),
    "recurrence": Badge("RECURRENCE", "changed", "It lies within the policy's span of the anchor."),
    "repeat": Badge("REPEAT", "muted", "It was registered already, and nothing was added."),
    "late": Badge("LATE", "doubt", "It starts before the anchor, so it is an incident of its own."),
    "untimed": Badge("UNTIMED", "doubt", "It has no window on a known clock, and stands alone."),
}


LEGEND = {
    "Glyphs": STATUS,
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
        return STATUS["unusual"]._replace(style=BADGES[row["role"]].style)
    status = row.get("status") or row["observed"]
    return STATUS["without_table" if status == "unknown" and not row["has_table"] else status]


def badges_of(row: Mapping[str, Any]) -> list[Badge]:
    """A comparison row's badges, the gravest first."""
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
    signs = set(row["signs"] or ())
    codes |= signs | ({"sign"} if row["group"] == "signs" and not signs & BADGES.keys() else set())
    # Such a row is there for its signs, and its glyph says that it was not observed.
    codes -= {"not_observed"} if row["group"] in METADATA_GROUPS else set()
    return [badge for code, badge in BADGES.items() if code in codes]


def badge_strip(badges: list[Badge], width: int) -> Text:
    """As many as fit, and the number of the rest."""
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
