import json

import pytest

from pipewhy.errors import PipewhyError
from pipewhy.exports import read_exports
from pipewhy.graph import PipelineGraph


def event(run, state, inputs="", outputs="", minute=0, job="job"):
    return {
        "eventType": state,
        "eventTime": f"2025-01-01T00:{minute:02}:00Z",
        "job": {"namespace": "jobs", "name": job},
        "inputs": [{"namespace": "db", "name": name} for name in inputs],
        "outputs": [{"namespace": "db", "name": name} for name in outputs],
        **({"run": {"runId": run}} if run else {}),
    }


EVENTS = [
    event("1", "COMPLETE", outputs="b", minute=1),
    event("1", "START", inputs="a"),
    event("1", "OTHER", minute=2),
    event("2", "START", "a", "b", minute=3),
    event("2", "FAIL", minute=4),
    event(None, "COMPLETE", "b", "bc", job="declared"),
    event(None, "COMPLETE", outputs="d", job="declared"),
    {"eventTime": "2025-01-01T00:00:00Z", "dataset": {"namespace": "s3://x", "name": "/e"}},
]


def lineage_of(*paths):
    return PipelineGraph(read_exports(paths).declarations)


@pytest.mark.parametrize(
    "files",
    [
        {"events.log": "\n".join(map(json.dumps, EVENTS))},
        {"events.jsonl.gz": EVENTS[::-1]},
        {"array.json": EVENTS},
        {"api.json": {"events": EVENTS, "totalCount": 8}},
        {"indented": "".join(json.dumps(each, indent=2) for each in EVENTS)},
        {f"day={n % 2}/{n}.json": each for n, each in enumerate(EVENTS)} | {"README": "Events."},
    ],
    ids=lambda files: next(iter(files)),
)
def test_every_file_shape_gives_the_same_graph(folder, files):
    for name, content in files.items():
        folder.write(f"events/{name}", content)
    lineage = lineage_of(folder.path / "events")
    assert lineage.graph.artifacts == ["db/a", "db/b", "db/c", "db/d", "s3://x//e"]
    assert lineage.graph.edges["source", "target", "evidence_id"].rows() == [
        ("db/a", "db/b", "jobs/job"),
        ("db/b", "db/b", "jobs/declared"),
        ("db/b", "db/c", "jobs/declared"),
    ]
    assert lineage.facts("runs")["id", "status"].rows() == [("db/b", "error"), ("db/b", "success")]
    assert lineage.context.coverage == "unknown"


def test_a_bad_event_is_named_by_its_line(folder):
    broken = event("3", "START") | {"inputs": [{"namespace": "db"}]}
    with pytest.raises(PipewhyError, match=r"e.jsonl, line 2: .*name.* at inputs\[0\]"):
        read_exports([folder.write("e.jsonl", [EVENTS[0], broken])])


def test_a_password_in_a_namespace_is_not_kept(folder):
    dataset = {"namespace": "postgres://me:hunter2@db:5432", "name": "t"}
    lineage = lineage_of(folder.write("e.json", {"eventTime": "", "dataset": dataset}))
    assert lineage.graph.artifacts == ["postgres://me:***@db:5432/t"]
    assert "hunter2" not in lineage.artifacts.write_csv()
