"""Stores mutes, and undoes them and acceptances. Rows stay, so that no number is used twice."""

import sqlite3

import polars as pl

from pipewhy.lineage.frames import Columns
from pipewhy.source import Undoable
from pipewhy.workspace import queries


def add(database: sqlite3.Connection, mute: pl.DataFrame) -> int:
    """Returns the new row's number."""
    queries.insert(database, "mutes", mute)
    return int(database.execute("SELECT last_insert_rowid()").fetchone()[0])


def standing(database: sqlite3.Connection, table: Undoable, columns: Columns) -> pl.DataFrame:
    """The rows that were not undone, oldest first."""
    undone = database.execute("SELECT number FROM undone WHERE kind = ?", [table])
    rows = queries.select(database, table, columns)
    return rows.filter(~pl.col("number").is_in([number for (number,) in undone]))


def undo(database: sqlite3.Connection, table: Undoable, number: int) -> None:
    query = f"INSERT OR IGNORE INTO undone SELECT ?, number FROM {table} WHERE number = ?"
    database.execute(query, [table, number])
