"""The SQLite catalogue: its schema, and the transactions that make every write atomic."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from pipewhy import __version__
from pipewhy.errors import PipewhyError, first_line

#: Kept as SQLite's `user_version`. `docs/workspace.md` describes the format.
FORMAT_VERSION = 2
FILE = "catalogue.sqlite"

_WAIT_SECONDS = 120
# Times are microseconds since 1970 in UTC, and an object is the name of a file in `objects/`.
_TABLES = """
CREATE TABLE declarations (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    origin TEXT NOT NULL,
    context TEXT NOT NULL,
    objects TEXT NOT NULL,
    UNIQUE (origin, context, objects)
);
CREATE TABLE imports (
    number INTEGER PRIMARY KEY AUTOINCREMENT,
    declaration INTEGER NOT NULL REFERENCES declarations
);
CREATE TABLE checkpoints (
    checkpoint_id TEXT PRIMARY KEY,
    parent TEXT,
    invalid_parent INTEGER NOT NULL,
    created_at INTEGER,
    record TEXT NOT NULL,
    capture_number INTEGER UNIQUE,
    imports_seen INTEGER,
    pruned INTEGER NOT NULL DEFAULT 0
);
CREATE TABLE checkpoint_declarations (
    checkpoint_id TEXT NOT NULL REFERENCES checkpoints,
    declaration INTEGER NOT NULL REFERENCES declarations,
    PRIMARY KEY (checkpoint_id, declaration)
);
CREATE TABLE observations (
    checkpoint_id TEXT PRIMARY KEY,
    read INTEGER NOT NULL,
    failed INTEGER NOT NULL,
    observed_at INTEGER,
    object TEXT NOT NULL
);
CREATE TABLE profiles (
    checkpoint_id TEXT PRIMARY KEY REFERENCES checkpoints,
    object TEXT NOT NULL
);
CREATE TABLE acceptances (
    number INTEGER PRIMARY KEY,
    artifact TEXT NOT NULL,
    checkpoint_id TEXT NOT NULL,
    at INTEGER NOT NULL,
    who TEXT NOT NULL,
    note TEXT
);
CREATE TABLE registry (version INTEGER NOT NULL, digest TEXT NOT NULL);
CREATE TABLE registrations (
    number INTEGER PRIMARY KEY,
    batch INTEGER NOT NULL,
    incident TEXT NOT NULL,
    outcome TEXT NOT NULL,
    anchor INTEGER,
    window_start INTEGER,
    window_end INTEGER,
    namespace TEXT NOT NULL,
    scope TEXT NOT NULL,
    artifact TEXT NOT NULL,
    kind TEXT NOT NULL,
    clock TEXT,
    policy_version INTEGER NOT NULL,
    policy_window INTEGER NOT NULL,
    before_checkpoint TEXT NOT NULL,
    after_checkpoint TEXT NOT NULL,
    before_fingerprint TEXT,
    after_fingerprint TEXT
);
CREATE TABLE incident_events (
    number INTEGER PRIMARY KEY,
    incident TEXT NOT NULL,
    at INTEGER NOT NULL,
    who TEXT NOT NULL,
    action TEXT NOT NULL,
    text TEXT
)
"""
#: What format 2 added. In `metrics`, a capture that is not `complete` holds only its changes.
_ADDED_TABLES = """
CREATE TABLE metrics (
    checkpoint_id TEXT PRIMARY KEY,
    tables TEXT NOT NULL,
    columns TEXT NOT NULL,
    segments TEXT NOT NULL,
    complete INTEGER NOT NULL
);
CREATE TABLE mutes (
    number INTEGER PRIMARY KEY,
    artifact TEXT NOT NULL,
    column TEXT,
    metric TEXT,
    at INTEGER NOT NULL,
    until INTEGER,
    who TEXT NOT NULL,
    note TEXT
);
CREATE TABLE undone (kind TEXT NOT NULL, number INTEGER NOT NULL, PRIMARY KEY (kind, number))
"""


@contextmanager
def reading(folder: Path) -> Iterator[sqlite3.Connection]:
    """A read transaction with a consistent view. It never creates the workspace."""
    if not (folder / FILE).is_file():
        raise _no_workspace(folder)
    # Not `mode=ro`, which could not roll back what a killed writer left behind.
    with _transaction(folder, "rw", "BEGIN") as database:
        if not (version := _version(folder, database)):
            raise _no_workspace(folder)
        # A reader may lack the right to write, so an older format only looks like the present one.
        if version < FORMAT_VERSION:
            _run(database, _ADDED_TABLES.replace("CREATE TABLE", "CREATE TEMP TABLE"))
        yield database


@contextmanager
def writing(folder: Path) -> Iterator[sqlite3.Connection]:
    """A write transaction, of which only one runs at a time. The first creates or upgrades it."""
    with _transaction(folder, "rwc", "BEGIN IMMEDIATE") as database:
        if (version := _version(folder, database)) < FORMAT_VERSION:
            _run(database, _ADDED_TABLES if version else f"{_TABLES};{_ADDED_TABLES}")
            database.execute(f"PRAGMA user_version = {FORMAT_VERSION}")
        yield database


def _run(database: sqlite3.Connection, statements: str) -> None:
    """Unlike `executescript`, this stays inside the open transaction."""
    for statement in statements.split(";"):
        database.execute(statement)


def exists(folder: Path) -> bool:
    if not (folder / FILE).is_file():
        return False
    with _transaction(folder, "rw", "BEGIN") as database:
        return bool(_version(folder, database))


@contextmanager
def _transaction(folder: Path, mode: str, begin: str) -> Iterator[sqlite3.Connection]:
    try:
        if mode == "rwc":
            create_folder(folder)
        address = f"{(folder / FILE).resolve().as_uri()}?mode={mode}"
        connection = sqlite3.connect(address, _WAIT_SECONDS, uri=True, isolation_level=None)
        with closing(connection) as database:
            database.execute(begin)
            yield database
            database.execute("COMMIT")
    except (sqlite3.DatabaseError, OSError) as error:
        verb = "written, and was left unchanged" if mode == "rwc" else "read"
        raise PipewhyError(
            "workspace_error", f"The workspace {folder} cannot be {verb}: {first_line(error)}."
        ) from None


def create_folder(folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    # A workspace may hold data values, so hide it from git, unless the folder has other files.
    if not any(folder.iterdir()):
        (folder / ".gitignore").write_text("*\n")


def _version(folder: Path, database: sqlite3.Connection) -> int:
    version: int = database.execute("PRAGMA user_version").fetchone()[0]
    if version > FORMAT_VERSION:
        raise PipewhyError(
            "newer_workspace",
            f"The workspace {folder} has format version {version}, and pipewhy {__version__} "
            f"reads up to version {FORMAT_VERSION}: upgrade pipewhy.",
        )
    return version


def _no_workspace(folder: Path) -> PipewhyError:
    return PipewhyError(
        "no_workspace",
        f"There is no workspace at {folder}: start one with `pipewhy capture` or "
        "`pipewhy import`, or read exports in place with --from PATH.",
    )
