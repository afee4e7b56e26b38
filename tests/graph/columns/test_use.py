"""Column edges from other sources than SQL, and what the commands make of them."""

import subprocess
import sys
from datetime import date, timedelta

import numpy as np
import polars as pl
import pytest

from harness import manifest, node
from pipewhy.capture import capture
from pipewhy.workspace import Workspace

EDGES = """Source;Source Column;Target;Target Column;Role
raw;cents;mart;usd;
raw;status;mart;;
raw;note;mart;note;DIRECT
mart;USD;finance;total;
mart;note;support;text;
"""


def roles(cli, *arguments):
    return {(c["id"], c["column"]): c["role"] for c in cli.json("reach", *arguments)["columns"]}


def test_a_plain_export_separates_the_dashboards(cli, folder):
    folder.write("x/column_edges.csv", EDGES)
    folder.write("x/edges.csv", "source,target\nraw,mart\nmart,wall\n")
    folder.write("x/artifacts.csv", "id\nraw\nmart\nfinance\nsupport\nwall\n")
    cli.json("import", "x")
    assert cli.json("info")["edges"] == 4
    assert roles(cli, "finance", "--column", "TOTAL", "--reverse") == {
        ("mart", "usd"): "direct",
        ("raw", "cents"): "direct",
        ("raw", "status"): "indirect",
    }
    answer = cli.json("impact", "raw", "--column", "cents")
    used = [(each["id"], each["role"]) for each in answer["exposed"]]
    assert used == [("finance", "direct"), ("mart", "direct"), ("wall", "unknown")]
    assert answer["only_share_table"] == ["support"]
    assert "not of this column" in cli.text("impact", "raw", "--column", "cents")
    assert "did you mean 'usd'" in cli.error("reach", "mart", "--column", "usdd")[1]


@pytest.mark.parametrize(("row", "said"), [("a;;b;y;", "no source_column"), ("a;x;b;y;z", "role")])
def test_a_bad_column_edge_names_its_line(cli, folder, row, said):
    message = cli.error("info", "--from", folder.write("c.csv", EDGES + row))[1]
    assert "line 7" in message and said in message


def test_declared_copies_and_transforms_are_edges(cli, folder):
    folder.tables("t", a={"id": [1], "cents": [5]}, b={"id": [1], "usd": [0], "z": [0]})
    folder.tables("t", c={"id": [1], "usd": [0], "z": [0]})
    folder.write(
        "pipewhy.toml",
        """copy = [{source = "b", target = "c"}]
        [[transform]]\nsource = "a"\ntarget = "b"\nrule = "cents_to_dollars"\nkey = "id"
        source_column = "cents"\ntarget_column = "usd"\n""",
    )
    cli.json("capture", "t")
    assert roles(cli, "a", "--column", "cents") == {
        **dict.fromkeys([("b", "usd"), ("c", "usd")], "direct"),
        **dict.fromkeys([("b", "z"), ("c", "z")], "unknown"),
    }


def field(name, *kinds, dataset="in"):
    steps = [{"type": kind} for kind in kinds]
    return {"namespace": "db", "name": dataset, "field": name, "transformations": steps}


@pytest.mark.parametrize(
    ("facet", "expected"),
    [
        (
            {
                "columnLineage": {
                    "fields": {"y": {"inputFields": [field("a", "DIRECT")]}},
                    "dataset": [field("b")],
                }
            },
            {"a": "direct", "b": "indirect"},
        ),
        (
            {
                "lineage": {
                    "fields": {"y": {"inputs": [field("a", "DIRECT"), field("c", "INDIRECT")]}}
                }
            },
            {"a": "direct", "c": "indirect"},
        ),
        (
            {"columnLineage": {"fields": {"y": {"inputFields": [field("a")]}}, "dataset": []}},
            {"a": "direct", "b": "unknown", "c": "unknown"},
        ),
        (
            {
                "columnLineage": {
                    "fields": {"y": {"inputFields": [field("q", "DIRECT", dataset="cte")]}}
                }
            },
            dict.fromkeys("abc", "unknown"),
        ),
        (
            {"columnLineage": {"fields": {"y": {"inputFields": [field("a.city", "DIRECT")]}}}},
            {"a": "direct"},
        ),
        ({}, dict.fromkeys("abc", "unknown")),
    ],
)
def test_events_say_what_they_know_and_no_more(cli, folder, facet, expected):
    schema = {"schema": {"fields": [{"name": name} for name in "abc"]}}
    event = {
        "eventTime": "2025-01-01T00:00:00Z",
        "job": {"namespace": "n", "name": "j"},
        "inputs": [{"namespace": "db", "name": "in", "facets": schema}],
        "outputs": [{"namespace": "db", "name": "out", "facets": facet}],
    }
    found = roles(cli, "out", "--column", "y", "--reverse", "--from", folder.write("e.json", event))
    assert {column: role for (_, column), role in found.items()} == expected


def test_a_second_capture_parses_only_what_changed(folder):
    def loads_the_parser(sql, **columns):
        nodes = {"a": node("a"), "b": node("b", "a", compiled_code=sql)}
        folder.write("manifest.json", manifest(nodes=nodes))
        folder.tables("t", a=columns)
        script = """import sys; from pipewhy_tui.cli import main
main(["capture", "t", "--lineage", "manifest.json"]), main(["reach", "a", "--column", "x"])
sys.exit(10 + ("sqlglot" in sys.modules))"""
        return subprocess.run([sys.executable, "-c", script], capture_output=True).returncode - 10

    assert [loads_the_parser("from a", x=[day]) for day in (1, 2)] == [1, 0]
    assert loads_the_parser("from a", x=[1], y=[1]) == 1


@pytest.fixture
def two_faults(folder):
    """On the last day the source's weights go wrong, and so do the prices in the model below."""
    models = {
        "priced": ("select id, day, weight as kilos, price * 2 as total from sales", "sales"),
        "report": ("select id, kilos, total from priced", "priced"),
    }
    nodes = {name: node(name, parent, compiled_code=sql) for name, (sql, parent) in models.items()}
    path = folder.write("manifest.json", manifest(nodes=nodes | {"sales": node("sales")}))
    random, ids = np.random.default_rng(0), np.arange(1000)
    every = pl.DataFrame(
        {
            "id": ids,
            "day": [date(2025, 1, 1) + timedelta(n // 100) for n in range(1000)],
            "weight": random.normal(50, 5, 1000) * np.where(ids < 900, 1, 1000),
            "price": random.normal(20, 2, 1000),
        }
    )
    for day in range(1, 11):
        sales, wrong = every.head(100 * day), pl.col("id") >= 900
        total = pl.when(~wrong | (pl.col("id") % 2 == 0)).then(pl.col("price") * 2)
        priced = sales.select("id", "day", kilos="weight", total=total)
        tables = {"sales": sales, "priced": priced, "report": priced.drop("day")}
        capture(Workspace(".pipewhy"), tables, lineage=[path])


def test_the_question_chooses_between_two_faults(cli, two_faults):
    for column, origin, way in (("kilos", "sales", 3), ("total", "priced", 2)):
        answer = cli.json("why", "report", "--column", column)
        assert (answer["verdict"], answer["suspects"][0]["id"]) == ("suspect", origin)
        assert [hop["role"] for hop in answer["column_path"]] == ["direct"] * way
    assert cli.json("why", "report", "--column", "id")["verdict"] == "nothing_unusual"
