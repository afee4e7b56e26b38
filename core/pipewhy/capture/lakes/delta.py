"""A Delta table at its present version or a past one, through deltalake."""

from datetime import datetime
from functools import cached_property
from typing import Any

from deltalake import DeltaTable
from deltalake.exceptions import DeltaError

from pipewhy.capture.lakes.versions import EXPIRED, NOT_YET, streamed
from pipewhy.capture.table import NotRead, Rows


class DeltaHistory:
    def __init__(self, table: Any) -> None:
        """`table` is a location or a `DeltaTable`."""
        self._table = table if isinstance(table, DeltaTable) else DeltaTable(table)

    def version_at(self, time: datetime) -> int:
        written = [
            version for version, at in self._commits.items() if at <= time.timestamp() * 1000
        ]
        if not written:
            raise NotRead(*(NOT_YET if 0 in self._commits else EXPIRED))
        return max(written)

    def read(self, version: int | None = None) -> Rows:
        table, present = self._table, self._table.version()
        if version in (None, present):
            return streamed(table.scan, is_past=False)
        try:
            # Only the caller's own object has its storage options, so it is moved and put back.
            table.load_as_version(version)
            return streamed(table.scan, is_past=True)
        except DeltaError:
            # A commit that is older than the first checkpoint of a cleaned log cannot be replayed.
            if 0 in self._commits:
                raise
            raise NotRead(*EXPIRED) from None
        finally:
            table.load_as_version(present)

    @cached_property
    def _commits(self) -> dict[int, int]:
        """The time of each version.

        deltalake's own lookup returns the oldest version for any earlier time, so it is not used.
        """
        present = self._table.version()
        try:
            # It numbers the log's newest commit with the table's version, so they must be the same.
            self._table.update_incremental()
            return {
                commit["version"]: at
                for commit in self._table.history()
                if (at := commit.get("inCommitTimestamp") or commit.get("timestamp"))
            }
        finally:
            self._table.load_as_version(present)
