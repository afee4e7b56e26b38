"""With real dbt and git: the printed repair gives the healthy tables, and the edit is named."""

import json
import os
import shlex
import shutil
import subprocess
from datetime import timedelta
from pathlib import Path

import duckdb
import polars as pl
import pytest

from cli.test_one_command import DBT, dbt
from explain.shop import BAD_FROM, STORES, amount, channel, ordered_at, orders, replaced, row
from harness import Folder, manifest, node, requires
from pipewhy.capture import DbtProject, capture
from pipewhy.workspace import Workspace
from triage.life import Pipeline, time_of

pytestmark = pytest.mark.xdist_group("dbt")

FILES = {
    "dbt_project.yml": "name: shop\nprofile: shop\nvars: {least: 0, api_token: hunter2}\n",
    "profiles.yml": "shop: {target: dev, outputs: {dev: {type: duckdb, path: shop.duckdb}}}",
    ".gitignore": "target\nlogs\n*.duckdb\n*.parquet\n.user.yml\n",
    "macros/money.sql": "{% macro money(name) %}round({{ name }}, 2){% endmacro %}\n",
    # The snapshot's clock must keep to the story's days.
    "macros/clock.sql": """{% macro duckdb__snapshot_get_time() %}
timestamp '{{ env_var("NOW") }}'{% endmacro %}""",
    "models/schema.yml": "sources: [{name: raw, tables: [{name: orders}, {name: stores}]}]",
    "models/stg_orders.sql": """select order_id, ordered_at, store_id, channel,
    {{ money('amount') }} as amount
from {{ source('raw', 'orders') }} {# {{ var('api_token') }} #}
where amount > {{ var('least') }}
""",
    "models/facts.sql": """{{ config(materialized='incremental') }}
select * from {{ ref('stg_orders') }} join {{ source('raw', 'stores') }} using (store_id)
{% if is_incremental() %} where ordered_at > (select max(ordered_at) from {{ this }}) {% endif %}
""",
    "models/revenue.sql": """{{ config(materialized='table') }}
select cast(ordered_at as date) as day, cast(sum(amount) as decimal(12, 2)) as revenue
from {{ ref('facts') }} group by 1
""",
    "snapshots/history.sql": """{% snapshot history %}
{{ config(unique_key='day', strategy='check', check_cols='all') }}
select * from {{ ref('revenue') }}
{% endsnapshot %}
""",
}


def git(*arguments):
    who = ["-c", "user.name=Analytics team", "-c", "user.email=analytics@example.com"]
    done = subprocess.run(["git", *who, *arguments], check=True, capture_output=True, text=True)
    return done.stdout.strip()


def sql(statement):
    with duckdb.connect("shop.duckdb") as database:
        return database.execute(statement).fetchall()


def load_source(name, rows):
    rows.write_parquet("load.parquet")
    sql(f"CREATE SCHEMA IF NOT EXISTS raw; CREATE OR REPLACE TABLE {name} AS FROM 'load.parquet'")


def clock(day, hour=2):
    return f"{time_of(day + 1, hour):%F %T}"


def record(day, hour=3):
    at = time_of(day + 1, hour)
    return capture(Workspace(".pipewhy"), DbtProject(), checkpoint_id=f"{day}-{hour}", at=at)


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    """Captured on each good day. dbt builds it once, and its own SQL then adds each day."""
    requires(dbt=DBT.exists(), git=shutil.which("git"))
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("NOW", clock(-3))
        patch.chdir(folder := tmp_path_factory.mktemp("project"))
        for name, text in FILES.items():
            Folder(folder).write(name, text)
        git("init"), git("add", "."), git("commit", "-m", "Start")
        load_source("raw.stores", STORES)
        load_source("raw.orders", orders(-3))
        dbt("build"), dbt("build")
        compiled = Path("target/compiled/shop/models")
        for day in range(-3, BAD_FROM):
            load_source("raw.orders", orders(day))
            sql(f"INSERT INTO facts {(compiled / 'facts.sql').read_text()}")
            sql(f"CREATE OR REPLACE TABLE revenue AS {(compiled / 'revenue.sql').read_text()}")
            columns = f"*, md5(day::text), '{clock(day)}', '{clock(day)}', NULL"
            sql(f"INSERT INTO history SELECT {columns} FROM revenue ANTI JOIN history USING (day)")
            record(day)
    return folder


