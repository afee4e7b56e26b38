import sqlite3
from contextlib import closing

import polars as pl
import pytest

from harness import manifest, node
from pipewhy.capture import capture
from pipewhy.workspace import Workspace

OBSERVED = "checkpoint,artifact,fingerprint\n"


def statuses(answer):
    return {row["id"]: row["status"] for row in answer["candidates"] + answer["uncertain"]}


@pytest.fixture
def day(folder, cli):
    def day(name, *options, **tables):
        columns = {table: {"x": [value]} for table, value in tables.items()}
        return cli.json("capture", folder.tables(name, **columns), "--id", name, *options)

    return day


def test_captures_form_a_chain_and_a_fork(cli, day):
    assert day("a", t=1)["parent"] is None
    assert day("b", t=2)["parent"] == "a"
    assert day("c", "--parent", "a", t=1)["parent"] == "a"
    assert cli.json("path")["path"] == ["a", "c"]
    assert statuses(cli.json("diff", "--after", "b")) == {"t": "changed"}
    assert statuses(cli.json("diff")) == {}
    code, message = cli.error("diff", "--before", "b", "--after", "c")
    assert code == "not_an_ancestor" and "common ancestor, 'a'" in message


def test_a_refused_capture_changes_nothing(folder, cli, day):
    day("a", t=1)
    assert cli.error("capture", "a", "--id", "a")[0] == "duplicate_id"
    assert cli.error("capture", "a", "--parent", "b")[0] == "missing_parent"
    assert cli.error("capture", "a", "--id", " x")[0] == "invalid_checkpoint"
    assert cli.error("capture", "a", "--at", "1/2/2025")[0] == "ambiguous_time"
    assert cli.error("capture", "a", "--lineage", folder.write("m.json", "{"))[0] == "invalid_json"
    assert cli.json("info")["checkpoints"] == 1


def test_captures_in_one_second_get_ids_of_their_own(folder, cli):
    tables = folder.tables("t", t={"x": [1]})
    ids = [cli.json("capture", tables, "--at", "2025-06-02 03:00")["checkpoint"] for _ in "ab"]
    assert ids == ["20250602-030000", "20250602-030000-2"]
    assert "has no window" in cli.err


def test_each_checkpoint_keeps_the_lineage_as_it_stood(folder, cli, day):
    edges = folder.write("edges.csv", "source,target\ns,t\n")
    day("a", "--lineage", edges, s=1, t=1, u=1)
    day("b", s=2, t=2, u=2)
    folder.write("edges.csv", "source,target\ns,u\n")
    day("c", "--lineage", edges, s=3, t=3, u=2)
    assert cli.json("impact", "s", "--after", "b")["exposed"] == [
        {"id": "t", "observed": "changed"}
    ]
    assert cli.json("impact", "s")["exposed"] == [{"id": "u", "observed": "unchanged"}]


def test_a_table_is_followed_when_lineage_arrives_or_its_model_is_renamed(folder, cli, day):
    day("a", main__t=1)
    for name, model in (("b", "model.old"), ("c", "model.new")):
        project = folder.write("m.json", manifest(nodes={model: node("t")}))
        day(name, "--lineage", project, main__t=1)
        answer = cli.json("diff")
        assert (statuses(answer), answer["unchanged"]) == ({}, 1)


def test_lineage_imported_after_the_captures_binds_their_tables(folder, cli, day):
    day("a", main__t=1)
    day("b", main__t=2)
    assert cli.json("diff")["candidates"][0]["uncertainty"][0] == "not_in_graph"
    assert cli.json("reach", "main.t")["ids"] == []
    cli.json("import", folder.write("m.json", manifest(nodes={"model.t": node("t")})))
    assert statuses(cli.json("diff")) == {"model.t": "changed"}
    assert cli.json("info")["artifacts"] == 1


def test_appearing_disappearing_failing_and_never_seen_are_four_things(folder, cli, day):
    edges = folder.write("edges.csv", "source,target\nnever,old\n")
    day("a", "--lineage", edges, old=1, cut=1)
    folder.write("b/cut.parquet", b"PAR1")
    assert day("b", new=1)["failed"] == 1
    assert statuses(cli.json("diff")) == {
        "old": "disappeared",
        "new": "appeared",
        "cut": "unknown",
        "never": "unknown",
    }


def test_csv_and_parquet_of_one_table_are_incomparable(folder, cli, day):
    day("a", t=1)
    cli.json("capture", folder.write("b/t.csv", "x\n1\n").parent)
    assert statuses(cli.json("diff")) == {"t": "incomparable"}


def test_importing_twice_is_the_same_as_once(folder, cli):
    folder.write("x/edges.csv", "source,target\na,b\na,b\n")
    folder.write("x/checkpoints.csv", "checkpoint_id,parent_checkpoint_id\n1,\n2,1\n")
    folder.write("x/observations.csv", OBSERVED + "1,a,x\n2,a,y\n")
    added = cli.json("import", "x")["added"]
    assert added == {"artifacts": 2, "edges": 2, "checkpoints": 2, "observations": 2}
    stored = {path: path.read_bytes() for path in folder.path.glob(".pipewhy/objects/*")}
    assert set(cli.json("import", "x")["added"].values()) == {0}
    assert {path: path.read_bytes() for path in folder.path.glob(".pipewhy/objects/*")} == stored
    for command in ("info", "path", "diff", "rank"):
        assert cli.json(command) == cli.json(command, "--from", "x")


