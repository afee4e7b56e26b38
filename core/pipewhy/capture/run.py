"""One capture: read every table, bind each to an artifact, and commit one checkpoint."""

import os
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import TypeAlias

import polars as pl

from pipewhy.capture.observe import READING_COLUMNS, observe
from pipewhy.capture.plans import plans
from pipewhy.capture.sources import is_one_table, open_tables
from pipewhy.declared import Config, Declaration, Lineage
from pipewhy.declared.rules import Rules
from pipewhy.errors import PipewhyError, listed
from pipewhy.exports import config_for, read_exports
from pipewhy.exports.times import instant
from pipewhy.lineage.frames import INSTANT, TEXT, OwnsFrames
from pipewhy.lineage.ids import text_series
from pipewhy.workspace import Workspace

#: Called with the number of tables that are done, their total and the name of the next.
Progress: TypeAlias = Callable[[int, int, str], None]


@dataclass(frozen=True, eq=False)
class Captured(OwnsFrames):
    """`tables` has `READING_COLUMNS`, the `artifact`, whether it is `bound` and what it `fits`."""

    checkpoint: str
    parent: str | None
    at: datetime
    tables: pl.DataFrame
    #: Artifacts that should have a table, and that no table was bound to.
    not_found: tuple[str, ...]
    warnings: tuple[str, ...]

    @property
    def read(self) -> int:
        return int((self.tables["status"] == "read").sum())

    @property
    def failed(self) -> int:
        return int((self.tables["status"] == "failed").sum())


def capture(
    workspace: Workspace,
    tables: str | os.PathLike[str],
    *,
    lineage: Iterable[str | os.PathLike[str]] = (),
    checkpoint_id: str | None = None,
    parent: str | None = None,
    at: datetime | None = None,
    retain: Iterable[str] = (),
    config: Config | None = None,
    literal: bool = False,
    progress: Progress | None = None,
) -> Captured:
    """Record the tables as they are now. Without `lineage` the parent's is kept.

    Every observation gets the time `at`, by default now, which is in UTC if it has no zone. The
    rows of tables that fit a pattern in `retain` or in the config are kept. `config` defaults to
    the workspace's own.
    """
    if checkpoint_id is not None and (not checkpoint_id or checkpoint_id != checkpoint_id.strip()):
        raise PipewhyError(
            "invalid_checkpoint", "A checkpoint's id cannot be empty, or start or end with a space."
        )
    workspace.check_capture(checkpoint_id, parent)
    warnings: list[str] = []
    declared = _declarations(list(lineage), warnings)
    config = config or config_for(workspace.folder)
    patterns = [*text_series(retain), *config.retain]
    with open_tables(os.fspath(tables), warnings) as found:
        names = pl.DataFrame([{"table": t.name, "full_name": t.full_name or t.name} for t in found])
        expected, rules = _rules(workspace, parent, declared, config, names, literal)
        warnings += [problem.message for problem in rules.problems]
        planned = plans(expected, rules, patterns, workspace.retained, warnings)
        readings = []
        for done, table in enumerate(found):
            if progress:
                progress(done, len(found), table.name)
            readings.append(observe(table, planned[table.name], warnings))
    binding = _Binding(
        pl.DataFrame(readings, schema={**READING_COLUMNS, "profile": pl.Binary()}),
        lists_all=not is_one_table(tables),
        literal=literal,
    )
    checkpoint_id, parent, at = workspace.commit(
        binding.observations, declared, at and instant(at), checkpoint_id, parent
    )
    if parent and (warning := _time_warning(workspace, parent, at)):
        warnings.append(warning)
    warnings += binding.warnings()
    return Captured(
        checkpoint_id,
        parent,
        at,
        binding.tables.drop("profile"),
        binding.not_found,
        tuple(warnings),
    )


def _declarations(
    paths: Sequence[str | os.PathLike[str]], warnings: list[str]
) -> Sequence[Declaration]:
    exports = read_exports(paths)
    if paths and not exports.declarations:
        names = listed([os.fspath(path) for path in paths])
        raise PipewhyError("no_lineage", f"There are no edges or artifacts in {names}.")
    warnings += exports.warnings
    return exports.declarations


def _rules(
    workspace: Workspace,
    parent: str | None,
    declared: Sequence[Declaration],
    config: Config,
    tables: pl.DataFrame,
    literal: bool,
) -> tuple[pl.DataFrame, Rules]:
    """Each `table` with the `artifact` that it is expected to be, and the settings for those."""
    if not declared and workspace.exists():
        declared = workspace.declarations_at(parent)
    lineage = Lineage(declared, literal)
    binding = lineage.bind(tables["full_name"]).with_columns(tables["table"])
    unbound = binding.filter(pl.col("artifact").is_null())["table"]
    named = binding.select("table", artifact=pl.coalesce("artifact", "table"))
    return named, Rules(lineage, config, unbound)


def _time_warning(workspace: Workspace, parent: str, at: datetime) -> str | None:
    then = workspace.checkpoints().filter(checkpoint_id=parent)["created_at"][0]
    if then is None or then < at:
        return None
    return (
        f"Its time is not after that of its parent {parent!r} ({then.astimezone(UTC):%F %T} UTC), "
        "so what changed in this step has no window."
    )


class _Binding:
    def __init__(self, readings: pl.DataFrame, *, lists_all: bool, literal: bool) -> None:
        self._lists_all, self._literal = lists_all, literal
        self.tables = readings
        self.not_found: tuple[str, ...] = ()

    def observations(
        self, checkpoint_id: str, at: datetime, declarations: Sequence[Declaration]
    ) -> pl.DataFrame:
        lineage = Lineage(declarations, self._literal)
        self.tables = self.tables.hstack(lineage.bind(self.tables["full_name"]).drop("table"))
        self.tables = self.tables.with_columns(
            bound=pl.col("artifact").is_not_null(), artifact=pl.coalesce("artifact", "table")
        )
        unread = ~pl.col("id").is_in(self.tables["artifact"].implode())
        self.not_found = tuple(lineage.artifacts.filter("has_table", unread)["id"])
        return self.tables.drop("fits").with_columns(
            checkpoint=pl.lit(checkpoint_id, TEXT),
            observed_at=pl.lit(at, INSTANT),
            clock=pl.lit("utc"),
            lists_all=pl.lit(self._lists_all),
            evidence_id=pl.lit(f"capture:{checkpoint_id}", TEXT),
        )

    def warnings(self) -> list[str]:
        doubtful = self.tables.filter(~pl.col("bound"), pl.col("fits").list.len() > 0)
        return [
            f"The table {table!r} fits {listed(fits)}"
            f"{'' if len(fits) > 1 else ', as another table does'}, so it was bound to none."
            for table, fits in doubtful["table", "fits"].iter_rows()
        ]
