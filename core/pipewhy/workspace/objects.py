"""Stores frames as Parquet files named by their content hash, so that each is stored once."""

import hashlib
import io
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import lru_cache
from pathlib import Path

import polars as pl

from pipewhy.errors import first_line
from pipewhy.lineage.frames import compact_constants
from pipewhy.workspace.storage import DamagedFile, Storage, write_whole

_SMALL_BYTES = 65_536


class Objects:
    def __init__(self, storage: Storage) -> None:
        self._storage, self.folder = storage, storage.folder / "objects"

    def put(self, frame: pl.DataFrame) -> str:
        buffer = io.BytesIO()
        frame.rechunk().write_parquet(buffer, statistics=False)
        data = buffer.getvalue()
        name = _name(data)
        path = self.path(name)
        # Rewriting also repairs a damaged object.
        if not path.is_file() or path.read_bytes() != data:
            write_whole(path, [data])
        self._storage.include(self.key(name))
        return name

    def get(self, name: str) -> pl.DataFrame:
        return compact_constants(self.read(name))

    def read(self, name: str, columns: Sequence[str] | None = None) -> pl.DataFrame:
        """As `get`, without the search for columns that hold one value."""
        key = self.key(name)
        # If it is wrong, that may be only this machine's copy of it.
        for again in (False, True):
            self._storage.fetch([key], again=again)
            try:
                data = self.path(name).read_bytes()
            except OSError as error:
                cause = f"cannot be read ({first_line(error)})"
                raise DamagedFile(self._storage.where(key), cause) from None
            if _name(data) == name:
                parse = _parsed if len(data) <= _SMALL_BYTES else _parsed.__wrapped__
                return parse(data, tuple(columns or ())).clone()
        raise DamagedFile(self._storage.where(key), "is not what was stored")

    def prefetch(self, names: Iterable[str]) -> None:
        """From a bucket, many at once take little longer than one."""
        self._storage.fetch(map(self.key, names))

    def key(self, name: str) -> str:
        return f"objects/{Path(name).name}.parquet"

    def path(self, name: str) -> Path:
        return self._storage.folder / self.key(name)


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


@lru_cache(maxsize=256)
def _parsed(data: bytes, columns: tuple[str, ...]) -> pl.DataFrame:
    """Most of a small object's cost is fixed, and each capture and verdict reads the same ones."""
    return pl.read_parquet(data, columns=list(columns) or None)
