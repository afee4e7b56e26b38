"""`review BASE HEAD` on files and in each engine, against row diffs worked out otherwise."""

import json
import re
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal
from random import Random

import polars as pl
import pytest
from markdown_it import MarkdownIt
from rich.console import Console
from rich.theme import Theme

from pipewhy.capture.engines import duckdb as duckdb_engine
from pipewhy.content import diff_rows
from pipewhy.review import Reviewer
from pipewhy_tui.text.review import model_detail

DAY = date(2025, 3, 1)


def orders(count=300):
    row = pl.int_range(count, eager=True)
    return pl.DataFrame(
        {
            "order_id": row,
            "day": (row // 30 + (DAY - date(1970, 1, 1)).days).cast(pl.Date),
            "region": pl.Series(["north", "south", None]).gather(row % 3),
            "amount": (row * 37 % 1000).cast(pl.Decimal(12, 2)) * Decimal("0.01"),
            "weight": row / 7,
            "is_gift": row % 5 == 0,
        }
    ).cast({"amount": pl.Decimal(12, 2)})


@pytest.fixture
def reviewed(folder):
    def reviewed(before, after, **options):
        paths = (folder.write(f"{s}/t.parquet", t).parent for s, t in (("a", before), ("b", after)))
        (model,) = Reviewer(**options).of_tables(*paths).models
        return model

    return reviewed


def counts(diff):
    return diff.rows.added, diff.rows.removed, diff.rows.changed


def random_versions(seed):
    """With null keys, repeated keys, repeated rows and cells that turn null."""
    chance = Random(seed)
    schema = {"k": pl.Int64, "j": pl.String, "d": pl.Decimal(30, 2), "x": pl.Float64}
    schema |= {"b": pl.Boolean, "items": pl.List(pl.Int64)}
    values = [
        [None, *range(12)],
        [None, "", "a", "A", "a "],
        [None, Decimal(0), Decimal("-0.01"), Decimal("123456789012345678901.23")],
        [None, 0.0, 1.5, float("nan"), float("inf")],
        [None, True, False],
        [None, [], [1, 2], [2, 1]],
    ]
    rows = [[chance.choice(each) for each in values] for _ in range(chance.randint(0, 25))]
    edited = [
        [
            chance.choice(own) if chance.random() < 0.1 else c
            for c, own in zip(row, values, strict=True)
        ]
        for row in rows
        for _ in range(chance.choice([0, 1, 1, 1, 1, 2]))
    ]
    return [pl.DataFrame(each, schema, orient="row") for each in (rows, edited)]


@pytest.mark.parametrize("seed", range(25))
def test_random_tables_against_the_row_diff_of_polars(reviewed, seed):
    before, after = random_versions(seed)
    key = ["k", "j"][: 1 + seed % 2]
    diff, expected = reviewed(before, after, key=key).diff, diff_rows(before, after, key)
    assert counts(diff) == (expected.added, expected.removed, expected.changed)
    assert {each.name: each.changed for each in diff.columns if each.changed} == expected.columns
    sums = diff.columns[2].sum
    assert [sums.before or 0, sums.after or 0] == [each["d"].sum() for each in (before, after)]


def edited(table):
    """The south's amounts double, three rows go, and one comes twice."""
    amount = pl.when(region="south").then(pl.col("amount") * 2).otherwise("amount")
    kept = table.with_columns(amount.cast(pl.Decimal(12, 2)).alias("amount"))
    return pl.concat([kept.filter(~pl.col("order_id").is_in([31, 32, 33])), kept[60]])


def test_within_an_engine_the_figures_are_those_of_the_files(warehouse, folder, reviewed):
    before, after = orders(90), edited(orders(90))
    after = pl.concat([after, orders(120)[90:]]).with_columns(
        pl.col("weight") * (1 + 1e-15 * (pl.col("order_id") < 30))
    )
    tables = {
        "t": (before, after),
        "keyless": (before["weight", "amount"], after[:80]["weight", "amount"]),
    }
    for side, schema in enumerate(("prod", "dev")):
        for name, versions in tables.items():
            warehouse.load(f"{schema}.{name}", versions[side])
        nodes = {
            f"model.p.{name}": {"resource_type": "model", "name": name, "schema": schema}
            for name in tables
        }
        folder.write(f"{schema}/manifest.json", {"nodes": nodes})
    source = warehouse.source
    review = Reviewer().of_tables(source, source, base_lineage="prod", lineage="dev")
    for name, versions in tables.items():
        found, expected = review.model(f"model.p.{name}"), reviewed(*versions).diff
        assert (found.status, found.reason) == ("changed", None)
        assert (found.diff.rows, found.diff.date_range) == (expected.rows, expected.date_range)
        for own, local in zip(found.diff.columns, expected.columns, strict=True):
            assert (own.changed, own.nulls, own.noise) == (local.changed, local.nulls, local.noise)
            assert own.sum == local.sum or own.name == "weight"
    diff = review.model("model.p.t").diff
    assert counts(diff) == (1, 3, 29) and diff.date_range.outside.after == 30
    assert [(c.column, c.values) for c in diff.segment.conditions] == [("region", ("south",))]
    assert diff.examples[0].key == {"order_id": "1"}


def test_within_an_engine_only_results_travel(in_duckdb, folder, monkeypatch):
    in_duckdb.load("prod.t", orders(3000))
    in_duckdb.load("dev.t", edited(orders(3000)))
    fetch, fetched = duckdb_engine._Reader.fetch, []
    monkeypatch.setattr(
        duckdb_engine._Reader, "fetch", lambda *given: fetched.append(fetch(*given)) or fetched[-1]
    )
    for schema in ("prod", "dev"):
        node = {"resource_type": "model", "name": "t", "schema": schema}
        folder.write(f"{schema}/manifest.json", {"nodes": {"model.p.t": node}})
    review = Reviewer().of_tables(in_duckdb.url, in_duckdb.url, base_lineage="prod", lineage="dev")
    # Of the south's thousand rows, one is gone and one has an amount of zero.
    assert review.models[0].diff.rows.changed == 998 and sum(map(len, fetched)) < 50


def test_tables_in_two_kinds_of_store_are_compared(in_postgres, folder):
    in_postgres.load("prod.t", orders())
    head = folder.write("head/t.csv", edited(orders()).write_csv()).parent
    (model,) = Reviewer().of_tables(in_postgres.url, head).models
    assert counts(model.diff) == (1, 3, 99)
    assert {each.schema for each in model.diff.columns} == {"same"}


def test_csv_amounts_are_summed_exactly_and_json_keeps_every_digit(cli, folder):
    folder.write("a/t.csv", "id,price,zip\n1,0.10,007\n2,0.20,010\n3,123456789012345.67,1\n")
    folder.write("b/t.csv", "id;price;zip\n1;0.1;007\n2;0.21;010\n3;123456789012345.67;1\n")
    (model,) = json.loads(cli.text("review", "a", "b", "--json"), parse_float=Decimal)["models"]
    _, price, code = model["columns"]
    assert price["sum"] == {
        "before": Decimal("123456789012345.97"),
        "after": Decimal("123456789012345.98"),
    }
    assert (price["changed"], code["sum"]["after"], model["edited"]) == (1, None, None)


def test_tables_that_came_went_or_cannot_be_read(cli, folder):
    folder.tables("a", same={"x": [1]}, gone={"x": [1]}, broken={"x": [1]})
    folder.tables("b", same={"x": [1]}, new={"x": [1]})
    folder.write("b/broken.parquet", "not Parquet")
    models = cli.json("review", "a", "b", "--fail-on-change", code=1)["models"]
    assert [(each["id"], each["status"]) for each in models] == [
        ("gone", "removed"),
        ("broken", "unknown"),
        ("new", "added"),
        ("same", "unchanged"),
    ]
    assert cli.run("review", "a", "b", "-s", "same", "--fail-on-change") == 0
    assert cli.run("review", "a", "b", "-s", "broken", "--fail-on-change") == 1


def stamped(table, time, **more):
    return table.with_columns(_loaded_at=time, **{k: pl.lit(v) for k, v in more.items()})


def test_what_each_build_writes_anew_is_set_aside_and_named(reviewed):
    time = datetime(2025, 4, 1, tzinfo=UTC)
    before = stamped(orders(), time, invocation_id="a", made=time)
    after = stamped(orders(), time + timedelta(1), invocation_id="b", made=time + timedelta(1))
    model = reviewed(before, after.with_columns(pl.col("weight") + 0.1 + 0.2 - 0.3))
    assert model.status == "unchanged"
    assert {each.name: each.noise for each in model.diff.columns if each.noise} == {
        **{"_loaded_at": "build timestamp", "made": "build timestamp"},
        **{"invocation_id": "build id", "weight": "float noise"},
    }


@pytest.mark.parametrize(
    ("was", "now"),
    [
        (5e9, 5e9 + 0.01),
        (1e-9, 2e-9),
        (float("inf"), 5.0),
        (float("nan"), None),
        (datetime(2025, 1, 1), datetime(2025, 1, 2)),
    ],
)
def test_a_small_real_change_is_no_noise(reviewed, was, now):
    tables = (pl.DataFrame({"latest": pl.Series([each], dtype=type(was))}) for each in (was, now))
    assert counts(reviewed(*tables).diff) == (0, 0, 1)


def test_a_deadline_that_moved_in_a_few_rows_is_no_build_timestamp(reviewed):
    tables = (pl.DataFrame({"id": [1, 2], "due_at": datetime(2025, n, 1, 9)}) for n in (1, 3))
    assert counts(reviewed(*tables).diff) == (0, 0, 2)


def test_float_noise_is_set_aside_without_a_key(reviewed):
    before = pl.DataFrame({"shop": ["a", "a", "a"], "x": [0.3, 0.3, 0.6]})
    after = before.with_columns(x=pl.Series([0.2 + 0.4, 0.1 + 0.2, 0.1 + 0.2]))
    assert reviewed(before, after).status == "unchanged"
    assert counts(reviewed(before, after.with_columns(x=pl.Series([0.7, 0.3, 0.3]))).diff) == (
        1,
        1,
        0,
    )


def test_fresher_sources_are_compared_up_to_the_last_whole_day(reviewed):
    model = reviewed(orders(290), orders(340))
    assert (model.status, model.diff.date_range.last) == ("unchanged", "2025-03-09")
    assert counts(reviewed(orders(300), edited(orders(340))).diff) == (1, 3, 99)


def test_a_first_row_that_goes_with_many_others_is_no_range(reviewed):
    before = orders().with_columns(day=pl.col("order_id").cast(pl.Date))
    diff = reviewed(before, before.filter(pl.col("order_id") % 3 > 0)).diff
    assert (diff.date_range, diff.rows.removed) == (None, 100)
    assert diff.segment.conditions[0].values == ("north",)


def test_a_change_in_random_rows_has_no_segment(reviewed):
    hit = pl.Series([Random(n).random() < 0.3 for n in range(300)])
    assert reviewed(orders(), orders().with_columns(pl.col("weight") + hit)).diff.segment is None


def test_private_and_ignored_columns(cli, folder):
    folder.write("a/t.parquet", orders())
    folder.write("b/t.parquet", edited(orders()).with_columns(weight=0.5))
    folder.write("pipewhy.toml", '[tables.t]\nprivate = ["amount", "region"]\nignore = "weight"')
    (model,) = cli.json("review", "a", "b", "--examples")["models"]
    assert model["rows"]["changed"] == 99 and model["examples"]
    assert not re.search(r"south|0\.37|0\.74", cli.out)
    assert model["columns"][3]["sum"] == {"before": None, "after": None}


HOSTILE = "<img src=x> | @team [a](http://b) `c` **d** #1\n```\n</details>"


def test_a_comment_keeps_text_as_text_and_has_rows_only_if_asked(cli, folder):
    for side, cell in (("a", "old cell"), ("b", HOSTILE)):
        folder.write(f"{side}/<b>|x.parquet", pl.DataFrame({"id": [1, 2], HOSTILE: [cell, "z"]}))
    plain, with_rows = (
        cli.text("review", "a", "b", "--markdown", *o) for o in ([], ["--examples"])
    )
    assert "old cell" not in plain + json.dumps(cli.json("review", "a", "b"))
    html = MarkdownIt("commonmark", {"html": True}).enable("table").render(with_rows)
    assert "old cell" in html and html.count("</details>") == 1
    assert not re.search(r"<(img|a|b)\b|<strong>d|<code>c", html)
    assert html.count("<td>") == html.count("<th>") and "\\@team" in plain


def test_a_comment_stays_within_the_limit_with_the_most_important_first(cli, folder):
    def manifest(mark):
        sql = "\n".join(f"select '{mark * 150}' -- {n}" for n in range(60))
        nodes = {f"model.p.m{n}": {"resource_type": "model", "raw_code": sql} for n in range(80)}
        return {"nodes": nodes}

    paths = [folder.write(f"{mark}/manifest.json", manifest(mark)).parent for mark in "aé"]
    comment = cli.text("review", *paths, "--markdown")
    assert 40_000 < len(comment.encode()) <= 65_536
    assert "80 models edited" in comment[:200] and "did not fit" in comment[-100:]
    assert comment.count("<details>") == comment.count("</details>")


@pytest.mark.parametrize(
    "arguments",
    [[], ["a"], ["a", "b", "--state", "s"], ["a", "b", "--open"], ["a", "b", "-t", "x"]],
)
def test_arguments_that_do_not_go_together(cli, arguments):
    assert cli.error("review", *arguments)[0] == "usage"


@pytest.mark.parametrize(
    ("was", "now"),
    [("$3.50", "€3.50"), ("5%", "5"), ("1,234,567,890,123,456,100", "1,234,567,890,123,456,101")],
)
def test_a_number_in_a_csv_keeps_its_unit_and_its_digits(folder, was, now):
    for side, cell in (("a", was), ("b", now)):
        folder.write(f"{side}/t.csv", f'id,amount\n1,"{cell}"\n2,"{was}"\n')
    (model,) = Reviewer().of_tables("a", "b").models
    assert counts(model.diff) == (0, 0, 1)


@pytest.mark.parametrize(
    ("name", "was", "now"),
    [
        ("job_id", pl.col("order_id") + 1, pl.lit(0)),
        ("batch_id", pl.col("order_id"), pl.format("batch {}", "order_id")),
        ("loaded_on", pl.col("day"), pl.lit(date(1970, 1, 1))),
        ("download_date", pl.col("day"), pl.lit(date(2030, 1, 1))),
    ],
)
def test_a_column_that_lost_its_values_is_no_mark_of_a_build(reviewed, name, was, now):
    model = reviewed(*(orders().with_columns(each.alias(name)) for each in (was, now)))
    assert model.status == "changed" and not any(each.noise for each in model.diff.columns)


def test_a_dashboard_is_one_in_any_letter_case(folder):
    folder.write("g/edges.csv", "source,target\nt,board\n")
    folder.write("g/artifacts.csv", "id,kind\nt,Table\nboard,Dashboard\n")
    sides = (folder.tables(side, t={"id": [1], "x": [x]}) for side, x in (("a", 1), ("b", 2)))
    (model,) = Reviewer().of_tables(*sides, lineage="g").models
    assert [each.id for each in model.dashboards] == ["board"]


def test_an_average_is_not_added_up(cli, folder):
    for side, minutes in (("base", [10.0, 20.0]), ("head", [10.0, 20.0, 60.0])):
        folder.tables(side, rides={"id": range(len(minutes)), "avg_minutes": minutes})
    said = cli.text("review", "base", "head")
    assert "mean of avg_minutes +100%" in said and "30 → 90" not in said


def test_it_ends_with_the_figures_that_each_dashboard_reads(cli, folder):
    folder.write("g/edges.csv", "source,target\nfar,near\nnear,board\n")
    folder.write("g/artifacts.csv", "id,kind,owner\nfar,table,\nnear,table,\nboard,dashboard,Ops\n")
    for side, revenue, refunds in (("a", 200.0, -8.0), ("b", 210.0, 0.0)):
        near = {"id": [1], "revenue": [revenue], "refunds": [refunds]}
        folder.tables(side, far={"id": [1], "x": [revenue]}, near=near)
    said = " ".join(cli.text("review", "a", "b", "--lineage", "g").split())
    ending = said.partition("◇ board (Ops) reads ● near")[2]
    assert ending.endswith("sum of refunds -8 → 0 and sum of revenue +5%") and "far" not in ending


@pytest.mark.parametrize("width", [40, 60, 80])
def test_a_narrow_terminal_splits_no_name_and_no_number(folder, width):
    name = "revenue_per_store_in_dollars"
    for side, last in (("a", 1234567.25), ("b", 7654321.75)):
        columns = {"id": [1, 2], name: [None, last], "lifetime_spend_usd": [1.0, last]}
        folder.tables(side, t=columns)
    review = Reviewer().of_tables("a", "b")
    console = Console(width=width, record=True, theme=Theme({"muted": "dim"}))
    console.print(model_detail(review, review.models[0], with_diff=False))
    assert {name, "lifetime_spend_usd", "7,654,322.75"} <= {*console.export_text().split()}
