"""A plain export, whatever its file format, as one table that knows where each row stood."""

import json
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import polars as pl

from pipewhy.errors import first_line, listed
from pipewhy.exports.delimited import DelimitedFile
from pipewhy.exports.files import LOCATION, Document, ExportError, SpelledNumber

#: What an edge has if it is one between two columns.
COLUMN_EDGE = ("source_column", "target_column", "role", "expression")
#: The columns that tell each kind of plain export, most telling first, and its optional ones.
KINDS = {
    "edges": (("source", "target"), ("relation", "evidence_id", "transform_id", *COLUMN_EDGE)),
    "observations": (
        ("checkpoint", "artifact", "fingerprint"),
        ("status", "scheme", "observed_at", "clock", "evidence_id"),
    ),
    "checkpoints": (("checkpoint_id",), ("created_at", "metadata", "parent_checkpoint_id")),
    "artifacts": (("id",), ("kind", "container", "owner", "description")),
}
MOST_ROWS = 50_000_000

_KNOWN = {
    re.sub("_", "", name): name for groups in KINDS.values() for group in groups for name in group
} | {"metadataparentcheckpointid": "parent_checkpoint_id", "artifactid": "artifact"}


@dataclass(frozen=True, eq=False)
class Sheet:
    """`rows` has the file's columns, known ones under their usual names, and `LOCATION`."""

    path: Path
    kind: str
    unit: str
    rows: pl.DataFrame

    def refuse(self, where: pl.Expr, code: str, cause: str) -> None:
        """Raise for the first row that offends. `cause` may name its cells, as in `{id!r}`."""
        offending = self.rows.filter(where)
        if offending.height:
            row = offending.row(0, named=True)
            raise ExportError(
                code, self.path, cause.format_map(row), f"{self.unit} {row[LOCATION]}"
            )


def usual_name(header: str) -> str:
    """`Observed At` and `observedAt` are `observed_at`. An unknown name stays as it is."""
    return _KNOWN.get(re.sub(r"[\s_.\-\ufeff#]", "", header).lower(), header)


def usual_names(headers: Iterable[str]) -> list[str]:
    names = [usual_name(header) for header in headers]
    if "artifact" in names and "checkpoint" not in names:
        return ["checkpoint" if name == "checkpoint_id" else name for name in names]
    return names


def kind_of(names: Sequence[str], expected: str | None) -> str | None:
    """The kind that the file's name promises if it has those columns, else any that it has."""
    kinds = [kind for kind, (required, _) in KINDS.items() if set(required) <= set(names)]
    if expected in kinds:
        return expected
    # Half of an edge list or of an observation file is a damaged one, not a list of artifacts.
    telling = {"source", "target", "artifact", "fingerprint"}.intersection(names)
    if kinds and kinds[0] == "artifacts" and (telling or expected):
        return None
    return kinds[0] if kinds else None


def unknown_columns(path: Path, names: Sequence[str], expected: str | None) -> ExportError:
    found = f"its columns are {listed(names, 6)}" if names else "it is empty"
    closest = expected or max(KINDS, key=lambda kind: len(set(KINDS[kind][0]) & set(names)))
    missing = [name for name in KINDS[closest][0] if name not in names]
    if expected or len(missing) < len(KINDS[closest][0]):
        cause = f"{closest} need the column {listed(missing)}, and {found}"
        return ExportError("missing_column", path, cause)
    cause = (
        "this is not a dbt manifest, OpenLineage events or a plain export "
        f"(such as edges, with a source and a target): {found}"
    )
    return ExportError("unknown_format", path, cause)


def from_parquet(path: Path, data: bytes, expected: str | None) -> Sheet:
    try:
        _refuse_too_many_rows(path, pl.scan_parquet(data).select(pl.len()).collect().item())
        rows = pl.read_parquet(data)
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError) as error:
        raise ExportError("invalid_parquet", path, first_line(error)) from None
    names = usual_names(rows.columns)
    if (kind := kind_of(names, expected)) is None:
        raise unknown_columns(path, names, expected)
    columns = [column.alias(names[n]) for n, column in enumerate(rows) if n in _kept(path, names)]
    return Sheet(path, kind, "row", pl.DataFrame(columns).with_row_index(LOCATION, 1))


def from_documents(documents: Sequence[Document], kind: str) -> Sheet:
    """Only the kind's own columns are taken, each as the text that the file holds."""
    wanted = [name for group in KINDS[kind] for name in group]
    columns: dict[str, list[str | None]] = {name: [] for name in wanted}
    layouts: dict[tuple[str, ...], dict[str, str]] = {}
    for document in documents:
        if not isinstance(document.value, dict):
            raise document.error("invalid_export", "this is not a JSON object")
        keys = tuple(document.value)
        if keys not in layouts:
            layouts[keys] = dict(zip(usual_names(keys), keys, strict=True))
        for name, cells in columns.items():
            cell = document.value.get(layouts[keys].get(name))
            if isinstance(cell, dict | list) and name in KINDS[kind][0]:
                raise document.error("invalid_export", f"the {name} is not text")
            cells.append(json_text(cell))
    rows = pl.DataFrame(columns, schema=dict.fromkeys(wanted, pl.String))
    places = pl.Series(LOCATION, [document.number for document in documents])
    return Sheet(documents[0].path, kind, documents[0].unit, rows.with_columns(places))


def json_text(value: Any) -> str | None:
    if isinstance(value, str | None):
        return value
    return value.text if isinstance(value, SpelledNumber) else json.dumps(value, ensure_ascii=False)


def from_delimited(path: Path, text: str, expected: str | None) -> Sheet:
    """The header is the first row that has an export's columns."""
    text = text.replace("\r\n", "\n").replace("\r", "\n")
    _refuse_too_many_rows(path, text.count("\n"))
    file = DelimitedFile(path, text.encode(), lambda row: kind_of(usual_names(row), expected))
    names = usual_names(file.header.names)
    if (kind := kind_of(names, expected)) is None:
        raise unknown_columns(path, [name for name in names if name], expected)
    rows = file.numbered_rows().with_columns(pl.exclude(LOCATION).str.strip_chars())
    cells = [pl.col(f"c{n}").fill_null("") for n in range(len(names))]
    # Files that were joined end to end repeat their header.
    is_header = pl.all_horizontal(map(pl.Expr.eq, cells, file.header.names))
    rows = rows.filter(~is_header, pl.any_horizontal(cell != "" for cell in cells))
    columns = [pl.col(f"c{n}").alias(names[n]) for n in _kept(path, names)]
    return Sheet(path, kind, "line", rows.select(LOCATION, *columns))


def _refuse_too_many_rows(path: Path, rows: int) -> None:
    if rows > MOST_ROWS:
        cause = f"it has over {MOST_ROWS:,} rows, the most that one export may"
        raise ExportError("too_large", path, cause)


def _kept(path: Path, names: Sequence[str]) -> list[int]:
    """The positions of the columns to keep. A known one must not occur twice."""
    for name in sorted(set(_KNOWN.values())):
        if names.count(name) > 1:
            raise ExportError("duplicate_column", path, f"the column {name!r} occurs twice")
    return [n for n, name in enumerate(names) if name and names.index(name) == n]
