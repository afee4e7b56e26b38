"""The histories that others wrote, read and scored as their README says."""

import csv
import json
import runpy
import shutil
import subprocess
import sys
from datetime import UTC, date, datetime, time, timedelta
from functools import partial
from pathlib import Path

import polars as pl

from benchmarks.accuracy.history import Capture, Case, History, opaque_id

HISTORIES = Path(__file__).absolute().parents[3] / "shared" / "histories"
AFTERMATH = timedelta(days=7)


def publications(name: str, time_columns: dict[str, str | None], _folder: Path) -> History:
    source = HISTORIES / name
    days = sorted(day.name for day in (source / "days").iterdir())
    captures = [
        Capture(
            day,
            parent,
            datetime.combine(date.fromisoformat(day), time(18), UTC),
            str(source / "days" / day),
            str(source / "edges.csv"),
        )
        for parent, day in zip([None, *days], days, strict=False)
    ]
    truth = json.loads((source / "truth.json").read_text())
    labelled = [date.fromisoformat(entry["day"]) for entry in truth if entry["origin"]]
    cases = []
    for entry in truth:
        day = entry["day"]
        if not entry["origin"]:
            ages = (date.fromisoformat(day) - each for each in labelled)
            is_clear = not any(timedelta(0) <= age <= AFTERMATH for age in ages)
            cases.append(Case(day, clear_of_incidents=is_clear))
        elif entry["kind"] != "change":
            origins = [entry["origin"], *entry["also"]]
            cases.append(Case(day, origins, day, f"published {entry['kind']}", entry["what"]))
    return History(captures, cases, _edges(source / "edges.csv"), time_columns)


def flights(folder: Path) -> History:
    program, tables = HISTORIES / "flights.py", folder / "tables"
    if not (tables / "cases.json").exists():
        shutil.rmtree(tables, ignore_errors=True)
        subprocess.run([sys.executable, program, tables], check=True)
    seasons = runpy.run_path(str(program))["SEASONS"]
    captures, cases = {}, []
    for case in json.loads((tables / "cases.json").read_text()):
        season, checkpoint = case["season"], None
        for number, day in enumerate(case["days"], 1):
            parent, checkpoint = checkpoint, opaque_id(season, day)
            at = datetime.combine(seasons[season] + timedelta(number), time(6), UTC)
            paths = f"tables/{season}/{day}", "tables/edges.csv", f"workspace-{season}"
            captures[checkpoint] = Capture(checkpoint, parent, at, *paths)
        if case["origin"]:
            kind = case["since"].split("-", 1)[1].rsplit("-since-", 1)[0]
            since = opaque_id(season, case["since"])
            cases.append(Case(checkpoint, [case["origin"]], since, kind, f"{season} {day}"))
        else:
            cases.append(Case(checkpoint, what=f"{season} {day}"))
    time_columns = {
        file.stem: next((c for c in pl.read_parquet_schema(file) if c.endswith("_date")), None)
        for file in sorted((folder / next(iter(captures.values())).tables).iterdir())
    }
    return History(list(captures.values()), cases, _edges(tables / "edges.csv"), time_columns)


def _edges(path: Path) -> list[tuple[str, str]]:
    return [(row["source"], row["target"]) for row in csv.DictReader(path.read_text().splitlines())]


GENERATORS = {
    # Each publication holds one day, so the whole table is that day's bucket.
    "italy-dpc": partial(
        publications, "italy-dpc", dict.fromkeys(("nazionale", "province", "regioni"))
    ),
    "italy-vaccines": partial(
        publications,
        "italy-vaccines",
        {
            "age_summary": None,
            "deliveries": "data_consegna",
            "doses_by_day": "data_somministrazione",
            "region_summary": None,
        },
    ),
    "flights": flights,
}
