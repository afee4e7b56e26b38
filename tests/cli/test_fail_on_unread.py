import duckdb
import polars as pl
import pytest

from harness import manifest, node, requires

GATED = ("capture", "--fail-on-unread")
DECLARED = ("--lineage", "manifest.json")


@pytest.fixture(autouse=True)
def tables(folder):
    nodes = {"a": node("a"), "b": node("b", "a"), "inline": node("inline", "a")}
    nodes["inline"] |= {"relation_name": None, "config": {"materialized": "ephemeral"}}
    folder.write("manifest.json", manifest(nodes=nodes))
    return folder.tables("t", main__a={"x": [1]}, main__b={"x": [1]})


def test_it_passes_when_every_declared_table_is_read(cli):
    assert cli.json(*GATED, "t", *DECLARED)["read"] == 2


def test_a_failed_table_trips_it_and_the_checkpoint_is_kept(cli, folder):
    folder.write("t/main.b.parquet", b"PAR1")
    assert cli.json("capture", "t", "--id", "1")["failed"] == 1
    assert cli.json(*GATED, "t", "--id", "2", code=1)["read"] == 1
    assert "could not read 'main.b'" in cli.err
    assert cli.json("path")["path"] == ["1", "2"]
    assert cli.run(*GATED, "t") == 1
    assert cli.run(*GATED, "t", "--select", "main.a") == 0


@pytest.mark.parametrize(
    ("select", "code"), [((), 1), (("-s", "a+"), 1), (("-s", "a"), 0), (("-s", "a extra"), 0)]
)
def test_a_missing_table_trips_it_unless_it_is_left_out(cli, tables, select, code):
    (tables / "main.b.parquet").rename(tables / "extra.parquet")
    assert cli.json(*GATED, "t", *DECLARED, *select, code=code)["not_found"] == ["b"]
    assert ("could not read 'b'" in cli.err) == bool(code)


def test_a_table_outside_the_lineage_does_not_count(cli, folder):
    folder.write("dbt_project.yml", "name: shop\nprofile: shop\n")
    folder.write("profiles.yml", "shop: {target: a, outputs: {a: {type: duckdb, path: db.duckdb}}}")
    with duckdb.connect("db.duckdb") as database:
        database.sql("CREATE TABLE a (x INT); CREATE TABLE b (x INT)")
        database.sql("CREATE VIEW broken AS SELECT error('no') AS x")
    assert cli.json(*GATED, "db.duckdb", code=1)["failed"] == 1
    assert cli.json(*GATED, *DECLARED)["read"] == 2


def test_reading_nothing_trips_it(cli):
    requires("deltalake")
    pl.DataFrame({"x": [1]}).write_delta("lake/a")
    captured = cli.json(*GATED, "lake", "--as-of", "2001-01-01", code=1)
    assert (captured["read"], captured["failed"]) == (0, 0) and "no table was read" in cli.err
    assert len(cli.json(*GATED, "lake", "--backfill", "2")["checkpoints"]) == 3


def test_a_dry_run_refuses_it(cli):
    assert cli.error(*GATED, "t", "--dry-run")[0] == "usage"
