"""Plain edges, artifacts and observations, which any tool can write."""

from collections.abc import Sequence
from dataclasses import replace

import polars as pl

from pipewhy.errors import first_line
from pipewhy.exports.files import LOCATION, ExportError
from pipewhy.exports.sheets import COLUMN_EDGE, KINDS, Sheet
from pipewhy.exports.times import TimeError, instant, parse_times
from pipewhy.graph.declaration import COLUMN_ROLES, DASHBOARD_KINDS, Declaration
from pipewhy.lineage import LineageContext, LineageGraphError
from pipewhy.lineage.frames import INSTANT, TEXT, conform
from pipewhy.lineage.observations import READ_STATUSES
from pipewhy.source import EXPORTED_OBSERVATION_COLUMNS

_SHEET = "pipewhy:sheet"


def declaration(edges: Sequence[Sheet], artifacts: Sequence[Sheet]) -> Declaration:
    """Without a list of artifacts, the edges' ends are all there is and coverage is unknown."""
    sheets = [*edges, *artifacts]
    edge_rows = _stacked([_as_text(sheet, "source", "target") for sheet in edges], "edges")
    edge_rows, facts = _apart_from_columns(edge_rows, edges)
    edge_rows = edge_rows.with_columns(pl.col("relation").str.strip_chars().str.to_lowercase())
    if artifacts:
        artifact_rows = _stacked([_as_text(sheet, "id") for sheet in artifacts], "artifacts")
        repeated = artifact_rows.filter(~pl.col("id").is_first_distinct()).sort("id")
        if repeated.height:
            cause = f"the artifact {repeated['id'][0]!r} is listed more than once"
            raise _error_at(repeated, 0, artifacts, "duplicate_id", cause)
        kind = pl.col("kind").str.to_lowercase()
        artifact_rows = artifact_rows.with_columns(has_table=~kind.is_in(DASHBOARD_KINDS))
    else:
        ends = pl.concat([edge_rows["source"], edge_rows["target"]])
        artifact_rows = ends.unique().to_frame("id")
    origin = "plain:" + ", ".join(sorted(str(sheet.path.resolve()) for sheet in edges or sheets))
    context = LineageContext(coverage="complete" if edges and artifacts else "unknown")
    try:
        return Declaration.of(origin, context, artifact_rows, edge_rows, facts)
    except LineageGraphError as error:
        cause = f"the edge {error.cause}"
        raise _error_at(edge_rows, error.position or 0, edges, error.code, cause) from None


def _apart_from_columns(
    rows: pl.DataFrame, sheets: Sequence[Sheet]
) -> tuple[pl.DataFrame, dict[str, pl.DataFrame]]:
    """The column edges between two tables add one edge, if no other row does."""
    if not {"source_column", "target_column"} & set(rows.columns):
        return rows, {}
    rows = conform(rows, dict.fromkeys(COLUMN_EDGE, TEXT), required=(), what="edges")
    source, target = pl.col("source_column"), pl.col("target_column")
    said = pl.col("role").str.strip_chars().str.to_lowercase()
    usual = pl.when(target.is_null()).then(pl.lit("indirect")).otherwise(pl.lit("direct"))
    role = pl.when(source == "*").then(pl.lit("unknown")).otherwise(pl.coalesce(said, usual))
    columns = rows.filter(source.is_not_null() | target.is_not_null())
    for offends, cause in (
        (source.is_null(), "it has a target_column and no source_column"),
        (~said.is_in(COLUMN_ROLES), "its role is not direct, indirect or unknown"),
    ):
        if (offending := columns.filter(offends)).height:
            raise _error_at(offending, 0, sheets, "invalid_column_edge", cause)
    pair, plain = ["source", "target"], rows.filter(source.is_null())
    added = columns.unique(pair, keep="first", maintain_order=True).join(plain, on=pair, how="anti")
    fact = columns.select(
        id="target",
        column=target,
        source="source",
        source_column=source,
        role=role,
        note="expression",
    )
    return pl.concat([plain, added]), {
        "column_edges": fact.unique().sort(pl.all())
    } if fact.height else {}


