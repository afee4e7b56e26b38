"""The commands that only read."""

from dataclasses import replace
from typing import TYPE_CHECKING

import click

from pipewhy_tui.cli import completion
from pipewhy_tui.cli.options import Common, after, before, example, reads

if TYPE_CHECKING:
    from pipewhy.lineage.index import Direction


@click.command(epilog=example("info --from target/"))
@reads
def info(common: Common) -> None:
    """What is loaded."""
    from pipewhy_tui.cli import as_json
    from pipewhy_tui.cli.text import answers as as_text

    common.answer(as_json.info, as_text.info, common.investigation().info())


@click.command(epilog=example("path", "path step-900 --from checkpoints.jsonl"))
@click.argument("leaf", required=False, shell_complete=completion.checkpoints)
@reads
def path(common: Common, leaf: str | None) -> None:
    """The checkpoints from the root to LEAF, by default the newest."""
    from pipewhy_tui.cli import as_json
    from pipewhy_tui.cli.text import answers as as_text

    investigation = common.investigation()
    common.answer(as_json.path, as_text.path, investigation, investigation.path(leaf))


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
    help="Walk only such edges. Repeatable.",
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
    """What is declared downstream of an artifact.

    ARTIFACT is an id, or a table name or short name that fits one artifact.
    """
    from pipewhy_tui.cli import as_json
    from pipewhy_tui.cli.text import answers as as_text

    investigation = common.investigation()
    direction: Direction = "reverse" if reverse else "forward"
    if column is not None:
        if relations:
            raise click.UsageError("A column edge has a role, and no --relation.")
        columns = investigation.reach_column([artifact], column, direction=direction)
        return common.answer(
            as_json.reach_column, as_text.reach_column, investigation, columns, include_self
        )
    found = investigation.reach(
        artifact,
        direction=direction,
        relations=relations or None,
        include_self=include_self,
    )
    return common.answer(as_json.reach, as_text.reach, investigation, found, relations or None)


@click.command(epilog=example("diff", "diff --before day-01 --after day-08"))
@before
@after
@reads
def diff(common: Common, before: str | None, after: str | None) -> None:
    """What changed, and what cannot be known."""
    from pipewhy_tui.cli import as_json
    from pipewhy_tui.cli.text import answers as as_text

    common.answer(as_json.diff, as_text.diff, common.investigation().compare(before, after))


@click.command(epilog=example("rank --before day-01"))
@before
@after
@reads
def rank(common: Common, before: str | None, after: str | None) -> None:
    """What changed first, as far as the checkpoints can tell."""
    from pipewhy_tui.cli import as_json
    from pipewhy_tui.cli.text import answers as as_text

    common.answer(as_json.rank, as_text.rank, common.investigation().compare(before, after))


@click.command(
    epilog=example("impact raw.payments raw.orders", "impact raw.payments --column amount_cents")
)
@click.argument(
    "artifacts", metavar="ARTIFACT...", nargs=-1, required=True, shell_complete=completion.artifacts
)
@click.option("--column", metavar="NAME", help="Only what this column of theirs feeds.")
@before
@after
@reads
def impact(
    common: Common,
    artifacts: tuple[str, ...],
    column: str | None,
    before: str | None,
    after: str | None,
) -> None:
    """What is exposed to some artifacts, and whether it changed."""
    from pipewhy.compare.column_changes import with_column_use
    from pipewhy_tui.cli import as_json
    from pipewhy_tui.cli.text import answers as as_text

    investigation = common.investigation()
    comparison = investigation.compare_if_possible(before, after)
    lineage = comparison.lineage if comparison else investigation.lineage()
    found = investigation.impact(artifacts, comparison)
    if column is not None:
        reach = investigation.reach_column(artifacts, column, comparison=comparison)
        found = replace(found, exposed=with_column_use(found.exposed, reach))
    common.answer(as_json.impact, as_text.impact, found, lineage, comparison)


COMMANDS = (info, path, reach, diff, rank, impact)
