"""The commands that judge tables by their history: `why`, `report`, `history` and `accept`."""

from typing import TYPE_CHECKING

import click

from pipewhy_tui.cli import completion
from pipewhy_tui.cli.options import GATE_TRIPPED, Common, after, before, by, example, reads, writes
from pipewhy_tui.cli.output import print_json, progress_bar

if TYPE_CHECKING:
    from pipewhy.results import Explanation, TrackedIncident


@click.command(epilog=example("why", "why revenue_dashboard", "why kpi_daily --column revenue_usd"))
@click.argument("artifact", required=False, shell_complete=completion.artifacts)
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
    from pipewhy_tui.text.verdict import why_output

    found, incidents = _explained(common, artifact, column=column, before=before, after=after)
    common.answer(as_json.why, why_output, found, incidents)
    return GATE_TRIPPED if fail_on_suspect and found.suspects else 0


@click.command(epilog=example("report > incident.md", "report kpi_daily --column revenue_usd"))
@click.argument("artifact", required=False, shell_complete=completion.artifacts)
@click.option("--column", metavar="NAME", help="The column of ARTIFACT that looks wrong.")
@before
@after
@reads
def report(
    common: Common, artifact: str | None, column: str | None, before: str | None, after: str | None
) -> None:
    """Write up the verdict in Markdown, for a ticket."""
    from pipewhy_tui.cli import as_json
    from pipewhy_tui.text.report import markdown

    facts = _explained(common, artifact, column=column, before=before, after=after)
    if common.as_json:
        print_json(as_json.why(*facts) | {"markdown": markdown(*facts)})
    else:
        click.echo(markdown(*facts).encode(), nl=False)


def _explained(
    common: Common, artifact: str | None, **question: str | None
) -> "tuple[Explanation, list[TrackedIncident]]":
    investigation = common.investigation()
    with progress_bar("Judging") as progress:
        found = investigation.why(artifact, **question, progress=progress)
    return found, investigation.incidents_of(found)


@click.command(epilog=example("history raw.payments"))
@click.argument("artifact", shell_complete=completion.artifacts)
@after
@reads
def history(common: Common, artifact: str, after: str | None) -> None:
    """One table at each recent checkpoint."""
    from pipewhy_tui.cli import as_json
    from pipewhy_tui.text.history import history_output

    common.answer(as_json.history, history_output, *common.investigation().history(artifact, after))


@click.command(epilog=example('accept raw.payments --note "Amounts are in dollars now."'))
@click.argument("artifact", shell_complete=completion.artifacts)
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
    from pipewhy_tui.text.history import accept_output

    common.answer(
        as_json.accepted,
        accept_output,
        *common.investigation().accept(artifact, after, note, by),
    )


COMMANDS = (why, report, history, accept)
