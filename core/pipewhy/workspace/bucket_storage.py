"""A workspace in a bucket. A commit is one conditional write of the catalogue, and takes no lock.

`docs/team.md` explains why a lost answer and a simultaneous prune lose nothing.
"""

import os
import re
import secrets
import sqlite3
import time
from collections.abc import Callable, Collection, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from itertools import count
from pathlib import Path
from random import SystemRandom
from tempfile import TemporaryDirectory
from threading import Lock

from pipewhy.errors import PipewhyError
from pipewhy.source import Offline
from pipewhy.workspace import bucket_catalogue, catalogue
from pipewhy.workspace.bucket import Bucket, Unchanged, Unreachable, Version
from pipewhy.workspace.bucket_cache import BucketCache, cache_folder
from pipewhy.workspace.bucket_catalogue import BucketCatalogue, stored_key
from pipewhy.workspace.storage import Change, DamagedFile, Leftovers, Result, Storage

CATALOGUE_KEY = f"{catalogue.FILE}.gz"

_WAIT_SECONDS, _LONGEST_PAUSE = 300, 2.0
_MOST_FAILURES = 3
_REQUESTS_AT_ONCE = 16
_OWN_FILE = re.compile(r"(?:objects|retained)/[0-9a-f]{32}\.(\d+)\.parquet")


@dataclass
class _Attempt:
    """One run of a change, on one version of the catalogue."""

    generation: int
    included: set[str] = field(default_factory=set)


