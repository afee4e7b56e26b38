import json
import subprocess
import sys

import polars as pl
import pytest

from benchmarks.stress import stress
from pipewhy.capture.files import folder as folders
from pipewhy.capture.table import UnreadableTable
from pipewhy.workspace import Workspace


@pytest.fixture
def days(folder, cli):
    for day in range(1, 6):
        edges = folder.write("edges.csv", f"source,target\nt,u{day}\n")
        tables = folder.tables(str(day), t={"x": [day]})
        cli.json(
            "capture",
            tables,
            "--id",
            day,
            "--at",
            f"2025-01-0{day}",
            "--retain",
            "t",
            "--lineage",
            edges,
        )


def stored(folder):
    return {path: path.read_bytes() for path in folder.path.glob(".pipewhy/**/*") if path.is_file()}


def test_kills_and_simultaneous_writers_lose_nothing(tmp_path):
    counts = stress(tmp_path, kills=5, writers=4)
    assert counts.pop("checkpoints") >= 12 and set(counts.values()) == {0}


@pytest.mark.skipif(sys.platform == "win32", reason="needs limits on a process")
@pytest.mark.parametrize("limit", [0, 1500, 20_000])
def test_a_full_disk_leaves_the_last_state_whole(cli, days, limit):
    script = (
        "import resource, signal, sys; from pipewhy_tui.cli import main;"
        "signal.signal(signal.SIGXFSZ, signal.SIG_IGN);"
        f"resource.setrlimit(resource.RLIMIT_FSIZE, ({limit}, {limit})); sys.exit(main())"
    )
    command = [sys.executable, "-B", "-c", script, "capture", "1", "--retain", "t", "--json"]
    assert (
        json.loads(subprocess.run(command, capture_output=True).stdout)["error"]["code"]
        == "workspace_error"
    )
    assert cli.json("verify")["usable"] == cli.json("path")["path"] == list("12345")


def test_a_file_that_changes_while_it_is_read_fails(folder):
    (table,) = folders.tables(folder.tables("t", t={"x": [1]}), [], [])
    rows = table.read()
    folder.tables("t", t={"x": [1, 2]})
    with pytest.raises(UnreadableTable, match="changed while"):
        list(rows.batches)


def test_a_time_that_is_not_after_its_parents_gives_no_window(folder, cli, days):
    cli.json("capture", "1", "--at", "2025-01-05")
    answer = cli.json("rank")
    assert (answer["unranked"], answer["windows"][0]["timing"]) == (["t"], "no_window")


def test_verify_says_what_is_damaged_and_what_is_still_usable(folder, cli, days):
    assert cli.json("verify")["ok"]
    workspace = Workspace(".pipewhy")
    workspace.retained.path(workspace.observations_at("4")["retained"][0]).unlink()
    for path in folder.path.glob(".pipewhy/objects/*"):
        if pl.read_parquet(path).to_dicts()[0].get("checkpoint") == "2":
            path.write_bytes(path.read_bytes()[:-1])
    answer = cli.json("verify", code=1)
    assert [(each["what"], each["checkpoints"]) for each in answer["damaged"]] == [
        ("observations", ["2"]),
        ("rows", ["4"]),
    ]
    assert answer["usable"] == list("1345") and cli.json("diff")["candidates"]
    folder.write(".pipewhy/catalogue.sqlite", "no database" * 99)
    assert cli.json("verify", code=1)["damaged"][0]["what"] == "catalogue"


def test_prune_keeps_paths_and_the_evidence_of_open_incidents(folder, cli, days):
    cli.json("incidents", "register", "t", "--after", "2")
    before = stored(folder)
    planned = cli.json("prune", "--keep", "2", "--dry-run")
    assert stored(folder) == before
    assert cli.json("prune", "--keep", "2") == planned | {"dry_run": False}
    assert (planned["checkpoints"], planned["kept_for_incidents"]) == (["3"], ["1", "2"])
    assert len(before) - len(stored(folder)) == planned["files"] > 0
    assert cli.json("path")["path"] == list("12345") and cli.json("verify")["ok"]
    assert cli.json("rows", "t", "--after", "2")["added"] == cli.json("rows", "t")["added"] == 1
    assert cli.json("diff", "--after", "4")["candidates"] == []
    cli.json("incidents", "resolve", "1")
    assert cli.json("prune", "--keep-days", "1")["checkpoints"] == ["1", "2"]
    assert "are gone" in cli.text("incidents", "show", "1")


def test_the_policy_comes_from_the_config_and_can_drop_only_rows(folder, cli, days):
    assert cli.error("prune")[0] == "no_policy"
    folder.write("pipewhy.toml", "[retention]\nrows = 2")
    assert cli.json("prune")["rows"] == ["1", "2", "3"]
    assert len(list(folder.path.glob(".pipewhy/retained/*"))) == 2 and cli.json("verify")["ok"]
    assert cli.json("diff", "--after", "2")["candidates"]
    assert cli.error("rows", "t", "--after", "2")[0] == "not_retained"


def test_hostile_names_reach_no_path(folder, cli):
    folder.write("t/=..; cmd|'x'.csv", "a\n=1+1\n")
    cli.json("capture", "t", "--id", "../../outside", "--retain", "*")
    assert sorted(path.name for path in folder.path.iterdir()) == [".pipewhy", "t"]
    paths = [str(path.relative_to(folder.path)) for path in stored(folder)]
    assert any("retained" in path for path in paths)
    assert [path for path in paths if "outside" in path or "cmd" in path] == []


def test_why_says_that_a_checkpoint_was_pruned(cli, own_demo):
    cli.json("prune", "--keep", "2", "--workspace", own_demo)
    assert cli.error("why", "--after", "day-03", "--workspace", own_demo)[0] == "pruned_checkpoint"


def test_an_open_investigation_notices_that_rows_were_pruned(cli, days):
    workspace = Workspace(".pipewhy")
    before = workspace.revision()
    assert cli.json("prune", "--keep-rows", "1")["checkpoints"] == []
    assert workspace.revision() != before


@pytest.mark.parametrize("days_kept", ["nan", "inf", "-1"])
def test_prune_refuses_a_number_of_days_that_is_none(folder, cli, days, days_kept):
    before = stored(folder)
    assert cli.run("prune", "--keep-days", days_kept) == 2
    assert stored(folder) == before
