"""Takes one pipeline from its generated files, through a workspace, to pipewhy's answers."""

import itertools
import shutil
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import msgspec

from benchmarks.accuracy import elementary
from benchmarks.accuracy.history import Answer, Capture, Case, History, Suspect
from pipewhy.capture import capture
from pipewhy.investigation import Investigation
from pipewhy.workspace import Workspace

Generator = Callable[[Path], History]


@dataclass(frozen=True)
class Outcome:
    pipeline: str
    tables: int
    workspace: Path
    case: Case
    pipewhy: Answer
    baseline: Answer


def run(generate: Generator, folder: Path, most: int | None, recapture: bool) -> list[Outcome]:
    history, baseline = _generated(generate, folder)
    cases = history.cases if most is None else _some(history.cases, most)
    captures = {each.id: each for each in history.leading_to(cases)}
    if recapture:
        _discard_workspaces(folder)
    _capture_missing(list(captures.values()), folder)
    outcomes = []
    for case in cases:
        workspace = folder / captures[case.checkpoint].workspace
        answer = _ask(workspace, case.checkpoint, history)
        size = len(history.time_columns)
        outcomes.append(
            Outcome(folder.name, size, workspace, case, answer, baseline[case.checkpoint])
        )
    return outcomes


def _generated(generate: Generator, folder: Path) -> tuple[History, dict[str, Answer]]:
    cases, answers = folder / "history.json", folder / "baseline.json"
    if not cases.exists():
        folder.mkdir(parents=True, exist_ok=True)
        _discard_workspaces(folder)
        answers.unlink(missing_ok=True)
        cases.write_bytes(msgspec.json.format(msgspec.json.encode(generate(folder))))
    history = msgspec.json.decode(cases.read_bytes(), type=History)
    if not answers.exists():
        answers.write_bytes(msgspec.json.encode(elementary.answers(history, folder)))
    return history, msgspec.json.decode(answers.read_bytes(), type=dict[str, Answer])


def _some(cases: list[Case], most: int) -> list[Case]:
    """Faults and healthy days in turn."""
    faults = [case for case in cases if case.origins]
    healthy = [case for case in cases if not case.origins]
    mixed = itertools.chain.from_iterable(itertools.zip_longest(faults, healthy))
    return [case for case in mixed if case][:most]


def _discard_workspaces(folder: Path) -> None:
    (folder / "captured.txt").unlink(missing_ok=True)
    for workspace in folder.glob("workspace*"):
        shutil.rmtree(workspace)


def _capture_missing(captures: list[Capture], folder: Path) -> None:
    log = folder / "captured.txt"
    done = set(log.read_text().split()) if log.exists() else set()
    for each in captures:
        if each.id not in done:
            capture(
                Workspace(folder / each.workspace),
                folder / each.tables,
                lineage=[folder / each.lineage],
                checkpoint_id=each.id,
                parent=each.parent,
                at=each.at,
            )
            with log.open("a") as file:
                print(each.id, file=file)


def _ask(workspace: Path, checkpoint: str, history: History) -> Answer:
    result = Investigation.open(workspace).why(after=checkpoint)
    suspects = [
        Suspect(
            history.tables_by_id.get(suspect.id, suspect.id),
            suspect.since,
            str(next(iter(suspect.reasons), "")),
        )
        for suspect in result.suspects
    ]
    return Answer(str(result.verdict), suspects)
