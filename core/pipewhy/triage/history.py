"""One table along a path of checkpoints: each step, what is unusual now, and since when."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from pipewhy.content.profiling import Profile
from pipewhy.triage.finding import HINT, UNUSUAL, Finding
from pipewhy.triage.series import Series, Trial
from pipewhy.triage.signals import Signal, signals_for
from pipewhy.triage.surprise import WEEK

#: With fewer usual steps nothing is judged, and with fewer than the next nothing is cleared.
FEWEST_STEPS, ENOUGH_STEPS = 2, 4
#: Damage that stays in a table, with no new damage, is reported for this many steps.
_DAMAGE_LASTS = 7
_GROSS = 2.0
#: Only damage this gross is followed once its step has passed.
_LASTING = 3.0
#: What was wrong a step ago needs less to be taken as still wrong.
_STILL = 0.7


@dataclass(frozen=True)
class TableHistory:
    """One entry for each checkpoint of the path. A profile is None where it was not read."""

    profiles: Sequence[Profile | None]
    #: Each checkpoint's place in time, in units of the usual gap between them.
    clock: Sequence[float]
    #: Where a capture listed the tables, and this one was not among them.
    absent: Collection[int] = ()
    #: Where someone accepted its change, and where they accepted an ancestor's.
    accepted: Collection[int] = ()
    accepted_above: Collection[int] = ()
    ignore: Collection[str] = ()

    @cached_property
    def series(self) -> Series:
        steps = [step for step, each in enumerate(self.profiles) if each]
        return Series(
            [each for each in self.profiles if each], [self.clock[n] for n in steps], steps
        )


@dataclass(frozen=True)
class Step:
    """`change` is `unchanged`, `appended`, `restated`, `replaced`, `shrunk` or `other schema`."""

    change: str
    findings: tuple[Finding, ...] = ()
    #: The place on the path where this spell of unusual steps began; None for a usual step.
    since: int | None = None
    #: How many usual steps it was judged against.
    baseline: int = 0

    @property
    def strength(self) -> float:
        return self.findings[0].strength if self.findings else 0.0


@dataclass(frozen=True)
class Assessment:
    """`steps` is by place on the path. The first checkpoint has none, nor has an unread one."""

    steps: Mapping[int, Step] = field(default_factory=dict)
    #: Its baseline is new because someone accepted a change, and not because it is young.
    restarted: bool = False


def assess(history: TableHistory, parents: Mapping[str, TableHistory] | None = None) -> Assessment:
    """Judge each step against the usual ones before it. An unusual step joins no baseline."""
    series = history.series
    if not series.profiles:
        return Assessment()
    above = {label: each.series for label, each in (parents or {}).items()}
    with np.errstate(all="ignore"):
        # No signal has anything to say of a table that never moved.
        moved = any(each != series.profiles[0] for each in series.profiles)
        scan = _Scan(series, signals_for(series, above, history.ignore) if moved else [])
        steps = {}
        for now, place in enumerate(series.steps[1:], 1):
            steps[place] = scan.step(now)
            if scan.onset and (place in history.accepted or place in history.accepted_above):
                scan.restart(now)
                since = steps[place].since or place
                steps |= {at: Step(step.change) for at, step in steps.items() if at >= since}
    last = series.steps[-1]
    if len(series.steps) > FEWEST_STEPS and not set(history.absent) & set(history.accepted):
        gone = Finding(
            "absent", "schema", None, 5, "The table is missing from this capture.", invariant=True
        )
        missing = sorted(place for place in history.absent if place > last)[:_DAMAGE_LASTS]
        steps |= {place: Step("absent", (gone,), missing[0], len(scan.usual)) for place in missing}
    return Assessment(steps, scan.restarted)


class _Scan:
    def __init__(self, series: Series, signals: Sequence[Signal]) -> None:
        self._series, self._signals = series, signals
        self.usual: list[int] = []
        self.onset: int | None = None
        self.restarted = False
        self._open: tuple[Finding, ...] = ()
        self._seen: dict[int, tuple[Finding, ...]] = {}
        self._last_damage = 0
        #: A step that is kept out of the baseline until the next one shows what it was.
        self._doubtful: int | None = None
        #: Until a new baseline has grown, the former one judges all but what was accepted.
        self._former: list[int] = []
        self._waived: set[tuple[str | None, str]] = set()

    def step(self, now: int) -> Step:
        series = self._series
        change = _change(series, now)
        baseline = max(len(self.usual), len(self._former))
        findings = self._findings(now - 1, now)
        findings = self._with_earlier_hint(now, findings)
        unusual = bool(findings) and findings[0].strength >= UNUSUAL
        if self.onset is not None:
            findings, unusual = self._in_a_spell(now, findings)
            if not unusual:
                self._end_spell(now)
        elif unusual and baseline < ENOUGH_STEPS and findings[0].strength < _LASTING:
            # So short a baseline must keep learning, or one early alarm would never end.
            self.usual.append(now)
            return Step(change, findings, series.steps[now], baseline)
        elif unusual:
            self.onset = self._last_damage = now
        elif baseline >= WEEK - 1 and _hints(findings):
            self._doubtful = now
        elif series.span(now - 1, now) >= 0.5:
            self.usual.append(now)
        self._open = self._seen[now] = findings
        return Step(
            change,
            findings,
            None if self.onset is None else series.steps[self._began(now)],
            baseline,
        )

    def restart(self, now: int) -> None:
        """The step that made the change belongs to neither the old baseline nor the new."""
        spell = range(self.onset or now, now + 1)
        self._waived = {(f.column, f.family) for step in spell for f in self._seen.get(step, ())}
        self._former = self.usual
        self.usual = list(range((self.onset or now) + 1, now + 1))
        self.onset, self.restarted = None, True

    def _with_earlier_hint(self, now: int, findings: tuple[Finding, ...]) -> tuple[Finding, ...]:
        """The same hint at two steps running is unusual, and began at the first."""
        doubtful, self._doubtful = self._doubtful, None
        if doubtful is None:
            return findings
        if not (again := _hints(self._open) & _hints(findings)):
            self.usual.append(doubtful)
            return findings
        self.onset = self._last_damage = doubtful
        self._open = tuple(
            replace(each, strength=UNUSUAL) for each in self._open if each.subject in again
        )
        return findings

    def _end_spell(self, now: int) -> None:
        """A mild spell that passed by itself was a first weekend or the like, and is usual now."""
        spell = range(self.onset or now, now)
        findings = [each for step in spell for each in self._seen[step] if each.strength >= UNUSUAL]
        mild = all(
            each.strength < _GROSS and (each.kind == "volume" or not each.invariant)
            for each in findings
        )
        if mild and self._quiet(now):
            self.usual += [*spell, now]
        self.onset = None

    def _quiet(self, now: int) -> bool:
        return all(each.strength < _GROSS for each in self._findings(now - 1, now))

    def _began(self, now: int) -> int:
        """Where the strongest finding began, which an earlier, unrelated alarm must not move."""
        first = self._seen[now][0]
        leading = [
            each for each in self._seen[now] if each.strength >= max(UNUSUAL, first.strength / 2)
        ]
        about = {each.column or each.family for each in leading}
        while now > (self.onset or now) and any(
            (each.column or each.family) in about and each.strength >= first.strength / 5
            for each in self._seen.get(now - 1, ())
        ):
            now -= 1
        return now

    def _in_a_spell(self, now: int, fresh: tuple[Finding, ...]) -> tuple[tuple[Finding, ...], bool]:
        """The spell goes on while the step is unusual, or the damage is still in the table."""
        assert self.onset is not None
        overall = self._findings(self.onset - 1, now)
        known = {each.subject: each for each in self._open if each.strength >= UNUSUAL}
        # A step that mends the table is itself unusual, and only the whole stretch shows the cure.
        if not any(each.strength >= _STILL for each in overall) and not any(
            each.family == "dates" for each in fresh
        ):
            return (), False
        going_on = tuple(
            replace(each, strength=max(each.strength, UNUSUAL))
            if each.subject in known and each.strength >= _STILL
            else each
            for each in fresh
        )
        damage = tuple(
            replace(
                each,
                strength=max(each.strength, UNUSUAL),
                sentence=each.sentence
                if each.invariant
                else f"Over {now - self.onset + 1} steps: {each.sentence}",
            )
            for each in overall
            if each.strength >= _STILL
            and each.subject in known
            and (
                (each.invariant and each.kind != "volume")
                or (self._peak(each) >= _LASTING and each.strength >= UNUSUAL)
            )
        )
        if going_on and max(each.strength for each in going_on) >= UNUSUAL:
            new = [each for each in going_on if not each.invariant or each.kind == "stale"]
            if any(each.strength >= UNUSUAL for each in new):
                self._last_damage = now
            subjects = {each.subject for each in going_on}
            findings = _ordered(
                [*going_on, *(each for each in damage if each.subject not in subjects)]
            )
        else:
            findings = damage
        if findings and now - self._last_damage >= _DAMAGE_LASTS:
            self.restart(now)
            return (), False
        return findings or fresh, bool(findings)

    def _peak(self, finding: Finding) -> float:
        spell = (self._seen[step] for step in range(self.onset or 0, max(self._seen) + 1))
        return max(
            (each.strength for found in spell for each in found if each.subject == finding.subject),
            default=0,
        )

    def _findings(self, start: int, now: int) -> tuple[Finding, ...]:
        good = now - 1 if self.onset is None else self.onset - 1
        found = self._against(Trial(start, now, good, np.array(self.usual)))
        if self._former and len(self.usual) < ENOUGH_STEPS:
            families = {family for column, family in self._waived if column is None}
            found += [
                each
                for each in self._against(Trial(start, now, good, np.array(self._former)))
                if (each.column, each.family) not in self._waived
                and not families & {"rows", "history", each.family}
            ]
        return _ordered(found)

    def _against(self, trial: Trial) -> list[Finding]:
        """On a short history only what is gross, or broke an invariant, may speak."""
        steps = len(trial.usual)
        if steps < FEWEST_STEPS:
            return []
        found = [each for signal in self._signals for each in signal.judge(trial)]
        if steps < ENOUGH_STEPS:
            found = [
                each if each.invariant else replace(each, strength=each.strength / 1.5)
                for each in found
            ]
        return [each for each in found if each.strength >= HINT]


def _hints(findings: Sequence[Finding]) -> set[object]:
    """Not of volume, since both days of a weekend would give one."""
    return {each.subject for each in findings if each.strength >= _STILL and each.kind != "volume"}


def _ordered(findings: Sequence[Finding]) -> tuple[Finding, ...]:
    best: dict[object, Finding] = {}
    for each in sorted(findings, key=lambda each: (-each.strength, each.kind, each.sentence)):
        best.setdefault(each.subject, each)
    return tuple(best.values())


def _change(series: Series, now: int) -> str:
    old, new = series.profiles[now - 1], series.profiles[now]
    if old.columns.keys() != new.columns.keys():
        return "other schema"
    if old.rows == new.rows and all(
        old.columns[n].digest == c.digest for n, c in new.columns.items()
    ):
        return "unchanged"
    kept = []
    for found in filter(None, (series.moves(axis, now - 1, now) for axis in series.axes[now])):
        lost = -found.row_change.clip(None, 0).sum()
        edited = any(each.any() for each in found.edited.values())
        kept.append((lost > 0.9 * old.rows, bool(lost or edited)))
    if kept and all(replaced for replaced, _ in kept):
        return "replaced"
    if new.rows < old.rows:
        return "shrunk"
    if not kept and new.rows > old.rows:
        return "grown"
    return "appended" if new.rows > old.rows and not any(moved for _, moved in kept) else "restated"
