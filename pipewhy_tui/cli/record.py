"""The commands that add to the workspace."""

import click

from pipewhy_tui.cli.options import Common, example, writes
from pipewhy_tui.cli.output import progress_bar, warn


@click.command(epilog=example("capture warehouse.duckdb --lineage target/manifest.json"))
@click.argument("tables")
@click.option(
    "--lineage",
    metavar="PATH",
    multiple=True,
    help="Exports that declare the graph. Repeatable. Default: the parent's lineage.",
)
@click.option("--id", "checkpoint_id", metavar="ID", help="Default: made from its time.")
@click.option("--parent", metavar="ID", help="Default: the last capture.")
@click.option("--at", metavar="TIME", help="In UTC unless it has a zone. Default: now.")
@click.option(
    "--retain",
    metavar="GLOB",
    multiple=True,
    help="Keep the rows of tables that fit, for checks and row diffs. Repeatable.",
)
@writes
def capture(
    common: Common,
    tables: str,
    lineage: tuple[str, ...],
    checkpoint_id: str | None,
    parent: str | None,
    at: str | None,
    retain: tuple[str, ...],
) -> None:
    """Record a checkpoint: a fingerprint of each table, and the lineage.

    TABLES is a folder of Parquet, CSV or JSON Lines tables, a DuckDB file or a SQLite file. It is
    only read. Capture when the pipeline is at rest.
    """
    from pipewhy import capture as library
    from pipewhy.exports import config_for
    from pipewhy.exports.times import parse_time
    from pipewhy_tui.cli import as_json
    from pipewhy_tui.cli.text import answers as as_text

    workspace = common.workspace()
    with progress_bar("Capturing") as progress:
        captured = library.capture(
            workspace,
            tables,
            lineage=lineage,
            checkpoint_id=checkpoint_id,
            parent=parent,
            at=None if at is None else parse_time(at),
            retain=retain,
            literal=common.literal,
            config=config_for(workspace.folder, common.config_file),
            progress=progress,
        )
    failures = captured.tables.filter(status="failed")["table", "reason"].iter_rows()
    warn([*captured.warnings, *(f"{table} was not read: {reason}." for table, reason in failures)])
    common.answer(as_json.capture, as_text.capture, captured)


@click.command("import", epilog=example("import target/", "import edges.csv observations.csv"))
@click.argument("paths", metavar="PATH...", nargs=-1, required=True)
@writes
def import_(common: Common, paths: tuple[str, ...]) -> None:
    """Add exports to the workspace. Twice is the same as once."""
    from pipewhy.exports import read_exports
    from pipewhy_tui.cli import as_json
    from pipewhy_tui.cli.text import answers as as_text

    exports = read_exports(paths)
    warn(exports.warnings)
    common.answer(as_json.imported, as_text.imported, common.workspace().add(exports))


COMMANDS = (capture, import_)
