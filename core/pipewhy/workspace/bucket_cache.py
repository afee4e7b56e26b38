"""This machine's copy of a bucket's catalogue and files. It can be deleted at any time."""

import hashlib
import json
import os
import time
from collections.abc import Container
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from pathlib import Path

from pipewhy.errors import PipewhyError, first_line
from pipewhy.source import Offline
from pipewhy.triage.sentences import span
from pipewhy.workspace.bucket import Version
from pipewhy.workspace.storage import write_whole

VARIABLE = "PIPEWHY_CACHE"
#: A file that no catalogue names may belong to a capture that is still running.
_GRACE_SECONDS = 86_400
#: Each endpoint, and each Azure account, has its own names for buckets.
_SERVER = {
    "s3": ("AWS_ENDPOINT_URL_S3", "AWS_ENDPOINT_URL", "AWS_ENDPOINT"),
    "az": ("AZURE_STORAGE_ACCOUNT_NAME", "AZURE_STORAGE_ENDPOINT", "AZURE_ENDPOINT"),
}


def cache_folder(url: str) -> Path:
    usual = Path(os.environ.get("XDG_CACHE_HOME") or "~/.cache", "pipewhy")
    server = " ".join(filter(None, map(os.environ.get, _SERVER.get(url.partition(":")[0], ()))))
    name = hashlib.sha256(f"{server}/{url}".encode()).hexdigest()[:16]
    return Path(os.environ.get(VARIABLE) or usual, name).expanduser().absolute()


def offline_warning(offline: Offline) -> str:
    age = span((datetime.now(UTC) - offline.as_of) / timedelta(days=1))
    return (
        f"{offline.cause} This is its state of {offline.as_of:%F %H:%M} UTC, from this machine's "
        f"cache, which is {age} old."
    )


class BucketCache:
    def __init__(self, folder: Path) -> None:
        self.folder, self._catalogue = folder, folder / "catalogue"

    def create(self) -> None:
        try:
            # It holds data values, and a home folder may be readable by others.
            self.folder.mkdir(0o700, parents=True, exist_ok=True)
        except OSError as error:
            raise PipewhyError(
                "workspace_error",
                f"A bucket's files cannot be cached in {self.folder}: {first_line(error)}. "
                f"Set {VARIABLE} to a folder that can be written.",
            ) from None

    def catalogue(self) -> tuple[bytes, Version] | None:
        with suppress(OSError, ValueError):
            version, _, data = self._catalogue.read_bytes().partition(b"\n")
            return data, json.loads(version)
        return None

    def store_catalogue(self, data: bytes, version: Version, keys: Container[str]) -> None:
        """Also drops the files that a prune has removed, which are those not among `keys`."""
        self.create()
        write_whole(self._catalogue, [json.dumps(version).encode(), b"\n", data])
        for path in self.folder.glob("*/*.parquet"):
            with suppress(FileNotFoundError):
                is_named = path.relative_to(self.folder).as_posix() in keys
                if not is_named and path.stat().st_mtime < time.time() - _GRACE_SECONDS:
                    path.unlink()

    def forget_catalogue(self) -> None:
        with suppress(OSError):
            self._catalogue.unlink()

    def confirm(self) -> None:
        """Note that the bucket has the same catalogue now."""
        with suppress(OSError):
            os.utime(self._catalogue)

    def confirmed_at(self) -> datetime | None:
        with suppress(OSError):
            return datetime.fromtimestamp(self._catalogue.stat().st_mtime, UTC)
        return None
