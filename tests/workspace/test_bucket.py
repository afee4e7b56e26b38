"""A workspace in a bucket, against real MinIO. A proxy places other writers at exact moments."""

import gzip
import os
import shutil
import sqlite3
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from itertools import count
from pathlib import Path

import polars as pl
import pytest

import buckets
import servers
from benchmarks.stress import stress
from harness import app_on, requires, using
from pipewhy.capture import capture
from pipewhy.errors import PipewhyError
from pipewhy.investigation import Investigation
from pipewhy.workspace import (
    Retention,
    Workspace,
    bucket_storage,
    prune_workspace,
    verify_workspace,
)

FIXTURES = Path(__file__).parents[1] / "fixtures"


@pytest.fixture
def machine(tmp_path, monkeypatch):
    """Later commands and workspaces start with an empty cache."""
    numbers = count()
    return lambda: monkeypatch.setenv("PIPEWHY_CACHE", str(tmp_path / f"cache{next(numbers)}"))


@pytest.fixture
def colleague(bucket, machine):
    """The same workspace on another machine."""
    other = Workspace(bucket)
    machine()
    return other


@pytest.fixture
def shared_demo(cli, bucket, demo_workspace, machine):
    cli.json("copy", demo_workspace, bucket)
    machine()
    return bucket


def day(workspace, number, rows=None):
    tables = {name: pl.DataFrame({name: range(rows or number)}) for name in "ab"}
    return capture(workspace, tables, checkpoint_id=str(number), retain=["a"])


def objects_in(url):
    from obstore.store import from_url

    return from_url(url, client_options={"allow_http": True})


def keys_in(url):
    return {each["path"] for each in objects_in(url).list().collect()}


def once(store, action, when=lambda exchange: exchange.is_commit):
    """Run `action` just before the next such request reaches the store. It may return a cut."""

    def interfere(exchange):
        if when(exchange):
            store.interfere = lambda exchange: None
            return cut if isinstance(cut := action(), str) else None
        return None

    store.interfere = interfere


def is_sound(url):
    return verify_workspace(Workspace(url)).damaged == ()


QUESTIONS = [
    *("info", "path", "diff --before day-11", "rank", "check", "muted", "incidents list"),
    *("reach raw.payments", "impact raw.payments", "rows marts.customer_value", "verify"),
    *("history raw.payments --column method", "report", "prune --keep 3 --dry-run"),
]


def answers(cli, workspace, questions=QUESTIONS):
    found = {each: cli.json(*each.split(), "--workspace", workspace) for each in questions}
    # The first moves with the clock, and the others name the folder of the tables.
    varying = ("age_seconds", "query", "markdown")
    return {q: {k: v for k, v in each.items() if k not in varying} for q, each in found.items()}


def test_a_copy_there_and_back_answers_as_the_folder_does(cli, demo_workspace, shared_demo):
    expected = answers(cli, demo_workspace)
    assert expected["report"]["verdict"] == "suspect" and expected["check"]["checks"]
    assert answers(cli, shared_demo) == expected
    back = cli.json("copy", shared_demo, "back")
    assert (back["ok"], back["checkpoints"]) == (True, 15)
    assert answers(cli, "back") == expected


@pytest.mark.parametrize("fixture", sorted(FIXTURES.glob("workspace_v*")), ids=lambda p: p.name)
def test_every_format_can_be_copied_into_a_bucket(cli, bucket, fixture):
    shutil.copytree(fixture, "old")
    assert cli.json("copy", "old", bucket)["ok"]
    questions = ["path 3", "muted", "incidents show 1", "rows source.pay --after 3", "verify"]
    assert answers(cli, bucket, questions) == answers(cli, "old", questions)


def test_a_copy_never_overwrites_and_names_damage(cli, own_demo, shared_demo):
    before = keys_in(shared_demo)
    assert cli.error("copy", own_demo, shared_demo)[0] == "workspace_exists"
    assert keys_in(shared_demo) == before
    assert cli.error("copy", "nowhere", buckets.new_url())[0] == "no_workspace"
    next((own_demo / "retained").iterdir()).unlink()
    copied = cli.json("copy", own_demo, buckets.new_url(), code=1)
    assert [each["what"] for each in copied["verification"]["damaged"]] == ["rows"]


def test_a_copy_that_broke_off_can_be_run_again(cli, store, bucket, demo_workspace):
    store.interfere = lambda exchange: "before" if exchange.is_commit else None
    assert cli.json("copy", demo_workspace, bucket, code=2)["error"]
    assert cli.error("info")[0] == "no_workspace"
    store.interfere = lambda exchange: None
    assert cli.json("copy", demo_workspace, bucket)["ok"]


