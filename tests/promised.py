"""Records what a release promises, for `test_promised.py` to hold later code to.

Run it with the release's own Python, and add the new file to the fixtures:

    RELEASE/.venv/bin/python tests/promised.py > tests/fixtures/promised_COMMIT.json

An object is recorded under the expression that gives it, because the name and the module of a
result's class are not promised.
"""

import dataclasses
import inspect
import io
import json
import shutil
from collections.abc import Mapping
from contextlib import chdir, redirect_stdout, suppress
from importlib import import_module
from pathlib import Path
from tempfile import TemporaryDirectory

import click
import polars as pl

import pipewhy
from pipewhy.errors import PipewhyError
from pipewhy.investigation import Investigation
from pipewhy.workspace import Workspace
from pipewhy_tui import demo
from pipewhy_tui.cli import main

PACKAGES = ("lineage", "content", "triage", "exports", "capture", "workspace")

RESULTS = (
    "investigation",
    "workspace",
    "captured",
    "investigation.lineage()",
    "investigation.info()",
    "investigation.forest()",
    "investigation.compare()",
    "investigation.fork('day-10-trial')",
    "investigation.search('pay')",
    "investigation.reach('raw.payments')",
    "investigation.columns()",
    "investigation.reach_column(['raw.payments'], 'amount_cents')",
    "investigation.outline('raw.payments')",
    "investigation.artifacts(comparison)",
    "investigation.impact(['raw.payments'], comparison)",
    "investigation.describe('staging.payments', comparison)",
    "investigation.checks()",
    "investigation.rows('marts.customer_value', comparison)",
    "investigation.diagnosis(comparison)",
    "investigation.diagnosis(comparison).verdict()",
    "investigation.why()",
    "investigation.why('marts.kpis')",
    "investigation.history('raw.payments')[1]",
    "investigation.sightings(comparison)",
    "investigation.incidents.all()",
    "workspace.add(pipewhy.exports.read_exports(['manifest.json']))",
    "workspace.declarations_at('day-14')",
    "pipewhy.exports.read_exports(['manifest.json'])",
    "pipewhy.exports.read_config('.pipewhy/pipewhy.toml')",
    "pipewhy.capture.Recorder(workspace, 'tables')",
    "pipewhy.capture.Recorder(workspace, 'tables').preview()",
    "pipewhy.content.Fingerprinter(pl.Schema({'a': pl.Int64}))",
    "pipewhy.lineage.IncidentRegistry()",
    "pipewhy.lineage.LineageTree(investigation.lineage().index, investigation.resolve('bi.kpis'))",
)

#: In order, since the later ones write.
COMMAND_LINES = (
    "open",
    "info",
    "path",
    "reach raw.payments",
    "reach raw.payments --column amount_cents",
    "diff --before day-11",
    "rank --before day-11",
    "impact raw.payments",
    "impact raw.payments --column method",
    "check",
    "rows marts.customer_value",
    "why",
    "why staging.payments --column amount_usd",
    "report",
    "history raw.payments",
    "path nowhere",
    "incidents register",
    "incidents list",
    "incidents show 2",
    "incidents assign 2 someone",
    "incidents note 2 Asked",
    "incidents resolve 2",
    "incidents reopen 2",
    "accept raw.payments",
    "capture tables --dry-run",
    "capture tables",
    "import manifest.json",
    "verify",
    "prune --keep 1",
    "demo --workspace another/.pipewhy",
    "diff --from builds",
    "reach b --reverse --column x --from builds",
    "verify --workspace damaged",
)

#: The keys of these objects are the user's column names and ids.
KEYED_BY_DATA = (
    "columns",
    "impact",
    "examples[].before",
    "examples[].after",
    "checks[].reasons[].examples[]",
)


def promised_names():
    names = ["pipewhy.investigation.Investigation", "pipewhy.errors.PipewhyError"]
    for package in PACKAGES:
        names += [f"pipewhy.{package}.{n}" for n in import_module(f"pipewhy.{package}").__all__]
    return names


def namespace():
    """What the expressions may use. The working directory holds the demo's files."""
    promised_names()
    investigation = Investigation.open(".pipewhy", config=".pipewhy/pipewhy.toml")
    return {
        "pipewhy": pipewhy,
        "pl": pl,
        "first": first,
        "investigation": investigation,
        "comparison": investigation.compare(),
        "workspace": Workspace(".pipewhy"),
        "captured": pipewhy.capture.capture(Workspace("other"), {"t": pl.DataFrame({"a": [1]})}),
    }


def first(collection):
    return next(iter(collection.values() if isinstance(collection, Mapping) else collection))


def is_ours(kind):
    return kind.__module__.startswith("pipewhy.")


def parameters(function):
    """Each as `name KIND`, and then `optional` if a call may leave it out."""
    return [
        f"{each.name} {each.kind.name}"
        + " optional" * (each.default is not each.empty or each.kind.name.startswith("VAR"))
        for each in inspect.signature(function).parameters.values()
        if each.name != "self"
    ]


