"""Finds the workspace folder."""

import os
from pathlib import Path

from pipewhy.exports.dbt.location import project_around

FOLDER = ".pipewhy"
VARIABLE = "PIPEWHY_WORKSPACE"


def find_workspace(given: str | os.PathLike[str] | None = None) -> Path:
    """Return the workspace folder: `given`, else `PIPEWHY_WORKSPACE`, else the nearest `.pipewhy`.

    The search goes upward from the working directory. If it finds none, the result is `.pipewhy` in
    the surrounding dbt project or in the working directory, which the first write creates.
    """
    if named := given or os.environ.get(VARIABLE):
        folder = Path(named).expanduser()
        return folder / FOLDER if (folder / FOLDER).is_dir() else folder
    here = Path.cwd()
    nearest = (folder / FOLDER for folder in (here, *here.parents) if (folder / FOLDER).is_dir())
    return next(nearest, (project_around(here) or here) / FOLDER)
