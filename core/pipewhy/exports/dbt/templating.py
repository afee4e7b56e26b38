"""The macros and variables behind each model's SQL, so that a change of one can be named."""

import json
import re
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

from pipewhy.errors import PipewhyError, without_credentials
from pipewhy.exports.dbt import location
from pipewhy.exports.dbt.manifest import Manifest
from pipewhy.exports.dbt.nodes import field, text
from pipewhy.exports.files import Document

_VARIABLE = re.compile(r"""\bvar\(\s*['"]([^'"]+)['"]""")
_SECRET = re.compile(r"(?i)pass|pwd|secret|token|credential|salt|(^|_)key$")


def variables_in(code: str) -> set[str]:
    return set(_VARIABLE.findall(code))


def templating(manifest: Manifest, companions: Sequence[Document]) -> dict[str, list[Any]]:
    """The facts `macro_calls`, `macros`, `variables` and `given_variables`."""
    own_packages = ("dbt", f"dbt_{field(manifest.metadata, 'adapter_type')}")
    macros: dict[str, tuple[str, str | None, str]] = {}

    @cache
    def called(direct: tuple[str, ...]) -> list[str]:
        pending, found = list(direct), set()
        while pending:
            macro = manifest.macro(name := pending.pop())
            if macro and name not in found and macro.package_name not in own_packages:
                found.add(name)
                is_own = macro.package_name == manifest.project
                file = text(macro.original_file_path) if is_own else None
                macros[name] = name, file, without_credentials(text(macro.macro_sql) or "")
                pending += _names(field(macro.depends_on, "macros"))
        return sorted(found)

    calls = [
        (artifact_id, name)
        for artifact_id, node in manifest.artifacts.items()
        for name in called(_names(node.depends_on and node.depends_on.macros))
    ]
    codes = (text(node.raw_code or node.raw_sql) or "" for node in manifest.artifacts.values())
    used = variables_in("\n".join([*codes, *(each[2] for each in macros.values())]))
    given = _merged(field(each.value.get("args"), "vars") for each in companions)
    values = _of_project(manifest) | given if used else {}
    variables = [
        (name, without_credentials(json.dumps(values[name], default=str, ensure_ascii=False)))
        for name in used & values.keys()
        if not _SECRET.search(name)
    ]
    return {
        "macro_calls": calls,
        "macros": list(macros.values()),
        "variables": variables,
        "given_variables": [(name,) for name in given],
    }


def _names(listed: Any) -> tuple[str, ...]:
    return tuple(filter(None, map(text, listed))) if isinstance(listed, list) else ()


def _of_project(manifest: Manifest) -> dict[str, Any]:
    """In dbt's order: the project's, and then those for its own package."""
    layers: list[Any] = []
    # A manifest that was put aside is older than the project's file.
    with suppress(PipewhyError):
        project = location.project_around(manifest.path.parent)
        if project and location.manifest_of(project).resolve() == manifest.path.resolve():
            for path in filter(
                Path.is_file, (project / location.PROJECT_FILE, project / "vars.yml")
            ):
                declared = location.read_yaml(path).get("vars")
                layers += [declared, field(declared, manifest.project)]
    return _merged(layers)


def _merged(layers: Iterable[Any]) -> dict[str, Any]:
    return {name: value for e in layers if isinstance(e, Mapping) for name, value in e.items()}
