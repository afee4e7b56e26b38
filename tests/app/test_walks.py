"""Stories, each told in keys. Their screens are kept beside what they must say."""

import copy
import gzip
import json
import re
import shlex
import shutil
from datetime import UTC, datetime

import duckdb
import polars as pl
import pytest

import buckets
from harness import User, app_on, settle
from pipewhy.capture import DbtProject, capture
from pipewhy.investigation import Investigation
from pipewhy.review import Reviewer
from pipewhy.workspace import Workspace
from pipewhy_tui.app import PipewhyApp
from pipewhy_tui.app.places import PANES
from pipewhy_tui.demo import NOW, OPENS_AT
from pipewhy_tui.demo.tour import STOPS
from triage.life import load, sales, since, spoiled


@pytest.fixture
def tells(snap_compare):
    def tells(app, story):
        async def walk(pilot):
            await settle(pilot)
            await story(User(pilot))
            # A toast leaves by the clock.
            pilot.app.clear_notifications()
            await settle(pilot)

        return snap_compare(app, run_before=walk, terminal_size=(80, 24))

    return tells


SHOP_SCHEMA = """
sources: [{name: raw, tables: [{name: sales}]}]
exposures:
  - {name: board, type: dashboard, owner: {name: Finance}, depends_on: ["ref('revenue')"]}
"""
STAGED = "select id, sold_at, store, amount from {{ source('raw', 'sales') }}"


@pytest.fixture
def shop(folder, dbt):
    """A dbt project, built in `prod`. Store B's last two days are in another unit."""

    def in_cents(rows):
        return rows.with_columns(pl.col("amount") * pl.when(store="B").then(100).otherwise(1))

    def two_stores(day):
        return load(day).with_columns(store=pl.col("id").mod(2).replace_strict([0, 1], [*"AB"]))

    rows = sales(6, load=spoiled(since(5), in_cents, two_stores))
    folder.write("sales.parquet", rows.with_columns(pl.col("sold_at").dt.replace_time_zone(None)))
    with duckdb.connect("shop.duckdb") as database:
        database.sql("CREATE SCHEMA raw; CREATE TABLE raw.sales AS FROM 'sales.parquet'")
    outputs = {n: {"type": "duckdb", "path": "shop.duckdb", "schema": n} for n in ("prod", "dev")}
    folder.write("profiles.yml", {"shop": {"target": "prod", "outputs": outputs}})
    folder.write("dbt_project.yml", "name: shop\nprofile: shop\nmodels: {+materialized: table}")
    folder.write("models/schema.yml", SHOP_SCHEMA)
    folder.write("models/stg_sales.sql", STAGED)
    daily = "select sold_at::date as day, sum(amount) as revenue from {{ ref('stg_sales') }}"
    folder.write("models/revenue.sql", f"{daily} group by 1")
    dbt("build")


def test_the_first_day_leads_to_the_segment_and_the_repair(tells, shop, cli):
    cli.text("capture", "--at", "2025-03-10T03:00")

    async def story(user):
        assert "Likeliest origin, not proven: raw.sales, column amount" in user.screen
        await user.press("2")
        assert "raw.sales: 3 downstream. Seen in board" in user.screen
        await user.press("escape", "p")
        assert re.search("▲ sales .* △ stg_sales .* △ revenue .* ◇ board", user.screen)
        await user.press("e")
        assert re.search(r"store (=|is) '?B", user.screen)
        await user.press("G")
        assert "dbt build --select" in user.screen
        assert re.search(r"rows of raw.sales where store is 'B', dated\W+2025-03", user.screen)

    assert tells(app_on(now=datetime(2025, 3, 10, 4, tzinfo=UTC)), story)


def test_a_changed_model_leads_to_the_figure_that_it_moves(tells, shop, dbt, folder):
    shutil.copytree("target", "state")
    folder.write("models/stg_sales.sql", f"{STAGED} where store <> 'B'")
    dbt("build", "--target", "dev")
    with duckdb.connect("shop.duckdb") as database:
        totals = [
            database.sql(f"SELECT sum(revenue) FROM {name}.revenue").fetchall()[0][0]
            for name in ("prod", "dev")
        ]
    review = Reviewer().of_project(DbtProject(".", target="dev"), "state")

    async def story(user):
        assert "stg_sales" in user.selected and "store is 'B'" in user.screen
        await user.press("p")
        assert re.search("● stg_sales .* ● revenue .* ◇ board", user.screen)
        await user.press("L", "right", "right")
        assert ".amount" in user.screen and re.search(
            r"reads  ● revenue  sum of revenue −8\d", user.screen
        )
        await user.press("left", "enter")
        assert "board (Finance)" in user.screen
        assert all(f"{int(each):,}" in user.screen for each in totals)

    assert tells(PipewhyApp(lambda: Investigation.of_review(review)), story)


