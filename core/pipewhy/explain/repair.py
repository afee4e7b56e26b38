"""The commands that rebuild what a fault has reached, in order. They are printed and never run."""

import json
import shlex
from collections.abc import Mapping
from datetime import date, timedelta
from graphlib import CycleError, TopologicalSorter
from typing import Literal, TypeAlias

import msgspec

from pipewhy.explain.explanation import Explanation

#: `build` is an ordinary run. `by_hand` is for a model whose config forbids a full refresh.
How: TypeAlias = Literal["build", "full_refresh", "backfill", "snapshot", "by_hand"]
Mend: TypeAlias = Literal["source", "code", "load", "run"]

#: Beyond so many names, a command selects everything below the origin instead.
_MOST_NAMED = 12
#: No YAML value can start with @, so dbt refuses the command until this is replaced.
_FILL_IN = "@FILL_IN"


class Rebuild(msgspec.Struct, frozen=True):
    id: str
    label: str
    how: How


class Repair(msgspec.Struct, frozen=True):
    #: What a person must put right first: a source's rows, the SQL, a missed load or a failed run.
    mend: Mend | None
    #: Parents come before their children.
    rebuild: tuple[Rebuild, ...]
    #: For a shell in the dbt project. None is known without dbt.
    commands: tuple[str, ...]
    #: The variables for which the commands have `_FILL_IN` in place of a value.
    to_fill_in: tuple[str, ...] = ()
    #: The origin's time column, with the first and the last day of its wrong rows in that column.
    dated: tuple[str, str, str] | None = None
    #: The first and the last day to rebuild in the models, which mostly go by the events' time.
    days: tuple[str, str] | None = None


def repair_of(found: Explanation) -> Repair:
    origin, lineage = found.suspects[0], found.lineage
    kinds = {each.kind for each in origin.findings}
    is_source = not lineage.neighbours(origin.id, "reverse")
    # What only lacks its latest load catches up at its next run.
    is_behind = kinds <= {"stale", "run", "absent"} or "run" in kinds
    mend: Mend | None = "code" if found.code_change else "run" if "run" in kinds else None
    if is_source and not mend:
        mend = "load" if is_behind else "source"
    # An edit may have changed more columns than were seen to move.
    below = found.exposed if mend == "code" else found.exposed.drop_nulls("role")
    ids = {origin.id, *below["id"]}
    parents = {name: ids & {*lineage.neighbours(name, "reverse")} for name in sorted(ids)}
    try:
        order = list(TopologicalSorter({n: sorted(p) for n, p in parents.items()}).static_order())
    except CycleError:
        order = list(parents)
    increments = lineage.facts("increments").rows_by_key("id", unique=True)
    steps, names = [], {}
    for name in order:
        artifact = lineage.artifact(name) or {}
        is_built = artifact.get("kind") == "seed" or not (name == origin.id and is_source)
        if artifact.get("has_table") and (is_built or artifact.get("kind") == "model"):
            strategy, is_protected = increments.get(name, (None, False))
            how: How = "build"
            if "snapshot" in (artifact["kind"], artifact["materialized"]):
                how = "snapshot"
            elif artifact["materialized"] == "incremental" and not is_behind:
                how = "by_hand" if is_protected else "full_refresh"
                how = "backfill" if strategy == "microbatch" and found.days else how
            steps.append(Rebuild(name, lineage.label(name), how))
            if artifact["kind"] in ("model", "seed", "snapshot"):
                names[name] = artifact["name"] or name
    has_dbt = lineage.facts("build").height > 0
    stages = _stages(order, parents, {each.id: each.how for each in steps if each.id in names})
    is_all = len(stages) == 1 and below.height == found.exposed.height
    days, variables = _days(found), _variables(found) if has_dbt and stages else {}
    shared = _shared_flags(found, variables, is_staged=len(stages) > 1)
    commands = [
        shlex.join([*_build(found, how, [names[each] for each in ids], is_all, days), *shared])
        for how, ids in stages
        if has_dbt
    ]
    to_fill_in = tuple(name for name, value in variables.items() if value == _FILL_IN)
    column = found.table.time_column if found.table and origin.seen_in == origin.id else None
    dated = (column, *found.dated) if column and found.dated else None
    return Repair(mend, tuple(steps), tuple(commands), to_fill_in, dated, days)


def _days(found: Explanation) -> tuple[str, str] | None:
    """A load also holds late events, of days before those that `why` names."""
    if not (found.days and found.dated):
        return None
    late = found.diagnosis.happened(found.suspects[0].seen_in, found.dated[0], earliest=True)
    return min(late[1], found.days[0]) if late else found.days[0], found.days[1]


def _variables(found: Explanation) -> dict[str, str]:
    """The last run's `--vars` as JSON. Without them, dbt would quietly build with the defaults."""
    names = {*found.lineage.facts("given_variables")["id"]}
    # One that changed as the fault began may be its cause, or only the date of the run.
    changed = {each.name for each in found.code_change.variables} if found.code_change else set()
    if changed:
        good = found.diagnosis.lineage_at(found.diagnosis.path.index(found.suspects[0].last_good))
        names |= changed & {*good.facts("given_variables")["id"]}
    stored = found.lineage.facts("variables").iter_rows()
    known = {name: value for name, value in stored if name not in changed and "***" not in value}
    return {name: known.get(name, _FILL_IN) for name in sorted(names)}


def _stages(
    order: list[str], parents: Mapping[str, set[str]], hows: Mapping[str, How]
) -> list[tuple[How, list[str]]]:
    """As few commands as keep the order. A snapshot is never in one that has `--full-refresh`."""
    stages: list[tuple[How, list[str]]] = []
    stage_of: dict[str, int] = {}
    for name in order:
        number = max((stage_of.get(each, 0) for each in parents[name]), default=0)
        if (how := hows.get(name)) is not None:
            how = "snapshot" if how == "by_hand" else how
            while number < len(stages) and not _go_together(how, stages[number][0]):
                number += 1
            if number == len(stages):
                stages.append((how, []))
            kept, members = stages[number]
            stages[number] = (how if kept == "build" else kept, [*members, name])
        stage_of[name] = number
    return stages


def _go_together(first: How, second: How) -> bool:
    return first == second or ("build" in (first, second) and "backfill" not in (first, second))


def _build(
    found: Explanation, how: How, names: list[str], is_all: bool, days: tuple[str, str] | None
) -> list[str]:
    origin = found.lineage.artifact(found.suspects[0].id) or {}
    if is_all and len(names) > _MOST_NAMED and origin.get("name"):
        names = [f"{'source:' * (origin['kind'] == 'source')}{origin['name']}+"]
    words = ["dbt", "build", "--select", *names, *["--full-refresh"] * (how == "full_refresh")]
    if how == "backfill" and days:
        end = date.fromisoformat(days[1]) + timedelta(1)
        words += ["--event-time-start", days[0], "--event-time-end", str(end)]
    return words


def _shared_flags(
    found: Explanation, variables: Mapping[str, str], *, is_staged: bool
) -> list[str]:
    # A test of two models would fail while only one of them is rebuilt.
    words = ["--indirect-selection", "cautious"] * is_staged
    if target := found.diagnosis.provenance(found.diagnosis.last).target:
        words += ["--target", target]
    if pairs := [f"{json.dumps(name)}: {value}" for name, value in variables.items()]:
        words += ["--vars", "{" + ", ".join(pairs) + "}"]
    return words
