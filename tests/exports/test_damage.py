"""Damaged and oversized input gives an answer or a named error."""

import gzip
import io
import json
import os
import subprocess
import sys

import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from harness import manifest, node
from pipewhy.capture import capture
from pipewhy.errors import PipewhyError
from pipewhy.investigation import Investigation
from pipewhy.workspace import Workspace

DATASET = {"namespace": "snowflake://x", "name": "t"}
FACETS = {
    "symlinks": {"identifiers": [DATASET | {"name": "u"}]},
    "lineage": {"inputs": [DATASET], "fields": {"x": {"inputs": [DATASET]}}},
    "columnLineage": {"fields": {"x": {"inputFields": [DATASET]}}},
    "version": {"datasetVersion": "1"},
    "outputStatistics": {"rowCount": 1},
}
TIME = "2025-01-01T00:00:00Z"
TEST = node("t", "a", kind="test", test_metadata={"name": "unique", "kwargs": {"column_name": "x"}})
MODEL = node(
    "b",
    "a",
    config={"meta": {"owner": "x", "pipewhy": {"copy": "a"}}, "unique_key": ["x"]},
    raw_code="1",
    group="g",
)
JSON = {
    "manifest.json": manifest(
        nodes={"a": node("a"), "b": MODEL, "t": TEST},
        groups={"g": {"name": "g", "owner": {"name": "x"}}},
    ),
    "run_results.json": {
        "metadata": {"dbt_schema_version": "run-results/v6"},
        "args": {"which": "build"},
        "results": [
            {
                "unique_id": "a",
                "status": "error",
                "timing": [{"name": "execute", "started_at": TIME}],
            },
            {"unique_id": "t", "failures": 1},
        ],
    },
    "events.json": [
        {
            "eventType": "COMPLETE",
            "eventTime": time,
            "run": {"runId": time, "facets": {"parent": {"run": {"runId": time}}}},
            "job": {"name": "j"},
            "inputs": [DATASET],
            "outputs": [DATASET | {"facets": FACETS}],
        }
        for time in (TIME, "2025-01-02T00:00:00Z")
    ],
    "edges.json": [{"source": "a", "target": "b", "relation": "copy"}],
    "observations.json": [
        {"checkpoint": "1", "artifact": "a", "fingerprint": "x", "observed_at": TIME}
    ],
    "checkpoints.json": [
        {"checkpoint_id": "1", "created_at": TIME},
        {"checkpoint_id": "2", "metadata": {"parent_checkpoint_id": "1"}},
    ],
    "v1.metadata.json": {
        "format-version": 2,
        "location": "x",
        "current-snapshot-id": 1,
        "refs": {"main": {"snapshot-id": 1}},
        "snapshots": [{"snapshot-id": 1, "timestamp-ms": 5, "summary": {"a": "b"}}],
    },
    f"_delta_log/{0:020}.json": {"commitInfo": {"timestamp": 5, "operationMetrics": {"a": "1"}}},
}
PARQUET = io.BytesIO()
pl.DataFrame(JSON["edges.json"]).write_parquet(PARQUET)
BYTES = {name: json.dumps(value).encode() for name, value in JSON.items()} | {
    "edges.csv": b'source,target,relation\na,"b,c",copy\nb,c,\n',
    "checkpoints.csv": b"checkpoint_id,created_at,parent_checkpoint_id\n1,13/01/2025 3:04 PM,\n"
    b"2,2 Jun 2025,1\n",
    "edges.csv.gz": gzip.compress(b"source,target\na,b\n", mtime=0),
    "edges.parquet": PARQUET.getvalue(),
    "pipewhy.toml": b'retain = ["a"]\n[[copy]]\nsource = "a"\ntarget = "b"\n'
    b'[tables.a]\nkey = "x"\n[incidents]\nwindow_days = 7\n[retention]\ndays = 3',
}
ODD_VALUES = st.sampled_from(
    [
        None,
        "",
        "\x00",
        -1,
        10**30,
        1e308,
        float("nan"),
        True,
        [],
        [[]],
        [None],
        {},
        {"a": {}},
        "9999-12-31T23:59:59-23:00",
    ]
)


