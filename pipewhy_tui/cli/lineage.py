"""The commands that show what is loaded: `info`, `path` and `reach`."""

from typing import TYPE_CHECKING

import click

from pipewhy_tui.cli import completion
from pipewhy_tui.cli.options import Common, example, reads

if TYPE_CHECKING:
    from pipewhy.results import Direction


@click.command(epilog=example("info --from target/"))
@reads
def info(common: Common) -> None:
    """Count the artifacts, edges and checkpoints."""
    from pipewhy_tui.cli import as_json
    from pipewhy_tui.text.info import info_output

    common.answer(as_json.info, info_output, common.investigation().info())


@click.command(epilog=example("path", "path step-900 --from checkpoints.jsonl"))
@click.argument("leaf", required=False, shell_complete=completion.checkpoints)
@reads
def path(common: Common, leaf: str | None) -> None:
    """List the checkpoints up to LEAF, by default the newest."""
    from pipewhy_tui.cli import as_json
    from pipewhy_tui.text.checkpoints import path_output

    investigation = common.investigation()
    common.answer(as_json.path, path_output, investigation, investigation.path(leaf))


@click.command(
    epilog=example("reach raw.payments", "reach kpi_daily --reverse --column revenue_usd")
)
@click.argument("artifact", shell_complete=completion.artifacts)
@click.option("--reverse", is_flag=True, help="List its ancestors.")
@click.option(
    "--relation",
    "relations",
    type=click.Choice(["copy", "transform", "derived"], case_sensitive=False),
    multiple=True,
    help="Follow only edges of this kind. Repeatable.",
)
@click.option("--include-self", is_flag=True, help="List ARTIFACT too.")
@click.option("--column", metavar="NAME", help="Follow only this column of ARTIFACT.")
@reads
def reach(
    common: Common,
    artifact: str,
    reverse: bool,
    relations: tuple[str, ...],
    include_self: bool,
    column: str | None,
) -> None:
    """Show what is downstream of an artifact.

    ARTIFACT is an id, or a table name or short name that matches one artifact.
    """
    from pipewhy_tui.cli import as_json
    from pipewhy_tui.text.columns import reach_column_output
    from pipewhy_tui.text.lineage_tree import reach_output

    investigation = common.investigation()
    direction: Direction = "reverse" if reverse else "forward"
    if column is not None:
        if relations:
            raise click.UsageError("--relation cannot be used with --column.")
        columns = investigation.reach_column([artifact], column, direction=direction)
        return common.answer(
            as_json.reach_column, reach_column_output, investigation, columns, include_self
        )
    found = investigation.reach(
        artifact,
        direction=direction,
        relations=relations or None,
        include_self=include_self,
    )
    return common.answer(as_json.reach, reach_output, investigation, found, relations or None)


COMMANDS = (info, path, reach)
