"""Removes old observations and retained rows. Checkpoint records stay, so paths still resolve."""

import sqlite3
import time
from collections.abc import Collection
from dataclasses import dataclass
from datetime import timedelta
from pathlib import Path

import polars as pl

from pipewhy.errors import PipewhyError
from pipewhy.graph.config import Retention
from pipewhy.lineage.timeline import CHECKPOINT_COLUMNS, OBSERVED_COLUMNS, Timeline
from pipewhy.workspace import catalogue, queries, stored_metrics
from pipewhy.workspace.incidents import tracked_in
from pipewhy.workspace.verify import object_users
from pipewhy.workspace.workspace import Workspace

#: A capture writes retained rows before it commits, so a recent unreferenced file may still be
#: needed.
_GRACE_SECONDS = 86_400


@dataclass(frozen=True)
class Pruned:
    dry_run: bool
    #: The checkpoints that keep only their record, and those that lose only their retained rows.
    checkpoints: tuple[str, ...]
    rows: tuple[str, ...]
    kept_for_incidents: tuple[str, ...]
    files: int
    bytes: int


class _DryRun(Exception):
    pass


def prune(workspace: Workspace, policy: Retention, *, dry_run: bool = False) -> Pruned:
    """A checkpoint stays if either limit keeps it. Days count back from the latest checkpoint."""
    if policy == Retention():
        raise PipewhyError(
            "no_policy",
            "Say what to keep: --keep, --keep-days or --keep-rows, or [retention] in pipewhy.toml.",
        )
    workspace.checkpoints()
    last_write = (workspace.folder / catalogue.FILE).stat().st_mtime
    try:
        with catalogue.writing(workspace.folder) as database:
            named_before = _retained_files(database, workspace)
            gone, without_rows, protected = _choose(database, policy)
            if not dry_run:
                stored_metrics.make_complete(database, workspace.objects, set(gone))
            _delete_observations(database, gone)
            stripped = _drop_rows(database, workspace, without_rows, write=not dry_run)
            files = _unneeded(
                database, workspace, named_before, last_write, without_rows if dry_run else ()
            )
            result = Pruned(
                dry_run,
                gone,
                stripped,
                protected,
                len(files),
                sum(each.stat().st_size for each in files),
            )
            if dry_run:
                raise _DryRun
    except _DryRun:
        return result
    # Delete files only after the catalogue has committed, and check again under the lock.
    with catalogue.writing(workspace.folder) as database:
        for path in _unneeded(database, workspace, named_before, last_write):
            path.unlink(missing_ok=True)
    return result


def _choose(
    database: sqlite3.Connection, policy: Retention
) -> tuple[tuple[str, ...], set[str], tuple[str, ...]]:
    timeline = Timeline(
        queries.select(database, "checkpoints", CHECKPOINT_COLUMNS),
        queries.select(database, "observations", OBSERVED_COLUMNS),
    )
    captures = timeline.rows.drop_nulls(["capture_number", "read"]).sort(
        "capture_number", descending=True
    )
    rank, kept = pl.int_range(pl.len()), pl.lit(policy.checkpoints is None and policy.days is None)
    kept |= rank < (policy.checkpoints or 1)
    if policy.days is not None:
        kept |= pl.col("time") >= pl.col("time").max() - timedelta(days=policy.days)
    evidence: set[str] = set()
    for incident in tracked_in(database):
        for observed in (
            each.observation for each in incident.assignments if incident.state == "open"
        ):
            evidence.update(_between(timeline, observed.before, observed.after))
    old = captures.filter(~kept)["checkpoint_id"].to_list()
    rows_expired = (
        captures.filter(rank >= policy.rows)["checkpoint_id"].to_list()
        if policy.rows is not None
        else []
    )
    protected = tuple(sorted(evidence.intersection([*old, *rows_expired])))
    return tuple(sorted(set(old) - evidence)), set(rows_expired) - set(old) - evidence, protected


def _between(timeline: Timeline, before: str, after: str) -> list[str]:
    try:
        return timeline.between(before, after)
    except PipewhyError:
        return [before, after]


def _delete_observations(database: sqlite3.Connection, checkpoints: Collection[str]) -> None:
    ids = [(name,) for name in checkpoints]
    database.executemany("UPDATE checkpoints SET pruned = 1 WHERE checkpoint_id = ?", ids)
    for table in ("observations", "profiles", "metrics", "checkpoint_declarations"):
        database.executemany(f"DELETE FROM {table} WHERE checkpoint_id = ?", ids)
    database.execute(
        """DELETE FROM declarations WHERE id NOT IN
           (SELECT declaration FROM imports
            UNION SELECT declaration FROM checkpoint_declarations)"""
    )


def _captured(database: sqlite3.Connection, workspace: Workspace) -> dict[str, pl.DataFrame]:
    query = """SELECT checkpoint_id, object FROM observations JOIN checkpoints USING (checkpoint_id)
               WHERE capture_number IS NOT NULL"""
    return {
        name: workspace.objects.get(stored) for name, stored in database.execute(query).fetchall()
    }


def _drop_rows(
    database: sqlite3.Connection, workspace: Workspace, checkpoints: Collection[str], *, write: bool
) -> tuple[str, ...]:
    holding = {
        name: observed
        for name, observed in _captured(database, workspace).items()
        if name in checkpoints and observed["retained"].is_not_null().any()
    }
    for observed in holding.values() if write else ():
        queries.put_observations(
            database, workspace.objects, observed.with_columns(retained=pl.lit(None, pl.String))
        )
    return tuple(sorted(holding))


def _retained_files(
    database: sqlite3.Connection, workspace: Workspace, without: Collection[str] = ()
) -> set[Path]:
    captured = _captured(database, workspace)
    names = (
        name
        for at, observed in captured.items()
        if at not in without
        for name in observed["retained"].drop_nulls()
    )
    return set(map(workspace.retained.path, names))


def _unneeded(
    database: sqlite3.Connection,
    workspace: Workspace,
    named_before: Collection[Path],
    last_write: float,
    without_rows: Collection[str] = (),
) -> list[Path]:
    """The files that nothing refers to, including any that a killed capture left behind."""
    needed = {workspace.objects.path(name) for name, _ in object_users(database)}
    needed |= _retained_files(database, workspace, without_rows)
    objects = [
        path for path in workspace.objects.folder.glob("*") if path.suffix in (".parquet", ".draft")
    ]
    retained = [
        path
        for path in workspace.retained.folder.rglob("*")
        if path.is_file()
        and path.stat().st_mtime
        <= (last_write if path in named_before else time.time() - _GRACE_SECONDS)
    ]
    return [path for path in (*objects, *retained) if path not in needed]
