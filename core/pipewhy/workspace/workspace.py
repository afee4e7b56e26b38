"""A workspace: reading its checkpoints, and adding captures and imports to it."""

import os
import sqlite3
import zlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from copy import copy
from dataclasses import replace
from datetime import UTC, datetime
from functools import lru_cache
from pathlib import Path

import polars as pl

from pipewhy.exports import Exports
from pipewhy.exports.config_file import config_for, is_url
from pipewhy.graph import Config, Declaration
from pipewhy.lineage.timeline import CHECKPOINT_COLUMNS, OBSERVED_COLUMNS
from pipewhy.metrics import MetricHistory, Metrics
from pipewhy.metrics.profile import Profiles
from pipewhy.source import (
    ACCEPTANCE_COLUMNS,
    EXPORTED_OBSERVATION_COLUMNS,
    MUTE_COLUMNS,
    NUMBERED_ACCEPTANCE_COLUMNS,
    Offline,
    Provenance,
    Undoable,
    rows_of,
)
from pipewhy.workspace import (
    captures,
    declarations,
    imports,
    mutes,
    provenance,
    queries,
    stored_config,
    stored_metrics,
)
from pipewhy.workspace.bucket_storage import BucketStorage
from pipewhy.workspace.folder_storage import FolderStorage
from pipewhy.workspace.incidents import Incidents, TrackedIncident, current_user
from pipewhy.workspace.location import FOLDER, bucket_url, project_of_bucket
from pipewhy.workspace.objects import Objects
from pipewhy.workspace.retained_rows import Retained
from pipewhy.workspace.storage import Storage


