"""A workspace: reading its checkpoints, and adding captures and imports to it."""

import json
import os
import sqlite3
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from datetime import UTC, datetime
from functools import lru_cache
from itertools import count
from pathlib import Path

import polars as pl

from pipewhy.errors import PipewhyError, suggestion
from pipewhy.exports import Exports
from pipewhy.graph import Declaration
from pipewhy.lineage.checkpoints import PARENT_KEY
from pipewhy.lineage.frames import INSTANT
from pipewhy.lineage.timeline import CHECKPOINT_COLUMNS, OBSERVED_COLUMNS, Timeline
from pipewhy.source import ACCEPTANCE_COLUMNS, EXPORTED_OBSERVATION_COLUMNS, rows_of
from pipewhy.workspace import catalogue, declarations, imports, rows
from pipewhy.workspace.incidents import Incidents, current_user
from pipewhy.workspace.objects import Objects
from pipewhy.workspace.retained import Retained


class Workspace:
    """Holds no connection open, so threads and processes may share the folder."""

    def __init__(self, folder: str | os.PathLike[str]) -> None:
        self.folder = Path(folder)
        self.objects = Objects(self.folder / "objects")
        self.retained = Retained(self.folder)
        self.incidents = Incidents(self.folder)
        self._object = lru_cache(maxsize=64)(self.objects.get)
        self._declarations: dict[int, Declaration] = {}

    def exists(self) -> bool:
        return catalogue.exists(self.folder)

    def checkpoints(self) -> pl.DataFrame:
        with catalogue.reading(self.folder) as database:
            return rows.select(database, "checkpoints", CHECKPOINT_COLUMNS)

    def observed(self) -> pl.DataFrame:
        with catalogue.reading(self.folder) as database:
            return rows.select(database, "observations", OBSERVED_COLUMNS)

    def observations_at(self, checkpoint_id: str) -> pl.DataFrame:
        with catalogue.reading(self.folder) as database:
            query = "SELECT object FROM observations WHERE checkpoint_id = ?"
            stored = database.execute(query, [checkpoint_id]).fetchone()
        if stored is None:
            return pl.DataFrame(schema=EXPORTED_OBSERVATION_COLUMNS)
        return rows_of(checkpoint_id, self._object(stored[0]))

    def declarations_at(self, checkpoint_id: str | None) -> list[Declaration]:
        """The lineage as it stood at a checkpoint, or with None as it stands now."""
        with catalogue.reading(self.folder) as database:
            if checkpoint_id is None:
                standing = declarations.standing_after(database, rows.last_capture(database))
            else:
                standing = declarations.standing_at(database, checkpoint_id)
            return self._load(database, standing)

    def imported(self) -> list[Declaration]:
        with catalogue.reading(self.folder) as database:
            found = database.execute(
                "SELECT declaration FROM imports GROUP BY 1 ORDER BY max(number)"
            )
            return [declarations.load(database, self.objects, each) for (each,) in found.fetchall()]

    def revision(self) -> tuple[int, ...]:
        """Changes whenever a capture, an import, an acceptance or a pruning lands."""
        tables = ("checkpoints", "observations", "imports", "acceptances")
        with catalogue.reading(self.folder) as database:
            return tuple(
                database.execute(f"SELECT count(*) FROM {each}").fetchone()[0] for each in tables
            )

    def profiles_at(self, checkpoint_id: str) -> Mapping[str, bytes]:
        with catalogue.reading(self.folder) as database:
            query = "SELECT object FROM profiles WHERE checkpoint_id = ?"
            stored = database.execute(query, [checkpoint_id]).fetchone()
        return dict(self._object(stored[0]).iter_rows()) if stored else {}

    def acceptances(self) -> pl.DataFrame:
        with catalogue.reading(self.folder) as database:
            return rows.select(database, "acceptances", ACCEPTANCE_COLUMNS)

    def accept(
        self, artifact_id: str, checkpoint_id: str, note: str | None = None, who: str | None = None
    ) -> None:
        """Mark what the artifact has become by this checkpoint as intended."""
        row = (artifact_id, checkpoint_id, datetime.now(UTC), who or current_user(), note)
        with catalogue.writing(self.folder) as database:
            rows.insert(
                database, "acceptances", pl.DataFrame([row], ACCEPTANCE_COLUMNS, orient="row")
            )

    def retained_rows(self, name: str) -> pl.DataFrame | None:
        return self.retained.get(name)

    def add(self, exports: Exports) -> imports.Imported:
        """Add exports, whole or not at all. Twice is the same as once."""
        imports.check(exports)
        with catalogue.writing(self.folder) as database:
            portable = replace(exports, declarations=self._portable(exports.declarations))
            return imports.add(database, self.objects, portable)

    def check_capture(self, checkpoint_id: str | None, parent: str | None) -> None:
        """Refuse now what `commit` would refuse after all the reading."""
        if self.exists():
            with catalogue.reading(self.folder) as database:
                _place(database, checkpoint_id, parent)
        elif parent is not None:
            raise _unknown_parent(parent, [])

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
        """Record one capture, and give its id, its parent's and its time.

        The parent and the time are taken under the lock, so simultaneous captures form one chain.
        `observations` is asked for its rows once the id, the time and the lineage are known.
        """
        lineage = self._portable(lineage)
        with catalogue.writing(self.folder) as database:
            parent = None if root else _place(database, checkpoint_id, parent)
            at = at or datetime.now(UTC)
            checkpoint_id = checkpoint_id or _free_id(database, at)
            given = {
                each.origin: declarations.store(database, self.objects, each) for each in lineage
            }
            standing = (
                declarations.imported(database) | given
                if given
                else declarations.standing_after(database, parent)
            )
            record = {
                "checkpoint_id": checkpoint_id,
                "created_at": at.isoformat(),
                "metadata": {PARENT_KEY: parent},
            }
            database.execute(
                """INSERT INTO checkpoints VALUES (?, ?, 0, ?, ?,
                   (SELECT coalesce(max(capture_number), 0) + 1 FROM checkpoints),
                   (SELECT coalesce(max(number), 0) FROM imports), 0)""",
                [checkpoint_id, parent, _microseconds(at), json.dumps(record, sort_keys=True)],
            )
            database.executemany(
                "INSERT INTO checkpoint_declarations VALUES (?, ?)",
                [(checkpoint_id, declaration_id) for declaration_id in standing.values()],
            )
            # Not through the cache: an id that is rolled back may be given out again.
            fresh = {each.origin: each for each in lineage}
            declared = [
                fresh.get(origin) or declarations.load(database, self.objects, declaration_id)
                for origin, declaration_id in standing.items()
            ]
            observed = observations(checkpoint_id, at, declared)
            # Apart from the observations, which most questions need without the profiles.
            profiles = self.objects.put(observed["table", "profile"].drop_nulls())
            database.execute("INSERT INTO profiles VALUES (?, ?)", [checkpoint_id, profiles])
            rows.put_observations(database, self.objects, observed.drop("profile"))
        return checkpoint_id, parent, at

    def _portable(self, declared: Sequence[Declaration]) -> list[Declaration]:
        """A file in the project is the same origin wherever the project is checked out."""
        project = f"{self.folder.resolve().parent}{os.sep}"
        return [replace(each, origin=each.origin.replace(project, "")) for each in declared]

    def _load(
        self, database: sqlite3.Connection, standing: declarations.Standing
    ) -> list[Declaration]:
        known = self._declarations
        wanted = [standing[origin] for origin in sorted(standing)]
        loaded = {n: known.get(n) or declarations.load(database, self.objects, n) for n in wanted}
        # Keep the last few, since the same graph is asked for again and again.
        self._declarations = dict([*known.items()][-8:]) | loaded
        return list(loaded.values())


