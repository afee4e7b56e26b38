"""Checkpoint histories of other systems."""

import gzip
import json
import pickle
import sqlite3
from contextlib import closing

import pytest

BIG = 2**62 + 1


def iceberg(*snapshots, current):
    listed = [
        {
            "snapshot-id": name,
            "timestamp-ms": 1_700_000_000_000 + name % 100,
            "summary": {"operation": "append"},
        }
        | ({"parent-snapshot-id": parent} if parent else {})
        for name, parent in snapshots
    ]
    return {
        "format-version": 2,
        "location": "s3://b/t",
        "snapshots": listed,
        "current-snapshot-id": current,
    }


def test_iceberg_follows_the_current_snapshot_after_a_rollback(cli, folder):
    folder.write("t/metadata/v9.metadata.json", iceberg((1, None), current=1))
    newest = iceberg((1, None), (BIG, 1), (3, BIG), current=BIG)
    folder.write("t/metadata/v10.gz.metadata.json", gzip.compress(json.dumps(newest).encode()))
    answer = cli.json("path", "--from", "t")
    assert (answer["path"], answer["expired_parent"]) == (["1", str(BIG)], None)


def test_an_expired_ancestor_is_not_a_root_and_an_older_import_restores_it(cli, folder):
    later = folder.write("later.json", iceberg((2, 1), (3, 2), current=3))
    answer = cli.json("path", "--from", later)
    assert (answer["path"], answer["expired_parent"]) == (["2", "3"], "1")
    assert "1 and what came before it have expired" in cli.text("path", "--from", later)
    cli.json("import", folder.write("earlier.json", iceberg((1, None), (2, 1), current=2)))
    cli.json("import", later)
    assert cli.json("path")["path"] == ["1", "2", "3"]


@pytest.mark.parametrize("current", [-1, None])
def test_an_iceberg_table_without_snapshots(cli, folder, current):
    assert (
        cli.json("info", "--from", folder.write("m.json", iceberg(current=current)))["checkpoints"]
        == 0
    )


def commit(folder, version, *actions, name="{:020}.json"):
    return folder.write(
        "t/_delta_log/" + name.format(version), "\n".join(map(json.dumps, actions or [{"add": {}}]))
    )


def test_delta_orders_by_name_and_reads_only_commits(cli, folder):
    commit(folder, 9, {"commitInfo": {"timestamp": 9000}})
    last = commit(folder, 10, {"commitInfo": {"timestamp": 9000, "inCommitTimestamp": 86_400_000}})
    commit(folder, 11, name=".tmp/{:020}.json")
    commit(folder, 9, name="{:020}.00000000000000000010.compacted.json")
    for source in ("t", "t/_delta_log", last):
        answer = cli.json("path", "--from", source)
        assert (answer["path"], answer["expired_parent"]) == (["9", "10"], "8")
    assert "1970-01-02" in cli.text("path", "--from", "t")
    commit(folder, 12)
    assert cli.error("path", "--from", "t")[0] == "missing_parent"


class Trap:
    def __reduce__(self):
        return open, ("unpickled", "w")


def test_langgraph_has_its_parent_outside_the_metadata_and_is_never_unpickled(cli, folder):
    with closing(sqlite3.connect("c.sqlite")) as database, database:
        database.execute(
            "CREATE TABLE checkpoints (thread_id, checkpoint_ns, checkpoint_id, "
            "parent_checkpoint_id, type, checkpoint, metadata)"
        )
        trap = pickle.dumps(Trap())
        rows = [("a", None, trap, b'{"step": -1}'), ("b", "a", trap, trap)]
        database.executemany("INSERT INTO checkpoints VALUES ('t', '', ?, ?, 'pickle', ?, ?)", rows)
    assert cli.json("path", "--from", "c.sqlite")["path"] == ["a", "b"]
    assert [path.name for path in folder.path.iterdir()] == ["c.sqlite"]


def test_all_seven_langgraph_leaves(cli, shared):
    expected = json.loads((shared / "langgraph/expected.json").read_text())
    source = "--from", shared / "langgraph/checkpoints.sqlite"
    assert cli.json("info", *source)["checkpoints"] == expected["checkpoints"]
    assert [cli.json("path", each["leaf"], *source)["path"] for each in expected["leaves"]] == [
        each["path"] for each in expected["leaves"]
    ]


@pytest.mark.parametrize(
    ("name", "count"),
    [
        ("delta/simple_table", 5),
        ("delta/vacuumed", 8),
        ("delta/cdf_table", 4),
        ("delta/in_commit_timestamps", 4),
        ("iceberg/equality_deletes", 6),
        ("iceberg/v1_no_snapshots.metadata.json", 0),
    ],
)
def test_public_histories(cli, shared, name, count):
    assert cli.json("info", "--from", shared / "corpus" / name)["checkpoints"] == count


def test_each_public_iceberg_path_is_the_parent_chain(cli, shared):
    files = sorted((shared / "corpus/iceberg").rglob("*.metadata.json"))
    compared = 0
    for path in files:
        table = json.loads(
            gzip.decompress(path.read_bytes()) if ".gz." in path.name else path.read_bytes()
        )
        parents = {
            each["snapshot-id"]: each.get("parent-snapshot-id")
            for each in table.get("snapshots", [])
        }
        chain = [table.get("current-snapshot-id")]
        while chain[-1] in parents:
            chain.append(parents[chain[-1]])
        if len(chain) > 1:
            assert cli.json("path", "--from", path)["path"] == [str(each) for each in chain[-2::-1]]
            compared += 1
    assert compared > 5


def test_a_table_that_was_made_again_is_told_by_its_time_with_a_warning(cli, folder):
    for name, snapshot, updated in (("00001-a", 1, 1), ("00002-a", 2, 2), ("00001-b", 7, 3)):
        folder.write(
            f"t/metadata/{name}.metadata.json",
            iceberg((snapshot, None), current=snapshot) | {"last-updated-ms": updated},
        )
    assert cli.json("path", "--from", "t")["path"] == ["7"] and "two metadata files" in cli.err


def test_a_checkpoint_id_with_spaces_around_it_is_still_its_childs_parent(cli, folder):
    records = [{"checkpoint_id": "a "}, {"checkpoint_id": " b", "parent_checkpoint_id": "a "}]
    assert cli.json("path", "b", "--from", folder.write("c.jsonl", records))["path"] == ["a", "b"]
