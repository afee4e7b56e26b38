"""Finds a dbt project and its manifest, and reads its settings as dbt does."""

import os
from contextlib import suppress
from pathlib import Path
from typing import Any

from pipewhy.errors import PipewhyError
from pipewhy.exports.files import ExportError, as_text, read_bytes

PROJECT_FILE = "dbt_project.yml"


def is_project(folder: Path) -> bool:
    with suppress(OSError):
        return (folder / PROJECT_FILE).is_file()
    return False


def project_around(folder: Path) -> Path | None:
    folder = folder.resolve()
    return next(filter(is_project, (folder, *folder.parents)), None)


def manifest_of(project: Path) -> Path:
    folder = variable("target_path") or setting(project / PROJECT_FILE, "target-path") or "target"
    if not (path := project / folder / "manifest.json").is_file():
        raise PipewhyError("no_manifest", f"There is no {path} yet: run `dbt build` first.")
    return path


def variable(name: str) -> str | None:
    """One of dbt's environment variables. Since dbt 1.11 each also has a `DBT_ENGINE_` name."""
    return os.environ.get(f"DBT_ENGINE_{name.upper()}") or os.environ.get(f"DBT_{name.upper()}")


def setting(path: Path, key: str) -> str | None:
    return rendered(read_yaml(path).get(key), path, key)


def read_yaml(path: Path) -> dict[str, Any]:
    import yaml

    try:
        document = yaml.safe_load(as_text(path, read_bytes(path)))
    except (yaml.YAMLError, ValueError, RecursionError) as error:
        # The error's own text quotes the line, which may hold a password.
        mark = getattr(error, "problem_mark", None)
        place = f"line {mark.line + 1}" if mark else ""
        raise ExportError("invalid_config", path, "this is not valid YAML", place) from None
    return document if isinstance(document, dict) else {}


def rendered(value: Any, path: Path, key: str) -> str | None:
    """A setting as text, with its `env_var` filled in."""
    if value is None or "{" not in str(value):
        return None if value is None else str(value)
    from jinja2.sandbox import SandboxedEnvironment

    def env_var(var: str, default: Any = None) -> Any:
        if (found := os.environ.get(var, default)) is None:
            raise ExportError("missing_variable", path, f"{key} needs the variable {var}")
        return found

    environment = SandboxedEnvironment()
    environment.filters |= dict.fromkeys(("as_text", "as_number", "as_bool", "as_native"), str)
    try:
        template = environment.from_string(str(value))
        return template.render(
            env_var=env_var, var=lambda name, default=None: env_var(name, default)
        )
    except PipewhyError:
        raise
    except Exception:
        raise ExportError(
            "invalid_config", path, f"the template in {key} cannot be rendered"
        ) from None
