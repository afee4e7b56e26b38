"""Checkpoint records from any format. A bad parent is kept, for the analysis to report."""

import json
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import polars as pl

from pipewhy.exports.files import LOCATION, Document
from pipewhy.exports.plain.columns import standard_name
from pipewhy.exports.plain.table import PlainTable, json_text, with_times
from pipewhy.lineage.checkpoints import PARENT_KEY
from pipewhy.lineage.timeline import CHECKPOINT_COLUMNS

_NO_LINK = object()


def as_documents(table: PlainTable) -> list[Document]:
    """A flat table's rows as records. Its ids are text, whatever their column's type."""
    ids = pl.selectors.by_name("checkpoint_id", PARENT_KEY, require_all=False)
    rows = table.rows.with_columns((ids & pl.selectors.integer()).cast(pl.String))
    rows = rows.filter(pl.any_horizontal(pl.exclude(LOCATION).is_not_null()))
    return [Document(table.path, table.unit, row.pop(LOCATION), row) for row in rows.to_dicts()]


def checkpoint_records(documents: Sequence[Document], warnings: list[str]) -> pl.DataFrame:
    """The records of one file, in `CHECKPOINT_COLUMNS`."""
    if not documents:
        return pl.DataFrame(schema=CHECKPOINT_COLUMNS)
    names: dict[str, str] = {}
    rows, linked = [], False
    for document in documents:
        if not isinstance(document.value, dict):
            raise document.error("invalid_checkpoint", "this is not a JSON object")
        record = {
            names.get(key) or names.setdefault(key, standard_name(key)): value
            for key, value in document.value.items()
        }
        parent = _parent(record, document)
        linked = linked or parent is not _NO_LINK
        created_at = record.get("created_at")
        rows.append(
            (
                _checkpoint_id(record, document),
                (parent.strip() or None) if isinstance(parent, str) else None,
                parent is not _NO_LINK and not isinstance(parent, str | None),
                None if created_at is None else str(created_at).strip() or None,
                json.dumps(record, default=str, sort_keys=True),
                None,
                False,
                document.number,
            )
        )
    path, unit = documents[0].path, documents[0].unit
    if not linked and len(rows) > 1:
        warnings.append(f"{path}: no record has a {PARENT_KEY}, so each is a root.")
    schema = {**CHECKPOINT_COLUMNS, "created_at": pl.String(), LOCATION: pl.Int64()}
    table = PlainTable(path, "checkpoints", unit, pl.DataFrame(rows, schema=schema, orient="row"))
    return with_times(table, "created_at").rows[list(CHECKPOINT_COLUMNS)]


def _checkpoint_id(record: dict[str, Any], document: Document) -> str:
    value = record.get("checkpoint_id")
    text = json_text(value) if isinstance(value, str | int | float) else None
    if not text or not text.strip() or isinstance(value, bool):
        raise document.error("invalid_checkpoint", "the checkpoint_id is empty or not text")
    return text.strip()


def _parent(record: dict[str, Any], document: Document) -> object:
    metadata = record.get("metadata") or {}
    # A flat table holds its metadata as JSON text.
    if isinstance(metadata, str):
        with suppress(ValueError, RecursionError):
            metadata = json.loads(metadata) or {}
    if not isinstance(metadata, dict):
        raise document.error("invalid_checkpoint", "the metadata is not a JSON object")
    for key, value in metadata.items():
        if key == PARENT_KEY or (PARENT_KEY not in metadata and standard_name(key) == PARENT_KEY):
            return value
    return record.get(PARENT_KEY, _NO_LINK)