def test_the_demo_can_be_put_in_a_bucket(cli, bucket):
    cli.json("demo", "--workspace", bucket)
    assert cli.json("why")["verdict"] == "suspect" and not Path("s3:").exists()


def test_a_warm_why_makes_one_request_and_writes_nothing(cli, store, shared_demo):
    cli.json("why")
    store.log.clear()
    cli.json("why")
    assert [(each.method, each.status) for each in store.log] == [("GET", 304)]


def test_a_capture_that_loses_the_race_follows_the_winner(store, bucket, colleague):
    for first in (1, 3):
        once(store, lambda first=first: day(colleague, first))
        assert day(Workspace(bucket), first + 1).parent == str(first)
    assert Investigation.open(bucket).path() == list("1234") and is_sound(bucket)
    assert sum(each.is_commit and each.status == 412 for each in store.log) == 2


def test_a_commit_made_while_a_capture_uploads_is_not_overwritten(store, bucket, colleague):
    day(colleague, 1)
    once(
        store,
        lambda: day(colleague, 2),
        when=lambda exchange: "/objects/" in exchange.path and exchange.method == "PUT",
    )
    day(Workspace(bucket), 3)
    assert Investigation.open(bucket).path() == list("123")


def test_an_owner_and_a_note_set_during_a_capture_are_kept(store, shared_demo, colleague):
    def work():
        colleague.incidents.record("1", "assigned", "ana")
        colleague.incidents.record("1", "noted", "Looking.")

    once(store, work)
    day(Workspace(shared_demo), 1)
    incident = Investigation.open(shared_demo).incidents.get("1")
    assert (incident.owner, incident.events[-1].text) == ("ana", "Looking.")


def test_two_people_get_different_ids_for_different_incidents(store, bucket, machine):
    for number in (1, 2):
        day(Workspace(bucket), number)
    one = Investigation.open(bucket)
    machine()
    other = Investigation.open(bucket)
    once(store, lambda: other.register_changes(other.compare(), ["b"]))
    (assignment,) = one.register_changes(one.compare(), ["a"]).assignments
    assert assignment.incident == "INC-2"
    assert [(e.id, e.artifact) for e in one.incidents.all()] == [("INC-1", "b"), ("INC-2", "a")]


@pytest.mark.parametrize("cut", ["before", "midway", "after"])
def test_a_commit_whose_connection_is_cut_is_applied_once(store, shared_demo, cut):
    once(store, lambda: cut)
    notes = Workspace(shared_demo).incidents.record("1", "noted", "Once.").events
    assert [each.text for each in notes].count("Once.") == 1
    assert sum(each.is_commit for each in store.log[-8:]) > 1


def test_a_commit_whose_answer_was_lost_is_recognised_below_a_later_one(store, bucket, colleague):
    day(colleague, 1)

    def cut_and_let_another_in():
        once(store, lambda: day(colleague, 3), when=lambda exchange: True)
        return "after"

    once(store, cut_and_let_another_in)
    assert day(Workspace(bucket), 2).parent == "1"
    assert Investigation.open(bucket).path() == list("123")


def test_a_writer_that_cannot_learn_the_outcome_says_so(cli, store, shared_demo):
    def go_offline():
        store.interfere = lambda exchange: "before"
        return "after"

    once(store, go_offline)
    error = cli.json("incidents", "note", "1", "Stored.", code=2)["error"]
    assert error["code"] == "workspace_unreachable" and "may or may not" in error["message"]


def test_a_prune_between_a_captures_uploads_and_its_commit_loses_nothing(store, bucket, colleague):
    for number in (1, 2):
        day(colleague, number)
    pruned = []
    once(store, lambda: pruned.append(prune_workspace(colleague, Retention(checkpoints=1))))
    # Its rows are those of the capture that is being pruned, so it had meant to share their file.
    day(Workspace(bucket), 3, rows=1)
    assert pruned[0].checkpoints == ("1",) and is_sound(bucket)
    assert verify_workspace(colleague).usable == ("2", "3")


def test_a_capture_between_a_prunes_commit_and_its_deletes_loses_nothing(store, bucket, colleague):
    for number in (1, 2):
        day(colleague, number)
    with ThreadPoolExecutor(1) as pool:
        captured = []

        def hold_every_delete(exchange):
            if exchange.method == "DELETE" or "delete" in exchange.path:
                pool.submit(lambda: captured or captured.append(day(colleague, 3, rows=1))).result()

        store.interfere = hold_every_delete
        assert prune_workspace(Workspace(bucket), Retention(checkpoints=1)).files
    assert captured and is_sound(bucket)


