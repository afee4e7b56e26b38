"""Stores declared lineage, and works out which declarations apply at each checkpoint."""

import json
import sqlite3
from dataclasses import asdict

from pipewhy.graph import Declaration
from pipewhy.lineage import LineageContext
from pipewhy.workspace.objects import Objects, StoredFrames

#: A declaration's id in the catalogue, for each origin.
DeclarationIds = dict[str, int]


def store(database: sqlite3.Connection, objects: Objects, declaration: Declaration) -> int:
    names = {
        "artifacts": objects.put(declaration.artifacts),
        "edges": objects.put(declaration.edges),
        "facts": {kind: objects.put(frame) for kind, frame in declaration.facts.items()},
    }
    described = (asdict(declaration.context), names)
    row = (declaration.origin, *(json.dumps(part, sort_keys=True) for part in described))
    database.execute("INSERT OR IGNORE INTO declarations VALUES (NULL, ?, ?, ?)", row)
    query = "SELECT id FROM declarations WHERE (origin, context, objects) = (?, ?, ?)"
    return int(database.execute(query, row).fetchone()[0])


def load(database: sqlite3.Connection, objects: Objects, declaration_id: int) -> Declaration:
    query = "SELECT origin, context, objects FROM declarations WHERE id = ?"
    origin, context, stored = database.execute(query, [declaration_id]).fetchone()
    names = json.loads(stored)
    return Declaration(
        origin,
        LineageContext(**json.loads(context)),
        objects.get(names["artifacts"]),
        objects.get(names["edges"]),
        StoredFrames(objects, names["facts"]),
    )


def imported(database: sqlite3.Connection, since: int = 0) -> DeclarationIds:
    query = """SELECT origin, id FROM imports JOIN declarations ON id = declaration
               WHERE number > ? ORDER BY number"""
    return dict(database.execute(query, [since]).fetchall())


def lineage_at(database: sqlite3.Connection, checkpoint_id: str | None) -> DeclarationIds:
    """The lineage at a checkpoint. Later imports only add origins that it did not have."""
    query = """SELECT origin, id FROM checkpoint_declarations JOIN declarations ON id = declaration
               WHERE checkpoint_id = ?"""
    return imported(database) | dict(database.execute(query, [checkpoint_id]).fetchall())


def lineage_after(database: sqlite3.Connection, checkpoint_id: str | None) -> DeclarationIds:
    """What a child of the checkpoint inherits: its lineage, and whatever was imported since."""
    query = "SELECT max(imports_seen) FROM checkpoints WHERE checkpoint_id = ?"
    seen = database.execute(query, [checkpoint_id]).fetchone()[0]
    return lineage_at(database, checkpoint_id) | imported(database, seen or 0)