@pytest.fixture
def project(built, folder, monkeypatch):
    monkeypatch.setenv("NOW", clock(BAD_FROM))
    shutil.copytree(built, folder.path, dirs_exist_ok=True)
    load_source("raw.orders", orders(BAD_FROM))
    return folder


def edit(name, old, new, message=None):
    Path(name).write_text(Path(name).read_text().replace(old, new))
    if message:
        git("commit", "-am", message)


def assert_repairs(cli, answer):
    os.environ["NOW"] = clock(BAD_FROM, hour=4)
    versions = set(sql("SELECT dbt_scd_id FROM history"))
    for command in answer["repair"]:
        assert not ("history" in command and "--full-refresh" in command)
        dbt(*shlex.split(command)[1:])
    truth = orders(BAD_FROM)
    assert sql("SELECT count(*), count(DISTINCT order_id) FROM facts") == [(truth.height,) * 2]
    for table in ("revenue", "history WHERE dbt_valid_to IS NULL"):
        total = float(sql(f"SELECT sum(revenue) FROM {table}")[0][0])
        assert total == pytest.approx(truth["amount"].sum(), abs=0.01)
    assert versions < set(sql("SELECT dbt_scd_id FROM history"))
    record(BAD_FROM, hour=5)
    assert [(each["id"], each["reasons"]) for each in cli.json("why")["suspects"]] == []


def test_a_doubled_increment(project, cli):
    dbt("run", "--select", "facts")
    sql(f"INSERT INTO facts FROM facts WHERE ordered_at >= '{time_of(BAD_FROM).date()}'")
    dbt("build", "--select", "revenue+")
    record(BAD_FROM)
    answer = cli.json("explain")
    assert (answer["artifact"], answer["segment"]) == ("model.shop.facts", {})
    hows = [each["how"] for each in answer["rebuild"]]
    assert hows == ["full_refresh", "build", "snapshot"]
    assert_repairs(cli, answer)


def test_a_changed_where(project, cli):
    edit("models/stg_orders.sql", "where ", "where channel <> 'phone' and ", "Drop <b>tests</b>")
    wrong = git("rev-parse", "HEAD")
    edit("models/schema.yml", "sources", "version: 2\nsources", "Tidy")
    dbt("build")
    record(BAD_FROM)
    answer = cli.json("explain")
    assert (answer["artifact"], answer["segment"]) == (
        "model.shop.stg_orders",
        {"channel": ["phone"]},
    )
    assert [(e["commit"], e["author"]) for e in answer["commits"]] == [(wrong, "Analytics team")]
    for command in ("why", "explain", "report"):
        said = cli.text(command)
        assert "+where channel <> 'phone' and" in said and wrong[:8] in said
        assert "Analytics team" in said and "hunter2" not in said
    assert "<b>" not in cli.text("report")
    git("revert", "--no-edit", wrong)
    assert_repairs(cli, answer)


def test_a_corrected_source(project, cli):
    load_source("raw.orders", orders(BAD_FROM, replaced(channel == "app", amount=amount * 100)))
    dbt("build")
    record(BAD_FROM)
    answer = cli.json("explain")
    assert (answer["artifact"], answer["commits"]) == ("source.shop.raw.orders", [])
    said = " ".join(cli.text("why").split())
    assert (
        "full refresh or a backfill: facts. Snapshots, whose history must be kept: history" in said
    )
    load_source("raw.orders", orders(BAD_FROM))
    assert_repairs(cli, answer)


def test_a_macro_and_a_variable_are_named_and_git_is_not_needed(project, cli, monkeypatch):
    edit("macros/money.sql", "{{ name }}", "{{ name }} * 100", "Use cents")
    dbt("build", "--vars", "{least: 9}")
    record(BAD_FROM)
    change = cli.json("why")["change"]
    assert [each["file"] for each in change["macros"]] == ["macros/money.sql"]
    assert change["variables"] == [{"name": "least", "before": "0", "after": "9"}]
    assert [each["subject"] for each in change["commits"]] == ["Use cents"]
    stored = b"".join(each.read_bytes() for each in Path(".pipewhy").rglob("*") if each.is_file())
    variables = Workspace(".pipewhy").declarations_at(None)[0].facts["variables"]
    assert b"hunter2" not in stored and variables["id"].to_list() == ["least"]
    monkeypatch.setenv("PATH", os.devnull)
    assert cli.json("explain")["change"] == change | {"commits": None}