def members(value):
    """Public names, each with its parameters if it is a method. `()` is a call of `value`."""
    if isinstance(value, pl.DataFrame):
        return {f"[{column!r}]": None for column in value.columns}
    if inspect.isfunction(value):
        return {"()": parameters(value)}
    kind = value if isinstance(value, type) else type(value)
    if not is_ours(kind):
        return {}
    names = {name for base in filter(is_ours, kind.__mro__) for name in vars(base)}
    names |= {*getattr(kind, "__dataclass_fields__", ()), *getattr(value, "__dict__", ())}
    protocols = ("__iter__", "__len__", "__getitem__", "__contains__", "__enter__")
    found = {"()": parameters(value)} if value is kind else {}
    for name in sorted(n for n in names if not n.startswith("_") or n in protocols):
        member = getattr(kind, name, None)
        is_method = inspect.isfunction(member) or inspect.ismethod(member)
        found[name] = parameters(member) if is_method else None
    return found


def record_objects():
    """The promised names, what they give, and the records and frames that those hold."""
    scope = namespace()
    recorded = {name: members(eval(name, scope)) for name in promised_names()}
    promised = [eval(name, scope) for name in recorded]
    promised = {each for each in promised if isinstance(each, type)}
    seen, queue = set(), [(expression, True) for expression in RESULTS]
    for expression, is_returned in queue:
        value = eval(expression, scope)
        kind = type(value)
        is_record = dataclasses.is_dataclass(kind) or hasattr(kind, "_fields")
        if isinstance(value, pl.DataFrame):
            recorded[expression] = members(value)
        elif not is_ours(kind):
            if isinstance(value, list | tuple | Mapping) and value:
                queue.append((f"first({expression})", is_returned))
        elif kind not in seen and (is_returned or is_record or kind in promised):
            seen.add(kind)
            recorded[expression] = members(value)
            for name in (n for n, method in recorded[expression].items() if method is None):
                with suppress(PipewhyError):
                    getattr(value, name)
                    queue.append((f"{expression}.{name}", kind in promised))
    return recorded


def commands(command=None, words="pipewhy"):
    """For each command, its arguments in order and its flags."""
    command = command or import_module("pipewhy_tui.cli.main").pipewhy
    arguments, flags = [], {}
    for each in command.params:
        facts = {
            "required": each.required,
            "many": each.multiple or each.nargs == -1,
            "takes_value": not getattr(each, "is_flag", False),
            "choices": list(getattr(each.type, "choices", ())),
        }
        if isinstance(each, click.Argument):
            arguments.append(facts)
        else:
            flags |= dict.fromkeys([*each.opts, *each.secondary_opts], facts)
    found = {words: {"arguments": arguments, "flags": flags}}
    for name, below in getattr(command, "commands", {}).items():
        found |= commands(below, f"{words} {name}")
    return found


def key_paths(value, path=""):
    if isinstance(value, list):
        return {found for item in value for found in key_paths(item, f"{path}[]")}
    paths = set()
    if isinstance(value, dict) and path not in KEYED_BY_DATA:
        for key, item in value.items():
            below = f"{path}.{key}".lstrip(".")
            paths |= {below, *key_paths(item, below)}
    return paths


def write_faulty_inputs():
    """For the lists that the demo leaves empty, and whose keys would go unrecorded."""
    Path("builds").mkdir()
    for day in (1, 2):
        metadata = {
            "dbt_schema_version": "https://schemas.getdbt.com/dbt/manifest/v12.json",
            "project_name": "shop",
            "generated_at": f"2025-01-0{day}T00:00:00Z",
        }
        model = {"resource_type": "model", "raw_code": f"select {day} as x"}
        nodes = {"a": model, "b": model | {"compiled_code": "select x from undeclared"}}
        Path(f"builds/{day}.json").write_text(json.dumps({"metadata": metadata, "nodes": nodes}))
    shutil.copytree(".pipewhy", "damaged")
    min(Path("damaged/objects").iterdir()).unlink()


def json_keys(command_lines):
    write_faulty_inputs()
    return {line: keys_printed_by(line) for line in command_lines}


def keys_printed_by(command_line):
    with redirect_stdout(io.StringIO()) as printed:
        main([*command_line.split(), "--json"])
    return sorted(key_paths(json.loads(printed.getvalue())))


def in_a_new_demo(record):
    with TemporaryDirectory() as scratch, chdir(scratch):
        demo.run(Workspace(".pipewhy"), Path(scratch))
        return record()


if __name__ == "__main__":
    sections = {
        "names": promised_names(),
        "objects": in_a_new_demo(record_objects),
        "commands": commands(),
        "json": in_a_new_demo(lambda: json_keys(COMMAND_LINES)),
    }
    print(json.dumps(sections, indent=1))
