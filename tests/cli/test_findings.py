"""What `why`, `report` and `history --column` show of a small pipeline with two faults."""

import random
import sqlite3
from contextlib import closing
from datetime import UTC, date, datetime

import polars as pl
import pytest
from rich.console import Console
from rich.text import Text

from harness import manifest, node
from pipewhy.capture import capture
from pipewhy.investigation import Investigation
from pipewhy.workspace import Workspace
from pipewhy_tui.text.colours import terminal_theme
from pipewhy_tui.text.verdict import why_output

COUNTRIES = ["at", "be", "ch", "de", "es", "fr"]


def rows_of(day, table):
    """Orders lose notes from day 11. On day 13 payments turn to dollars."""
    draw, count = random.Random(f"{table}{day}"), 200
    rows = {"id": range(day * count, (day + 1) * count), "day": [date(2025, 1, day)] * count}
    if table == "orders":
        notes = [None if day >= 11 and n % 2 else "a note" for n in range(count)]
        return pl.DataFrame(rows | {"note": notes, "country": draw.choices(COUNTRIES, k=count)})
    cents = [draw.randint(400, 600) // (100 if day == 13 else 1) for _ in range(count)]
    return pl.DataFrame(rows | {"cents": cents})


@pytest.fixture(scope="module")
def shop(tmp_path_factory):
    workspace = Workspace(tmp_path_factory.mktemp("shop") / ".pipewhy")
    for day in range(5, 14):
        tables = {
            name: pl.concat(rows_of(each, name) for each in range(1, day + 1))
            for name in ("orders", "payments")
        }
        tables["plans"] = pl.DataFrame({"plan": ["a", "b"], **({"tier": 1} if day == 13 else {})})
        at = datetime(2025, 1, day, 23, tzinfo=UTC)
        capture(workspace, tables, checkpoint_id=f"d{day}", at=at)
    return "--workspace", workspace.folder


def test_a_new_fault_comes_before_an_ongoing_one(cli, shop):
    answer = cli.json("why", *shop)
    assert [(s["id"], s["state"], s["since"], s["since_at"]) for s in answer["suspects"]] == [
        ("payments", "new", "d13", "2025-01-13T23:00:00Z"),
        ("orders", "ongoing", "d11", "2025-01-11T23:00:00Z"),
    ]
    text = cli.text("why", *shop)
    assert "payments, column cents, new since d13 (2025-01-13)." in text.splitlines()[0]
    assert "last good d12 (2025-01-12), first unusual d13 (2025-01-13)" in text
    assert "orders, ongoing since d11 (2025-01-11): note is null in 50%" in text
    earlier = cli.text("report", *shop).partition("## Earlier faults\n\n")[2]
    assert earlier.startswith("- orders, ongoing since d11 (2025-01-11)")


def test_findings_are_data_in_the_tables_own_units(cli, shop):
    cents, notes = (each["findings"][0] for each in cli.json("why", *shop)["suspects"])
    assert (cents["column"], cents["since"], cents["rows"]) == ("cents", "d13", 200)
    assert 4 < cents["observed"] < 6 < cents["expected"][0] < 500 < cents["expected"][1]
    assert (notes["metric"], notes["observed"], notes["since"]) == ("nulls", 0.5, "d11")
    assert notes["days"] == ["2025-01-11", "2025-01-13"]


def test_drift_is_listed_and_does_not_page(cli, shop):
    answer = cli.json("why", "plans", "--fail-on-suspect", *shop)
    assert [(d["id"], d["metric"], d["column"], d["since"]) for d in answer["drift"]] == [
        ("plans", "schema", "tier", "d13")
    ]
    assert answer["drift"][0]["observed"] is answer["drift"][0]["expected"] is None
    for command in ("why", "report"):
        text = cli.text(command, "plans", *shop)
        assert "1 change that raises no alarm:" in text and "The column tier is new." in text


def test_the_demos_verdict_stays_on_a_small_screen(demo_workspace, monkeypatch):
    monkeypatch.chdir(demo_workspace.parent)
    investigation, console = Investigation.open(demo_workspace), Console(theme=terminal_theme())
    found = investigation.why()
    # The terminal wraps a plain line, at any character.
    heights = (
        -(-max(each.cell_len, 1) // 80)
        if isinstance(each, Text)
        else len(console.render_lines(each, console.options.update_width(80)))
        for each in why_output(found, investigation.incidents_of(found), 80)
    )
    assert sum(heights) < 24


def test_models_that_the_run_did_not_select_are_named(cli, folder):
    folder.write("target/manifest.json", manifest(nodes={f"model.shop.{n}": node(n) for n in "ab"}))
    results = {
        "metadata": {
            "dbt_schema_version": "https://schemas.getdbt.com/dbt/run-results/v6.json",
            "invocation_id": "first",
            "generated_at": "2025-01-01T00:00:00Z",
        },
        "args": {"which": "run", "select": ["a"]},
        "results": [{"unique_id": "model.shop.a", "status": "success"}],
    }
    folder.write("target/run_results.json", results)
    for _ in range(2):
        tables = folder.tables("t", main__a={"x": [1]}, main__b={"x": [1]})
        cli.json("capture", tables, "--lineage", "target")
    assert cli.json("why")["not_selected"] == ["model.shop.b"]
    assert "Not selected in this run: b." in cli.text("why")


def test_damaged_metrics_are_a_warning_beside_valid_json(cli, own_demo):
    with closing(sqlite3.connect(own_demo / "catalogue.sqlite")) as database:
        query = "SELECT columns FROM metrics WHERE checkpoint_id = 'day-05'"
        (name,) = database.execute(query).fetchone()
    (own_demo / "objects" / f"{name}.parquet").write_bytes(b"cut")
    assert cli.json("why", "--workspace", own_demo)["suspects"][0]["id"] == "raw.payments"
    assert "warning: The metrics of 'day-05' are damaged" in cli.err


def points(answer, metric, segment=None):
    (found,) = (m for m in answer["metrics"] if (m["metric"], m["segment"]) == (metric, segment))
    return found["points"]


def test_a_columns_history_has_each_days_value_beside_its_range(cli, shop):
    answer = cli.json("history", "payments", "--column", "CENTS", *shop)
    assert answer["history"] == cli.json("history", "payments", *shop)["history"]
    assert (answer["column"], answer["time_column"]) == ("cents", "day")
    means = points(answer, "mean")
    assert [each["observed"] for each in means] == pytest.approx(
        [rows_of(day, "payments")["cents"].mean() for day in range(1, 14)]
    )
    assert [each["date"] for each in means if each["unusual"]] == ["2025-01-13"]
    low, high = means[-2]["expected"]
    assert means[-1]["observed"] < low < means[-2]["observed"] < high
    text = cli.text("history", "payments", "--column", "cents", *shop)
    assert "by the time column day" in text and f"▲ {means[-1]['observed']:.3g}" in text


@pytest.mark.parametrize("column", ["cents", "id"])
def test_a_column_that_has_had_no_nulls_says_so(cli, shop, column):
    nulls = points(cli.json("history", "payments", "--column", column, *shop), "nulls")
    assert nulls[-1]["checkpoint"] == "d13" and {each["observed"] for each in nulls} == {0}


def test_shares_are_percentages_and_categories_are_folded(cli, shop):
    assert "▲ 50%" in cli.text("history", "orders", "--column", "note", *shop)
    question = ("history", "orders", "--column", "country", *shop)
    values = [m["segment"] for m in cli.json(*question)["metrics"] if m["metric"] == "value"]
    assert sorted(values) == COUNTRIES
    assert cli.text(*question).count("share that is '") == 3 and "3 more values" in cli.out


def test_a_misspelt_column_gets_a_suggestion(cli, shop):
    code, message = cli.error("history", "payments", "--column", "cnets", *shop)
    assert code == "missing_column" and "cents" in message
