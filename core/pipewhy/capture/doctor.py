"""Checks a connection, its privileges and its engine's hashing, without scanning any table."""

import platform
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from importlib import metadata
from typing import Any, Literal, NamedTuple

from pipewhy import __version__
from pipewhy.capture.dbt_project import DbtProject
from pipewhy.capture.engines import conformance
from pipewhy.capture.engines.engine import Engine
from pipewhy.capture.engines.registry import EngineKind, engine_named
from pipewhy.capture.observe import reason_of
from pipewhy.capture.sources import as_source, open_tables
from pipewhy.capture.table import EngineTable, Limits, Opened, Plan, Table
from pipewhy.capture.table_selection import TableSelection
from pipewhy.errors import PipewhyError, listed
from pipewhy.exports import read_exports
from pipewhy.graph import Config, PipelineGraph

#: Each takes a query, and a warehouse can have thousands.
_MOST_TABLES = 200


class Check(NamedTuple):
    name: str
    #: A `note` is no fault.
    status: Literal["pass", "fail", "note"]
    detail: str = ""


@dataclass(frozen=True)
class Checkup:
    #: Of pipewhy, Python, the system, the driver and the engine.
    versions: dict[str, str]
    checks: Sequence[Check]

    @property
    def is_healthy(self) -> bool:
        return all(each.status != "fail" for each in self.checks)


def examine(source: Any, timeout: float = 120) -> Checkup:
    """Check `source`, which is what a capture takes, and return its `versions` and `checks`.

    A connection that fails is a failed check. `timeout` limits each query, in seconds.
    """
    source = as_source(source)
    versions = {"pipewhy": __version__, "Python": platform.python_version()}
    versions["system"] = f"{platform.system()} {platform.machine()}"
    with ExitStack() as held:
        try:
            opened = held.enter_context(open_tables(source, Limits(timeout, jobs=1), []))
            tables = _wanted(source, opened)
        except PipewhyError as error:
            if error.code not in ("cannot_connect", "missing_extra", "no_tables"):
                raise
            failed = Check("connects and lists tables", "fail", error.message)
            return Checkup(versions, [failed, *_manifest_check(source)])
        checks = [Check("connects and lists tables", "pass", f"{len(tables):,} to capture")]
        checks += _manifest_check(source)
        if opened.engine is None:
            local = Check("engine", "note", "pipewhy reads the rows, and measures them itself")
            return Checkup(versions, [*checks, local])
        kind = engine_named(opened.engine.dialect.NAME)
        assert kind
        versions |= _versions(kind, opened.engine)
        checks += _access(opened.engine, [t for t in tables if isinstance(t, EngineTable)])
        checks += [
            Check(each.name, "fail" if each.problem else "pass", each.problem or "")
            for each in conformance.check(opened.engine)
        ]
    if kind.stand_in:
        checks.append(Check("not run against the real service", "note", f"only on {kind.stand_in}"))
    return Checkup(versions, checks)


def _manifest_check(source: Any) -> Iterator[Check]:
    if isinstance(source, DbtProject):
        name = f"the manifest is of the target {source.target_name()!r}"
        try:
            doubts = source.check()
            yield Check(name, "note" if doubts else "pass", " ".join(doubts))
        except PipewhyError as error:
            yield Check(name, "fail", error.message)


def _wanted(source: Any, opened: Opened) -> Sequence[Table | EngineTable]:
    paths = [source.manifest()] if isinstance(source, DbtProject) else []
    lineage = PipelineGraph(read_exports(paths).declarations)
    return TableSelection(opened, lineage, Config(), []).wanted


def _versions(kind: EngineKind, engine: Engine) -> dict[str, str]:
    found = {}
    with suppress(metadata.PackageNotFoundError):
        found[kind.distribution] = metadata.version(kind.distribution)
    # Not every service tells its version.
    with suppress(Exception), engine.reader() as reader:
        found[kind.title] = reader.version()
    return found


def _access(engine: Engine, tables: Sequence[EngineTable]) -> Iterator[Check]:
    tried, refused = list(tables[:_MOST_TABLES]), {}
    for table in tried:
        try:
            with engine.reader() as reader:
                reader.columns(table.relation())
                reader.fetch(f"/* pipewhy: check */ SELECT * FROM {table.relation()} AS t LIMIT 0")
        except Exception as error:
            refused[table.name] = reason_of(error)
    name = (
        f"may select from {'each table' if tried == tables else f'the first {len(tried)} tables'}"
    )
    if refused:
        yield Check(
            name, "fail", f"not from {listed(list(refused), 3)}: {next(iter(refused.values()))}"
        )
    else:
        yield Check(name, "pass")
    if readable := next((each for each in tried if each.name not in refused), None):
        try:
            has_estimate = readable.preview(Plan()).estimated_bytes is not None
            detail = "" if has_estimate else f"not for {readable.name!r}, so --max-bytes skips it"
        except Exception as error:
            detail = reason_of(error)
        yield Check("estimates a table's cost", "note" if detail else "pass", detail)
