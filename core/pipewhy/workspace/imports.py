"""Adds exports to a workspace. Anything already stored is skipped, and never overwritten."""

import sqlite3
from dataclasses import dataclass

import polars as pl

from pipewhy.errors import PipewhyError
from pipewhy.exports import Exports
from pipewhy.graph import overlay
from pipewhy.lineage import DuplicateCheckpointError
from pipewhy.lineage.frames import TEXT, smallest
from pipewhy.lineage.timeline import CHECKPOINT_COLUMNS
from pipewhy.workspace import declarations, queries
from pipewhy.workspace.objects import Objects


@dataclass(frozen=True)
class Imported:
    """How many of each were new. A changed graph counts all its artifacts and edges."""

    artifacts: int
    edges: int
    checkpoints: int
    observations: int


def check(exports: Exports) -> None:
    repeated = pl.col("checkpoint_id").is_duplicated()
    if (checkpoint_id := smallest(exports.records, repeated, "checkpoint_id")) is not None:
        raise DuplicateCheckpointError(checkpoint_id)


def add(database: sqlite3.Connection, objects: Objects, exports: Exports) -> Imported:
    stored = queries.select(database, "checkpoints", CHECKPOINT_COLUMNS)
    checkpoints = _add_records(database, stored, exports.records)
    observations = _add_observations(database, objects, stored, exports.observations)
    current = declarations.lineage_after(database, queries.last_capture(database))
    artifacts = edges = 0
    latest = overlay(exports.declarations)
    for declaration in exports.declarations:
        declaration_id = declarations.store(database, objects, declaration)
        if declaration not in latest:
            # An older build is kept as history, and only once.
            query = (
                "INSERT INTO imports SELECT NULL, :id WHERE :id NOT IN (SELECT declaration FROM "
                "imports)"
            )
            database.execute(query, {"id": declaration_id})
            continue
        known = current.get(declaration.origin) == declaration_id
        if not known or declarations.imported(database).get(declaration.origin) != declaration_id:
            database.execute("INSERT INTO imports VALUES (NULL, ?)", [declaration_id])
        if not known:
            artifacts += declaration.artifacts.height
            edges += declaration.edges.height
    return Imported(artifacts, edges, checkpoints, observations)


def _add_records(database: sqlite3.Connection, stored: pl.DataFrame, incoming: pl.DataFrame) -> int:
    link = ["checkpoint_id", "parent", "invalid_parent", "created_at"]
    new = incoming.join(stored, on=link, how="anti", nulls_equal=True).sort("checkpoint_id")
    taken = pl.col("checkpoint_id").is_in(stored["checkpoint_id"].implode())
    if (checkpoint_id := smallest(new, taken, "checkpoint_id")) is not None:
        raise _conflict(
            "duplicate_id", f"a checkpoint {checkpoint_id!r} with another parent or time"
        )
    queries.insert(database, "checkpoints", new)
    return new.height


def _add_observations(
    database: sqlite3.Connection, objects: Objects, stored: pl.DataFrame, incoming: pl.DataFrame
) -> int:
    named = incoming["checkpoint"].unique().implode()
    is_named = pl.col("checkpoint_id").is_in(named)
    captured = is_named & pl.col("capture_number").is_not_null()
    if (checkpoint_id := smallest(stored, captured, "checkpoint_id")) is not None:
        raise _conflict("duplicate_id", f"captured {checkpoint_id!r}, which takes no observations")
    holders = queries.select(database, "observations", {"checkpoint_id": TEXT, "object": TEXT})
    parts = [
        objects.get(name).filter(pl.col("checkpoint").is_in(held["checkpoint_id"].implode()))
        for (name,), held in holders.filter(is_named).group_by("object")
    ]
    known = pl.concat([incoming.clear(), *parts])
    new = incoming.join(known, on=incoming.columns, how="anti", nulls_equal=True)
    clashes = new.join(known, on=["checkpoint", "artifact"], how="semi").sort(
        "checkpoint", "artifact"
    )
    if clashes.height:
        checkpoint_id, artifact = clashes["checkpoint", "artifact"].row(0)
        what = f"a different observation of {artifact!r} at {checkpoint_id!r}"
        raise _conflict("duplicate_observation", what)
    if new.height:
        extended = known.join(new, on="checkpoint", how="semi")
        queries.put_observations(database, objects, pl.concat([extended, new]))
    return new.height


def _conflict(code: str, what: str) -> PipewhyError:
    return PipewhyError(code, f"Nothing was imported, since the workspace already has {what}.")
