"""The commands that compare checkpoints: `diff`, `rank`, `impact`, `check` and `rows`."""

import click

from pipewhy_tui.cli import completion
from pipewhy_tui.cli.options import GATE_TRIPPED, Common, after, before, example, reads


@click.command(epilog=example("diff", "diff --before day-01 --after day-08"))
@before
@after
@reads
def diff(common: Common, before: str | None, after: str | None) -> None:
    """List what changed, and what could not be compared."""
    from pipewhy_tui.cli import as_json
    from pipewhy_tui.text.divergence import diff_output

    common.answer(as_json.diff, diff_output, common.investigation().compare(before, after))


@click.command(epilog=example("rank --before day-01"))
@before
@after
@reads
def rank(common: Common, before: str | None, after: str | None) -> None:
    """Rank the changes by when they happened."""
    from pipewhy_tui.cli import as_json
    from pipewhy_tui.text.ranking import rank_output

    common.answer(as_json.rank, rank_output, common.investigation().compare(before, after))


@click.command(
    epilog=example("impact raw.payments raw.orders", "impact raw.payments --column amount_cents")
)
@click.argument(
    "artifacts", metavar="ARTIFACT...", nargs=-1, required=True, shell_complete=completion.artifacts
)
@click.option("--column", metavar="NAME", help="List only what depends on this column.")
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
    """List what is exposed downstream, and whether it changed."""
    from pipewhy_tui.cli import as_json
    from pipewhy_tui.text.impact import impact_output

    investigation = common.investigation()
    comparison = investigation.compare_if_possible(before, after)
    lineage = comparison.lineage if comparison else investigation.lineage()
    found = investigation.impact(artifacts, comparison, column=column)
    common.answer(as_json.impact, impact_output, found, lineage, comparison)


@click.command(epilog=example("check --fail-on-fail"))
@after
@click.option("--fail-on-fail", is_flag=True, help="Exit with 1 if any check fails.")
@reads
def check(common: Common, after: str | None, fail_on_fail: bool) -> int:
    """Run the declared copy and transform checks."""
    from pipewhy_tui.cli import as_json
    from pipewhy_tui.text.checks import check_output

    checks = common.open().checks(after)
    common.answer(as_json.check, check_output, checks)
    failed = any(result.outcome == "fail" for result in checks.results)
    return GATE_TRIPPED if fail_on_fail and failed else 0


@click.command(epilog=example("rows raw.payments --key payment_id"))
@click.argument("artifact", shell_complete=completion.artifacts)
@click.option(
    "--key",
    metavar="COLUMN",
    multiple=True,
    help="Repeat for a compound key. Default: from the config, else from dbt's tests.",
)
@before
@after
@reads
def rows(
    common: Common, artifact: str, key: tuple[str, ...], before: str | None, after: str | None
) -> None:
    """Show the rows that were added, removed and changed.

    Both checkpoints must have been captured with --retain for the table.
    """
    from pipewhy_tui.cli import as_json
    from pipewhy_tui.text.row_diff import rows_output

    investigation = common.investigation()
    changes = investigation.rows(artifact, investigation.compare(before, after), key)
    common.answer(as_json.rows, rows_output, changes)


COMMANDS = (diff, rank, impact, check, rows)
