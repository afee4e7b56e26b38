import json
import re
import runpy
import shlex
from pathlib import Path

import duckdb
import polars as pl
import pytest

from harness import requires
from pipewhy.exports import read_config

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def test_the_key_sheet_is_current():
    maker = runpy.run_path(str(ROOT / "docs" / "make.py"))
    assert maker["page"]() == maker["PAGE"].read_text(encoding="utf-8"), "run `make docs`"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    links = re.findall(r"\]\(([^)#:]+)[)#]", page.read_text(encoding="utf-8"))
    assert [link for link in links if not (page.parent / link).exists()] == []


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / page).read_text(encoding="utf-8"), re.S)


def test_the_python_examples_run(folder):
    first, second = blocks("docs/python.md", "python")
    assert "\nassert " in first and "\nassert " in second, "each example checks its own results"
    exec(first + second, {})


def test_the_example_config_is_valid(folder):
    (example,) = blocks("docs/config.md", "toml")
    assert len(read_config(folder.write("pipewhy.toml", example)).edges) == 2


@pytest.fixture
def shop(own_demo, folder, monkeypatch):
    """The demo, with the files that the pages name, as a dbt project on DuckDB."""
    monkeypatch.setenv("PIPEWHY_WORKSPACE", str(own_demo))
    built = json.loads((own_demo.parent / "manifest.json").read_text(encoding="utf-8"))
    for day, build in enumerate(("main", "target"), 1):
        built["metadata"] |= {"generated_at": f"2025-01-0{day}T00:00:00Z", "invocation_id": build}
        folder.write(f"{build}/manifest.json", built)
    folder.write("dbt_project.yml", "name: coffee_shop\nprofile: shop\n")
    folder.write(
        "profiles.yml", "shop: {target: a, outputs: {a: {type: duckdb, path: shop.duckdb}}}"
    )
    folder.write("edges.csv", "source,target\na,b\n")
    with duckdb.connect("shop.duckdb") as database:
        database.sql("create schema raw; create table raw.payments as select 1 as amount_cents")


def commands(page):
    lines = (line for block in blocks(page, "sh") for line in block.splitlines())
    words = (shlex.split(line.partition(" > ")[0], comments=True) for line in lines)
    return [each[1:] for each in words if each[0] == "pipewhy"]


@pytest.mark.parametrize("page", list(filter(commands, PAGES)), ids=lambda page: page.name)
def test_the_commands_that_a_page_shows_run(cli, shop, page):
    if any("lake" in arguments for arguments in commands(page)):
        requires("deltalake")
        pl.DataFrame({"x": [1]}).write_delta("lake/a")
    for arguments in commands(page):
        gates = {"--fail-on-suspect", "--fail-on-unread", "--max-age"}
        allowed = (0, 1) if gates & {*arguments} else (0,)
        assert cli.run(*arguments) in allowed, (arguments, cli.err)
        assert cli.out.strip(), arguments


def test_the_architecture_page_names_only_files_that_exist():
    page = (ROOT / "docs" / "architecture.md").read_text(encoding="utf-8")
    folders = ("core", "pipewhy_tui", "tests")
    found = (path for folder in folders for path in (ROOT / folder).rglob("*"))
    paths = {each.as_posix() for path in found for each in (path, path.parent)}
    named = re.findall(r"`([\w/]+(?:\.py|/))`", page)
    missing = [n for n in named if not any(p.endswith(f"/{n.rstrip('/')}") for p in paths)]
    assert named and missing == []
