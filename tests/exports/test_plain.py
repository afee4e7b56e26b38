from datetime import UTC, datetime

import polars as pl
import pytest

from pipewhy.errors import PipewhyError
from pipewhy.exports import read_exports
from pipewhy.exports.times import parse_times
from pipewhy.graph import PipelineGraph

PAIRS = [("007", "NA"), ("NA", "1e3")]
RECORDS = [{"source": source, "target": target} for source, target in PAIRS]


def graph_of(*paths):
    return PipelineGraph(read_exports(paths).declarations).graph


def refusal(*paths):
    with pytest.raises(PipewhyError) as caught:
        read_exports(paths)
    return caught.value.code, caught.value.message


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.csv", "source,target\n007,NA\nNA,1e3\n"),
        ("a.csv.gz", "source,target\n007,NA\nNA,1e3"),
        ("a.csv", "\ufeffSource ; TARGET\r\n007;NA\r\n;\r\n\r\nNA ; 1e3\r\n"),
        ("a.csv", "source,target\r007,NA\rNA,1e3\r"),
        ("a.csv", "sep=|\nsource|target\n007|NA\nNA|1e3\n"),
        ("a.txt", "Lineage, as of June\n\ntarget\tnote\tsource\nNA\tx\t007\n1e3\t\tNA\n"),
        ("a.csv", '"source", "target",,\n"007", "NA",,\nsource,target,,\n"NA", "1e3",,\n'),
        ("a.csv", ',source,target,note\n0,007,NA,"two\nlines"\n1,NA,1e3\n'),
        ("a.csv", 'source,target,note\n007,NA,a 5" nail\nNA, "1e3"\n'),
        ("a.csv", "source,target\r\n\n007,NA,,\nNA,1e3,\r"),
        ("a.json", RECORDS),
        ("a.json", {"edges": RECORDS}),
        ("a.json", {"source": ["007", "NA"], "target": ["NA", "1e3"]}),
        ("a.jsonl.gz", RECORDS),
        ("a.log", '{"Source": "007", "Target": "NA"}\n\n{"source": "NA", "target": 1e3, "x": [1]}'),
        ("a.parquet", pl.DataFrame(RECORDS)),
    ],
)
def test_edges_however_they_were_saved(folder, name, content):
    graph = graph_of(folder.write(name, content))
    assert graph.edges["source", "target", "relation"].rows() == [(*p, "derived") for p in PAIRS]
    assert graph.context.coverage == "unknown"


def test_a_list_of_artifacts_makes_coverage_complete_and_keeps_containment_apart(folder):
    folder.write("x/edges.csv", "source,target,relation,transform_id\na,b,Transform,t\na,b,COPY,\n")
    folder.write("x/artifacts.jsonl", [{"id": name, "container": "s"} for name in "abc"])
    graph = graph_of(folder.path / "x")
    assert graph.artifacts == ["a", "b", "c"]
    assert graph.edges["relation"].to_list() == ["transform", "copy"]
    assert graph.containment.rows() == [("s", "a"), ("s", "b"), ("s", "c")]
    assert graph.context.coverage == "complete"