class Workspace:
    """The checkpoints, lineage and incidents stored in `folder`, which the first write creates.

    It keeps no connection open, so threads and processes may share it. Reading a workspace that
    does not exist raises `PipewhyError`.

    Args:
        folder: A folder, or a place in a bucket such as `s3://bucket/prefix`.
        pinned: For a bucket, ask for others' changes only at the first read, at a write and in
            `refresh`. Otherwise each read makes a request.

    Attributes:
        location: The folder or the URL.
        folder: The folder, or for a bucket this machine's cache.
    """

    def __init__(self, folder: str | os.PathLike[str], *, pinned: bool = False) -> None:
        self.is_in_bucket = is_url(folder)
        if self.is_in_bucket:
            self._use(BucketStorage(bucket_url(os.fspath(folder)), pinned=pinned))
            # Paths are stored as for a folder in the project, so that a copy can keep them.
            self._anchor = project_of_bucket() / FOLDER
        else:
            self._use(FolderStorage(Path(folder)))
            self._anchor = self.folder

    def _use(self, storage: Storage) -> None:
        self.storage, self.location, self.folder = storage, storage.location, storage.folder
        self.objects = Objects(self.storage)
        self.retained = Retained(self.storage)
        self.incidents = Incidents(self.storage)
        self._object = lru_cache(maxsize=64)(self.objects.get)
        self._declarations: dict[int, Declaration] = {}

    @property
    def project(self) -> Path:
        """The folder from which stored paths count."""
        return self._anchor.resolve().parent

    @property
    def offline(self) -> Offline | None:
        """The `cause` and the time `as_of`, while a cache stands in for a bucket."""
        return self.storage.offline

    @contextmanager
    def uncached(self) -> Iterator["Workspace"]:
        """Give the same workspace, with nothing read from this machine's cache of a bucket."""
        with self.storage.uncached() as storage:
            other = copy(self)
            other._use(storage)
            yield other

    def config(self, given: str | os.PathLike[str] | None = None) -> Config:
        """Return the settings of the `given` file, or else of the workspace's `pipewhy.toml`.

        If that has none, they are those of the last capture that brought any into a bucket.
        """
        own = config_for(self.location, given)
        if given or own.document or not self.exists():
            return own
        with self.storage.reading() as database:
            return stored_config.load(database, self.location) or own

    def refresh(self) -> None:
        """Let a `pinned` workspace see what others have written since."""
        self.storage.refresh()

    def exists(self) -> bool:
        """Return whether anything has been written to this workspace yet."""
        return self.storage.exists()

    def checkpoints(self) -> pl.DataFrame:
        """Return one row for each checkpoint record, with its id, parent and time."""
        with self.storage.reading() as database:
            return queries.select(database, "checkpoints", CHECKPOINT_COLUMNS)

    def observed(self) -> pl.DataFrame:
        """Return each observed checkpoint's time, and its counts of read and failed tables."""
        with self.storage.reading() as database:
            return queries.select(database, "observations", OBSERVED_COLUMNS)

    def observations_at(self, checkpoint_id: str) -> pl.DataFrame:
        """Return a checkpoint's observations, one row for each artifact. Empty if it has none."""
        with self.storage.reading() as database:
            query = "SELECT object FROM observations WHERE checkpoint_id = ?"
            stored = database.execute(query, [checkpoint_id]).fetchone()
        if stored is None:
            return pl.DataFrame(schema=EXPORTED_OBSERVATION_COLUMNS)
        return rows_of(checkpoint_id, self._object(stored[0]))

    def declarations_at(self, checkpoint_id: str | None) -> list[Declaration]:
        """Return the lineage that applied at a checkpoint, or for None the current lineage."""
        with self.storage.reading() as database:
            if checkpoint_id is None:
                current = declarations.lineage_after(database, queries.last_capture(database))
            else:
                current = declarations.lineage_at(database, checkpoint_id)
            return self._load(database, current)

    def imported(self) -> list[Declaration]:
        """Return every imported declaration, oldest first, including replaced ones."""
        with self.storage.reading() as database:
            found = database.execute(
                "SELECT declaration FROM imports GROUP BY 1 ORDER BY max(number)"
            )
            return [declarations.load(database, self.objects, each) for (each,) in found.fetchall()]

    def revision(self) -> tuple[int, ...]:
        """Return a value that changes as checkpoints, imports, mutes and the like come or go."""
        tables = ("checkpoints", "observations", "imports", "acceptances", "mutes", "undone")
        with self.storage.reading() as database:
            counts = (database.execute(f"SELECT count(*) FROM {t}").fetchone()[0] for t in tables)
            # Pruning only the retained rows of a capture replaces its object.
            (objects,) = database.execute(
                "SELECT group_concat(object) FROM observations"
            ).fetchone()
            return (*counts, zlib.crc32((objects or "").encode()))

    def provenance_at(self, checkpoint_id: str) -> Provenance:
        """Return where a capture read its tables, and the git commit that its code was at."""
        with self.storage.reading() as database:
            return provenance.stored_at(database, checkpoint_id, self._anchor)

    def last_database(self, checkpoint_id: str | None) -> tuple[str, Provenance] | None:
        """Return the id and provenance of the last capture of a database, up to `checkpoint_id`."""
        with self.storage.reading() as database:
            return provenance.last_database(database, checkpoint_id, self._anchor)

    def profiles_at(self, checkpoint_id: str) -> Mapping[str, bytes]:
        """Return a capture's encoded profiles by table name. Empty for other checkpoints."""
        with self.storage.reading() as database:
            query = "SELECT object FROM profiles WHERE checkpoint_id = ?"
            if stored := database.execute(query, [checkpoint_id]).fetchone():
                return dict(self._object(stored[0]).iter_rows())
            return Profiles(stored_metrics.leading_to(database, self.objects, checkpoint_id))

    def metric_history(
        self, path: Sequence[str], days: Sequence[float], judged_from: int = -1
    ) -> MetricHistory:
        """Return the metrics of the checkpoints on `path`, whose times are `days` since 1970.

        They reach back far enough to judge the place `judged_from`, and every later one.
        """
        with self.storage.reading() as database:
            return stored_metrics.history(database, self.objects, path, days, judged_from)

    def measured_tables(self, checkpoint_id: str | None) -> pl.DataFrame:
        """Return how each table was measured at a capture, or for None at the last one."""
        with self.storage.reading() as database:
            checkpoint_id = checkpoint_id or queries.last_capture(database) or ""
            return stored_metrics.tables_at(database, self.objects, checkpoint_id)

    def metrics_at(self, checkpoint_id: str) -> Metrics:
        """Return all of a capture's metrics, or none if any that it builds on are damaged."""
        with self.storage.reading() as database:
            return stored_metrics.whole_at(database, self.objects, checkpoint_id)

    def captures_up_to(self, checkpoint_id: str | None, most: int) -> list[str]:
        """Return up to `most` ids: this capture, or for None the last, and those before it."""
        with self.storage.reading() as database:
            return queries.captures_up_to(database, checkpoint_id, most)

    def acceptances(self, *, numbered: bool = False) -> pl.DataFrame:
        """Return the accepted changes: `artifact`, `checkpoint_id`, `at`, `who` and `note`.

        With `numbered`, each also has the `number` that `undo` takes.
        """
        with self.storage.reading() as database:
            rows = mutes.standing(database, "acceptances", NUMBERED_ACCEPTANCE_COLUMNS)
        return rows if numbered else rows.drop("number")

    def accept(
        self, artifact_id: str, checkpoint_id: str, note: str | None = None, who: str | None = None
    ) -> None:
        """Record that the artifact's state at this checkpoint is intended, and not a fault.

        `note` says why. `who` defaults to `PIPEWHY_USER` or the login name.
        """
        row = (artifact_id, checkpoint_id, datetime.now(UTC), who or current_user(), note)
        accepted = pl.DataFrame([row], ACCEPTANCE_COLUMNS, orient="row")
        self.storage.write(lambda database: queries.insert(database, "acceptances", accepted))

    def mutes(self) -> pl.DataFrame:
        """Return the mutes, including expired ones: a `number`, `at` and what `mute` was given."""
        with self.storage.reading() as database:
            return mutes.standing(database, "mutes", MUTE_COLUMNS)

    def mute(
        self,
        artifact_id: str,
        column: str | None = None,
        metric: str | None = None,
        until: datetime | None = None,
        note: str | None = None,
        who: str | None = None,
    ) -> int:
        """Store a mute and return its number. Unlike `Investigation.mute`, it checks no names.

        It covers the checkpoints before `until`. None stands for every `column`, every `metric`
        and all time. `note` says why. `who` defaults to `PIPEWHY_USER` or the login name.
        """
        now = datetime.now(UTC)
        row = (None, artifact_id, column, metric, now, until, who or current_user(), note)
        muted = pl.DataFrame([row], MUTE_COLUMNS, orient="row")
        return self.storage.write(lambda database: mutes.add(database, muted))

    def undo(self, kind: Undoable, number: int) -> None:
        """Withdraw the entry with this `number`, where `kind` is `mutes` or `acceptances`."""
        self.storage.write(lambda database: mutes.undo(database, kind, number))

    def tracked_incidents(self) -> list[TrackedIncident]:
        """Return every incident with its owner, state and notes, oldest first."""
        return self.incidents.all()

    def retained_rows(self, name: str) -> pl.DataFrame | None:
        """Return the rows that an observation's `retained` names, unverified, or None if gone."""
        return self.retained.get(name)

    def add(self, exports: Exports) -> imports.Imported:
        """Import the result of `read_exports`, and return counts of what was new.

        The import succeeds completely or not at all. Importing the same exports again adds nothing.
        """
        imports.check(exports)
        portable = replace(exports, declarations=self._portable(exports.declarations))
        return self.storage.write(lambda database: imports.add(database, self.objects, portable))

    def check_capture(self, checkpoint_id: str | None, parent: str | None) -> None:
        """Raise `PipewhyError` if `checkpoint_id` is taken or `parent` does not exist.

        This lets a capture fail before it reads any table.
        """
        if self.exists():
            with self.storage.reading() as database:
                captures.choose_parent(database, checkpoint_id, parent)
        elif parent is not None:
            raise captures.unknown_parent(parent, [])

    def add_capture(
        self,
        readings: pl.DataFrame,
        metrics: Metrics,
        lineage: Sequence[Declaration],
        at: datetime | None = None,
        checkpoint_id: str | None = None,
        parent: str | None = None,
        *,
        root: bool = False,
        lists_all: bool = True,
        literal: bool = False,
        read_from: Provenance | None = None,
        config: Config | None = None,
        admit: Callable[[Provenance], None] | None = None,
    ) -> captures.AddedCapture:
        """Store measured tables as a new checkpoint, completely or not at all.

        Args:
            readings: One row for each table, with `READING_COLUMNS`.
            metrics: The metrics of the tables that were read.
            lineage: The checkpoint's lineage. If empty, the parent's is inherited.
            at: The checkpoint's time. Defaults to now.
            checkpoint_id: Defaults to an id made from the time.
            parent: Defaults to the last capture.
            root: Give the checkpoint no parent.
            lists_all: Whether a table that is not in `readings` is known not to exist.
            literal: Bind tables without joining the different names of one table.
            read_from: Where the tables were read, for `provenance_at`.
            config: The settings that applied, which a bucket keeps for machines without the file.
            admit: Called as it commits with the provenance of `last_database`, and may raise.

        Returns:
            The checkpoint's id, parent and time, and the artifact of each table. All are decided
            as it commits, because another capture may have changed the lineage meanwhile.
        """
        lineage = self._portable(lineage)

        def add(database: sqlite3.Connection) -> captures.AddedCapture:
            if admit and (last := provenance.last_database(database, parent, self._anchor)):
                admit(last[1])
            new = captures.insert_checkpoint(
                database, self.objects, lineage, at, checkpoint_id, parent, root
            )
            if read_from:
                provenance.store(database, new.id, read_from, self._anchor)
            if config and self.is_in_bucket:
                stored_config.store(database, config)
            added = captures.bind_readings(readings, new, literal)
            observations = captures.as_observations(added, lists_all)
            queries.put_observations(database, self.objects, observations)
            stored_metrics.add(database, self.objects, new.id, new.parent, metrics)
            self.retained.include(readings)
            return added

        return self.storage.write(add)

    def commit(
        self,
        observations: Callable[[str, datetime, Sequence[Declaration]], pl.DataFrame],
        lineage: Sequence[Declaration],
        at: datetime | None = None,
        checkpoint_id: str | None = None,
        parent: str | None = None,
        *,
        root: bool = False,
    ) -> tuple[str, str | None, datetime]:
        """The older form of `add_capture`, kept for programs that call it.

        `observations` is called as it commits, with the checkpoint's id, time and lineage,
        and returns the rows to store. Returns the checkpoint's id, its parent's id and its time.
        """
        lineage = self._portable(lineage)

        def add(database: sqlite3.Connection) -> tuple[str, str | None, datetime]:
            new = captures.insert_checkpoint(
                database, self.objects, lineage, at, checkpoint_id, parent, root
            )
            observed = observations(new.id, new.at, new.lineage)
            captures.insert_observations(database, self.objects, new.id, observed)
            return new.id, new.parent, new.at

        return self.storage.write(add)

    def _portable(self, declared: Sequence[Declaration]) -> list[Declaration]:
        """Make origins relative to the project, so that they survive moving the project folder."""
        project = f"{self.project}{os.sep}"
        return [replace(each, origin=each.origin.replace(project, "")) for each in declared]

    def _load(
        self, database: sqlite3.Connection, current: declarations.DeclarationIds
    ) -> list[Declaration]:
        known = self._declarations
        wanted = [current[origin] for origin in sorted(current)]
        loaded = {n: known.get(n) or declarations.load(database, self.objects, n) for n in wanted}
        # Keep the last few, since the same graph is asked for again and again.
        self._declarations = dict([*known.items()][-8:]) | loaded
        return list(loaded.values())
