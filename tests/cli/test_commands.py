import json
import subprocess
import sys
import tempfile

import pytest

HOSTILE = "[/x][b \x1b[31m:smile:"


def record(name, parent=None, **fields):
    return {"checkpoint_id": name, "metadata": {"parent_checkpoint_id": parent}, **fields}


@pytest.fixture
def exports(folder):
    """`a` changes in the first step, `b` in the second, and `c` in either."""
    folder.write("x/edges.csv", "source,target,relation\na,b,copy\nb,c,\nc,d,\nc,b,\nz,a,\n")
    folder.write("x/checkpoints.json", [record("1"), record("2", "1"), record("3", "2")])
    contents = {"a": "xyy", "b": "xxy", "c": "x-y", "d": "xxx"}
    rows = [
        f"{step},{name},{'' if content == '-' else content},2025-01-0{step}T00:00Z\n"
        for name, history in contents.items()
        for step, content in enumerate(history, 1)
    ]
    folder.write(
        "x/observations.csv", "checkpoint,artifact,fingerprint,observed_at\n" + "".join(rows)
    )
    return "--from", "x"


def test_info(cli, folder, exports):
    info = cli.json("info", *exports)
    counts = [info[key] for key in ("artifacts", "edges", "pairs", "checkpoints")]
    assert (counts, info["coverage"], info["failures"]) == ([5, 5, 5, 3], "unknown", [])
    assert not (folder.path / ".pipewhy").exists()


@pytest.mark.parametrize(
    ("arguments", "ids"),
    [
        (["b"], ["c", "d"]),
        (["b", "--include-self"], ["b", "c", "d"]),
        (["b", "--reverse"], ["a", "c", "z"]),
        (["a", "--relation", "copy"], ["b"]),
    ],
)
def test_reach(cli, exports, arguments, ids):
    assert cli.json("reach", *arguments, *exports)["ids"] == ids


def test_reach_draws_a_tree_that_marks_its_cycle(cli, exports):
    assert cli.text("reach", "a", *exports).splitlines()[:5] == [
        "a",
        "└─ b  copy",
        "  └─ c",
        "    ├─ b  ↺ cycle",
        "    └─ d",
    ]


def test_diff_defaults_to_the_last_step(cli, exports):
    answer = cli.json("diff", *exports)
    assert [(row["id"], row["status"]) for row in answer["candidates"]] == [("b", "changed")]
    assert [row["id"] for row in answer["uncertain"]] == ["c", "z"]
    assert "ancestor_unobserved" in answer["candidates"][0]["uncertainty"]
    assert "1 changed, 2 unknown, 2 unchanged" in cli.text("diff", *exports)


def test_a_missed_read_widens_a_window_and_leaves_the_rank_open(cli, exports):
    answer = cli.json("rank", "--before", "1", *exports)
    assert answer["domains"] == [{"clock": "utc", "earliest": ["a", "c"], "resolved": False}]
    assert (answer["resolved"], answer["unranked"]) == (False, [])
    assert "2 have windows that overlap" in cli.text("rank", "--before", "1", *exports)
    assert "First to change: a" in cli.text("rank", "--after", "2", *exports)


def test_impact_keeps_declared_and_observed_apart(cli, exports):
    assert cli.json("impact", "a", *exports)["exposed"] == [
        {"id": "b", "observed": "changed"},
        {"id": "c", "observed": "unknown"},
        {"id": "d", "observed": "unchanged"},
    ]
    alone = cli.json("impact", "a", "--from", "x/edges.csv")
    assert {row["observed"] for row in alone["exposed"]} == {"unknown"}


@pytest.mark.parametrize(
    ("records", "leaf", "code"),
    [
        ([record("a"), record("b"), record("b")], "a", "duplicate_id"),
        ([record("a")], "b", "unknown_leaf"),
        ([record("c2", "c1"), record("c3", "c2")], "c3", "missing_parent"),
        ([record("a", "b"), record("b", "a")], "a", "cycle"),
        ([record("a", 7)], "a", "invalid_parent"),
    ],
)
def test_path_errors(cli, folder, records, leaf, code):
    source = "--from", folder.write("c.jsonl", records)
    assert cli.error("path", leaf, *source)[0] == code
    assert code == "unknown_leaf" or cli.error("path", *source)[0] == code


