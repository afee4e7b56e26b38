"""Chooses the engine for what the user pointed at."""

import os
import re
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from pipewhy.capture import duckdb_file, folder, sqlite_file
from pipewhy.capture.table import Table
from pipewhy.errors import PipewhyError, first_line, listed

_SUPPORTED = "a folder of Parquet, CSV or JSON Lines tables, a DuckDB file or a SQLite file"


@contextmanager
def open_tables(location: str, warnings: list[str]) -> Iterator[list[Table]]:
    if url := re.match(r"([A-Za-z][\w+.:-]+)://", location):
        # Only the scheme is repeated, since the rest may hold a password.
        raise PipewhyError(
            "unsupported_source", f"pipewhy cannot read {url[1]}:// addresses: give {_SUPPORTED}."
        )
    path = Path(location)
    with ExitStack() as opened:
        try:
            tables = _tables(path, opened, warnings)
        except PipewhyError:
            raise
        # Each engine has errors of its own, and all of them mean the same here.
        except Exception as error:
            raise PipewhyError(
                "unreadable_source", f"{path} cannot be read: {first_line(error)}."
            ) from None
        if not tables:
            raise PipewhyError("no_tables", f"{path} holds no tables: give {_SUPPORTED}.")
        yield tables


def is_one_table(location: str | os.PathLike[str]) -> bool:
    """Such a capture says nothing of any other table, not even that it is absent."""
    return Path(location).is_file() and folder.is_table_file(Path(location))


def _tables(path: Path, opened: ExitStack, warnings: list[str]) -> list[Table]:
    if not path.is_dir():
        with path.open("rb") as file:
            start = file.read(16)
        if start.startswith(sqlite_file.MAGIC):
            return opened.enter_context(sqlite_file.tables(path))
        if start.startswith(duckdb_file.MAGIC, duckdb_file.MAGIC_AT):
            return opened.enter_context(duckdb_file.tables(path))
        if not folder.is_table_file(path):
            raise PipewhyError("unsupported_source", f"{path} is not {_SUPPORTED}.")
    left_out: list[Path] = []
    tables = folder.tables(path, left_out)
    if left_out:
        names = listed([entry.name for entry in left_out])
        warnings.append(f"Left out of {path}, as no Parquet, CSV or JSON Lines table: {names}.")
    return tables
