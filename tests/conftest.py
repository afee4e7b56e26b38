import gc
import os
import shutil
from contextlib import closing
from functools import partial

import pytest
from hypothesis import settings

import buckets
import real_dbt
import servers
import stand_ins
import warehouses
from harness import SHARED, CommandLine, Folder, requires
from pipewhy.investigation import Investigation
from pipewhy.workspace import Workspace
from pipewhy_tui import demo
from pipewhy_tui.app import PipewhyApp

settings.register_profile("seeded", derandomize=True, database=None, deadline=None, max_examples=60)
settings.load_profile("seeded")

# These change what the app draws and which workspace a command opens.
for name in ("NO_COLOR", "FORCE_COLOR", "TEXTUAL_THEME", "COLUMNS", "PIPEWHY_WORKSPACE"):
    os.environ.pop(name, None)

# A crash fails the test with its traceback, in place of the exit code that users get.
os.environ["PIPEWHY_DEBUG"] = "1"
# No test may reach the developer's own bucket or channel.
for name in list(os.environ):
    if name.startswith(("AWS_", "AZURE_", "GOOGLE_", "PIPEWHY_WEBHOOK")):
        del os.environ[name]
os.environ |= servers.OFFLINE


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Tests that share a slow fixture share a worker, which then builds it only once."""
    for item in items:
        fixtures = [each[-1] for each in item._fixtureinfo.name2fixturedefs.values()]
        groups = [item.path.stem for each in fixtures if each.scope == "module"]
        groups += [name for name in ("demo_workspace", "healthy") if name in item.fixturenames]
        if groups and not item.get_closest_marker("xdist_group"):
            item.add_marker(pytest.mark.xdist_group(groups[-1]))


def pytest_collection_finish():
    """By default the collector would walk all the imported modules every few seconds."""
    gc.freeze()
    gc.set_threshold(50_000)


@pytest.fixture(scope="session")
def shared():
    if not SHARED.is_dir():
        pytest.skip("the public corpus and bikeshare are not in ../shared")
    return SHARED


@pytest.fixture(scope="session")
def postgres_server():
    requires("psycopg", "ibis", PostgreSQL=servers.postgres_binaries())
    with servers.postgres() as url:
        yield url


@pytest.fixture(scope="session")
def spark_server():
    requires("pyspark", "grpc", "ibis", Java=shutil.which("java"))
    with servers.spark(small_tables=True) as session_and_url:
        yield session_and_url


@pytest.fixture(scope="session")
def trino_server():
    requires("trino", Trino=servers.TRINO.exists())
    with servers.trino(small_tables=True) as (_, url):
        yield url


@pytest.fixture(scope="session")
def clickhouse_server():
    requires("clickhouse_connect", "chdb")
    with servers.clickhouse() as (_, url):
        yield url


@pytest.fixture(scope="session")
def snowflake_emulator():
    requires("snowflake", fakesnow=servers.FAKESNOW.exists())
    with servers.snowflake() as port:
        yield port


@pytest.fixture(scope="session")
def bigquery_emulator():
    requires("proto", bqemulator=servers.BQEMULATOR.exists())
    with servers.bigquery() as endpoint:
        yield endpoint


@pytest.fixture(scope="session")
def minio_server():
    requires("obstore", MinIO=buckets.MINIO.exists())
    with buckets.minio() as port:
        yield port


@pytest.fixture
def store(minio_server, tmp_path, monkeypatch):
    """The proxy through which this test reaches MinIO, with an empty cache."""
    with buckets.proxy(minio_server) as proxy:
        for name, value in buckets.s3_environment(proxy.port).items():
            monkeypatch.setenv(name, value)
        monkeypatch.setenv("PIPEWHY_CACHE", str(tmp_path / "cache"))
        yield proxy


@pytest.fixture
def bucket(store, monkeypatch):
    """The URL of a new place in MinIO, which commands take as their workspace."""
    monkeypatch.setenv("PIPEWHY_WORKSPACE", url := buckets.new_url())
    return url


@pytest.fixture
def in_duckdb(tmp_path):
    return warehouses.DuckDB(tmp_path)


@pytest.fixture
def in_postgres(tmp_path, postgres_server):
    return warehouses.Postgres(tmp_path, postgres_server)


@pytest.fixture
def in_spark(tmp_path, spark_server):
    return warehouses.Spark(tmp_path, spark_server)


@pytest.fixture
def in_trino(tmp_path, trino_server):
    return warehouses.Trino(tmp_path, trino_server)


@pytest.fixture
def in_clickhouse(tmp_path, clickhouse_server):
    return warehouses.ClickHouse(tmp_path, clickhouse_server)


@pytest.fixture
def in_redshift(tmp_path, postgres_server):
    with closing(stand_ins.Redshift(tmp_path, postgres_server)) as warehouse:
        yield warehouse


@pytest.fixture
def in_databricks(tmp_path, spark_server):
    return stand_ins.Databricks(tmp_path, spark_server)


@pytest.fixture
def in_googlesql(tmp_path):
    requires("zetasql", "proto")
    return stand_ins.GoogleSql(tmp_path)


@pytest.fixture(params=warehouses.engines(*warehouses.REAL))
def warehouse(request):
    return request.getfixturevalue(f"in_{request.param}")


@pytest.fixture
def folder(tmp_path, monkeypatch):
    """An empty working directory, with a way to write files into it."""
    monkeypatch.chdir(tmp_path)
    return Folder(tmp_path)


@pytest.fixture
def cli(folder, capsys):
    return CommandLine(capsys)


@pytest.fixture(scope="session")
def demo_workspace(tmp_path_factory):
    """Read-only: a test that writes takes `own_demo`."""
    scratch = tmp_path_factory.mktemp("demo")
    demo.run(Workspace(scratch / ".pipewhy"), scratch)
    return scratch / ".pipewhy"


@pytest.fixture(scope="session")
def demo_app(demo_workspace):
    """Gives apps on the demo, which share what the first of them has worked out."""
    investigation = Investigation.open(demo_workspace)
    return partial(PipewhyApp, lambda: investigation)


@pytest.fixture
def own_demo(demo_workspace, tmp_path):
    shutil.copytree(demo_workspace.parent, tmp_path / "demo")
    return tmp_path / "demo" / ".pipewhy"


@pytest.fixture(scope="session")
def dbt():
    requires(dbt=real_dbt.PYTHON.exists())
    with real_dbt.started() as oracle:
        yield oracle
