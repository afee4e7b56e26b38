import subprocess
import sys

import duckdb
import polars as pl
import pytest

from harness import manifest, node
from pipewhy.capture import capture
from pipewhy.capture.engines.registry import ENGINES
from pipewhy.content import fingerprint
from pipewhy.errors import PipewhyError
from pipewhy.workspace import Workspace

PROFILES = """
shop:
  target: "{{ env_var('STAGE', 'dev') }}"
  outputs:
    dev: {type: duckdb, path: dev.duckdb}
    prod: {type: duckdb, path: "{{ env_var('FILE', 'prod') }}.duckdb"}
    cloud: {type: oracle, password: "{{ env_var('UNSET') }}"}
"""


@pytest.fixture
def project(folder):
    nodes = {
        "model.shop.b": node("b", "source.shop.raw.a", original_file_path="models/staging/b.sql"),
        "model.shop.c": node("c", "model.shop.b", tags=["daily"]),
        "model.shop.d": node("d", "model.shop.c", tags=["daily"]),
    }
    sources = {"source.shop.raw.a": node("a", kind="source", source_name="raw")}
    folder.write("dbt_project.yml", "name: shop\nprofile: shop\ntarget-path: built")
    folder.write("built/manifest.json", manifest(nodes=nodes, sources=sources))
    folder.write("profiles.yml", PROFILES)
    for target, rows in (("dev", 1), ("prod", 2)):
        with duckdb.connect(f"{target}.duckdb") as database:
            for name in ("a", "b", "c", "d", "someone_elses"):
                database.execute(f"CREATE TABLE {name} AS FROM range({rows})")
    return folder


def rows(answer):
    return {each["table"]: each["rows"] for each in answer["tables"]}


def test_it_needs_no_arguments_anywhere_in_the_project(cli, project, monkeypatch):
    monkeypatch.chdir(project.write("models/b.sql", "").parent)
    assert cli.json()["artifacts"] == 4 and cli.json("capture", "--dry-run")["dry_run"]
    assert not (project.path / ".pipewhy").exists()
    assert rows(cli.json("capture")) == dict.fromkeys("abcd", 1)
    assert (project.path / ".pipewhy").is_dir() and cli.json("info")["artifacts"] == 4


def test_the_target_is_the_flags_then_the_variables_then_the_last_runs(cli, project, monkeypatch):
    project.write("elsewhere/profiles.yml", PROFILES.replace("dev.duckdb", "prod.duckdb"))
    assert rows(cli.json("capture", "--profiles-dir", "elsewhere"))["a"] == 2
    metadata = {"dbt_schema_version": "dbt/run-results/v6.json"}
    last_run = {"target": "prod", "profiles_dir": "/gone"}
    project.write("built/run_results.json", {"metadata": metadata, "args": last_run})
    assert rows(cli.json("capture"))["a"] == 2
    monkeypatch.setenv("DBT_TARGET", "dev")
    assert rows(cli.json("capture", "--workspace", "of_dev"))["a"] == 1
    assert rows(cli.json("capture", "--target", "prod"))["a"] == 2


@pytest.mark.parametrize(
    ("selector", "read"),
    [
        ("c", "c"),
        ("+c", "abc"),
        ("1+C", "bc"),
        ("source:raw+1", "ab"),
        ("tag:daily,+c b", "bc"),
        ("models/staging", "b"),
        ("staging+", "bcd"),
        ("resource_type:source", "a"),
    ],
)
def test_what_is_not_selected_is_unknown_and_not_gone(cli, project, selector, read):
    cli.json("capture")
    statuses = {t["table"]: t["status"] for t in cli.json("capture", "-s", selector)["tables"]}
    assert statuses == {name: "read" if name in read else "not_read" for name in "abcd"}
    answer = cli.json("diff")
    assert (answer["candidates"], len(answer["uncertain"])) == ([], 4 - len(read))


@pytest.mark.parametrize(
    ("arguments", "files", "said"),
    [
        (["-s", "tag:dialy"], {}, "did you mean 'daily'"),
        (["-s", "state:modified"], {}, "tag:"),
        (["-t", "prd"], {}, "did you mean 'prod'"),
        (["-t", "cloud"], {}, "this is oracle"),
        ([], {"profiles.yml": "shop:\n  password: 'hunter2\n"}, "not valid YAML"),
        ([], {"profiles.yml": PROFILES.replace("dev.duckdb", "'{{ hunter2( }}'")}, "template"),
        ([], {"profiles.yml": PROFILES.replace("dev.duckdb", "missing.duckdb")}, "missing.duckdb"),
        ([], {"dbt_project.yml": "profile: shop"}, "run `dbt build`"),
    ],
)
def test_a_mistake_is_named_and_writes_nothing(cli, project, arguments, files, said):
    for name, text in files.items():
        project.write(name, text)
    message = cli.error("capture", *arguments)[1]
    assert said in message and "hunter2" not in message
    assert not (project.path / ".pipewhy").exists()


@pytest.mark.xdist_group("spark")
def test_a_name_in_two_spark_catalogs_binds_to_the_current_one(cli, folder, in_spark):
    in_spark.load("sales.orders", pl.DataFrame({"n": [1.0]}))
    nodes = {
        catalog: node("orders") | {"relation_name": f"`{catalog}`.`sales`.`orders`"}
        for catalog in ("spark_catalog", "lake")
    }
    lineage = folder.write("manifest.json", manifest(nodes=nodes))
    answer = cli.json("capture", in_spark.url, "--lineage", lineage)
    assert [(each["artifact"], each["rows"]) for each in answer["tables"]] == [("spark_catalog", 1)]
    assert answer["not_found"] == ["lake"]


def test_outside_a_project_it_asks_for_the_tables(cli):
    assert cli.error("capture")[0] == "no_dbt_project"


def test_frames_from_python_say_nothing_of_other_tables(cli):
    table = pl.DataFrame({"n": [1, 2]})
    captured = capture(Workspace(".pipewhy"), {"a": table, "b": table.lazy()})
    assert captured.tables["fingerprint"].to_list() == [fingerprint(table)] * 2
    capture(Workspace(".pipewhy"), {"a": table})
    assert [(each["id"], each["status"]) for each in cli.json("diff")["uncertain"]] == [
        ("b", "unknown")
    ]
    with pytest.raises(PipewhyError, match="'a' is a list"):
        capture(Workspace(".pipewhy"), {"a": [1]})


@pytest.mark.parametrize(
    ("source", "extra"),
    [
        ("iceberg://", "iceberg"),
        ("t", "delta"),
        *((f"{e.url_schemes[0]}://127.0.0.1:1/a", e.name) for e in ENGINES if e.name != "duckdb"),
    ],
)
def test_a_missing_extra_gets_the_install_command(folder, source, extra):
    folder.write("t/_delta_log/00000000000000000000.json", "{}")
    drivers = [each.driver for each in ENGINES if each.name != "duckdb"]
    script = f"""import sys
sys.modules.update(dict.fromkeys({[*drivers, "google", "pyiceberg", "deltalake"]}))
from pipewhy_tui.cli import main
sys.exit(main())"""
    done = subprocess.run([sys.executable, "-c", script, "capture", source], capture_output=True)
    assert done.returncode == 2 and f'pip install ".[{extra}]"' in done.stderr.decode()


def test_a_lineage_file_that_is_only_named_like_a_manifest_is_not_taken_for_one(cli, project):
    edges = project.write("shipping_manifest_edges.csv", "source,target\na,b\n")
    assert rows(cli.json("capture", "--lineage", edges))["a"] == 1
