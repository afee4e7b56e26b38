"""An Iceberg table's snapshots, as checkpoint records. No data or manifest file is read."""

import re
from pathlib import Path
from typing import Any

import msgspec

from pipewhy.exports.bundle import CURRENT, MAY_EXPIRE
from pipewhy.exports.files import Document, shaped
from pipewhy.exports.times import from_milliseconds
from pipewhy.lineage.checkpoints import PARENT_KEY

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
    current_snapshot_id: int | None = None
    snapshots: list[_Snapshot] | None = None
    refs: dict[str, _Reference] | None = None


def is_metadata(value: dict[str, Any]) -> bool:
    return "format-version" in value and "location" in value


def newest_metadata(folder: Path) -> Path | None:
    """The file that `version-hint.text` names, or a later one. It lists every snapshot kept."""
    versions = {
        (int(number[1]), path.name): path
        for path in (*folder.glob("*.metadata.json*"), *folder.glob("metadata/*.metadata.json*"))
        if (number := re.fullmatch(r"v?(\d+)(-.*|\.gz)?\.metadata\.json(\.gz)?", path.name))
    }
    return versions[max(versions)] if versions else None


def records(document: Document) -> list[Document]:
    table = shaped(document.value, _Metadata, document.path)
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
