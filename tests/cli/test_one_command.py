"""`why` in a dbt project that has no workspace, with real dbt on DuckDB and on PostgreSQL."""

import json
import os
import subprocess
import sys
from pathlib import Path
from urllib.parse import urlsplit

import duckdb
import polars as pl
import pytest

import warehouses
from harness import requires, using
from pipewhy.investigation import Investigation
from pipewhy_tui.app import PipewhyApp
from pipewhy_tui.cli.options import Common
from triage.life import hundredfold, load, sales, since, spoiled

DBT = Path(sys.prefix, "dbt", "bin", "dbt")
SCHEMA = """
sources:
  - name: raw
    tables: [{name: sales}, {name: stores}, {name: unrelated}]
models:
  - name: stg_sales
    columns:
      - {name: id, data_tests: [unique, not_null]}
      - {name: weight, data_tests: [not_null]}
      - name: store
        data_tests:
          - relationships: {arguments: {to: "source('raw', 'stores')", field: store}}
          - accepted_values: {arguments: {values: [store A, store B]}}
exposures:
  - name: revenue_dashboard
    type: dashboard
    owner: {name: Finance}
    depends_on: [ref('revenue')]
"""
MODELS = {
    "stg_sales": "select * from {{ source('raw', 'sales') }}",
    "revenue": """select cast(sold_at as date) as day, sum(amount) as revenue
        from {{ ref('stg_sales') }} left join {{ source('raw', 'stores') }} using (store)
        group by 1""",
}
STORES = pl.DataFrame({"store": ["store A", "store B"]})
SOURCE, STAGED = "source.shop.raw.sales", "model.shop.stg_sales"


def two_stores(day):
    return load(day).with_columns(
        store="store " + pl.col("id").mod(2).replace_strict([0, 1], [*"AB"])
    )


def raw_tables(spoil=hundredfold, first_day=5):
    rows = sales(6, load=spoiled(since(first_day), spoil, two_stores))
    rows = rows.with_columns(pl.col("sold_at").dt.replace_time_zone(None))
    return {"raw.sales": rows, "raw.stores": STORES, "raw.unrelated": STORES}


def dbt(*command):
    done = subprocess.run([DBT, *command], capture_output=True, text=True)
    assert done.returncode == 0 or command[0] == "test", done.stdout


def build(folder, output):
    requires(dbt=DBT.exists())
    folder.write("dbt_project.yml", "name: shop\nprofile: shop")
    folder.write("profiles.yml", json.dumps({"shop": {"target": "a", "outputs": {"a": output}}}))
    folder.write("models/schema.yml", SCHEMA)
    for name, sql in MODELS.items():
        folder.write(f"models/{name}.sql", sql)
    dbt("run")


def build_in_duckdb(folder, tables):
    with duckdb.connect("shop.duckdb") as database:
        database.sql("CREATE SCHEMA raw")
        for name, table in tables.items():
            database.sql(f"CREATE TABLE {name} AS FROM '{folder.write(f'{name}.parquet', table)}'")
    build(folder, {"type": "duckdb", "path": "shop.duckdb"})


def assert_answers(cli):
    answer = cli.json("why", "revenue_dashboard", "--capture")
    (suspect,) = answer["suspects"]
    assert (answer["verdict"], suspect["id"], suspect["columns"]) == ("suspect", SOURCE, ["amount"])
    assert answer["days"] == ["2025-03-08", "2025-03-09"]
    assert {"id": "source.shop.raw.stores", "reason": "no_time_column"} in answer["not_judged"]
    (unrelated,) = cli.json("history", "raw.unrelated")["history"]
    assert unrelated["status"] == "not_read"


def in_a_terminal(typed, *arguments):
    """What the command prints where it can ask."""
    own, terminal = os.openpty()
    command = [sys.executable, "-c", "from pipewhy_tui.cli import main; main()", *arguments]
    os.write(own, typed.encode())
    with subprocess.Popen(command, stdin=terminal, stdout=terminal, stderr=terminal):
        os.close(terminal)
        printed = b""
        with os.fdopen(own, "rb", buffering=0) as screen, pytest.raises(OSError):
            while True:
                printed += screen.read(4096)
    return printed.decode()


def test_on_duckdb_nothing_is_read_unasked(cli, folder):
    build_in_duckdb(folder, raw_tables())
    code, message = cli.error("why", "revenue_dashboard")
    assert code == "no_checkpoints" and "--capture" in message
    assert cli.error("why", "revenu_dashboard", "--capture")[0] == "unknown_artifact"
    printed = in_a_terminal("n\n", "why", "revenue_dashboard")
    assert "4 tables in the DuckDB file shop.duckdb" in printed and "unrelated" not in printed
    assert not Path(".pipewhy").exists()
    printed = in_a_terminal("y\n", "why", "revenue_dashboard", "--workspace", "agreed")
    assert "Likeliest origin" in printed and "raw.sales" in printed
    assert_answers(cli)


def test_on_postgres(cli, folder, tmp_path, postgres_server):
    warehouse = warehouses.Postgres(tmp_path, postgres_server)
    for name, table in raw_tables().items():
        warehouse.load(name, table)
    url = urlsplit(warehouse.url)
    where = {"host": url.hostname, "port": url.port, "dbname": url.path[1:], "schema": "public"}
    build(folder, {"type": "postgres", "user": url.username, "password": url.password, **where})
    assert_answers(cli)


def test_the_declared_rules_find_what_dbt_s_own_tests_do(cli, folder):
    def spoil(table):
        row = pl.int_range(pl.len())
        return table.with_columns(
            pl.when(row > 1).then("weight"),
            id=pl.when(row == 5).then(pl.col("id") - 1).otherwise("id"),
            store=pl.when(row == 9).then(pl.lit("store C")).otherwise("store"),
        )

    build_in_duckdb(folder, raw_tables(spoil, 6))
    answer = cli.json("why", "--capture")
    assert [each["id"] for each in answer["suspects"]] == [SOURCE]
    assert STAGED in answer["suspects"][0]["inherited"]
    dbt("test")
    results = json.loads(Path("target/run_results.json").read_text())["results"]
    failed = {each["unique_id"].split(".")[2] for each in results if each["status"] == "fail"}
    assert len(failed) == 4

    step = Investigation.open().why().diagnosis.step(STAGED)
    assert {each.segment for each in step.findings if each.kind == "test"} == failed


async def test_the_app_offers_the_same_and_registers_its_verdict(cli, folder):
    build_in_duckdb(folder, raw_tables())
    common = Common(False, None)
    app = PipewhyApp(common.open, offer=common.planned_capture)
    async with using(app, notifications=True) as user:
        assert "C captures" in user.screen
        await user.press("C")
        assert "Read 5 tables?" in user.screen and "shop.duckdb" in user.screen
        await user.press("n", "enter")
        assert "Nothing was read" in user.screen and not Path(".pipewhy").exists()
        await user.press("C")
        await user.press("y", "enter")
        assert "Likeliest origin, not proven: raw.sales, column amount" in user.screen
        await user.press("4")
        assert "origin    raw.sales" in user.selected and "03-08" in user.selected
        await user.press("n")
        assert "INC-1" in user.selected
    (again,) = cli.json("incidents", "register", "--verdict")["assignments"]
    assert again["outcome"] == "repeat"
    assert cli.error("incidents", "register", "raw.stores")[0] == "not_a_candidate"
    assert "unchanged" not in cli.text("report")