@pytest.mark.parametrize(
    ("name", "content", "code", "says"),
    [
        ("e.csv", "source,target\na,b\n\nc,\n", "null_endpoint", "e.csv, line 4: the target"),
        ("e.csv", "source,target\na,b,c\n", "invalid_csv", "line 2: a row has more cells"),
        ("e.csv", 'source,target\n"a,b\nc,d\n', "invalid_csv", "line 2: a quote is unclosed"),
        ("e.csv", 'Title\nsource,target\n"a\nb",c\nd,\n', "null_endpoint", "line 5: the target"),
        ("e.csv", "source,target,Source\na,b,c\n", "duplicate_column", "'source' occurs twice"),
        ("e.csv", "source,target,relation\na,b,contains\n", "unknown_relation", "line 2"),
        ("e.csv", "source,target,relation\na,b,transform\n", "missing_transform", "line 2"),
        ("e.csv", "id,source,to\n1,a,b\n", "missing_column", "'target'"),
        ("edges.csv", "from,to\na,b\n", "missing_column", "its columns are 'from' and 'to'"),
        ("e.csv", "", "unknown_format", "it is empty"),
        ("e.csv", b"source,target\na,caf\xe9\n", "invalid_encoding", "line 2"),
        ("e.jsonl", '{"source": "a", "target": "b"}\n{"source": "b"}', "null_endpoint", "line 2"),
        ("e.json", '[{"source": "a", "target": ["b"]}]', "invalid_export", "item 1: the target"),
        ("e.json", '[{"source": "a",\n"tar', "invalid_json", "line 2, column 1: the JSON is cut"),
        ("e.json", "[" * 100_000, "invalid_json", "nested too deeply"),
        ("e.json", '{"source": "\\ud800", "target": "b"}', "invalid_encoding", "e.json"),
        ("e.parquet", b"PAR1 and no more", "invalid_parquet", "e.parquet"),
        ("artifacts.csv", "id\na\nb\na\n", "duplicate_id", "line 4: the artifact 'a'"),
    ],
    ids=lambda value: str(value)[:24],
)
def test_bad_input_is_named_with_its_place(folder, name, content, code, says):
    found_code, message = refusal(folder.write(name, content))
    assert found_code == code
    assert name in message and says in message


def test_an_edge_to_an_unlisted_artifact_names_its_line(folder):
    edges = folder.write("edges.csv", "source,target\na,b\nb,z\n")
    code, message = refusal(edges, folder.write("artifacts.csv", "id\na\nb\n"))
    assert code == "unlisted_endpoint"
    assert "edges.csv, line 3" in message and "'z'" in message


def test_missing_and_cut_files(folder):
    assert refusal(folder.path / "none.csv")[0] == "unreadable_file"
    path = folder.write("edges.csv.gz", "source,target\n" * 999)
    path.write_bytes(path.read_bytes()[:30])
    assert refusal(path)[0] == "unreadable_file"
    assert refusal(folder.write("empty/notes.txt", "hello").parent)[0] == "no_exports"


def test_observations_take_their_status_and_clock_from_what_is_given(folder):
    rows = read_exports(
        [
            folder.write(
                "seen.csv",
                "checkpoint,artifact,fingerprint,status,observed_at,clock\n"
                "1,a,007,,2025-01-01T02:00:00+02:00,\n"
                "1,b,1e3,READ,2025-01-01 00:00,\n"
                "1,c,,,2025-01-01 00:00,warehouse\n"
                "1,d,,Not read,,\n"
                "1,a,007,read,2025-01-01T00:00:00Z,UTC\n",
            )
        ]
    ).observations
    midnight = datetime(2025, 1, 1, tzinfo=UTC)
    assert rows["artifact", "status", "fingerprint", "observed_at", "clock"].rows() == [
        ("a", "read", "007", midnight, "utc"),
        ("b", "read", "1e3", midnight, None),
        ("c", "not_read", None, midnight, "warehouse"),
        ("d", "not_read", None, None, None),
    ]


@pytest.mark.parametrize(("zone", "clock"), [("Asia/Tokyo", "utc"), (None, None)])
def test_typed_times_keep_their_zone(folder, zone, clock):
    at = pl.Series([datetime(2025, 1, 1, 9)]).dt.replace_time_zone(zone)
    frame = pl.DataFrame({"checkpoint": [1], "artifact": "a", "fingerprint": 5, "observed_at": at})
    row = read_exports([folder.write("o.parquet", frame)]).observations.row(0, named=True)
    assert (row["checkpoint"], row["fingerprint"], row["clock"]) == ("1", "5", clock)
    assert row["observed_at"].hour == (0 if zone else 9)


