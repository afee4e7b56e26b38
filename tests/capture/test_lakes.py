import shutil
import time
from datetime import UTC, datetime

import polars as pl
import pytest

from harness import requires
from pipewhy.capture import Recorder, capture
from pipewhy.content import fingerprint
from pipewhy.workspace import Workspace

VERSIONS = [pl.DataFrame({"n": range(count), "word": "a"}) for count in (1, 2, 3)]


def now():
    """Both formats count milliseconds."""
    time.sleep(0.01)
    moment = datetime.now(UTC)
    time.sleep(0.01)
    return moment


@pytest.fixture
def delta(folder):
    requires("deltalake")
    import deltalake

    times = [now()]
    for rows in VERSIONS:
        deltalake.write_deltalake("lake/raw/t", rows, mode="overwrite")
        times.append(now())
    return deltalake.DeltaTable("lake/raw/t"), times


@pytest.fixture
def iceberg(folder, monkeypatch):
    requires("pyiceberg", "sqlalchemy")
    from pyiceberg import catalog
    from pyiceberg.utils.config import Config

    monkeypatch.setenv("PYICEBERG_CATALOG__SHOP__URI", f"sqlite:///{folder.path}/catalogue.db")
    monkeypatch.setenv("PYICEBERG_CATALOG__SHOP__WAREHOUSE", f"{folder.path}/lake")
    monkeypatch.setattr(catalog, "_ENV_CONFIG", Config())
    shop = catalog.load_catalog("shop")
    shop.create_namespace("raw")
    times, table = [now()], shop.create_table("raw.t", VERSIONS[0].to_arrow().schema)
    for rows in VERSIONS:
        table.append(rows.tail(1).to_arrow())
        times.append(now())
    return table, times


def seen(tables, times, workspace="w"):
    captured = Recorder(Workspace(workspace), tables).backfill(times)
    return [each.tables.select(pl.coalesce("fingerprint", "status")).item() for each in captured]


@pytest.mark.parametrize("lake", ["delta", "iceberg"])
def test_each_time_gives_the_rows_of_that_time(request, lake):
    table, times = request.getfixturevalue(lake)
    expected = ["absent", *map(fingerprint, VERSIONS)]
    sources = ["lake", "lake/raw/t", {"t": table}] + ["iceberg://shop"] * (lake == "iceberg")
    for number, source in enumerate(sources):
        assert seen(source, times, f"w{number}") == expected
    latest = capture(Workspace("w0"), "lake").tables
    assert latest["table", "fingerprint"].row(0) == ("raw.t", expected[-1])


def test_a_delta_table_at_an_old_version_gives_each_time_and_stays_there(delta):
    table, times = delta
    table.load_as_version(1)
    assert seen({"t": table}, times[1:]) == list(map(fingerprint, VERSIONS))
    assert table.version() == 1


def test_vacuumed_and_cleaned_versions_are_not_read(delta, folder):
    table, times = delta
    table.vacuum(0, dry_run=False, enforce_retention_duration=False)
    assert seen("lake", times[1:]) == ["not_read", "not_read", fingerprint(VERSIONS[-1])]
    table.create_checkpoint()
    next(folder.path.rglob("0" * 20 + ".json")).unlink()
    assert seen("lake", times[:3]) == ["not_read"] * 3


@pytest.mark.parametrize("gone", [0, 1])
def test_an_expired_snapshot_is_never_stood_in_for(iceberg, gone):
    table, times = iceberg
    table.maintenance.expire_snapshots().by_id(table.snapshots()[gone].snapshot_id).commit()
    found = seen("lake", times[1:])
    assert (found[gone], found[2]) == ("not_read", fingerprint(VERSIONS[2]))


def test_a_backfill_after_a_capture_starts_its_own_path_with_the_lineage(cli, folder, delta):
    folder.write("lake/plain.parquet", VERSIONS[0])
    folder.write("edges.csv", "source,target\nraw.t,plain\n")
    cli.json("capture", "lake", "--lineage", "edges.csv")
    past = cli.json("capture", "lake", *(f"--as-of={at}" for at in delta[1][2:]))
    assert cli.json("path")["path"] == past["checkpoints"] and cli.json("info")["edges"] == 1
    answer = cli.json("diff")
    assert [[each["id"] for each in answer[key]] for key in ("candidates", "uncertain")] == [
        ["raw.t"],
        ["plain"],
    ]
    assert len(cli.json("capture", "lake", "--backfill", "2", "--every", "6h")["checkpoints"]) == 3
    assert cli.error("capture", "lake", "--as-of", "2999-01-01")[0] == "invalid_time"
    shutil.rmtree("lake/raw")
    assert cli.error("capture", "lake", "--backfill", "2")[0] == "no_history"


def test_a_change_of_the_schema_alone_is_seen(iceberg):
    table, times = iceberg
    table.update_schema().delete_column("word").commit()
    expected = [fingerprint(VERSIONS[2]), fingerprint(VERSIONS[2].drop("word"))]
    assert seen("lake", [times[-1], now()]) == expected


def test_a_damaged_table_fails_alone(delta, folder):
    folder.write("lake/broken/_delta_log/00000000000000000000.json", "{")
    assert capture(Workspace("w"), "lake").tables["status"].to_list() == ["failed", "read"]
