"""One seeded history of a pipeline: its healthy days, and faulty ones that fork from them."""

import json
import shutil
from dataclasses import asdict, dataclass, replace
from datetime import datetime, time, timedelta
from pathlib import Path
from random import Random

import polars as pl

from pipewhy.capture import capture
from pipewhy.content import fingerprint
from pipewhy.explain import Diagnosis
from pipewhy.explain.column_dependencies import ColumnDependencies
from pipewhy.graph import Config, PipelineGraph
from pipewhy.graph.applied_config import AppliedConfig
from pipewhy.graph.columns import ColumnGraph, walk
from pipewhy.investigation import Investigation
from pipewhy.triage import Verdict
from pipewhy.workspace import Workspace

from . import baselines, flights, held_out, two_faults
from .billing_and_advertising import advertising, billing
from .faults import KINDS, Fault, run_with
from .pipeline import Pipeline, Tables
from .retail_and_metering import metering, retail
from .scores import TWO_FAULTS

PIPELINES = {
    "development": {
        "retail": retail,
        "metering": metering,
        "billing": billing,
        "advertising": advertising,
        "flights, January to June": flights.first_half,
        "flights, July to December": flights.second_half,
    },
    "held-out": {"parcels": held_out.parcels, "clinic": held_out.clinic, "CDNOW": held_out.cdnow},
}
DAYS = 22
#: A day's number is also how many checkpoints came before it.
HEALTHY_DAYS = (7, 8, 14, 18)
ONSETS = (7, 7, 14, 17)
FAULTS_A_SEED, PAIRS_A_SEED = 7, 3


@dataclass(frozen=True)
class Case:
    checkpoint: str
    history: int
    kind: str = "healthy"
    gross: bool | None = None
    origin: str | None = None
    since: str | None = None
    #: The table and the column that the question is about.
    asked: tuple[str, str] | None = None


def record(pipeline: Pipeline, seed: int, folder: Path) -> list[Case]:
    random, workspace = Random(seed), Workspace(folder / ".pipewhy")
    # Harmless edits of the SQL, which stay from their day on.
    edits = {
        day: random.choice(list(pipeline.models)) for day in range(DAYS) if random.random() < 0.1
    }

    def keep(
        name: str,
        parent: str | None,
        day: int,
        tables: Tables,
        code: dict[str, str],
        shown: Pipeline = pipeline,
    ) -> None:
        shutil.rmtree(folder / "tables", ignore_errors=True)
        (folder / "tables").mkdir(parents=True)
        for model in (model for when, model in edits.items() if when <= day):
            code = code | {model: code.get(model, pipeline.models[model]) + " -- tidied"}
        lineage = shown.write(folder / "tables", day, tables, code)
        at = datetime.combine(pipeline.today(day), time(3, random.randrange(40))) + timedelta(1)
        capture(
            workspace,
            folder / "tables",
            lineage=[lineage],
            checkpoint_id=name,
            parent=parent,
            at=at,
        )

    for day in range(max(HEALTHY_DAYS) + 1):
        keep(str(day), str(day - 1) if day else None, day, pipeline.run(day), {})
    cases = [Case(str(day), day) for day in HEALTHY_DAYS]
    for number in range(FAULTS_A_SEED):
        fault = _a_fault(pipeline, random, seed * FAULTS_A_SEED + number)
        parent = str(fault.onset - 1)
        for day in range(fault.onset, fault.onset + random.choice((1, 1, 1, 2, 3, 4))):
            keep(f"{number}-{day}", parent, day, *run_with([fault], pipeline, day))
            parent = f"{number}-{day}"
        cases.append(
            Case(
                parent, fault.onset, fault.kind, fault.gross, fault.table, f"{number}-{fault.onset}"
            )
        )
    shown = two_faults.with_sql(pipeline)
    for number in range(PAIRS_A_SEED):
        day = random.choice(ONSETS)
        if found := two_faults.a_pair(pipeline, random, day):
            keep(
                name := f"pair-{number}",
                str(day - 1),
                day,
                *run_with(found[0], pipeline, day),
                shown,
            )
            first = found[0][0]
            cases.append(Case(name, day, TWO_FAULTS, first.gross, first.table, name, found[1:]))
    return cases


def _a_fault(pipeline: Pipeline, random: Random, turn: int) -> Fault:
    """Kinds and strengths take turns. A fault must change its table, and let the pipeline run."""
    for attempt in range(1000):
        kind = KINDS[(turn + attempt // 20) % len(KINDS)]
        gross = turn // len(KINDS) % 2 == 0
        fault = Fault(kind, gross, random.choice(list(pipeline.roles)), random.choice(ONSETS))
        try:
            spoiled = (
                fault.fits(pipeline) and run_with([fault], pipeline, fault.onset)[0][fault.table]
            )
        except (pl.exceptions.PolarsError, IndexError):
            continue
        if spoiled is not False and _differs(spoiled, pipeline.run(fault.onset)[fault.table]):
            return fault
    raise AssertionError("no fault fits this pipeline")


def _differs(first: pl.DataFrame, second: pl.DataFrame) -> bool:
    return (
        len(
            {
                fingerprint(each.with_columns(pl.selectors.float().round(6)))
                for each in (first, second)
            }
        )
        > 1
    )


def _without_edges(diagnosis: Diagnosis) -> ColumnGraph:
    declarations = [
        replace(each, facts={kind: each.facts[kind] for kind in {"build"} & set(each.facts)})
        for each in diagnosis.lineage.declarations
    ]
    return ColumnGraph(
        AppliedConfig(PipelineGraph(declarations), Config()), diagnosis.comparison.new.columns_of
    )


def _ask(
    diagnosis: Diagnosis, graph: ColumnGraph, asked: list[str] | None
) -> tuple[Verdict, tuple]:
    diagnosis.feeds = ColumnDependencies(graph)
    verdict = diagnosis.verdict(
        asked and asked[0], asked and walk(graph, [tuple(asked)], "reverse")
    )
    first = verdict.suspects[0] if verdict.suspects else None
    return verdict, (verdict.verdict, first and first.id, first and diagnosis.path[first.since])


def score(group: str, name: str, seed: int, root: Path) -> list[dict[str, object]]:
    """A row for each case and method. Captures that `root` holds already are used again."""
    folder = root / f"{name}-{seed}"
    if not (listed := folder / "cases.json").exists():
        shutil.rmtree(folder, ignore_errors=True)
        cases = record(PIPELINES[group][name](seed, DAYS), seed, folder)
        listed.write_text(json.dumps([asdict(case) for case in cases]))
    investigation = Investigation.open(folder / ".pipewhy")
    rows = []
    for case in json.loads(listed.read_text()):
        diagnosis = investigation.diagnosis(investigation.compare(after=case["checkpoint"]))
        graph = diagnosis.comparison.columns
        verdict, answer = _ask(diagnosis, graph, case["asked"])
        answers = {
            "pipewhy": answer,
            "pipewhy without column edges": _ask(
                diagnosis, _without_edges(diagnosis), case["asked"]
            )[1],
        }
        if not case.pop("asked"):
            answers["most upstream change"] = baselines.most_upstream_change(diagnosis)
            answers["three-sigma monitor"] = baselines.three_sigma(diagnosis)
        said = " | ".join(
            f"{s.id} {s.weight:.1f}: {s.findings[0].sentence}" for s in verdict.suspects[:3]
        )
        rows += [
            {"pipeline": name, "seed": seed, **case, "method": method, "said": said}
            | dict(zip(("verdict", "named", "named_since"), answer, strict=True))
            for method, answer in answers.items()
        ]
    return rows