@pytest.mark.parametrize(
    ("rows", "code", "says"),
    [
        ("1,a,x,,\n1,a,y,,", "duplicate_observation", "line 3"),
        ("1,a,x,lost,", "invalid_observation", "'lost'"),
        ("1,a,,read,", "invalid_observation", "no fingerprint"),
        ("1,a,x,,\n2,a,x,,02/06/2025", "ambiguous_time", "line 3: the time '02/06/2025'"),
        ("1,a,x,,45810.125", "invalid_time", "'45810.125'"),
    ],
)
def test_bad_observations(folder, rows, code, says):
    header = "checkpoint,artifact,fingerprint,status,observed_at\n"
    found_code, message = refusal(folder.write("o.csv", header + rows))
    assert found_code == code and says in message


@pytest.mark.parametrize(
    "text",
    [
        "2025-06-02T15:04:00Z",
        "2025-06-02 17:04:00.000000000+02",
        "2025/6/2 15:04 UTC",
        "02.06.2025 15:04:00 +0000",
        "Mon, 02 Jun 2025 15:04:00 GMT",
        "June 2, 2025 at 3:04 PM UTC",
        "Tues, June 2nd,2025 17:04 GMT+02",
        "2-Jun-2025 15:04 PM Z",
        "1748876640",
        "1748876640000",
    ],
)
def test_spellings_of_one_instant(text):
    assert parse_times([text])[text] == datetime(2025, 6, 2, 15, 4, tzinfo=UTC)


@pytest.mark.parametrize(
    "text",
    [
        "June 2025",
        "15:04",
        "2 6 2025",
        "2/6/25",
        "31 Jun 2025",
        "2 Jun 2025 15:04 IST",
        "2 Jun 2025 13:00 AM",
    ],
)
def test_a_time_that_would_need_a_guess_is_refused(text):
    with pytest.raises(PipewhyError, match="cannot be read"):
        parse_times([text])


def test_another_date_shows_which_part_is_the_day():
    assert parse_times(["02/06/2025", "13/06/2025"])["02/06/2025"] == datetime(2025, 6, 2)
    assert parse_times(["02/06/2025", "06/13/2025"])["02/06/2025"] == datetime(2025, 2, 6)
    with pytest.raises(PipewhyError, match="day or the month"):
        parse_times(["02/06/2025", "06/13/2025", "13/06/2025"])


NESTED = [
    {"checkpoint_id": "01", "metadata": {}, "global_step": 5},
    {"checkpoint_id": "02", "metadata": {"parent_checkpoint_id": " 01 "}, "global_step": 9},
]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("c.json", NESTED),
        ("c.jsonl", NESTED),
        ("c.csv", "Checkpoint ID,parent_checkpoint_id,global_step\n01,,5\n02,01,9\n"),
        ("c.csv", "checkpoint_id,metadata.parent_checkpoint_id,global_step\n01,,5\n02,01,9\n"),
        (
            "c.csv",
            'checkpoint_id,metadata,global_step\n01,,5\n02,"{""parent_checkpoint_id"":""01""}",9',
        ),
        ("c.parquet", pl.DataFrame([NESTED[0] | {"metadata": None}, NESTED[1]])),
    ],
)
def test_checkpoint_records_keep_their_link_and_their_own_fields(folder, name, content):
    exports = read_exports([folder.write(name, content)])
    assert exports.records["checkpoint_id", "parent"].rows() == [("01", None), ("02", "01")]
    assert "global_step" in exports.records["record"][1]
    assert not exports.warnings


def test_records_without_any_link_are_not_silently_roots(folder):
    exports = read_exports([folder.write("c.csv", "checkpoint_id,parent\na,\nb,a\n")])
    assert "no record has a parent_checkpoint_id" in exports.warnings[0]


def test_an_edge_that_two_exports_repeat_is_one_edge(folder):
    first = read_exports([folder.write("a.csv", "source,target\na,b\na,b\n")])
    second = read_exports([folder.write("b.csv", "source,target\nb,c\na,b\n")])
    graph = PipelineGraph([*first.declarations, *second.declarations]).graph
    assert sorted(graph.edges["source", "target"].rows()) == [("a", "b"), ("a", "b"), ("b", "c")]
