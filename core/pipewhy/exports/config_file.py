"""Finds and reads `pipewhy.toml`."""

import os
import tomllib
from pathlib import Path

from pipewhy.exports.files import ExportError, as_text, read_bytes
from pipewhy.graph.config import Config, parse_config

FILE = "pipewhy.toml"


def read_config(path: str | os.PathLike[str]) -> Config:
    """Read the TOML file at `path`, and return its `Config`.

    Raises `PipewhyError` for invalid TOML, an unknown key or a value of the wrong type.
    """
    path = Path(path)
    try:
        return parse_config(tomllib.loads(as_text(path, read_bytes(path))), str(path))
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise ExportError("invalid_config", path, f"this is not valid TOML: {error}") from None


def config_path(workspace: Path, given: str | os.PathLike[str] | None = None) -> Path | None:
    """The `given` file, else `pipewhy.toml` beside the workspace, else inside it, else None."""
    usual = [folder / FILE for folder in (workspace.absolute().parent, workspace)]
    return Path(given) if given else next((path for path in usual if path.is_file()), None)


def config_for(workspace: Path, given: str | os.PathLike[str] | None = None) -> Config:
    """Return the `Config` that applies to the `workspace` folder.

    It is read from the `given` file, else from `pipewhy.toml` beside the workspace, else from one
    inside it. Without any file, the defaults apply.
    """
    path = config_path(workspace, given)
    return read_config(path) if path else Config()
