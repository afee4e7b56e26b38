"""The commands that add to the workspace, and the one that checks what they would read."""

from datetime import UTC, datetime, timedelta
from typing import TYPE_CHECKING, Any

import click

from pipewhy.errors import listed
from pipewhy_tui.cli import completion
from pipewhy_tui.cli.options import (
    GATE_TRIPPED,
    PATH,
    Common,
    DbtOptions,
    example,
    names_dbt_project,
    size,
    span,
    writes,
)
from pipewhy_tui.cli.output import progress_bar, warn

if TYPE_CHECKING:
    from pipewhy.capture import Captured, Recorder


@click.command(
    epilog=example(
        "capture",
        "capture postgresql://reader@db/shop --lineage target/manifest.json",
        "capture lake/ --backfill 14",
    )
)
@click.argument("tables", required=False, type=PATH)
@click.option(
    "--lineage",
    metavar="PATH",
    type=PATH,
    multiple=True,
    help="Exports that declare the graph. Repeatable. Default: dbt's, else the parent's.",
)
@click.option("--id", "checkpoint_id", metavar="ID", help="Default: made from its time.")
@click.option(
    "--parent",
    metavar="ID",
    shell_complete=completion.checkpoints,
    help="Default: the last capture.",
)
@click.option("--at", metavar="TIME", help="Its time, in UTC unless it has a zone. Default: now.")
@click.option(
    "--retain",
    metavar="GLOB",
    multiple=True,
    help="Keep the rows of tables that fit, for checks and row diffs. Repeatable.",
)
@click.option(
    "--select",
    "-s",
    metavar="SELECTOR",
    multiple=True,
    help="Read only these, as in dbt: +orders, tag:daily, source:raw. Repeatable.",
)
@click.option(
    "--exclude", metavar="SELECTOR", multiple=True, help="Leave these out, as in dbt. Repeatable."
)
@names_dbt_project
@click.option(
    "--same-history",
    is_flag=True,
    help="Continue the workspace's history, though it is of another target or database.",
)
@click.option(
    "--as-of",
    metavar="TIME",
    multiple=True,
    help="Read tables that keep their past as they were then. Repeatable.",
)
@click.option(
    "--backfill",
    type=click.IntRange(1, 1000),
    metavar="N",
    help="Read them as they were at N earlier times, and then at --at or now.",
)
@click.option("--every", metavar="SPAN", default="1d", callback=span, help="Between those: 1d.")
@click.option(
    "--recent",
    metavar="SPAN",
    callback=span,
    help="In an engine or a lake, read only each table's latest days, such as 3d.",
)
@click.option("--full", is_flag=True, help="Read every row, even of a table that has not changed.")
@click.option(
    "--max-bytes",
    metavar="SIZE",
    callback=size,
    help="Scan at most this much by estimate, such as 50GB, and leave other tables unread.",
)
@click.option(
    "--max-time", metavar="SPAN", callback=span, help="Stop after this long, such as 20m."
)
@click.option("--timeout", type=float, metavar="SECONDS", help="For an engine's query: 1800.")
@click.option("--jobs", type=int, metavar="N", help="How many tables an engine reads at once: 2.")
@click.option(
    "--dry-run", is_flag=True, help="List the tables, the SQL and the cost, and read no row."
)
@click.option(
    "--fail-on-unread",
    is_flag=True,
    help="Exit with 1 if a table failed, was over budget or not found, or nothing was read.",
)
@writes
def capture(
    common: Common,
    tables: str | None,
    checkpoint_id: str | None,
    at: str | None,
    dbt: DbtOptions,
    as_of: tuple[str, ...],
    backfill: int | None,
    every: timedelta,
    dry_run: bool,
    fail_on_unread: bool,
    **options: Any,
) -> int:
    """Fingerprint each table, and record it with the lineage.

    In a dbt project it needs no arguments. Otherwise TABLES is a folder of Parquet, CSV, JSON
    Lines, Delta or Iceberg tables, a DuckDB or SQLite file, or the URL of a warehouse, such as
    postgresql://, snowflake:// or bigquery://. It is only read. Capture when the pipeline is at
    rest.
    """
    from pipewhy.capture import Recorder
    from pipewhy.exports import parse_time
    from pipewhy_tui.cli import as_json
    from pipewhy_tui.text.capture import capture_output, capture_warnings, dry_run_output

    time = None if at is None else parse_time(at)
    if (as_of and (at or backfill)) or ((as_of or backfill) and checkpoint_id):
        raise click.UsageError("--as-of gives the times itself, and past checkpoints take no --id.")
    if (as_of or backfill) and options["recent"]:
        raise click.UsageError("Past versions are read whole, so they cannot take --recent.")
    if dry_run and fail_on_unread:
        raise click.UsageError("--dry-run reads no table, so it cannot take --fail-on-unread.")
    last = time or datetime.now(UTC)
    past = [last - every * back for back in range(backfill + 1)] if backfill else []
    past += map(parse_time, as_of)
    source, workspace = _source(tables, dbt), common.workspace()
    with progress_bar("Capturing") as progress:
        recorder = Recorder(
            workspace,
            source,
            literal=common.literal,
            config=workspace.config(common.config_file),
            progress=progress,
            **{name: value for name, value in options.items() if value is not None},
        )
        if dry_run:
            common.answer(as_json.preview, dry_run_output, recorder.preview())
            return 0
        captured = recorder.backfill(past) if past else [recorder.record(checkpoint_id, time)]
    warn(capture_warnings(captured[-1]))
    common.answer(as_json.capture, capture_output, captured)
    if fail_on_unread and (reason := _unread_reason(common, captured[-1], recorder)):
        warn([f"--fail-on-unread: {reason}."])
        return GATE_TRIPPED
    return 0