def test_a_broken_branch_does_not_spoil_a_sound_one(cli, folder):
    records = [record("leaf", "mid"), record("x", "gone"), record("mid", "root"), record("root")]
    source = "--from", folder.write("c.jsonl", records)
    assert cli.json("path", "leaf", *source)["path"] == ["root", "mid", "leaf"]
    assert cli.error("path", *source)[0] == "ambiguous_checkpoint"
    assert "'gone'" in cli.text("info", *source)


def test_the_newest_leaf_is_the_latest_in_time(cli, folder):
    times = {"a": "2025-01-01T09:00+09:00", "b": "2025-01-01T01:00Z"}
    records = [record("root"), *(record(k, "root", created_at=v) for k, v in times.items())]
    assert cli.json("path", "--from", folder.write("c.json", records))["path"] == ["root", "b"]


@pytest.mark.parametrize(
    ("arguments", "code"),
    [
        (["reach"], "usage"),
        (["diff", "--nope"], "usage"),
        (["--workspace", "w", "info"], "usage"),
        (["dif"], "unreadable_file"),
        (["info"], "no_workspace"),
        (["reach", "q", "--from", "x"], "unknown_artifact"),
        (["reach", "caf\udce9", "--from", "x"], "invalid_encoding"),
        (["diff", "--after", "1", "--from", "x"], "no_parent"),
        (["diff", "--before", "3", "--after", "1", "--from", "x"], "not_an_ancestor"),
        (["impact", "a", "--after", "9", "--from", "x"], "unknown_leaf"),
        (["rank", "--from", "x/edges.csv"], "no_checkpoints"),
    ],
)
def test_bad_input_exits_with_2(cli, exports, arguments, code):
    assert cli.error(*arguments)[0] == code


def test_hostile_names_stay_text(cli, folder):
    edges = [{"source": HOSTILE, "target": "b"}]
    source = "--from", folder.write("e.json", edges)
    assert cli.json("reach", "b", "--reverse", *source)["ids"] == [HOSTILE]
    assert "[/x][b ␛[31m:smile:" in cli.text("reach", "b", "--reverse", *source)
    cli.error("reach", HOSTILE + "x", *source)
    assert "\x1b" not in cli.err


def test_a_crash_shows_no_data(cli, exports, monkeypatch):
    def crash(*_, **__):
        raise KeyError("a customer's name")

    monkeypatch.delenv("PIPEWHY_DEBUG")
    monkeypatch.setattr(json, "JSONDecoder", crash)
    assert cli.run("info", *exports) == 70
    assert "KeyError" in cli.err and "customer" not in cli.err


def test_the_demo_leaves_nothing_behind(cli, folder, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(folder.path))
    info = cli.json("demo")
    assert 20 <= info["artifacts"] <= 30 and info["checkpoints"] == 15
    assert list(folder.path.iterdir()) == []


def test_help_loads_no_heavy_library():
    script = (
        "import sys; from pipewhy_tui.cli import main; main(['capture', '--help']);"
        "sys.exit(bool({'polars', 'numpy', 'textual', 'duckdb', 'scipy'} & set(sys.modules)))"
    )
    assert subprocess.run([sys.executable, "-c", script], capture_output=True).returncode == 0


def test_rank_says_what_it_could_not_see(cli, folder):
    histories = {"back": "xyx", "first": "xxy", "unread": "xx "}
    rows = [
        f"{n},{name},{seen},2025-01-0{n}T00:00Z"
        for name, each in histories.items()
        for n, seen in enumerate(each, 1)
    ]
    folder.write(
        "x/observations.csv", "\n".join(["checkpoint,artifact,fingerprint,observed_at", *rows])
    )
    folder.write("x/checkpoints.json", [record("1"), record("2", "1"), record("3", "2")])
    answer = cli.json("rank", "--before", "1", "--from", "x")
    assert (answer["uncertain"], answer["reverted"]) == (["unread"], ["back"])
    said = cli.text("rank", "--before", "1", "--from", "x")
    assert "1 could not be compared" in said and "back changed and changed back" in said