class BucketStorage(Storage):
    """If `pinned`, a read asks the bucket for news only the first time, and after `refresh`."""

    def __init__(self, url: str, *, pinned: bool = False, cache: Path | None = None) -> None:
        self.location, self.folder = url, cache or cache_folder(url)
        self._bucket, self._cache, self._pinned = Bucket(url), BucketCache(self.folder), pinned
        self._known: BucketCatalogue | None = None
        self._attempt = _Attempt(0)
        self._is_store_checked = False
        self._writing, self._refreshing = Lock(), Lock()

    def exists(self) -> bool:
        return bool(self._catalogue().data)

    @contextmanager
    def reading(self) -> Iterator[sqlite3.Connection]:
        with self.explaining_errors("read"), self._catalogue().opened() as database:
            catalogue.prepare_to_read(database, self.location)
            yield database

    def refresh(self) -> None:
        with self.explaining_errors("read"):
            try:
                self._download()
            except Unreachable as error:
                if not (self._known and (as_of := self._cache.confirmed_at())):
                    raise
                self.offline = Offline(as_of, error.message)

    def check_writable(self) -> None:
        if not self._is_store_checked:
            self._bucket.check_conditional_writes()
            self._is_store_checked = True

    def write(self, change: Change[Result]) -> Result:
        with self._writing, self.explaining_errors("written, and was left unchanged"):
            return self._write(change)

    def create_folder(self) -> None:
        self._cache.create()

    def include(self, key: str) -> None:
        # So that no other process takes it for a pruned file before it is uploaded.
        os.utime(self.folder / key)
        self._attempt.included.add(key)

    def leftovers(
        self, database: sqlite3.Connection, needed: Change[set[str]], released: Collection[str]
    ) -> Leftovers:
        keys, files = needed(database), bucket_catalogue.files(database)
        gone = [(key,) for key in files.keys() - keys]
        database.executemany("DELETE FROM bucket_files WHERE key = ?", gone)
        # A writer that began before this commit must begin again, and then uploads under the new
        # generation. So nothing will ever name an older file that this catalogue does not.
        self._attempt.generation += 1
        kept = {stored_key(key, files[key]) for key in files.keys() & keys}
        listed = self._bucket.sizes("objects") | self._bucket.sizes("retained")
        sizes = {
            name: size
            for name, size in listed.items()
            if (own := _OWN_FILE.fullmatch(name))
            and int(own[1]) < self._attempt.generation
            and name not in kept
        }
        return Leftovers(sizes.values(), lambda: _in_parallel(self._bucket.delete, sizes))

    def fetch(self, keys: Iterable[str], *, again: bool = False) -> None:
        wanted = {key for key in keys if again or not (self.folder / key).is_file()}
        if not wanted:
            return
        files = (self._known or self._catalogue()).files

        def download(key: str) -> None:
            self._bucket.download(stored_key(key, files[key]), self.folder / key)

        with self.explaining_errors("cached"):
            self._cache.create()
            try:
                _in_parallel(download, wanted & files.keys())
            except Unreachable as error:
                needs = "This needs files that this machine has not fetched yet."
                raise PipewhyError(error.code, f"{error.message} {needs}") from None

    def where(self, key: str) -> str:
        generation = self._known.files.get(key) if self._known else None
        return f"{self.location}/{key if generation is None else stored_key(key, generation)}"

    @contextmanager
    def uncached(self) -> Iterator[Storage]:
        with TemporaryDirectory(prefix="pipewhy-") as scratch:
            yield BucketStorage(self.location, pinned=True, cache=Path(scratch))

    def _catalogue(self) -> BucketCatalogue:
        if self._known is None or not self._pinned:
            self.refresh()
        assert self._known
        return self._known

    def _download(self, *, unconditionally: bool = False) -> BucketCatalogue:
        with self._refreshing:
            known = self._known or self._cached()
            try:
                unless = known.version if known and not unconditionally else None
                found = self._bucket.read(CATALOGUE_KEY, unless)
            except Unchanged:
                self._cache.confirm()
            except Unreachable:
                self._known = known
                raise
            else:
                known = self._remember(*found) if found else BucketCatalogue()
                if not found:
                    self._cache.forget_catalogue()
            assert known
            self._known, self.offline = known, None
            return known

    def _cached(self) -> BucketCatalogue | None:
        with suppress(sqlite3.DatabaseError):
            if cached := self._cache.catalogue():
                return BucketCatalogue.unpack(*cached, self.location)
        return None

    def _remember(self, packed: bytes, version: Version) -> BucketCatalogue:
        known = BucketCatalogue.unpack(packed, version, self.location)
        # A full disk must not make a commit look as if it had failed.
        with suppress(OSError, PipewhyError):
            self._cache.store_catalogue(packed, version, known.files)
        return known

    def _write(self, change: Change[Result]) -> Result:
        # The results of the commits that were sent, of which at most one can have been applied.
        sent: dict[int, Result] = {}
        uploaded: set[str] = set()
        deadline, failures = time.monotonic() + _WAIT_SECONDS, 0
        for number in count():
            try:
                base = self._download(unconditionally=number > 0)
                # A refusal may be the answer to a repeat of a request that had succeeded.
                for commit_id in sent.keys() & base.commits:
                    return sent[commit_id]
                if time.monotonic() > deadline:
                    break
                if applied := self._try(change, base, sent, uploaded):
                    return applied[0]
            except Unreachable as error:
                if (failures := failures + 1) == _MOST_FAILURES:
                    outcome = (
                        "It may or may not have been stored." if sent else "Nothing was stored."
                    )
                    raise PipewhyError(error.code, f"{error.message} {outcome}") from None
            time.sleep(SystemRandom().uniform(0, min(0.05 * 2**number, _LONGEST_PAUSE)))
        raise PipewhyError(
            "workspace_error",
            f"The workspace {self.location} cannot be written: for {_WAIT_SECONDS} seconds, other "
            "writers always came first.",
        )

    def _try(
        self,
        change: Change[Result],
        base: BucketCatalogue,
        sent: dict[int, Result],
        uploaded: set[str],
    ) -> tuple[Result] | None:
        """None if another writer came first."""
        self._cache.create()
        attempt = self._attempt = _Attempt(base.generation)
        with base.opened() as database:
            catalogue.prepare_to_write(database, self.location)
            try:
                result = change(database)
            except DamagedFile:
                # A prune may have removed the file since.
                if self._download().generation == base.generation:
                    raise
                return None
            if base.data and not database.total_changes and attempt.generation == base.generation:
                return (result,)
            self.check_writable()
            self._upload(database, attempt, uploaded)
            commit_id = secrets.randbits(63)
            packed = bucket_catalogue.pack(database, commit_id, attempt.generation)
        sent[commit_id] = result
        if version := self._bucket.replace(CATALOGUE_KEY, packed, base.version):
            with self._refreshing:
                self._known = self._remember(packed, version)
            return (result,)
        return None

    def _upload(self, database: sqlite3.Connection, attempt: _Attempt, uploaded: set[str]) -> None:
        files = bucket_catalogue.files(database)
        new = [(key, attempt.generation) for key in attempt.included - files.keys()]
        database.executemany("INSERT INTO bucket_files VALUES (?, ?)", new)

        def upload(key: str) -> None:
            name = stored_key(key, files.get(key, attempt.generation))
            # A file that the catalogue names can have been deleted, as by a lifecycle rule.
            if not (name in uploaded or (key in files and self._bucket.has(name))):
                self._bucket.upload(name, self.folder / key)
            uploaded.add(name)

        _in_parallel(upload, attempt.included)


def _in_parallel(request: Callable[[str], None], keys: Collection[str]) -> None:
    with ThreadPoolExecutor(_REQUESTS_AT_ONCE) as pool:
        # If one fails, this cancels those that have not begun.
        list(pool.map(request, keys))
