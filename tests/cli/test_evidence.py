import sqlite3
from contextlib import closing
from decimal import Decimal

import polars as pl
import pytest

from harness import manifest, node

RULE = {"rule": "cents_to_dollars", "key": "id", "source_column": "cents", "target_column": "usd"}
CONFIG = """
[[copy]]
source = "raw.pay"
target = "backup"

[[transform]]
source = "raw.pay"
target = "stg.pay"
""" + "".join(f'{key} = "{value}"\n' for key, value in RULE.items())


@pytest.fixture
def run(folder, cli):
    def run(name, *options, cents=(150, 5), usd=("1.50", "0.05"), backup=None):
        ids = list(range(len(cents)))
        tables = folder.tables(
            name,
            raw__pay={"id": ids, "cents": cents},
            backup={"id": ids, "cents": backup or cents},
            stg__pay={"id": ids, "usd": [Decimal(text) for text in usd]},
        )
        return cli.json("capture", tables, "--id", name, *options)

    return run


def outcomes(answer):
    return {check["target"]: (check["content"], check["outcome"]) for check in answer["checks"]}


def test_declarations_add_their_edges_and_a_capture_is_their_evidence(folder, cli, run):
    folder.write("pipewhy.toml", CONFIG)
    assert run("1", "--retain", "*.PAY")["retained"] == ["raw.pay", "stg.pay"]
    answer = cli.json("check", "--fail-on-fail")
    assert outcomes(answer) == {"backup": ("same", "pass"), "stg.pay": ("different", "pass")}
    assert cli.json("reach", "raw.pay", "--relation", "transform")["ids"] == ["stg.pay"]


def test_a_failure_trips_the_gate_and_names_its_keys(folder, cli, run):
    run("1")
    run("2", "--retain", "pay", usd=("1.50", "0.50"), backup=(150, 6))
    config = "--config", folder.write("other.toml", CONFIG)
    assert cli.json("check", *config) == cli.json("check", "--fail-on-fail", *config, code=1)
    copy, conversion = cli.json("check", *config)["checks"]
    assert copy["outcome"] == "fail"
    assert conversion["reasons"][0]["examples"] == [{"id": "1", "cents": "5", "usd": "0.50"}]
    links = [
        (link["id"], link["role"], link["outcome"]) for link in cli.json("diff", *config)["checks"]
    ]
    assert links == [("backup", "target", "fail"), ("stg.pay", "target", "fail")]


def test_nothing_is_retained_by_default_and_the_live_table_never_stands_in(folder, cli, run):
    folder.write("pipewhy.toml", CONFIG)
    run("1")
    assert not (folder.path / ".pipewhy/retained").exists()
    conversion = cli.json("check", "--fail-on-fail")["checks"][1]
    assert conversion["outcome"] == "unavailable"
    assert "--retain raw.pay --retain stg.pay" in conversion["reasons"][0]["message"]


def test_each_content_is_kept_once(folder, cli, run):
    folder.write("pipewhy.toml", 'retain = ["*"]')
    run("1")
    run("2", "--retain", "raw.paz")
    assert len(list(folder.path.glob(".pipewhy/retained/*"))) == 2
    assert "did you mean 'raw.pay'" in cli.err


@pytest.mark.parametrize("replacement", [b"garbage", pl.DataFrame({"id": [0], "cents": [1]})])
def test_an_altered_file_is_unverified(folder, cli, run, replacement):
    folder.write("pipewhy.toml", CONFIG)
    run("1", "--retain", "pay")
    run("2", "--retain", "pay")
    for path in folder.path.glob(".pipewhy/retained/*"):
        folder.write(str(path), replacement)
    conversion = cli.json("check")["checks"][1]
    assert (conversion["outcome"], conversion["reasons"][0]["code"]) == (
        "unknown",
        "unverified_rows",
    )
    assert cli.error("rows", "raw.pay")[0] == "unverified_rows"


@pytest.mark.parametrize(
    ("right", "wrong", "says"),
    [
        ("[[copy]]", "[[copys]]", "no key 'copys'; did you mean 'copy'"),
        ("source_column", "source_colum", "transform 1: there is no key 'source_colum'; did you"),
        ('"stg.pay"', '"stg.pai"', "no artifact is called 'stg.pai'; did you mean 'stg.pay'"),
        ('"cents"', '"cent"', "raw.pay has no column 'cent'; did you mean 'cents'"),
        ("cents_to_dollars", "cents_to_dollar", "did you mean 'cents_to_dollars'"),
        ('key = "id"', "", "lacks the key 'key'"),
        ('key = "id"', "key = 1", "expected 'str', got 'int' for 'key'"),
        ('key = "id"', "key = id", "line 10"),
        ("[[copy]]", '[tables.raw.pay]\nkey = "idd"\n[[copy]]', "no column 'idd'"),
        ("[[copy]]", "[incidents]\nwindow_days = 0\n[[copy]]", "window_days"),
    ],
)
def test_a_misspelling_is_named(folder, cli, run, right, wrong, says):
    run("1")
    folder.write("pipewhy.toml", CONFIG.replace(right, wrong))
    code, message = cli.error("check")
    assert code == "invalid_config" and "pipewhy.toml" in message and says in message


