"""What is stored on disk: a SQLite catalogue over content-addressed Parquet objects."""

from pipewhy.workspace.catalogue import FORMAT_VERSION
from pipewhy.workspace.location import find_workspace
from pipewhy.workspace.workspace import Workspace

__all__ = ["FORMAT_VERSION", "Workspace", "find_workspace"]
