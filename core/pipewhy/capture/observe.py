"""Reads one table, once, into what is kept about it."""

import re
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from tempfile import TemporaryFile
from typing import Any

import polars as pl

from pipewhy.capture.delimited import TOO_MANY_CELLS
from pipewhy.capture.table import Rows, Table
from pipewhy.content import TEXT_SCHEME
from pipewhy.content.mixed import type_name
from pipewhy.content.profiling import Profiler
from pipewhy.declared.names import fits, spelled
from pipewhy.errors import PipewhyError, first_line, without_credentials
from pipewhy.lineage.frames import TEXT, Columns
from pipewhy.workspace.retained import Retained

#: What a capture knows of a table before it is bound to an artifact.
READING_COLUMNS: Columns = {
    "table": TEXT,
    # The name to bind it by, with its schema where the engine knows that.
    "full_name": TEXT,
    "status": TEXT,
    "fingerprint": TEXT,
    "scheme": TEXT,
    "rows": pl.Int64(),
    "columns": pl.List(pl.Struct({"name": TEXT, "type": TEXT})),
    "reason": TEXT,
    # The name of its retained rows.
    "retained": TEXT,
}


@dataclass(frozen=True)
class Plan:
    """What to keep of one table, beyond its fingerprint."""

    keys: Sequence[Sequence[str]] = ()
    #: Patterns for the columns whose values its profile must not hold.
    private: Sequence[str] = ()
    retained: Retained | None = None


def observe(table: Table, plan: Plan, warnings: list[str]) -> dict[str, Any]:
    """A row of `READING_COLUMNS`, and its `profile`. Whatever goes wrong is its `reason`."""
    named = {"table": table.name, "full_name": table.full_name or table.name}
    try:
        rows = table.read()
        reading = named | _read(rows, plan, table.scheme) | {"scheme": table.scheme}
        warnings += [f"In {table.name}, {note}." for note in rows.notes]
        return reading
    except (Exception, pl.exceptions.PanicException) as error:
        # A full disk is no fault of the table's, and ends the capture.
        if isinstance(error, PipewhyError) and error.code == "workspace_error":
            raise
        return named | {"status": "failed", "reason": _reason(error)}


def _read(rows: Rows, plan: Plan, scheme: str) -> dict[str, Any]:
    names = rows.schema.names()
    private = [name for name in names if any(fits(name, pattern) for pattern in plan.private)]
    keys = [spelled(key, names) for key in plan.keys]
    with ExitStack() as opened:
        profiler = Profiler(
            rows.schema,
            keys,
            private,
            typed=scheme != TEXT_SCHEME,
            scratch=lambda: opened.enter_context(TemporaryFile()),
        )
        draft = opened.enter_context(plan.retained.draft(rows.schema)) if plan.retained else None
        for batch in rows.batches:
            profiler.update(batch)
            if draft:
                draft.update(batch)
        fingerprint = profiler.fingerprint.hexdigest()
        return {
            "status": "read",
            "fingerprint": fingerprint,
            "rows": profiler.fingerprint.rows,
            "columns": [{"name": name, "type": type_name(t)} for name, t in rows.schema.items()],
            "retained": draft.keep(fingerprint) if draft else None,
            "profile": profiler.profile().encode(),
        }


def _reason(error: BaseException) -> str:
    text = first_line(error)
    if isinstance(error, UnicodeError) or re.search(r"(?i)utf-?8", text):
        return "it holds text that is not UTF-8"
    if re.search("more fields than defined|not specified in schema", text):
        return TOO_MANY_CELLS
    if re.search(r"^could not parse|expected \d+ rows, actual", text):
        return "a quote is unclosed or misplaced"
    if "must end with PAR1" in text or "at least 12 bytes" in text:
        return "the Parquet file is cut short, or is not Parquet"
    return without_credentials(text)
