"""Files, commands and the app, as tests drive them."""

import asyncio
import gzip
import json
import os
from contextlib import asynccontextmanager
from importlib.util import find_spec
from itertools import groupby
from pathlib import Path

import polars as pl
import pytest
from rich.console import Console
from textual import events

from pipewhy.investigation import Investigation
from pipewhy_tui.app import PipewhyApp
from pipewhy_tui.cli import main

SHARED = Path(__file__).resolve().parents[2] / "shared"


def requires(*modules, **programs):
    missing = [name for name in modules if not find_spec(name)]
    missing += [name for name, found in programs.items() if not found]
    if missing:
        stop = pytest.fail if os.environ.get("PIPEWHY_TEST_ENGINES") else pytest.skip
        stop(f"it needs {', '.join(missing)}, which `make test-engines` installs")


class Folder:
    def __init__(self, path):
        self.path = path

    def write(self, name, content):
        """Text and bytes as they are, a frame as Parquet, and anything else as JSON."""
        path = self.path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        if isinstance(content, pl.DataFrame):
            content.write_parquet(path)
            return path
        if ".jsonl" in name and isinstance(content, list):
            content = "".join(json.dumps(row) + "\n" for row in content)
        elif not isinstance(content, str | bytes):
            content = json.dumps(content)
        data = content.encode() if isinstance(content, str) else content
        path.write_bytes(gzip.compress(data) if name.endswith(".gz") else data)
        return path

    def tables(self, name, **tables):
        """A folder of Parquet tables, each given by its columns. `a__b` is the table `a.b`."""
        for table, columns in tables.items():
            self.write(f"{name}/{table.replace('__', '.')}.parquet", pl.DataFrame(columns))
        return self.path / name


class CommandLine:
    def __init__(self, capsys):
        self._capsys = capsys

    def run(self, *arguments):
        self._capsys.readouterr()
        code = main([str(argument) for argument in arguments])
        self.out, self.err = self._capsys.readouterr()
        return code

    def text(self, *arguments):
        assert self.run(*arguments) == 0, self.err
        return self.out

    def json(self, *arguments, code=0):
        assert self.run(*arguments, "--json") == code, self.out
        answer = json.loads(self.out)
        assert answer["schema_version"] == 1
        return answer

    def error(self, *arguments):
        """The error's code and message, which must be the same with and without --json."""
        error = self.json(*arguments, code=2)["error"]
        assert self.run(*arguments) == 2
        assert not self.out
        assert self.err.splitlines()[-1].startswith("error: ")
        return error["code"], error["message"]


def manifest(project="shop", version=12, **sections):
    metadata = {
        "dbt_schema_version": f"https://schemas.getdbt.com/dbt/manifest/v{version}.json",
        "project_name": project,
        "invocation_id": "first",
        "generated_at": "2025-01-01T00:00:00Z",
    }
    return {"metadata": metadata | sections.pop("metadata", {}), "nodes": {}, **sections}


def node(name, *parents, kind="model", schema="main", **more):
    return {
        "resource_type": kind,
        "name": name,
        "relation_name": f'"db"."{schema}"."{name}"',
        "depends_on": {"nodes": list(parents)},
        **more,
    }


def dbt_project(folder, output, *relations):
    """A dbt project with this target, and a model for each database, schema and name."""
    nodes = {
        "model.shop." + "_".join(filter(None, (database, name))): node(name, schema=schema)
        | {"database": database, "schema": schema}
        | {"relation_name": ".".join(filter(None, (database, schema, name)))}
        for database, schema, name in relations
    }
    folder.write("dbt_project.yml", "name: shop\nprofile: shop")
    folder.write("target/manifest.json", manifest(nodes=nodes))
    folder.write("profiles.yml", {"shop": {"target": "prod", "outputs": {"prod": output}}})


def app_on(*exports, workspace=None, **pair):
    if exports:
        return PipewhyApp(lambda: Investigation.from_exports(exports), **pair)
    return PipewhyApp(lambda: Investigation.open(workspace), **pair)


async def settle(pilot):
    app = pilot.app
    await pilot.pause()

    def is_working():
        return app.main.busy or app.keyboard.waiting or any(not w.is_finished for w in app.workers)

    # A worker's result can start another.
    while is_working():
        while is_working():
            await asyncio.sleep(0.02)
        await pilot.pause()
    await pilot.pause()


async def press(pilot, keys):
    """Letters that a prompt takes go in one burst, which spares a frame for each."""
    for is_letter, run in groupby(keys, lambda key: len(key) == 1):
        run = list(run)
        if is_letter and len(run) > 2 and pilot.app.main.pane.prompt.question:
            for letter in run:
                pilot.app.post_message(events.Key(letter, letter))
            await pilot.pause()
        else:
            await pilot.press(*run)
    await settle(pilot)


class User:
    def __init__(self, pilot):
        self.pilot, self.app = pilot, pilot.app

    async def press(self, *keys):
        await press(self.pilot, keys)

    @property
    def screen(self):
        """All the text that a person sees."""
        console = Console(width=self.app.size.width, color_system=None)
        update = self.app.screen._compositor.render_update(full=True)
        return "".join(part.text for part in console.render(update) if not part.control)

    @property
    def selected(self):
        """The line that has the cursor."""
        (line,) = (line for line in self.screen.splitlines() if "│▌" in line)
        return line.split("││")[0]

    @property
    def crumbs(self):
        return self.screen.splitlines()[-2].strip()


@asynccontextmanager
async def using(app, size=(120, 40), **options):
    async with app.run_test(size=size, **options) as pilot:
        await settle(pilot)
        yield User(pilot)