def _place(
    database: sqlite3.Connection, checkpoint_id: str | None, parent: str | None
) -> str | None:
    """The parent that a new checkpoint gets."""
    if checkpoint_id is not None and rows.has_checkpoint(database, checkpoint_id):
        raise PipewhyError(
            "duplicate_id", f"The workspace already has a checkpoint {checkpoint_id!r}."
        )
    if parent is None and (latest := rows.last_capture(database)):
        return latest
    recorded = "SELECT 1 FROM checkpoints WHERE checkpoint_id = ?"
    if parent is not None and database.execute(recorded, [parent]).fetchone():
        return parent
    records = rows.select(database, "checkpoints", CHECKPOINT_COLUMNS)
    if parent is not None:
        raise _unknown_parent(parent, records["checkpoint_id"].tail(1000).to_list())
    return Timeline(records).newest(option="--parent") if records.height else None


def _unknown_parent(parent: str, known: Sequence[str]) -> PipewhyError:
    return PipewhyError(
        "missing_parent", f"The workspace has no checkpoint {parent!r}{suggestion(parent, known)}"
    )


def _free_id(database: sqlite3.Connection, at: datetime) -> str:
    stem = at.strftime("%Y%m%d-%H%M%S")
    names = (stem if number == 1 else f"{stem}-{number}" for number in count(1))
    return next(name for name in names if not rows.has_checkpoint(database, name))


def _microseconds(at: datetime) -> int:
    return int(pl.Series([at], dtype=INSTANT).to_physical()[0])
