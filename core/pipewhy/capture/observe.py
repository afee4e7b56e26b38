"""Reads one table, once, into what is kept about it."""

import re
from typing import Any

import polars as pl

from pipewhy.capture.delimited import TOO_MANY_CELLS
from pipewhy.capture.table import Table
from pipewhy.content import Fingerprinter
from pipewhy.content.mixed import type_name
from pipewhy.errors import first_line, without_credentials
from pipewhy.lineage.frames import TEXT, Columns

#: What a capture knows of a table before it is bound to an artifact.
READING_COLUMNS: Columns = {
    "table": TEXT,
    "status": TEXT,
    "fingerprint": TEXT,
    "scheme": TEXT,
    "rows": pl.Int64(),
    "columns": pl.List(pl.Struct({"name": TEXT, "type": TEXT})),
    "reason": TEXT,
}


def observe(table: Table) -> dict[str, Any]:
    """A row of `READING_COLUMNS`. Whatever goes wrong with the table is its `reason`."""
    try:
        rows = table.read()
        state = Fingerprinter(rows.schema.names())
        for batch in rows.batches:
            state.update(batch)
    except (Exception, pl.exceptions.PanicException) as error:
        return {"table": table.name, "status": "failed", "reason": _reason(error)}
    return {
        "table": table.name,
        "status": "read",
        "fingerprint": state.hexdigest(),
        "scheme": table.scheme,
        "rows": state.rows,
        "columns": [{"name": name, "type": type_name(t)} for name, t in rows.schema.items()],
    }


def _reason(error: BaseException) -> str:
    text = first_line(error)
    if isinstance(error, UnicodeError) or re.search(r"(?i)utf-?8", text):
        return "it holds text that is not UTF-8"
    if re.search("more fields than defined|not specified in schema", text):
        return TOO_MANY_CELLS
    if text.startswith("could not parse"):
        return "a quote is unclosed or misplaced"
    if "must end with PAR1" in text or "at least 12 bytes" in text:
        return "the Parquet file is cut short, or is not Parquet"
    return without_credentials(text)
