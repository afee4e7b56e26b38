"""After `pytest --snapshot-update`, look at each changed SVG before you commit it."""

import pytest

from harness import app_on, manifest, node, press, settle
from pipewhy.investigation import Investigation
from pipewhy.review import Reviewer
from pipewhy_tui.app import PipewhyApp
from pipewhy_tui.demo import NOW, OPENS_AT

PAYMENTS = ["slash", *"raw.payments", "enter", "escape"]


@pytest.fixture
def shows(snap_compare):
    def shows(app, keys=(), size=(80, 24)):
        async def walk(pilot):
            await settle(pilot)
            await press(pilot, keys)

        return snap_compare(app, run_before=walk, terminal_size=size)

    return shows


STORIES = {
    "checkpoints": ["1"],
    "downstream": [*PAYMENTS, "2"],
    "divergence": [],
    "earliest": ["4", "G"],
    "artifact": [*PAYMENTS, "enter"],
    "checks": ["slash", *"raw.products", "enter", "c"],
    "rows": ["slash", *"customer_value", "enter", "d", "j"],
    "incidents": ["5"],
    "incident": ["5", "enter"],
    "why": ["w"],
    "graph": ["p"],
    "map": ["v"],
    "palette": ["colon", *"rev"],
    "column": [
        "slash",
        *"bi.kpis",
        "enter",
        "enter",
        "slash",
        *"revenue_usd",
        "enter",
        "G",
        "enter",
    ],
    "help": ["question_mark"],
}


@pytest.mark.parametrize("story", STORIES)
def test_demo(shows, demo_app, story):
    assert shows(demo_app(before=OPENS_AT, now=NOW), STORIES[story])


def test_explain(shows, own_demo):
    assert shows(app_on(workspace=own_demo, before=OPENS_AT, now=NOW), ["e"])


def test_wide_and_light(shows, demo_app):
    app = demo_app(now=NOW)
    app.theme = "pipewhy-light"
    assert shows(app, size=(130, 36))


@pytest.mark.parametrize("keys", ["pL", "w"])
def test_with_room(shows, demo_workspace, keys, monkeypatch):
    # A query names its files from the working directory.
    monkeypatch.chdir(demo_workspace.parent)
    assert shows(app_on(workspace=demo_workspace, before=OPENS_AT, now=NOW), keys, (160, 48))


def test_a_tiny_terminal_still_shows_rows(shows, demo_app):
    assert shows(demo_app(before=OPENS_AT, now=NOW), size=(40, 10))


def test_no_workspace(shows, folder):
    assert shows(app_on())


def test_bad_export(shows, folder):
    folder.write("edges.csv", "source,target\na,b,c\n")
    assert shows(app_on("edges.csv"))


@pytest.mark.parametrize("pane", "1235")
def test_only_edges(shows, folder, pane):
    folder.write("edges.csv", "source,target\na,b\nb,c\nc,b\n")
    assert shows(app_on("edges.csv"), [pane] if pane != "2" else [])


def test_two_builds_and_no_data(shows, folder):
    for day, code in ((1, "select 1"), (2, "select 2")):
        nodes = {"a": node("a", raw_code=code), "b": node("b", "a"), f"v{day}": node(f"v{day}")}
        folder.write(
            f"{day}.json", manifest(nodes=nodes, metadata={"generated_at": f"2025-01-0{day}"})
        )
    assert shows(app_on("1.json", "2.json"))


REVIEW_STORIES = {
    "models": [],
    "model": ["enter"],
    "column": ["enter", "j", "enter", "j"],
    "downstream": ["2"],
}


@pytest.mark.parametrize("story", REVIEW_STORIES)
def test_review(shows, folder, story):
    for side, factor in (("base", 1), ("head", 100)):
        queries = {
            "orders": f"select id, cents * {factor} as amount from db.main.raw",
            "revenue": "select sum(amount) as total from db.main.orders",
        }
        nodes = {"raw": node("raw", kind="seed")} | {
            name: node(name, parent, raw_code=queries[name], compiled_code=queries[name])
            for name, parent in (("orders", "raw"), ("revenue", "orders"))
        }
        board = {
            "name": "board",
            "owner": {"name": "Finance"},
            "depends_on": {"nodes": ["revenue"]},
        }
        folder.write(f"{side}.json", manifest(nodes=nodes, exposures={"board": board}))
        orders = {"id": [1, 2], "amount": [5 * factor, 7 * factor]}
        folder.tables(side, orders=orders, revenue={"total": [12 * factor]})
    review = Reviewer().of_tables("base", "head", base_lineage="base.json", lineage="head.json")
    assert shows(PipewhyApp(lambda: Investigation.of_review(review)), REVIEW_STORIES[story])


def test_broken_checkpoints(shows, folder):
    folder.write("c.csv", "checkpoint_id,parent_checkpoint_id\nroot,\nmid,root\nc2,c1\nc3,c2\n")
    assert shows(app_on("c.csv"))


def test_clocks_apart_and_the_unranked(shows, folder):
    times = {
        "a": ("1Z", "2Z", ""),
        "b": ("1Z", "4Z", ""),
        "c": ("1", "3", "erp"),
        "d": ("1", "2", ""),
    }
    rows = [
        f"{step},{name},{step},2025-01-01T0{hour[0]}:00{hour[1:]},{clock}"
        for name, (*hours, clock) in times.items()
        for step, hour in enumerate(hours)
    ]
    folder.write("o.csv", "\n".join(["checkpoint,artifact,fingerprint,observed_at,clock", *rows]))
    assert shows(app_on("o.csv", before="0", after="1"), ["4"])