def _source(tables: str | None, dbt: DbtOptions) -> Any:
    if tables and "://" in tables and dbt.are_given:
        raise click.UsageError(
            "--target, --profiles-dir, --project-dir and --vars are for dbt, and not for a URL."
        )
    if tables and dbt.project_dir:
        raise click.UsageError("--project-dir names the tables itself, so leave out TABLES.")
    return dbt.project(tables) if tables is None or dbt.are_given else tables


def _unread_reason(common: Common, captured: "Captured", recorder: "Recorder") -> str | None:
    missing = captured.not_found
    select, exclude = list(recorder.select), list(recorder.exclude)
    if missing and (select or exclude):
        undeclared = captured.tables.filter(bound=False)["artifact"]
        selected = common.open().select(select, captured.checkpoint, undeclared, exclude)
        missing = tuple(selected.intersection(missing))
    tables = captured.tables
    left = tables.filter((tables["status"] == "failed") | tables["is_over_budget"])["table"]
    if unread := sorted({*left, *missing}):
        return f"could not read {listed(unread)}"
    return None if captured.read else "no table was read"


@click.command(epilog=example("doctor", "doctor snowflake://reader@account/analytics"))
@click.argument("tables", required=False, type=PATH)
@names_dbt_project
@writes
def doctor(common: Common, tables: str | None, dbt: DbtOptions) -> int:
    """Check the connection, the privileges and the engine's hashing.

    It takes what `capture` takes, scans no table and shows no credential, so its output can go into
    a bug report. Exits with 1 if a check fails.
    """
    from pipewhy.capture import examine
    from pipewhy_tui.cli import as_json
    from pipewhy_tui.text.doctor import doctor_output

    found = examine(_source(tables, dbt))
    common.answer(as_json.checkup, doctor_output, found)
    return 0 if found.is_healthy else GATE_TRIPPED


@click.command("import", epilog=example("import target/", "import edges.csv observations.csv"))
@click.argument("paths", metavar="PATH...", type=PATH, nargs=-1, required=True)
@writes
def import_(common: Common, paths: tuple[str, ...]) -> None:
    """Add exports to the workspace. Twice is the same as once."""
    from pipewhy.exports import read_exports
    from pipewhy_tui.cli import as_json
    from pipewhy_tui.text.capture import import_output

    exports = read_exports(paths)
    warn(exports.warnings)
    common.answer(as_json.imported, import_output, common.workspace().add(exports))


COMMANDS = (capture, doctor, import_)
