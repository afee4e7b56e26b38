"""Stores frames as Parquet files named by their content hash, so that each is stored once."""

import hashlib
import io
import os
import uuid
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

import polars as pl

from pipewhy.errors import PipewhyError, first_line
from pipewhy.lineage.frames import compact_constants


def sync(path: Path) -> None:
    """Flush a file or a folder listing to disk, before the catalogue refers to it."""
    if os.name == "nt" and path.is_dir():
        return
    descriptor = os.open(path, os.O_RDWR if os.name == "nt" else os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


class Objects:
    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def put(self, frame: pl.DataFrame) -> str:
        buffer = io.BytesIO()
        frame.rechunk().write_parquet(buffer, statistics=False)
        data = buffer.getvalue()
        name = _name(data)
        path = self.path(name)
        # Rewriting also repairs a damaged object.
        if not path.is_file() or path.read_bytes() != data:
            self.folder.mkdir(parents=True, exist_ok=True)
            draft = self.folder / f".{uuid.uuid4().hex}.draft"
            try:
                draft.write_bytes(data)
                sync(draft)
                draft.replace(path)
                sync(self.folder)
            finally:
                draft.unlink(missing_ok=True)
        return name

    def get(self, name: str) -> pl.DataFrame:
        return compact_constants(self.read(name))

    def read(self, name: str, columns: Sequence[str] | None = None) -> pl.DataFrame:
        """As `get`, without the search for columns that hold one value."""
        path = self.path(name)
        try:
            data = path.read_bytes()
        except OSError as error:
            raise _damaged(path, f"cannot be read ({first_line(error)})") from None
        if _name(data) != name:
            raise _damaged(path, "is not what was stored")
        return pl.read_parquet(data, columns=list(columns) if columns else None)

    def path(self, name: str) -> Path:
        return self.folder / f"{Path(name).name}.parquet"


class StoredFrames(Mapping[str, pl.DataFrame]):
    """Frames that are read only when they are asked for."""

    def __init__(self, objects: Objects, names: Mapping[str, str]) -> None:
        self._objects = objects
        self._names = dict(names)

    def __getitem__(self, key: str) -> pl.DataFrame:
        return self._objects.get(self._names[key])

    def __contains__(self, key: object) -> bool:
        return key in self._names

    def __iter__(self) -> Iterator[str]:
        return iter(self._names)

    def __len__(self) -> int:
        return len(self._names)


def _name(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:32]


def _damaged(path: Path, cause: str) -> PipewhyError:
    return PipewhyError("damaged_workspace", f"The workspace's file {path} {cause}.")
