"""The same eight days, wherever they are kept, give what their Parquet files give."""

import shutil
import subprocess
import sys
from datetime import UTC, datetime
from pathlib import Path

import polars as pl
import pytest

from harness import requires
from pipewhy.capture import Recorder, capture
from pipewhy.investigation import Investigation
from pipewhy.workspace import Workspace

DAYS = [f"{day:02}" for day in range(1, 9)]
DBT = Path(sys.prefix, "dbt", "bin")


@pytest.fixture(scope="module")
def days(shared):
    return [shared / "bikeshare" / "days" / day for day in DAYS]


@pytest.fixture(scope="module")
def from_files(days, tmp_path_factory):
    workspace = Workspace(tmp_path_factory.mktemp("files") / ".pipewhy")
    for day in days:
        capture(workspace, day / "tables", lineage=[day / "manifest.json.gz"])
    return story(workspace.folder)


def tables_of(day):
    return {path.stem: pl.read_parquet(path) for path in sorted(day.glob("tables/*.parquet"))}


def story(workspace, tables=None):
    """What changed at each step, the verdicts of the last two days, and the last one explained."""
    investigation = Investigation.open(workspace)
    path = investigation.path()
    steps = [investigation.compare(after=step).divergence for step in path[1:]]
    verdicts = [investigation.why(after=step) for step in path[-2:]]
    fault = investigation.explain(verdicts[-1], tables=tables).fault
    return (
        (
            fault.located.segment,
            fault.located.rows,
            fault.days,
            [each.id for each in fault.effects],
        ),
        [step.candidates["id"].to_list() for step in steps],
        [
            (each.verdict, [(s.id, s.columns, path.index(s.since)) for s in each.suspects])
            for each in verdicts
        ],
    )


def test_with_real_dbt_and_a_bare_capture(cli, folder, shared, monkeypatch):
    requires(dbt=(DBT / "dbt").exists())
    shutil.copytree(shared / "bikeshare" / "project", "project", copy_function=shutil.copyfile)
    Path("project").chmod(0o755)
    monkeypatch.chdir("project")

    def run(*command):
        subprocess.run(command, check=True, stdout=subprocess.DEVNULL)

    for day in range(1, 9):
        fault = ["--fault", "payments_in_dollars"] * (day == 8)
        simulate = shared / "bikeshare" / "simulate.py"
        run(DBT / "python", "-B", simulate, "--warehouse=bikeshare.duckdb", f"--day={day}", *fault)
        run(DBT / "dbt", "build", "--vars", f"{{business_date: '2025-06-{day + 1:02}'}}")
        assert cli.json("capture")["read"] == 29
    answer = cli.json("why")
    assert answer["verdict"] == "suspect"
    assert answer["suspects"][0]["id"] == "source.bikeshare.raw.payments"


@pytest.mark.timeout(3000)
@pytest.mark.parametrize(
    "warehouse",
    [
        *("duckdb", "postgres", "clickhouse"),
        *(pytest.param(name, marks=pytest.mark.slow) for name in ("trino", "spark")),
    ],
    indirect=True,
)
def test_inside_an_engine(warehouse, days, from_files):
    for day in days:
        for name, table in tables_of(day).items():
            warehouse.load(name, table)
        warehouse.captured(lineage=[day / "manifest.json.gz"])
    assert story(warehouse.folder / ".pipewhy", warehouse.url) == from_files


def test_as_delta_versions_that_are_backfilled_afterwards(folder, days, from_files):
    requires("deltalake")
    from deltalake import write_deltalake

    times = []
    for day in days:
        for name, table in tables_of(day).items():
            write_deltalake(f"lake/{name}", table, mode="overwrite")
        times.append(datetime.now(UTC))
        # Delta counts milliseconds.
        while (datetime.now(UTC) - times[-1]).total_seconds() < 0.002:
            pass
    Recorder(Workspace("w"), "lake", lineage=[days[-1] / "manifest.json.gz"]).backfill(times)
    assert story("w") == from_files
