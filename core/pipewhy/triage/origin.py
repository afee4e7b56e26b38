"""Tells an origin from what merely inherited its fault."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache
from typing import Literal, TypeAlias

from pipewhy.lineage import LineageIndex, LineageTree
from pipewhy.triage.finding import HINT, UNUSUAL, Finding
from pipewhy.triage.history import ENOUGH_STEPS, Step

Answer: TypeAlias = Literal["suspect", "ambiguous", "nothing_unusual", "insufficient_evidence"]

#: How findings in one table can reach findings in another: `direct`, `indirect`, `unknown`, or
#: None for not at all.
ColumnDependencies: TypeAlias = Callable[
    [str, Sequence[Finding], str, Sequence[Finding]], str | None
]

#: A second origin this strong, or half as strong as the first, makes the verdict ambiguous.
_SERIOUS = 1.6


@dataclass(frozen=True)
class Circumstances:
    """What is known of an artifact, apart from its profiles."""

    has_table: bool = True
    columns: Collection[str] = ()
    #: The places on the path where its code changed; None where no export shows its code.
    code_changes: Collection[int] | None = None
    #: It keeps rows from run to run, so it can go wrong with unchanged code and usual inputs.
    stateful: bool = False
    run_failed: bool = False
    #: A check shows it to be a faithful copy of a parent.
    faithful: bool = False


@dataclass(frozen=True)
class Suspect:
    """`since` is a place on the path. `findings` are its own, or else those of `seen_in`."""

    id: str
    since: int
    findings: tuple[Finding, ...]
    seen_in: str
    #: Why it could have begun here: `source`, `code`, `run`, `parent`, `stateful`, or `unread`.
    grounds: tuple[str, ...]
    inherited: tuple[str, ...]
    #: The tables that it reads, and that could not be cleared.
    uncleared: tuple[str, ...]
    weight: float


@dataclass(frozen=True)
class Verdict:
    verdict: Answer
    suspects: tuple[Suspect, ...] = ()
    #: How many more captures it needs before it can say that nothing is unusual.
    captures_needed: int = 0
    #: Unusual, but too slightly for a table that only follows from usual inputs.
    slight: tuple[str, ...] = field(default=())


def find_origin(
    index: LineageIndex,
    steps: Mapping[str, Step],
    circumstances: Mapping[str, Circumstances],
    place: int,
    feeds: ColumnDependencies = lambda *_: "unknown",
) -> Verdict:
    """`steps` has the step to judge for each table that was read, and `place` ends the path."""
    return _Search(index, steps, circumstances, place, feeds).verdict()


class _Search:
    def __init__(
        self,
        index: LineageIndex,
        steps: Mapping[str, Step],
        circumstances: Mapping[str, Circumstances],
        place: int,
        feeds: ColumnDependencies,
    ) -> None:
        self._index, self._steps, self._known = index, steps, circumstances
        self._place, self._feeds = place, feeds
        self._tree = cache(lambda name: LineageTree(index, name, "reverse"))
        self._above = cache(self._ancestors)

    def verdict(self) -> Verdict:
        unusual = {name for name in self._steps if self._strength(name) >= UNUSUAL}
        roots = [
            name for name in unusual if not any(self._explains(other, name) for other in unusual)
        ]
        suspects: dict[str, Suspect] = {}
        for name in sorted(roots):
            found = self._suspect(name, unusual)
            if found.weight >= UNUSUAL and found.weight > getattr(
                suspects.get(found.id), "weight", 0
            ):
                suspects[found.id] = found
        ranked = sorted(suspects.values(), key=lambda each: (-each.weight, each.since, each.id))
        blamed = {name for each in ranked for name in (each.id, each.seen_in, *each.inherited)}
        slight = tuple(sorted(unusual - blamed))
        if not ranked:
            baselines = sorted(step.baseline for step in self._steps.values())
            needed = (
                max(0, ENOUGH_STEPS - baselines[len(baselines) // 2]) if baselines else ENOUGH_STEPS
            )
            return Verdict(
                "insufficient_evidence" if needed else "nothing_unusual", (), needed, slight
            )
        first = ranked[0]
        rivals = [each for each in ranked[1:] if each.weight >= min(_SERIOUS, first.weight / 2)]
        unread = [
            Suspect(name, first.since, first.findings, first.seen_in, ("unread",), (), (), 0)
            for name in first.uncleared
        ]
        return Verdict(
            "ambiguous" if rivals or unread else "suspect", (*ranked, *unread), 0, slight
        )

    def _suspect(self, seen_in: str, unusual: Collection[str]) -> Suspect:
        since = self._since(seen_in)
        name = self._further_up(seen_in, since)
        grounds = self._own_grounds(name, since)
        findings = self._findings(name) or self._findings(seen_in)
        weight = max(self._strength(name), self._strength(seen_in))
        known = self._known[name]
        if not self._above(name):
            grounds = ("source", *grounds)
        elif not grounds and known.stateful:
            grounds = ("stateful",)
        uncleared = () if set(grounds) - {"stateful"} else tuple(sorted(self._unread_inputs(name)))
        # Unchanged code over usual inputs rarely starts a fault, so it takes more to say so.
        if not (grounds or uncleared or findings[0].invariant):
            weight /= 1.35 if known.code_changes is None else 1.8
        if name != seen_in and "code" not in grounds and findings[0].kind != "first change":
            weight = min(weight, max(self._strength(name) * 1.5, weight / 1.35))
        others = (other for other in unusual if other != name and name in self._above(other))
        below = tuple(
            sorted(other for other in others if other == seen_in or self._way(name, other))
        )
        shown_in = name if self._findings(name) else seen_in
        return Suspect(name, since, findings, shown_in, grounds, below, uncleared, weight)

    def _further_up(self, name: str, since: int) -> str:
        """An ancestor whose code changed then, or the furthest that hints at the same fault."""
        grounds = set(self._own_grounds(name))
        above = {other for other in self._above(name) if self._strength(other) < UNUSUAL}
        edited = [
            other for other in above if any(f.kind == "first change" for f in self._findings(other))
        ]
        # No change above a table makes it stand still.
        edited = [] if self._findings(name)[0].kind == "stale" else edited
        if grounds & {"code", "run"} or (grounds and not edited):
            return name
        rewritten = [other for other in above if since in (self._known[other].code_changes or ())]
        hinting = [
            other for other in above if self._strength(other) >= HINT and self._alike(other, name)
        ]
        telling = [
            other for other in rewritten if other in hinting or not self._known[other].has_table
        ]
        hinting = [other for other in hinting if self._findings(other)[0].kind != "first change"]
        if self._known[name].faithful:
            hinting += self._parents(name)
        for choices in (telling, edited, hinting, rewritten):
            if choices:
                return min(
                    choices,
                    key=lambda other: (
                        len(self._above(other) & set(choices)),
                        -self._strength(other),
                        other,
                    ),
                )
        return name

    def _explains(self, other: str, name: str) -> bool:
        if (
            other == name
            or other not in self._above(name)
            or self._since(other) > self._since(name)
        ):
            return False
        if name in self._above(other) and self._since(other) == self._since(name):
            return False
        if not self._way(other, name):
            return False
        grounds, alike = set(self._own_grounds(name)), self._alike(other, name)
        theirs, own = self._strength(other), self._strength(name)
        joins = len(self._parents(name)) > 1
        if grounds == {"code", "parent"} and joins and theirs >= 2 * _SERIOUS:
            return True
        if grounds & {"code", "run"}:
            return alike and grounds == {"code"} and own < 2 * theirs
        # Whatever is wrong on one side of a join unsettles it against the other side.
        if grounds and joins and own < (4 if alike else 2.5) * theirs:
            return True
        # One mild false alarm upstream must not hide a plain fault further down.
        if grounds:
            return theirs >= 2 * _SERIOUS or own < (2 if alike else 0.8) * theirs
        return alike or theirs >= _SERIOUS or own < 1.2 * theirs

    def _alike(self, other: str, name: str) -> bool:
        """Whether what is odd in `other` could be what is odd in `name`, further down."""
        theirs, own = self._findings(other), self._leading(name)
        if (way := self._way(other, name)) in (None, "direct"):
            return way == "direct"
        if {each.column for each in theirs} & {each.column for each in own} - {None}:
            return True
        # A column that the ancestor has too, and that is usual there, did not come from there.
        foreign = [each for each in own if each.column not in self._known[other].columns]
        families = {each.family for each in theirs[:2]}
        if families & {"rows", "history"}:
            return bool(foreign) or bool(families & {each.family for each in own})
        return bool(families & {each.family for each in foreign}) or (
            "dates" in families and bool(foreign)
        )

    def _own_grounds(self, name: str, since: int | None = None) -> tuple[str, ...]:
        known, since = self._known[name], self._since(name) if since is None else since
        inlined = any(
            since in (self._known[each].code_changes or ()) for each in self._without_table(name)
        )
        against_parent = any(
            (each.parent or each.family == "check") and each.strength >= UNUSUAL
            for each in self._findings(name)
        )
        holds = {
            "code": since in (known.code_changes or ()),
            "run": known.run_failed,
            "parent": against_parent and not inlined,
        }
        return tuple(ground for ground, held in holds.items() if held)

    def _findings(self, name: str) -> tuple[Finding, ...]:
        return self._steps[name].findings if name in self._steps else ()

    def _leading(self, name: str) -> list[Finding]:
        findings = self._findings(name)
        return [each for each in findings if each.strength >= findings[0].strength / 2]

    def _way(self, other: str, name: str) -> str | None:
        """How anything odd in `other` can reach what is oddest in `name`."""
        causes = self._findings(other)
        return self._feeds(other, causes, name, self._leading(name)) if causes else "unknown"

    def _strength(self, name: str) -> float:
        strength = max((each.strength for each in self._findings(name)), default=0.0)
        # A change of code makes a slight change of data worth hearing.
        return (
            strength * 1.4
            if self._since(name) in (self._known[name].code_changes or ())
            else strength
        )

    def _since(self, name: str) -> int:
        since = self._steps[name].since if name in self._steps else None
        return self._place if since is None else since

    def _ancestors(self, name: str) -> frozenset[str]:
        declared = name in self._index.graph.artifacts
        return frozenset(self._tree(name).members() if declared else ()).intersection(self._known)

    def _parents(self, name: str) -> list[str]:
        if name not in self._index.graph.artifacts:
            return []
        return [
            each
            for each in self._tree(name).children(name)["id"]
            if each != name and each in self._known
        ]

    def _without_table(self, name: str) -> list[str]:
        """The models whose SQL is part of this one's."""
        found = [name]
        for each in found:
            found += [
                p for p in self._parents(each) if not self._known[p].has_table and p not in found
            ]
        return found[1:]

    def _unread_inputs(self, name: str) -> Iterator[str]:
        inputs = {p for each in (name, *self._without_table(name)) for p in self._parents(each)}
        return (p for p in inputs if self._known[p].has_table and p not in self._steps)