def test_later_imports_add_to_a_checkpoint_and_never_overwrite_it(folder, cli):
    cli.json("import", folder.write("1.csv", OBSERVED + "1,a,x\n2,a,y\n"))
    cli.json("import", folder.write("2.csv", OBSERVED + "2,a,y\n2,b,y\n1,b,y\n"))
    clash = folder.write("3.csv", OBSERVED + "3,a,z\n1,a,other\n")
    edges = folder.write("edges.csv", "source,target\na,b\n")
    assert cli.error("import", clash, edges)[0] == "duplicate_observation"
    answer = cli.json("diff", "--before", "1", "--after", "2")
    assert (statuses(answer), answer["unchanged"]) == ({"a": "changed"}, 1)
    assert (cli.json("info")["checkpoints"], cli.json("info")["edges"]) == (2, 0)


def test_a_newer_manifest_replaces_the_older(folder, cli):
    for name in ("old", "new"):
        cli.json("import", folder.write(f"{name}.json", manifest(nodes={name: node(name)})))
    assert cli.json("info")["artifacts"] == 1
    assert cli.error("reach", "old")[0] == "unknown_artifact"


def test_an_unchanged_graph_is_stored_once(folder, day):
    edges = folder.write("edges.csv", "source,target\ns,t\n")
    for name in "abc":
        day(name, "--lineage", edges, s=1)
    with closing(sqlite3.connect(folder.path / ".pipewhy/catalogue.sqlite")) as database:
        assert database.execute("SELECT count(*) FROM declarations").fetchone() == (1,)


def test_which_folder_is_the_workspace(folder, cli, day, monkeypatch):
    day("a", t=1)
    monkeypatch.chdir(folder.path / "a")
    assert cli.json("info")["checkpoints"] == 1
    monkeypatch.setenv("PIPEWHY_WORKSPACE", str(folder.path / "other"))
    assert cli.error("info")[0] == "no_workspace"
    assert cli.json("info", "--workspace", folder.path / ".pipewhy")["checkpoints"] == 1
    assert not (folder.path / "other").exists()


def test_a_newer_format_is_refused_by_name(folder, cli, day):
    day("a", t=1)
    with closing(sqlite3.connect(folder.path / ".pipewhy/catalogue.sqlite")) as database:
        database.execute("PRAGMA user_version = 99")
    for command in (["info"], ["capture", "a"]):
        code, message = cli.error(*command)
        assert code == "newer_workspace" and "version 99" in message


def test_damage_is_named(folder, cli, day):
    day("a", t=1)
    day("b", t=2)
    for path in folder.path.glob(".pipewhy/objects/*"):
        path.write_bytes(path.read_bytes().replace(b"PAR1", b"PAR2", 1))
    assert cli.error("diff")[0] == "damaged_workspace"
    folder.write(".pipewhy/catalogue.sqlite", "not a database" * 99)
    assert cli.error("info")[0] == "workspace_error"


def test_an_edge_file_replaces_itself_also_after_the_project_moved(folder, cli, monkeypatch):
    files = [folder.write(f"old/{name}.csv", f"source,target\na,{name}\n") for name in "bc"]
    cli.json("import", *files, "--workspace", "old/.pipewhy")
    (folder.path / "old").rename("new")
    monkeypatch.chdir(folder.path / "new")
    cli.json("import", folder.write("new/b.csv", "source,target\na,d\n"))
    assert cli.json("reach", "a")["ids"] == ["c", "d"]


def test_capturing_one_file_says_nothing_of_the_others(cli, day):
    day("a", t=1, u=1)
    cli.json("capture", "a/t.parquet")
    assert statuses(cli.json("diff")) == {"u": "unknown"}


def test_a_new_type_is_a_change_of_schema_and_a_column_of_nulls_is_not(cli, day):
    day("a", t=1, u=1)
    day("b", t=1.5, u=None)
    assert [row["schema_changed"] for row in cli.json("diff")["candidates"]] == [True, False]


def test_tables_are_bound_under_a_lineage_that_arrived_while_they_were_read(folder):
    workspace, tables = Workspace(folder.path / "w"), {"main.t": pl.DataFrame({"x": [1]})}
    project = folder.write("m.json", manifest(nodes={"model.t": node("t")}))

    def overtake(*_):
        capture(workspace, tables, checkpoint_id="fast", lineage=[project])

    slow = capture(workspace, tables, progress=overtake)
    assert (slow.parent, slow.tables["artifact"].to_list()) == ("fast", ["model.t"])


def test_commit_still_takes_a_function_that_makes_the_observations(folder):
    workspace = Workspace(folder.path / "w")
    first = capture(workspace, {"t": pl.DataFrame({"x": [1]})}, checkpoint_id="a")
    rows = workspace.observations_at("a").with_columns(profile=workspace.profiles_at("a")["t"])

    def observations(checkpoint_id, at, lineage):
        return rows.with_columns(checkpoint=pl.lit(checkpoint_id))

    assert workspace.commit(observations, [], first.at, "b") == ("b", "a", first.at)
    assert workspace.observations_at("b")["fingerprint"].equals(rows["fingerprint"])