def test_a_misspelt_table_does_not_stop_an_investigation(folder, cli, run):
    folder.write("pipewhy.toml", CONFIG.replace('"backup"', '"bakup"'))
    run("1")
    run("2", cents=(1, 2))
    assert len(cli.json("diff")["candidates"]) == 2
    assert "did you mean 'backup'" in cli.err


def test_a_dbt_model_can_declare_the_same_and_its_tests_give_the_key(folder, cli, run):
    meta = {"pipewhy": {"transform": {"source": "raw.pay", **RULE}, "retain": True}}
    nodes = {
        "raw": node("pay", schema="raw", meta={"pipewhy": {"retain": True}}),
        "stg": node("pay", "raw", schema="stg", config={"meta": meta}),
        "copy": node("backup", "raw", meta={"pipewhy": {"copy": "raw.pay"}}),
        "test": node("t", "stg", kind="test", test_metadata={"name": "unique"}, column_name="ID"),
    }
    run("1", "--lineage", folder.write("m.json", manifest(nodes=nodes)))
    assert outcomes(cli.json("check")) == {"copy": ("same", "pass"), "stg": ("different", "pass")}
    run("2", cents=(150, 7, 1), usd=("1.50", "0.07", "0.01"))
    keyed, keyless = cli.json("rows", "stg"), cli.json("rows", "raw")
    assert [keyed[k] for k in ("added", "removed", "changed", "columns")] == [1, 0, 1, {"usd": 1}]
    assert [keyless[k] for k in ("added", "removed", "changed", "key")] == [2, 1, 0, []]
    assert "id 1  usd 0.05 → 0.07" in cli.text("rows", "stg")


def test_rows_of_a_table_that_appeared_or_was_not_kept(folder, cli, run):
    cli.json("capture", folder.tables("0", other={"x": [1]}))
    run("1", "--retain", "backup")
    assert cli.json("rows", "backup")["added"] == 2
    code, message = cli.error("rows", "raw.pay")
    assert code == "not_retained" and "--retain raw.pay" in message


def test_exports_pass_a_copy_only_if_they_cite_its_evidence(folder, cli):
    folder.write("x/edges.csv", "source,target,relation,evidence_id\na,b,copy,e\na,c,copy,f\n")
    rows = "".join(f"1,{name},{content},e\n" for name, content in ("ax", "bx", "cy"))
    folder.write("x/observations.csv", "checkpoint,artifact,fingerprint,evidence_id\n" + rows)
    found = outcomes(cli.json("check", "--from", "x"))
    assert found == {"b": ("same", "pass"), "c": ("different", "unknown")}


def register(cli, *options):
    found = cli.json("incidents", "register", *options)["assignments"]
    return [(each["artifact"], each["incident"], each["outcome"]) for each in found]


def test_an_incident_is_owned_resolved_and_reopened_by_its_recurrence(cli, run):
    for day in (1, 2):
        run(str(day), "--at", f"2025-01-0{day}", cents=(day, 0))
    assert register(cli, "raw.pay") == [("raw.pay", "INC-1", "new")]
    assert register(cli) == [("backup", "INC-2", "new"), ("raw.pay", "INC-1", "repeat")]
    cli.json("incidents", "assign", "inc1", "payments", "--by", "lead")
    cli.json("incidents", "note", "1", "asked", "the provider")
    assert cli.json("incidents", "resolve", "INC-1")["incidents"][0]["state"] == "resolved"
    register(cli, "raw.pay")
    assert [
        each["id"] for each in cli.json("incidents", "list", "--state", "open")["incidents"]
    ] == ["INC-2"]
    run("3", "--at", "2025-01-03", cents=(3, 0))
    assert register(cli, "raw.pay") == [("raw.pay", "INC-1", "recurrence")]
    shown = cli.json("incidents", "show", "INC-1")
    assert [shown["incidents"][0][key] for key in ("owner", "state")] == ["payments", "open"]
    actions = ["opened", "assigned", "noted", "resolved", "reopened"]
    assert [event["action"] for event in shown["events"]] == actions
    assert "lead assigned it to payments" in cli.text("incidents", "show", "1")
    assert cli.error("incidents", "show", "INC-9")[0] == "unknown_incident"
    assert cli.error("incidents", "register", "stg.pay")[0] == "not_a_candidate"


def test_the_policy_comes_from_the_config(folder, cli, run):
    folder.write("pipewhy.toml", "[incidents]\nwindow_days = 1.5")
    for day in (1, 2, 3):
        run(str(day), "--at", f"2025-01-0{day}", cents=(day, 0))
    assert [register(cli, "backup", "--after", day)[0][2] for day in "23"] == ["new", "new"]


@pytest.mark.parametrize(
    "edit",
    [
        "UPDATE registrations SET incident = 'INC-7' WHERE number = 1",
        "UPDATE registrations SET anchor = 'soon'",
        "DELETE FROM registrations WHERE number = 2",
        "DELETE FROM registry",
    ],
)
def test_a_stored_registry_is_replayed(folder, cli, run, edit):
    run("1")
    run("2", cents=(1, 2))
    register(cli)
    with closing(sqlite3.connect(folder.path / ".pipewhy/catalogue.sqlite")) as database, database:
        database.execute(edit)
    assert cli.error("incidents", "list")[0] == "invalid_registry"