def observations(sheets: Sequence[Sheet]) -> pl.DataFrame:
    """Sorted by checkpoint and artifact. Equal rows count once, and unequal ones are an error."""
    columns = list(EXPORTED_OBSERVATION_COLUMNS)
    if not sheets:
        return pl.DataFrame(schema=EXPORTED_OBSERVATION_COLUMNS)
    rows = _stacked([_observations(sheet) for sheet in sheets], "observations")
    rows = rows.unique(columns, keep="first", maintain_order=True)
    rows = rows.sort("checkpoint", "artifact", maintain_order=True)
    conflicts = rows.filter(~pl.struct("checkpoint", "artifact").is_first_distinct())
    if conflicts.height:
        checkpoint, artifact = conflicts["checkpoint", "artifact"].row(0)
        cause = f"{artifact!r} has another, different observation at {checkpoint!r}"
        raise _error_at(conflicts, 0, sheets, "duplicate_observation", cause)
    return rows[columns]


def with_times(sheet: Sheet, column: str) -> Sheet:
    """The text column as instants, and `zoned` for whether each had a zone."""
    texts = sheet.rows[column]
    try:
        times = parse_times(texts.drop_nulls().unique())
    except TimeError as error:
        cause = error.message[0].lower() + error.message[1:]
        place = f"{sheet.unit} {sheet.rows.filter(texts == error.text)[LOCATION][0]}"
        raise ExportError(error.code, sheet.path, cause, place) from None
    known = pl.DataFrame(
        [(text, instant(time), time.tzinfo is not None) for text, time in times.items()],
        schema={column: pl.String, "instant": INSTANT, "zoned": pl.Boolean},
        orient="row",
    )
    found = texts.to_frame().join(known, on=column, how="left", maintain_order="left")
    return replace(
        sheet, rows=sheet.rows.with_columns(found["instant"].alias(column), found["zoned"])
    )


def _observations(sheet: Sheet) -> Sheet:
    sheet = with_times(_as_text(sheet, "checkpoint", "artifact"), "observed_at")
    status, clock = pl.col("status"), pl.col("clock")
    implied = pl.when(pl.col("fingerprint").is_null()).then(pl.lit("not_read"))
    spelled = status.str.strip_chars().str.to_lowercase().str.replace_all(r"[ -]", "_")
    folded_clock = clock.str.to_lowercase()
    rows = sheet.rows.with_columns(
        status=pl.coalesce(spelled, implied, pl.lit("read")),
        clock=pl.when((folded_clock == "utc") | (clock.is_null() & pl.col("zoned")))
        .then(pl.lit("utc"))
        .when(folded_clock != "unknown")
        .then(clock),
    )
    sheet = replace(sheet, rows=rows)
    sheet.refuse(
        ~status.is_in(READ_STATUSES),
        "invalid_observation",
        "the status {status!r} is not read, absent, failed or not_read",
    )
    sheet.refuse(
        (status == "read") & pl.col("fingerprint").is_null(),
        "invalid_observation",
        "{artifact!r} was read but has no fingerprint",
    )
    return sheet


def _as_text(sheet: Sheet, *needed: str) -> Sheet:
    """The kind's columns as text with blanks as nulls, without the rows that are all blank."""
    names = [name for group in KINDS[sheet.kind] for name in group]
    names = [name for name in names if name not in COLUMN_EDGE or name in sheet.rows.columns]
    columns = []
    for name in names:
        try:
            text = sheet.rows.get_column(name, default=None)
            text = pl.lit(None, pl.String) if text is None else pl.lit(text.cast(pl.String))
        except pl.exceptions.PolarsError as error:
            cause = f"the column {name!r} is not text ({first_line(error)})"
            raise ExportError("wrong_type", sheet.path, cause) from None
        columns.append(pl.when(text.str.strip_chars() != "").then(text).alias(name))
    rows = sheet.rows.select(LOCATION).with_columns(columns)
    sheet = replace(sheet, rows=rows.filter(pl.any_horizontal(pl.col(names).is_not_null())))
    for name in needed:
        code = "null_endpoint" if sheet.kind == "edges" else "missing_value"
        sheet.refuse(pl.col(name).is_null(), code, f"the {name} is empty")
    return sheet


def _stacked(sheets: Sequence[Sheet], kind: str) -> pl.DataFrame:
    if not sheets:
        return pl.DataFrame(schema=dict.fromkeys(sum(KINDS[kind], ()), pl.String))
    return pl.concat(
        [
            sheet.rows.with_columns(pl.col(LOCATION).cast(pl.Int64), pl.lit(number).alias(_SHEET))
            for number, sheet in enumerate(sheets)
        ],
        how="diagonal",
    )


def _error_at(
    stacked: pl.DataFrame, position: int, sheets: Sequence[Sheet], code: str, cause: str
) -> ExportError:
    sheet = sheets[stacked[_SHEET][position]]
    return ExportError(code, sheet.path, cause, f"{sheet.unit} {stacked[LOCATION][position]}")
