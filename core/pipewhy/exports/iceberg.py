"""An Iceberg table's snapshots, as checkpoint records. No data or manifest file is read."""

import re
from pathlib import Path
from typing import Any

import msgspec

from pipewhy.exports.files import Document, as_struct, as_text, json_documents, read_bytes
from pipewhy.exports.times import from_milliseconds
from pipewhy.lineage.checkpoints import PARENT_KEY
from pipewhy.lineage.timeline import CURRENT, MAY_EXPIRE

_NO_SNAPSHOT = -1


class _Snapshot(msgspec.Struct, rename="kebab"):
    snapshot_id: int
    timestamp_ms: int
    parent_snapshot_id: int | None = None
    sequence_number: int | None = None
    summary: dict[str, Any] | None = None


class _Reference(msgspec.Struct, rename="kebab"):
    snapshot_id: int
    type: str = "branch"


class _Metadata(msgspec.Struct, rename="kebab"):
    last_updated_ms: int = 0
    current_snapshot_id: int | None = None
    snapshots: list[_Snapshot] | None = None
    refs: dict[str, _Reference] | None = None


def is_metadata(value: dict[str, Any]) -> bool:
    return "format-version" in value and "location" in value


def newest_metadata(folder: Path, warnings: list[str]) -> Path | None:
    """The file with the highest version, which lists every snapshot that is kept.

    `version-hint.text` is only a hint, and may lag behind.
    """
    versions = sorted(
        (int(number[1]), path)
        for path in (*folder.glob("*.metadata.json*"), *folder.glob("metadata/*.metadata.json*"))
        if (number := re.fullmatch(r"v?(\d+)(-.*|\.gz)?\.metadata\.json(\.gz)?", path.name))
    )
    if len({number for number, _ in versions}) == len(versions):
        return versions[-1][1] if versions else None
    latest = max((path for _, path in versions), key=_last_updated)
    warnings.append(
        f"{folder} has two metadata files of one version, as a failed commit or a table that "
        "was made "
        f"again leaves. {latest.name} was updated last, and was read; only the catalogue "
        "knows for sure."
    )
    return latest


def _last_updated(path: Path) -> int:
    first = next(json_documents(path, as_text(path, read_bytes(path))), None)
    return as_struct(first and first.value, _Metadata, path).last_updated_ms


def records(document: Document, warnings: list[str]) -> list[Document]:
    table = as_struct(document.value, _Metadata, document.path)
    if table.snapshots and table.current_snapshot_id in (None, _NO_SNAPSHOT):
        warnings.append(f"{document.path} has no current snapshot, so the latest stands for it.")
    found = []
    for number, snapshot in enumerate(table.snapshots or (), 1):
        parent = snapshot.parent_snapshot_id
        refs = [
            f"{ref.type} {name}"
            for name, ref in (table.refs or {}).items()
            if ref.snapshot_id == snapshot.snapshot_id
        ]
        record = {
            # Ids have 64 bits, which is more than a float holds.
            "checkpoint_id": str(snapshot.snapshot_id),
            "created_at": from_milliseconds(snapshot.timestamp_ms),
            "metadata": {
                **(snapshot.summary or {}),
                PARENT_KEY: None if parent in (None, _NO_SNAPSHOT) else str(parent),
            },
            "sequence number": snapshot.sequence_number,
            "refs": ", ".join(sorted(refs)) or None,
            CURRENT: snapshot.snapshot_id == table.current_snapshot_id,
            MAY_EXPIRE: True,
        }
        found.append(Document(document.path, "snapshot", number, record))
    return found
