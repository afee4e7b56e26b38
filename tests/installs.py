"""The built wheel in empty environments, alone and with each extra: `make test-installs`.

The other tests cannot see a missing dependency, because pytest and the other extras bring
packages of their own. This file's name keeps it out of `make test`.
"""

import json
import shutil
import subprocess
import sys
import tomllib
import venv
from pathlib import Path

import duckdb
import polars as pl
import pytest

import warehouses

ROOT = Path(__file__).parents[1]
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["project"]
EXTRAS = sorted(set(PROJECT["optional-dependencies"]) - {"dev"})
PAYMENTS = pl.select(
    id=pl.int_range(3),
    amount=pl.Series([1.5, 20.0, None]),
    method=pl.lit("card"),
    paid_at=pl.datetime(2025, 6, 1, time_zone="UTC"),
)


def run(*command):
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.fixture(scope="session")
def wheel(tmp_path_factory):
    built = tmp_path_factory.mktemp("wheel")
    run(sys.executable, "-m", "pip", "wheel", "--no-deps", "--wheel-dir", built, ROOT)
    return next(built.glob("*.whl"))


@pytest.fixture
def install(wheel, folder, monkeypatch):
    """Installs the wheel where there is nothing else, not even pip, and gives its command."""
    monkeypatch.delenv("PYTHONPATH", raising=False)
    environment = folder.path / "environment"

    def install(extras=""):
        venv.create(environment, symlinks=True)
        pip = (sys.executable, "-m", "pip", "--python", environment)
        run(*pip, "install", "--no-compile", "-c", ROOT / "constraints.txt", f"{wheel}{extras}")
        return environment / "bin" / "pipewhy"

    yield install
    # pytest would keep it, and together they take gigabytes.
    shutil.rmtree(environment)


def assert_reads_payments(pipewhy, source):
    captured = json.loads(run(pipewhy, "capture", source, "--json", "--fail-on-unread"))
    read = [(each["table"], each["status"], each["rows"]) for each in captured["tables"]]
    assert read == [("raw.payments", "read", PAYMENTS.height)]


def test_without_an_extra(install, folder):
    pipewhy = install()
    parquet = folder.write("tables/raw.payments.parquet", PAYMENTS)
    with duckdb.connect("shop.duckdb") as database:
        database.sql(f"CREATE SCHEMA raw; CREATE TABLE raw.payments AS FROM '{parquet}'")
    assert_reads_payments(pipewhy, "tables")
    assert_reads_payments(pipewhy, "shop.duckdb")
    run(pipewhy, "demo", "--workspace", "demo")
    report = json.loads(run(pipewhy, "report", "--workspace", "demo", "--json"))
    assert report["verdict"] == "suspect"
    run(pipewhy.with_name("python"), "-c", OPEN_THE_APP)


OPEN_THE_APP = """
from pipewhy.investigation import Investigation
from pipewhy_tui.app import PipewhyApp

async def quit_once_drawn(pilot):
    while app.main.view is None:
        await pilot.pause(0.1)
    app.exit()

app = PipewhyApp(lambda: Investigation.open("demo"))
app.run(headless=True, auto_pilot=quit_once_drawn)
assert app.main.view.count and not app.return_code, app.failure
"""


def delta_source(request):
    PAYMENTS.write_delta("lake/raw/payments")
    return "lake"


def iceberg_source(request):
    from pyiceberg.catalog.sql import SqlCatalog

    catalog = SqlCatalog("shop", uri="sqlite:///catalog.db", warehouse=f"{Path.cwd()}/lake")
    catalog.create_namespace("raw")
    rows = PAYMENTS.to_arrow()
    catalog.create_table("raw.payments", rows.schema).append(rows)
    return "lake"


def ibis_source(request):
    return loaded(warehouses.DuckDB(Path.cwd()))


def postgres_source(request):
    return loaded(warehouses.Postgres(Path.cwd(), request.getfixturevalue("postgres_server")))


def spark_source(request):
    return loaded(warehouses.Spark(Path.cwd(), request.getfixturevalue("spark_server")))


def loaded(warehouse):
    warehouse.load("raw.payments", PAYMENTS)
    return warehouse.url


SOURCES = {
    "delta": delta_source,
    "ibis": ibis_source,
    "iceberg": iceberg_source,
    "postgres": postgres_source,
    "spark": spark_source,
}


@pytest.mark.parametrize("extra", EXTRAS)
def test_with_one_extra(install, request, extra):
    assert_reads_payments(install(f"[{extra}]"), SOURCES[extra](request))
