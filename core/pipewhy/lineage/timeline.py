"""All known checkpoints: which is the newest, and which lie between two."""

from contextlib import suppress
from functools import cached_property
from typing import Any

import polars as pl

from pipewhy.errors import PipewhyError, listed
from pipewhy.lineage.checkpoints import ParentLinks, UnknownLeafError
from pipewhy.lineage.frames import INSTANT, TEXT, Columns, OwnsFrames
from pipewhy.lineage.ids import near_matches, position_in

CHECKPOINT_COLUMNS: Columns = {
    "checkpoint_id": TEXT,
    "parent": TEXT,
    # Its producer wrote a parent that is neither text nor null.
    "invalid_parent": pl.Boolean(),
    "created_at": INSTANT,
    # The whole record as its producer wrote it, in JSON.
    "record": TEXT,
    # Its place in the order of captures; null for a checkpoint that came from an export.
    "capture_number": pl.Int64(),
    # Its observations were removed, and only its record is kept.
    "pruned": pl.Boolean(),
}
OBSERVED_COLUMNS: Columns = {
    "checkpoint_id": TEXT,
    "read": pl.Int64(),
    "failed": pl.Int64(),
    "observed_at": INSTANT,
}
#: Flags in a record: its parent may have been expired by the table format or store that it came
#: from, and it is that store's current checkpoint.
MAY_EXPIRE, CURRENT = "pipewhy:parent_may_expire", "pipewhy:current"

_INVALID = object()


class Timeline(OwnsFrames):
    """All checkpoints. `rows` has `CHECKPOINT_COLUMNS`, `OBSERVED_COLUMNS` and a display `time`.

    A checkpoint that appears only in observations has no `record` and no parent. If a parent has
    expired, as old Iceberg snapshots do, it moves to `expired_parent` and the checkpoint becomes a
    root.
    """

    def __init__(self, records: pl.DataFrame, observed: pl.DataFrame | None = None) -> None:
        observed = pl.DataFrame(schema=OBSERVED_COLUMNS) if observed is None else observed
        expired = _flagged(MAY_EXPIRE) & ~pl.col("parent").is_in(pl.col("checkpoint_id").implode())
        records = records.with_columns(
            expired_parent=pl.when(expired).then("parent"), parent=pl.when(~expired).then("parent")
        )
        self.rows = (
            records.join(observed, on="checkpoint_id", how="full", coalesce=True)
            .with_columns(time=pl.coalesce("created_at", "observed_at"))
            .sort("checkpoint_id", "record")
        )

    def __len__(self) -> int:
        return self.rows.height

    @cached_property
    def links(self) -> ParentLinks:
        rows = self.rows
        parents = zip(rows["parent"].to_list(), rows["invalid_parent"].to_list(), strict=True)
        return ParentLinks(
            rows["checkpoint_id"].to_list(),
            (_INVALID if invalid else parent for parent, invalid in parents),
        )

    def row(self, checkpoint_id: str) -> dict[str, Any]:
        ids = self.rows["checkpoint_id"]
        if (position := position_in(ids, checkpoint_id)) is None:
            raise UnknownLeafError(checkpoint_id, near_matches(checkpoint_id, ids, 1))
        return self.rows.row(position, named=True)

    def newest(self, option: str = "--after") -> str:
        """The last capture; without captures the only leaf, or the leaf with the latest time."""
        rows = self.rows
        if rows.is_empty():
            raise PipewhyError(
                "no_checkpoints", "There are no checkpoints yet: `pipewhy capture` records one."
            )
        if rows["capture_number"].is_not_null().any():
            return str(rows.top_k(1, by="capture_number")["checkpoint_id"][0])
        leaves = rows.filter(_flagged(CURRENT))
        if leaves.is_empty():
            leaves = rows.filter(
                ~pl.col("checkpoint_id").is_in(rows["parent"].drop_nulls().implode())
            )
        if not leaves["time"].has_nulls():
            leaves = leaves.filter(pl.col("time") == pl.col("time").max())
        if leaves.height == 1:
            return str(leaves["checkpoint_id"][0])
        if leaves.is_empty() or rows["checkpoint_id"].is_duplicated().any():
            faults = self.links.faults()
            raise next((fault for fault in faults if fault.code == "duplicate_id"), faults[0])
        names = listed(leaves["checkpoint_id"].to_list())
        raise PipewhyError(
            "ambiguous_checkpoint",
            f"No timestamp shows which of {names} is the newest checkpoint: choose with {option}.",
        )

    def path(self, leaf: str | None = None) -> list[str]:
        leaf = self.newest("LEAF") if leaf is None else leaf
        self._parent(leaf)
        return self.links.path(leaf)

    def fault_of(self, checkpoint_id: str) -> str | None:
        """Why the checkpoint has no path from a root, if it has none."""
        try:
            self.path(checkpoint_id)
        except PipewhyError as fault:
            return fault.message
        return None

    def between(self, before: str | None = None, after: str | None = None) -> list[str]:
        """The path from `before` to `after`. These default to `after`'s parent and the newest."""
        after = self.newest() if after is None else after
        if before is None:
            return [self._default_before(after), after]
        if None in (self.row(before)["record"], self.row(after)["record"]):
            return list(dict.fromkeys([before, after]))
        path = self.links.path(after, stop_at=before)
        if path[0] == before:
            return path
        if (shared := self.common_ancestor(before, after)) is None:
            advice = "they have no common ancestor"
        elif shared == after:
            advice = "it comes later, so swap them"
        else:
            advice = f"compare each with their common ancestor, {shared!r}"
        raise PipewhyError(
            "not_an_ancestor", f"{before!r} is not an ancestor of {after!r}: {advice}."
        )

    def common_ancestor(self, first: str, second: str) -> str | None:
        """The latest common ancestor, which may be one of the two checkpoints itself."""
        ancestors = set(self.path(first))
        return next((step for step in reversed(self.path(second)) if step in ancestors), None)

    def child(self, checkpoint_id: str, towards: str | None = None) -> str | None:
        """The child that leads to `towards`, or else the latest child."""
        path = self.ancestry(towards, len(self)) if towards else []
        if checkpoint_id in path[:-1]:
            return path[path.index(checkpoint_id) + 1]
        children = self.rows.filter(parent=checkpoint_id).sort("capture_number", "time")
        return next(iter(children["checkpoint_id"].tail(1)), None)

    def ancestry(self, checkpoint_id: str, most: int) -> list[str]:
        """Up to `most` checkpoints that end at this one, oldest first. Stops at a broken link."""
        steps = {checkpoint_id: None}
        with suppress(PipewhyError):
            parent = self.links.parent(checkpoint_id)
            while parent and parent not in steps and len(steps) < most:
                steps[parent] = None
                parent = self.links.parent(parent)
        return list(reversed(steps))

    def _parent(self, checkpoint_id: str) -> str | None:
        try:
            return self.links.parent(checkpoint_id)
        except UnknownLeafError:
            self.row(checkpoint_id)
            raise

    def _default_before(self, after: str) -> str:
        if (parent := self._parent(after)) == after:
            self.links.path(after)
        if parent is not None:
            return parent
        if self.row(after)["record"] is None:
            advice = "no checkpoint record names its parent, so choose one with --before"
        elif self.row(after)["expired_parent"]:
            advice = "its parent has expired"
        else:
            advice = "it has no parent"
            advice += ", so capture again after the next run" if len(self) == 1 else ""
        raise PipewhyError("no_parent", f"There is nothing to compare {after!r} with: {advice}.")


def _flagged(field: str) -> pl.Expr:
    return pl.col("record").str.contains(f'"{field}": true', literal=True)
