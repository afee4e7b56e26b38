"""Chooses the reader for a capture's source: a path, a URL, a dbt project or a Python object."""

import os
import re
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from pipewhy.capture import python_sources
from pipewhy.capture.dbt import duckdb_target
from pipewhy.capture.dbt_project import DbtProject
from pipewhy.capture.engines.registry import ENGINES, EngineKind, engine_at
from pipewhy.capture.engines.settings import Settings
from pipewhy.capture.engines.tables import EngineTables
from pipewhy.capture.files import duckdb_file, folder, sqlite_file
from pipewhy.capture.table import Limits, Opened
from pipewhy.errors import PipewhyError, first_line, listed
from pipewhy.exports.dbt.location import is_project
from pipewhy.extras import needing

_SUPPORTED = (
    "a folder of Parquet, CSV, JSON Lines, Delta or Iceberg tables, a DuckDB or SQLite file, or "
    f"a URL of {', '.join(f'{each.url_schemes[0]}://' for each in ENGINES)} or iceberg://"
)


def scheme_of(source: Any) -> str | None:
    """In small letters, if the source is a URL."""
    url = re.match(r"([A-Za-z][\w+.:-]+)://", source) if isinstance(source, str) else None
    return url[1].lower() if url else None


def as_source(tables: Any) -> Any:
    """The folder of a dbt project stands for that project."""
    is_path = isinstance(tables, str | os.PathLike)
    return DbtProject(Path(tables)) if is_path and is_project(Path(tables)) else tables


def database_file_kind(path: Path) -> str | None:
    """`sqlite` or `duckdb`, by the file's first bytes."""
    with suppress(OSError), path.open("rb") as file:
        start = file.read(16)
        if start.startswith(sqlite_file.MAGIC):
            return "sqlite"
        if start.startswith(duckdb_file.MAGIC, duckdb_file.MAGIC_AT):
            return "duckdb"
    return None


@contextmanager
def open_tables(source: Any, limits: Limits, warnings: list[str]) -> Iterator[Opened]:
    is_path_or_url = isinstance(source, str | os.PathLike)
    url = scheme_of(source)
    # Messages show only a URL's scheme, because the rest may hold a password.
    subject = (
        f"The {url}:// address" if url else os.fspath(source) if is_path_or_url else "The source"
    )
    with ExitStack() as opened:
        try:
            if url:
                found = _at_url(url, source, limits, opened)
            elif is_path_or_url:
                found = _at_path(Path(source), opened, warnings)
            elif isinstance(source, DbtProject):
                found = _of_project(source, limits, opened, warnings)
            elif isinstance(source, Mapping):
                found = python_sources.named_tables(source, limits, opened)
            else:
                found = python_sources.connection_tables(source, limits, opened)
        except PipewhyError:
            raise
        # Each driver has its own exception types, and all of them mean that the source is
        # unreadable.
        except Exception as error:
            raise PipewhyError(
                "unreadable_source", f"{subject} cannot be read: {first_line(error)}."
            ) from None
        if not found.tables:
            advice = f": give {_SUPPORTED}" if is_path_or_url and not url else ""
            raise PipewhyError("no_tables", f"{subject} holds no tables{advice}.")
        yield replace(found, database=found.engine.database) if found.engine else found


def _at_url(scheme: str, url: str, limits: Limits, opened: ExitStack) -> Opened:
    if scheme == "iceberg":
        with needing("iceberg"):
            from pipewhy.capture.lakes import iceberg
        return iceberg.catalogue_tables(url.partition("://")[2].strip("/"))
    if (kind := engine_at(scheme)) is None:
        raise PipewhyError(
            "unsupported_source", f"pipewhy cannot read {scheme}:// addresses: give {_SUPPORTED}."
        )
    return _in_engine(kind, kind.settings_of(url), limits, opened)


def _of_project(
    project: DbtProject, limits: Limits, opened: ExitStack, warnings: list[str]
) -> Opened:
    target = project.chosen_target()
    if (kind := target.kind()).name == "duckdb":
        return opened.enter_context(duckdb_target.opened(target, project.relations(), warnings))
    return _in_engine(kind, project.settings_of(target), limits, opened)


def _in_engine(kind: EngineKind, settings: Settings, limits: Limits, opened: ExitStack) -> Opened:
    engine = opened.enter_context(kind.opened(settings, limits))
    with settings.connecting(kind.title):
        return EngineTables(engine).every_table()


def _at_path(path: Path, opened: ExitStack, warnings: list[str]) -> Opened:
    if not path.is_dir():
        path.open("rb").close()
        if (kind := database_file_kind(path)) == "sqlite":
            return Opened(opened.enter_context(sqlite_file.tables(path)))
        if kind == "duckdb":
            return opened.enter_context(duckdb_file.opened(path))[1]
        if not folder.is_table_file(path):
            raise PipewhyError("unsupported_source", f"{path} is not {_SUPPORTED}.")
    left_out: list[Path] = []
    found = Opened(folder.tables(path, left_out, warnings))
    if left_out:
        names = listed([entry.name for entry in left_out])
        warnings.append(f"Left out of {path}, as no table: {names}.")
    # Capturing a single table does not show that any other table is absent.
    return replace(found, lists_all=path.is_dir() and not folder.is_lake_table(path))