@pytest.fixture(scope="module")
def ask(tmp_path_factory):
    def ask(name, data):
        folder = tmp_path_factory.mktemp("damaged")
        (path := folder / name).parent.mkdir(exist_ok=True)
        path.write_bytes(data)
        (folder / "sound").mkdir()
        (sound := folder / "sound/manifest.json").write_bytes(BYTES["manifest.json"])
        paths = {"pipewhy.toml": [sound], "run_results.json": [sound, path]}.get(name, [path])
        try:
            investigation = Investigation.from_exports(
                paths, config=path if name.endswith(".toml") else None
            )
        except PipewhyError as error:
            assert folder.name in error.message
            return "refused"
        info = investigation.info()
        assert investigation.forest().height == info.checkpoints
        try:
            rows = investigation.compare().rows
        except PipewhyError as error:
            return error.code
        assert rows["id"].is_unique().all() and rows.height >= info.artifacts
        # Each sample has at most one fingerprint, so no damage can show a change.
        assert set(rows["status"]) <= {"unknown"}
        return "compared"

    return ask


@pytest.mark.parametrize("name", BYTES)
def test_each_sample_is_read_before_it_is_damaged(ask, name):
    has_pair = name.startswith(("events", "checkpoints"))
    outcome = ask(name, BYTES[name])
    assert outcome != "refused" and (outcome == "compared") == has_pair


def damaged(data, draw):
    start = draw(st.integers(0, len(data)))
    return (
        data[:start]
        + draw(st.binary(max_size=3) | st.sampled_from([b'"', b"\n", b",", b"[", b"\r"]))
        + data[start + draw(st.sampled_from([0, 1, 9, 10**6])) :]
    )


@pytest.mark.parametrize("name", BYTES)
@settings(max_examples=25)
@given(data=st.data())
def test_damaged_bytes(ask, name, data):
    ask(name, damaged(BYTES[name], data.draw))


def replaced(value, draw):
    if not value or not isinstance(value, dict | list) or draw(st.integers(0, 5)) == 0:
        return draw(ODD_VALUES)
    key = draw(st.sampled_from(list(value) if isinstance(value, dict) else range(len(value))))
    copy = value.copy()
    copy[key] = replaced(value[key], draw)
    return copy


@pytest.mark.parametrize("name", JSON)
@settings(max_examples=40)
@given(data=st.data())
def test_any_value_of_another_type(ask, name, data):
    ask(name, json.dumps(replaced(JSON[name], data.draw)).encode())


@pytest.mark.parametrize("name", ["edges.csv", "edges.json", "edges.parquet"])
@settings(max_examples=12)
@given(data=st.data())
def test_a_damaged_table_is_read_or_fails_alone(tmp_path_factory, name, data):
    folder = tmp_path_factory.mktemp("tables")
    (folder / name).write_bytes(damaged(BYTES[name], data.draw))
    captured = capture(Workspace(folder / ".pipewhy"), folder)
    (table,) = captured.tables.to_dicts()
    found = (table["status"], bool(table["fingerprint"]), bool(table["reason"]))
    assert found in (("read", True, False), ("failed", False, True))


CAPPED = """
import resource, sys
from pipewhy_tui.cli import main
resource.setrlimit(resource.RLIMIT_CPU, (40, 40))
resource.setrlimit(resource.RLIMIT_DATA, (900 * 2**20, 900 * 2**20))
sys.exit(main())
"""


def bomb(folder):
    return folder.write("edges.csv.GZ", gzip.compress(b"0" * 2**24) * 80)


def sparse(folder):
    with (path := folder.path / "manifest.json").open("wb") as file:
        file.truncate(2**31)
    return path


def wide_run(folder):
    datasets = [{"namespace": "n", "name": str(number)} for number in range(20_000)]
    return folder.write("events.json", {"job": {}, "inputs": datasets, "outputs": datasets})


@pytest.mark.skipif(sys.platform != "linux", reason="needs limits on a process")
@pytest.mark.parametrize("make", [bomb, sparse, wide_run])
def test_past_a_limit_the_refusal_needs_little_memory(folder, make):
    command = [sys.executable, "-c", CAPPED, "info", "--json", "--from", make(folder)]
    done = subprocess.run(
        command,
        capture_output=True,
        text=True,
        env=os.environ | {"POLARS_MAX_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"},
    )
    assert (done.returncode, json.loads(done.stdout)["error"]["code"]) == (2, "too_large")