def test_a_capture_whose_parent_is_pruned_under_it_begins_again(store, bucket, colleague, folder):
    edges = folder.write("edges.csv", "source,target\na,b\n")
    capture(colleague, {"a": pl.DataFrame({"a": [1]})}, lineage=[edges], checkpoint_id="1")
    workspace = Workspace(bucket)

    def replace_the_lineage():
        folder.write("edges.csv", "source,target\na,c\n")
        capture(colleague, {"a": pl.DataFrame({"a": [1]})}, lineage=[edges], checkpoint_id="2")
        prune_workspace(colleague, Retention(checkpoints=1))

    once(store, replace_the_lineage, when=lambda exchange: "/objects/" in exchange.path)
    observed = colleague.observations_at("1")
    rows = observed.with_columns(profile=pl.lit(None, pl.Binary), retained=pl.lit(None, pl.String))
    added = workspace.commit(lambda name, *_: rows.with_columns(checkpoint=pl.lit(name)), [])
    assert added[1] == "2" and is_sound(bucket)


def test_a_prune_that_only_finds_a_live_writers_uploads_makes_it_upload_again(
    store, bucket, colleague
):
    day(colleague, 1)
    pruned = []
    once(store, lambda: pruned.append(prune_workspace(colleague, Retention(checkpoints=9))))
    day(Workspace(bucket), 2)
    assert pruned[0].files and not pruned[0].checkpoints and is_sound(bucket)


def test_a_write_that_changes_nothing_commits_nothing(store, bucket):
    day(workspace := Workspace(bucket), 1)
    store.log.clear()
    assert workspace.storage.write(lambda database: "its result") == "its result"
    assert store.log and not any(each.is_commit for each in store.log)


def test_a_writer_that_never_reached_the_store_says_that_nothing_was_stored(store, bucket):
    day(workspace := Workspace(bucket), 1)
    store.interfere = lambda exchange: "before"
    with pytest.raises(PipewhyError, match="Nothing was stored"):
        workspace.mute("a", None, None, None, None, None)


def test_a_writer_that_others_always_beat_gives_up(store, bucket, colleague, monkeypatch):
    day(colleague, 1)
    monkeypatch.setattr(bucket_storage, "_WAIT_SECONDS", 1)

    def come_first():
        colleague.mute("b", None, None, None, None, None)
        once(store, come_first)

    once(store, come_first)
    with pytest.raises(PipewhyError, match="other writers always came first"):
        Workspace(bucket).mute("a", None, None, None, None, None)
    assert set(Workspace(bucket).mutes()["artifact"]) == {"b"}


def test_a_cache_that_cannot_be_written_does_not_make_a_commit_look_failed(store, bucket):
    day(workspace := Workspace(bucket), 1)

    def put_a_file_in_its_place():
        shutil.rmtree(workspace.storage.folder)
        workspace.storage.folder.touch()

    once(store, put_a_file_in_its_place)
    assert workspace.mute("a", None, None, None, None, None) == 1


def test_prune_removes_what_a_dead_writer_left_and_nothing_foreign(cli, store, bucket):
    day(Workspace(bucket), 1)
    objects_in(bucket).put("objects/theirs.parquet", b"x")
    needed = keys_in(bucket)
    store.interfere = lambda exchange: "before" if exchange.is_commit else None
    with pytest.raises(PipewhyError, match="cannot be reached"):
        day(Workspace(bucket), 2)
    store.interfere = lambda exchange: None
    left = keys_in(bucket) - needed
    assert cli.json("prune", "--keep", "9", "--dry-run")["files"] == len(left) > 0
    assert keys_in(bucket) == needed | left
    assert cli.json("prune", "--keep", "9")["files"] == len(left)
    assert keys_in(bucket) == needed


def test_pruned_rows_leave_other_machines_caches(bucket, colleague):
    day(colleague, 1)
    (rows,) = colleague.retained.folder.glob("*.parquet")
    for path in colleague.folder.glob("*/*.parquet"):
        os.utime(path, (time.time() - 90_000,) * 2)
    prune_workspace(Workspace(bucket), Retention(rows=0))
    assert colleague.exists() and not rows.exists() and any(colleague.objects.folder.iterdir())


@pytest.mark.parametrize("ignored", [["if-match"], ["if-none-match"]])
def test_a_store_that_ignores_a_condition_is_refused(cli, folder, store, monkeypatch, ignored):
    # A signature would cover the header that is dropped.
    monkeypatch.setenv("AWS_SKIP_SIGNATURE", "true")
    store.dropped_headers, url = ignored, buckets.new_url("open")
    code, message = cli.error("capture", folder.tables("t", a={"x": [1]}), "--workspace", url)
    assert code == "unsafe_store" and "conditional writes" in message
    assert keys_in(url) == {"write-check"}
    edges = folder.write("edges.csv", "source,target\na,b\n")
    assert cli.error("import", edges, "--workspace", url)[0] == "unsafe_store"
    store.dropped_headers = ()
    assert cli.json("capture", "t", "--workspace", url)["read"] == 1


