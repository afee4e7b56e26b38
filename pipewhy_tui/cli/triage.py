"""The commands that judge tables against their own history."""

import click

from pipewhy_tui.cli.options import GATE_TRIPPED, Common, after, before, by, example, reads, writes
from pipewhy_tui.cli.output import progress_bar


@click.command(epilog=example("why", "why revenue_dashboard", "why kpi_daily --column revenue_usd"))
@click.argument("artifact", required=False)
@click.option("--column", metavar="NAME", help="The column of ARTIFACT that looks wrong.")
@before
@after
@click.option("--fail-on-suspect", is_flag=True, help="Exit with 1 on suspect or ambiguous.")
@reads
def why(
    common: Common,
    artifact: str | None,
    column: str | None,
    before: str | None,
    after: str | None,
    fail_on_suspect: bool,
) -> int:
    """Name the table that most likely went wrong.

    With ARTIFACT, it looks only at that and its ancestors.
    """
    from pipewhy_tui.cli import as_json
    from pipewhy_tui.cli.text import triage as as_text

    investigation = common.investigation()
    with progress_bar("Judging") as progress:
        found = investigation.why(
            artifact, column=column, before=before, after=after, progress=progress
        )
    common.answer(as_json.why, as_text.why, found)
    return GATE_TRIPPED if fail_on_suspect and found.suspects else 0


@click.command(epilog=example("history raw.payments"))
@click.argument("artifact")
@after
@reads
def history(common: Common, artifact: str, after: str | None) -> None:
    """One table at each recent checkpoint."""
    from pipewhy_tui.cli import as_json
    from pipewhy_tui.cli.text import triage as as_text

    common.answer(
        as_json.history, as_text.history, *common.investigation().history(artifact, after)
    )


@click.command(epilog=example('accept raw.payments --note "Amounts are in dollars now."'))
@click.argument("artifact")
@after
@click.option("--note", metavar="TEXT", help="Why it is intended.")
@by
@writes
def accept(
    common: Common, artifact: str, after: str | None, note: str | None, by: str | None
) -> None:
    """Mark a change as intended, and start a new baseline.

    The tables that inherited the change start theirs too.
    """
    from pipewhy_tui.cli import as_json
    from pipewhy_tui.cli.text import triage as as_text

    common.answer(
        as_json.accepted,
        as_text.accepted,
        *common.investigation().accept(artifact, after, note, by),
    )


COMMANDS = (why, history, accept)