def test_the_repair_repeats_the_variables_of_the_build(project, cli):
    load_source("raw.orders", orders(BAD_FROM, replaced(channel == "app", amount=amount * 100)))
    # Only the command line makes this project right.
    edit("dbt_project.yml", "least: 0", "least: 15")
    dbt("build", "--vars", "{least: 0}")
    record(BAD_FROM)
    answer = cli.json("explain")
    assert all(each.endswith("""--vars '{"least": 0}'""") for each in answer["repair"])
    load_source("raw.orders", orders(BAD_FROM))
    assert_repairs(cli, answer)


def test_dbt_refuses_a_repair_until_a_secret_or_suspect_variable_is_filled_in(project, cli):
    dbt("build", "--vars", "{least: 15, api_token: hunter3, unread: hunter4}")
    record(BAD_FROM)
    answer, said = cli.json("explain"), " ".join(cli.text("explain").split())
    assert "fill in the right value of api_token, least and unread" in said
    assert "hunter" not in said
    for command in answer["repair"]:
        refused = subprocess.run([DBT, *shlex.split(command)[1:]], capture_output=True, text=True)
        assert refused.returncode == 2 and "YAML" in refused.stderr
    assert_repairs(cli, {"repair": [each.replace("@FILL_IN", "0") for each in answer["repair"]]})


def test_each_kind_of_model_gets_its_own_command_in_order(tmp_path, cli):
    def incremental(name, parent, **config):
        return node(name, parent, config={"materialized": "incremental", **config})

    nodes = {
        "inlined": node("inlined", "orders", config={"materialized": "ephemeral"}),
        "batches": incremental("batches", "inlined", incremental_strategy="microbatch"),
        "kept": node("kept", "batches", kind="snapshot", config={"materialized": "snapshot"}),
        "guarded": incremental("guarded", "kept", full_refresh=False),
        "it's": incremental("it's", "guarded"),
    }
    pipeline = Pipeline(tmp_path)
    (pipeline.folder / "target").mkdir()
    declared = manifest(nodes=nodes, sources={"orders": node("orders", kind="source")})
    (pipeline.folder / "target/manifest.json").write_text(json.dumps(declared))
    pipeline.capture(BAD_FROM, {"orders": orders(BAD_FROM, replaced(True, amount=None))})
    investigation = pipeline.open()
    commands = investigation.known_fault(investigation.why()).repair.commands
    assert [each.removesuffix(" --indirect-selection cautious") for each in commands] == [
        "dbt build --select batches --event-time-start 2025-03-07 --event-time-end 2025-03-08",
        "dbt build --select kept guarded",
        "dbt build --select 'it'\"'\"'s' --full-refresh",
    ]
    report = cli.text("report", "--workspace", pipeline.workspace)
    assert "from guarded, whose config forbids a full refresh" in report
    assert "--tables" in cli.error("explain", "--workspace", pipeline.workspace)[1]


@pytest.mark.parametrize("late", [3, 900])
def test_the_source_is_corrected_by_its_load_date_and_the_backfill_reaches_late_events(
    tmp_path, cli, late
):
    config = {"materialized": "incremental", "incremental_strategy": "microbatch"}
    nodes = {"batches": node("batches", "orders", config=config)}
    pipeline = Pipeline(tmp_path)
    declared = manifest(nodes=nodes, sources={"orders": node("orders", kind="source")})
    Folder(pipeline.folder).write("target/manifest.json", declared)
    rows = orders(BAD_FROM, replaced(True, amount=None)).with_columns(
        _loaded_at=ordered_at.dt.truncate("1d") + timedelta(hours=27),
        ordered_at=ordered_at - pl.duration(days=late * (row % 50 == 0)),
    )
    bad = rows.filter(amount.is_null())
    pipeline.capture(BAD_FROM, {"orders": rows}, at=time_of(BAD_FROM + 1, 4))
    report = cli.text("report", "--workspace", pipeline.workspace).replace("\\", "")
    (loaded,) = bad["_loaded_at"].dt.date().unique()
    assert f"Correct the rows of orders dated {loaded} in _loaded_at." in report
    start = max(bad["ordered_at"].min().date(), loaded - timedelta(6))
    assert f"--event-time-start {start} " in report