def test_an_alert_leads_to_an_owned_incident_on_another_machine(tells, cli, bucket, monkeypatch):
    posts = []
    cli.text("demo", "--workspace", bucket)
    with buckets.serving(lambda r: posts.append(r.body) or r.answer(200, b"ok")) as port:
        monkeypatch.setenv("PIPEWHY_WEBHOOK_URL", f"http://127.0.0.1:{port}/hook")
        cli.text("alert", "--max-age", "999w")
    command = json.loads(posts[0])["text"].splitlines()[-1].removeprefix("Open it: pipewhy ")
    assert shlex.split(command) == ["--workspace", bucket, "--after", "day-14"]
    monkeypatch.delenv("PIPEWHY_WORKSPACE")
    monkeypatch.setenv("PIPEWHY_CACHE", "another machine's cache")
    monkeypatch.setenv("PIPEWHY_USER", "on-call")

    async def story(user):
        await user.press("p", "w", "n", "o", "enter")
        assert "INC-2" in user.selected and "on-call" in user.screen

    assert tells(app_on(workspace=bucket, after="day-14", now=NOW), story)
    monkeypatch.setenv("PIPEWHY_CACHE", "a third cache")
    assert "owned by on-call" in cli.text("incidents", "show", "2", "--workspace", bucket)


def test_on_call(tells, shared, folder, monkeypatch):
    monkeypatch.setenv("PIPEWHY_USER", "on-call")
    for number, day in enumerate(sorted(shared.glob("bikeshare/days/0?")), 2):
        at, lineage = datetime(2025, 6, number, tzinfo=UTC), [day / "manifest.json.gz"]
        capture(
            Workspace(".pipewhy"), day / "tables", lineage=lineage, checkpoint_id=day.name, at=at
        )

    async def story(user):
        assert "raw.payments, column amount_cents" in user.screen
        await user.press("w")
        dollars_where_cents_were = r"amount_cents \D+ \d\.\d+ in \d+ .*rows.* expected \d{3}"
        assert re.search(dollars_where_cents_were, user.screen, re.S)
        await user.press("2")
        assert "revenue_dashboard (Finance analytics)" in user.screen
        await user.press("n", "o", "enter", "Y")
        for fact in ("raw.payments", "amount_cents", "revenue_dashboard", "INC-1", "on-call"):
            assert fact in user.app.clipboard

    assert tells(app_on(now=datetime(2025, 6, 9, 3, tzinfo=UTC)), story)


@pytest.fixture
def two_builds(shared, folder):
    built = json.loads(
        gzip.decompress((shared / "bikeshare/days/07/manifest.json.gz").read_bytes())
    )
    del built["parent_map"], built["child_map"]
    built["metadata"] |= {"generated_at": "2025-06-08T00:00:00Z"}
    folder.write("main.json", built)
    built["metadata"] |= {"generated_at": "2025-06-09T00:00:00Z", "invocation_id": "change"}
    nodes, named = built["nodes"], "model.bikeshare.{}".format
    del nodes[named("lapsing_riders")]
    nodes[named("kpi_weekly")] = copy.deepcopy(nodes[named("bi_kpi_daily")]) | {
        "name": "kpi_weekly",
        "alias": "kpi_weekly",
        "relation_name": '"bikeshare"."marts"."kpi_weekly"',
    }
    nodes[named("daily_revenue")]["depends_on"]["nodes"].append(named("dim_riders"))
    dollars = nodes[named("int_payments_dollars")]
    dollars["checksum"]["checksum"] = "another"
    dollars["raw_code"] = dollars["raw_code"].replace("100", "1000")
    folder.write("change.json", built)
    return app_on("main.json", "change.json")


def test_a_reviewer_with_two_manifests(tells, two_builds):
    async def story(user):
        assert "1 added, 1 removed, 1 rewired and 1 rewritten" in user.screen
        assert "kpi_weekly" in user.selected and "nothing is declared downstream" in user.screen
        await user.press("j")
        assert "lapsing_riders" in user.selected and "REMOVED" in user.selected
        await user.press("j")
        assert "It now reads dim_riders." in user.screen
        await user.press("j", "2")
        assert "9 downstream of int_payments_dollars" in user.screen
        await user.press("escape", "s")
        assert "+    cast(amount_cents as double) / 1000 as amount_usd" in user.screen

    assert tells(two_builds, story)


def test_a_reviewer_steps_along_the_path_and_compares_a_fork(tells, demo_app):
    async def story(user):
        await user.press("right_square_bracket")
        assert "day-13 → day-14" in user.screen
        await user.press(*["left_square_bracket"] * 5)
        assert "day-08 → day-09" in user.screen and "Nothing unusual" in user.screen
        await user.press("right_square_bracket")
        assert "day-09 → day-10 " in user.screen
        await user.press("1", "slash", *"trial", "enter", "f")
        assert "day-10-trial and day-10 forked after day-09" in user.screen

    assert tells(demo_app(now=NOW), story)


def test_the_tour_passes_through_every_pane(tells, own_demo):
    async def story(user):
        assert "New here?" in user.screen
        panes = set()
        for number in range(1, len(STOPS) + 1):
            await user.press("space")
            assert f"{number} of {len(STOPS)}" in user.screen and user.app.main.view.count
            panes.add(user.app.main.view.place.view)
        assert panes >= {*PANES, "graph"}

    assert tells(app_on(workspace=own_demo, now=NOW, before=OPENS_AT, tour=STOPS), story)


def test_the_tour_can_be_skipped(tells, demo_app):
    async def story(user):
        await user.press("w", "escape")
        assert "New here?" in user.screen
        await user.press("escape", "space")
        assert "New here?" not in user.screen and user.crumbs == "Divergence"

    assert tells(demo_app(now=NOW, before=OPENS_AT, tour=STOPS), story)
