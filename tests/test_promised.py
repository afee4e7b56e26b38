"""A program or a script that was written against a release keeps working.

`promised.py` records each release. Never edit a recording: keep the old name as an alias.
"""

import json
from pathlib import Path

import pytest

import promised

RELEASES = sorted((Path(__file__).parent / "fixtures").glob("promised_*.json"))


@pytest.fixture(params=RELEASES, ids=lambda path: path.stem)
def release(request):
    return json.loads(request.param.read_text())


@pytest.fixture
def in_demo(own_demo, monkeypatch):
    monkeypatch.chdir(own_demo.parent)


def broken_calls(old, new):
    """The ways in which a call that fitted the `old` parameters may not fit the `new`."""
    now = {name: (at, kind, rest) for at, (name, kind, *rest) in enumerate(map(str.split, new))}
    for position, (name, kind, *optional) in enumerate(map(str.split, old)):
        if name not in now:
            yield f"lost the parameter {name}"
            continue
        new_position, new_kind, still_optional = now.pop(name)
        if new_kind != kind and (new_kind != "POSITIONAL_OR_KEYWORD" or kind.startswith("VAR")):
            yield f"made {name} {new_kind}"
        if "POSITIONAL" in kind and new_position != position:
            yield f"moved {name}"
        if optional and not still_optional:
            yield f"requires {name}"
    yield from (f"requires {name}" for name, (*_, optional) in now.items() if not optional)


def broken_members(old, value):
    new = promised.members(value)
    for name, parameters in old.items():
        if parameters is None:
            if new.get(name) is not None:
                yield f"{name} became a method"
            elif name not in new and not hasattr(value, name):
                yield f"lost {name}"
        elif new.get(name) is None:
            yield f"lost the method {name}"
        else:
            yield from (f"{name} {how}" for how in broken_calls(parameters, new[name]))


def accepts_as_much(old, new):
    return (
        new["required"] <= old["required"]
        and new["many"] >= old["many"]
        and new["takes_value"] == old["takes_value"]
        and (not new["choices"] or set() < set(old["choices"]) <= set(new["choices"]))
    )


def broken_usage(old, new):
    before, now = (dict(enumerate(each["arguments"], 1)) | each["flags"] for each in (old, new))
    for name, facts in before.items():
        if name not in now or not accepts_as_much(facts, now[name]):
            yield f"lost or narrowed {name}"
    yield from (f"requires {name}" for name in now if name not in before and now[name]["required"])


def test_every_name_is_still_exported(release):
    assert set(release["names"]) - set(promised.promised_names()) == set()


def test_objects_keep_their_members_and_parameters(release, in_demo):
    scope, broken = promised.namespace(), []
    for expression, members in release["objects"].items():
        try:
            value = eval(expression, scope)
        except Exception as error:
            broken.append(f"{expression}: {error!r}")
        else:
            broken += (f"{expression}: {how}" for how in broken_members(members, value))
    assert not broken, "\n".join(broken)


def test_commands_keep_their_arguments_and_flags(release):
    now = promised.commands()
    assert set(release["commands"]) - set(now) == set()
    for command, usage in release["commands"].items():
        assert list(broken_usage(usage, now[command])) == [], command


def test_commands_keep_their_json_keys(release, in_demo):
    now = promised.json_keys(release["json"])
    lost = {line: set(keys) - set(now[line]) for line, keys in release["json"].items()}
    assert {line: keys for line, keys in lost.items() if keys} == {}


@pytest.mark.parametrize(
    ("new", "broken"),
    [
        (lambda a, b=1, d=1, *, c=1, e=1: None, []),
        (lambda a, b=1, c=1: None, []),
        (lambda a, *, c=1: None, ["lost the parameter b"]),
        (lambda a, b, *, c=1: None, ["requires b"]),
        (lambda a, b=1, *, c=1, d: None, ["requires d"]),
        (lambda a, d=1, b=1, *, c=1: None, ["moved b"]),
        (lambda a, *, b=1, c=1: None, ["made b KEYWORD_ONLY"]),
    ],
)
def test_only_a_change_that_breaks_a_call_is_reported(new, broken):
    old = promised.parameters(lambda a, b=1, *, c=1: None)
    assert list(broken_calls(old, promised.parameters(new))) == broken
