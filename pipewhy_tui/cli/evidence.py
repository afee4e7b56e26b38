"""The commands that look at checks and at retained rows."""

import click

from pipewhy_tui.cli import completion
from pipewhy_tui.cli.options import GATE_TRIPPED, Common, after, before, example, reads


@click.command(epilog=example("check --fail-on-fail"))
@after
@click.option("--fail-on-fail", is_flag=True, help="Exit with 1 if any check fails.")
@reads
def check(common: Common, after: str | None, fail_on_fail: bool) -> int:
    """Run the declared copy and transform checks."""
    from pipewhy_tui.cli import as_json
    from pipewhy_tui.cli.text import evidence as as_text

    checks = common.open().checks(after)
    common.answer(as_json.check, as_text.check, checks)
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
    """Which rows were added, removed and changed.

    Both checkpoints must have been captured with --retain for the table.
    """
    from pipewhy_tui.cli import as_json
    from pipewhy_tui.cli.text import evidence as as_text

    investigation = common.investigation()
    changes = investigation.rows(artifact, investigation.compare(before, after), key)
    common.answer(as_json.rows, as_text.rows, changes)


COMMANDS = (check, rows)