def test_a_connection_cut_while_checking_the_store_costs_no_capture(cli, folder, store, bucket):
    cuts = iter(["before", None, "after", None, "before"])
    store.interfere = lambda exchange: next(cuts, None) if "write-check" in exchange.path else None
    assert cli.json("capture", folder.tables("t", a={"x": [1]}))["read"] == 1


def test_a_reader_can_investigate_and_cannot_write(cli, shared_demo, demo_workspace, monkeypatch):
    cli.json("incidents", "register", "--verdict")
    questions = ["why", "incidents list", "verify", "prune --keep 3 --dry-run"]
    expected = answers(cli, shared_demo, questions)
    monkeypatch.setenv("AWS_ACCESS_KEY_ID", buckets.READER)
    assert answers(cli, shared_demo, questions) == expected
    assert cli.json("explain", "--tables", demo_workspace / "tables")["segment"]
    assert cli.json("capture", demo_workspace / "tables", "--dry-run")["tables"]
    code, message = cli.error("incidents", "assign", "1", "me")
    assert code == "workspace_error" and "do not allow it (403 AccessDenied)" in message


def test_offline_the_cached_state_opens_and_says_how_old_it_is(cli, store, shared_demo):
    online = cli.json("why")
    three_hours_ago = time.time() - 3 * 3600
    os.utime(Workspace(shared_demo).folder / "catalogue", (three_hours_ago,) * 2)
    store.interfere = lambda exchange: "before"
    assert cli.json("why")["suspects"] == online["suspects"]
    assert "cannot be reached" in cli.err and "which is 3 hours old" in cli.err
    # What was never fetched is neither damaged nor unchanged.
    for command in ("rows marts.customer_value", "verify", "incidents note 1 Lost."):
        assert cli.json(*command.split(), code=2)["error"]["code"] == "workspace_unreachable"


def test_offline_a_verdict_is_never_made_from_part_of_the_history(cli, store, shared_demo):
    cli.json("why")
    with Workspace(shared_demo).storage.reading() as database:
        (name,) = database.execute("SELECT columns FROM metrics LIMIT 1 OFFSET 5").fetchone()
    Workspace(shared_demo).objects.path(name).unlink()
    store.interfere = lambda exchange: "before"
    assert cli.json("why", code=2)["error"]["code"] == "workspace_unreachable"


def test_wrong_credentials_are_not_offline_and_are_not_shown(cli, shared_demo, monkeypatch):
    cli.json("why")
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "hunter2")
    for command in ("why", "verify"):
        _, message = cli.error(command)
        assert "SignatureDoesNotMatch" in message and "hunter2" not in message
    assert buckets.SECRET.encode() not in b"".join(
        path.read_bytes() for path in Workspace(shared_demo).folder.rglob("*") if path.is_file()
    )


def test_the_cache_of_one_endpoint_does_not_stand_in_for_another(cli, shared_demo, monkeypatch):
    assert cli.json("info")["checkpoints"]
    monkeypatch.setenv("AWS_ENDPOINT_URL", f"http://127.0.0.1:{servers.free_port()}")
    assert cli.json("info", code=2)["error"]["code"] == "workspace_unreachable"


def test_what_is_missing_is_named(cli, folder, bucket, monkeypatch):
    assert cli.error("why") == ("no_workspace", cli.error("info")[1])
    tables = folder.tables("t", a={"x": [1]})
    assert "no such bucket" in cli.error("capture", tables, "--workspace", "s3://none/a")[1]
    assert "no such bucket" in cli.error("why", "--workspace", "s3://none/a")[1]
    monkeypatch.setenv("PIPEWHY_CACHE", str(folder.write("a file", "")))
    assert "Set PIPEWHY_CACHE" in cli.error("capture", tables)[1]
    monkeypatch.setenv("AWS_METADATA_ENDPOINT", f"http://127.0.0.1:{servers.free_port()}")
    monkeypatch.delenv("AWS_ACCESS_KEY_ID")
    monkeypatch.delenv("AWS_SECRET_ACCESS_KEY")
    assert "no credentials were found" in cli.error("why")[1]


