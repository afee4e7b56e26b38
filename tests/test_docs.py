import re
import runpy
from pathlib import Path

import pytest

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
    exec(first + second, {})


def test_the_example_config_is_valid(folder):
    (example,) = blocks("docs/checks.md", "toml")
    assert len(read_config(folder.write("pipewhy.toml", example)).edges) == 2