def test_verify_reads_the_bucket_and_a_capture_restores_what_it_stores_again(cli, bucket):
    day(Workspace(bucket), 1)
    (rows,) = (key for key in keys_in(bucket) if key.startswith("retained/"))
    objects_in(bucket).delete(rows)
    (damage,) = cli.json("verify", code=1)["damaged"]
    assert f"{bucket}/{rows} are gone" in damage["problem"]
    day(Workspace(bucket), 2, rows=1)
    assert cli.json("verify")["ok"]


def test_a_damaged_cache_heals(cli, shared_demo):
    expected = cli.json("why")["suspects"]
    cache = Workspace(shared_demo).folder
    for path in (cache / "catalogue", *cache.glob("objects/*")):
        path.write_bytes(path.read_bytes()[:200])
    assert cli.json("why")["suspects"] == expected and not cli.err


def test_a_damaged_or_newer_catalogue_is_never_overwritten(cli, folder, bucket):
    cli.json("capture", tables := folder.tables("t", a={"x": [1]}))
    stored = objects_in(bucket)
    with closing(sqlite3.connect(":memory:")) as database:
        database.deserialize(gzip.decompress(stored.get("catalogue.sqlite.gz").bytes()))
        database.execute("PRAGMA user_version = 99")
        newer = gzip.compress(database.serialize())
    for data, code in (
        (newer, "newer_workspace"),
        (b"", "workspace_error"),
        (b"x", "workspace_error"),
    ):
        stored.put("catalogue.sqlite.gz", data)
        assert cli.error("capture", tables)[0] == code
        assert stored.get("catalogue.sqlite.gz").bytes() == data
    assert cli.json("verify", code=1)["damaged"][0]["what"] == "catalogue"


def test_a_machine_without_the_config_takes_that_of_the_last_capture(cli, folder, bucket):
    tables = folder.tables("t", a={"card": ["4111-secret"] * 50})
    config = folder.write("pipewhy.toml", '[profiles]\nprivate = ["card"]')
    cli.json("capture", tables)
    config.write_text(f'workspace = "{bucket}"')
    cli.json("capture", folder.tables("t", a={"card": ["4111-secret"] * 60}))
    workspace = Workspace(bucket)
    assert workspace.config().private == ("card",)
    assert workspace.metrics_at(workspace.captures_up_to(None, 1)[0]).segments.is_empty()
    config.write_text("")
    cli.json("capture", tables)
    config.unlink()
    assert workspace.config().private == ()


def test_stored_paths_count_from_each_machines_own_project(cli, folder, bucket, monkeypatch):
    for clone in ("scheduler", "laptop"):
        folder.write(f"{clone}/pipewhy.toml", "")
        folder.tables(f"{clone}/tables", a={"x": [1]})
    monkeypatch.chdir("scheduler")
    cli.json("capture", "tables", "--id", "1")
    monkeypatch.chdir("../laptop/tables")
    assert Workspace(bucket).provenance_at("1").path == str(folder.path / "laptop" / "tables")


async def test_the_app_takes_an_incident_and_shows_that_it_is_offline(
    store, shared_demo, colleague
):
    async with using(app_on(workspace=shared_demo)) as user:
        await user.press("5", "o", "ctrl+u", *"ana", "enter")
        assert "ana" in [each.owner for each in colleague.incidents.all()]
        assert "OFFLINE" not in user.screen
        store.interfere = lambda exchange: "before"
        while "OFFLINE, as of" not in user.screen:
            await user.pilot.pause(0.2)


def test_kills_cuts_and_simultaneous_writers_lose_nothing(tmp_path, minio_server):
    counts = stress(tmp_path, kills=4, writers=3, store_port=minio_server)
    assert counts.pop("checkpoints") >= 9 and counts.pop("commits cut") > 0
    assert set(counts.values()) == {0}


@pytest.mark.parametrize("scheme", ["az", "gs"])
def test_the_other_stores(cli, folder, monkeypatch, scheme):
    requires("obstore", Azurite=buckets.AZURITE.exists())
    with buckets.azurite() if scheme == "az" else buckets.google_stand_in() as environment:
        url = f"{scheme}://team/shop"
        for name, value in (environment | {"PIPEWHY_WORKSPACE": url}).items():
            monkeypatch.setenv(name, value)
        writers = []
        for number in range(4):
            monkeypatch.setenv("PIPEWHY_CACHE", f"cache{number}")
            writers.append(Workspace(url))
        with ThreadPoolExecutor(4) as pool:
            list(pool.map(day, writers, range(1, 5)))
        assert sorted(cli.json("path")["path"]) == list("1234")
        assert cli.json("prune", "--keep", "2")["files"]
        assert len(cli.json("copy", url, "back")["verification"]["usable"]) == 2
