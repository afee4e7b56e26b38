"""The commands that judge tables by their history: `why`, `report`, `history` and `accept`."""

import sys
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import TYPE_CHECKING

import click

from pipewhy.errors import PipewhyError
from pipewhy_tui.cli import completion
from pipewhy_tui.cli.capture_first import capture_first
from pipewhy_tui.cli.options import (
    GATE_TRIPPED,
    Common,
    DbtOptions,
    after,
    before,
    by,
    example,
    names_dbt_project,
    reads,
    span,
    writes,
)
from pipewhy_tui.cli.output import print_json, print_lines, progress_bar, warn

if TYPE_CHECKING:
    from pipewhy.investigation import Investigation
    from pipewhy.results import Explanation, TrackedIncident


@click.command(epilog=example("why", "why revenue_dashboard", "why kpi_daily --column revenue_usd"))
@click.argument("artifact", required=False, shell_complete=completion.artifacts)
@click.option("--column", metavar="NAME", help="The column of ARTIFACT that looks wrong.")
@before
@after
@click.option(
    "--fail-on-suspect", is_flag=True, help="Exit with 1 if the verdict is suspect or ambiguous."
)
@click.option(
    "--max-age",
    metavar="SPAN",
    callback=span,
    help="Exit with 1 if the last capture is older than this, such as 26h, or there is none.",
)
@click.option(
    "--capture",
    is_flag=True,
    help="In a dbt project: first capture ARTIFACT and its ancestors, without asking.",
)
@names_dbt_project
@reads
def why(
    common: Common,
    artifact: str | None,
    column: str | None,
    before: str | None,
    after: str | None,
    fail_on_suspect: bool,
    max_age: timedelta | None,
    capture: bool,
    dbt: DbtOptions,
) -> int:
    """Name the table that most likely went wrong.

    With ARTIFACT, it looks only at that and its ancestors. A new fault comes before an ongoing
    one, and each is reported for up to seven days. Drift makes no suspect: beside one it is only
    counted, and else listed. One capture is enough for tables that have a time column. In a dbt
    project that has none yet, it shows what it would read, and asks.
    """
    from pipewhy_tui.cli import as_json
    from pipewhy_tui.text.capture_times import NO_CAPTURE, too_old
    from pipewhy_tui.text.verdict import why_output

    if capture and (before or after or common.exports):
        raise click.UsageError(
            "--capture judges its own capture: leave out --before, --after and --from."
        )
    # A gate on the age of captures must not make one.
    if capture or not max_age:
        capture_first(common, artifact, capture, dbt)
    try:
        investigation = common.investigation()
        last = _last_capture(investigation)
    except PipewhyError as error:
        if max_age is None or error.code != "no_workspace":
            raise
        last = None
    if max_age and last is None:
        if common.as_json:
            print_json(as_json.no_capture())
        return _max_age_tripped(common, NO_CAPTURE)
    found, incidents = _explained(
        investigation, artifact, column=column, before=before, after=after
    )
    is_too_old = bool(max_age and last and last[1] > max_age)
    gate = {} if max_age is None else {"too_old": is_too_old}
    common.answer(lambda *facts: as_json.why(*facts) | gate, why_output, found, incidents)
    if last and is_too_old:
        return _max_age_tripped(common, too_old(*last))
    return GATE_TRIPPED if fail_on_suspect and found.suspects else 0


def _last_capture(investigation: "Investigation") -> tuple[str, timedelta] | None:
    """Its id and its age, whichever checkpoint the question is about."""
    row = investigation.timeline.row(investigation.newest) if investigation.newest else None
    if row is None or row["capture_number"] is None:
        return None
    return row["checkpoint_id"], datetime.now(UTC) - row["time"]


def _max_age_tripped(common: Common, message: str) -> int:
    from pipewhy_tui.text.formatting import line

    if common.as_json:
        warn([message])
    else:
        print_lines(lambda width: [line(("✗ ", "alarm.strong"), message)])
    return GATE_TRIPPED


@click.command(epilog=example("report > incident.md", "report kpi_daily --column revenue_usd"))
@click.argument("artifact", required=False, shell_complete=completion.artifacts)
@click.option("--column", metavar="NAME", help="The column of ARTIFACT that looks wrong.")
@before
@after
@click.option(
    "--html",
    metavar="[FILE]",
    is_flag=False,
    flag_value="-",
    help="Write one page with the graph and the charts. Default: pipewhy-report.html, or a pipe.",
)
@reads
def report(
    common: Common,
    artifact: str | None,
    column: str | None,
    before: str | None,
    after: str | None,
    html: str | None,
) -> None:
    """Write up the verdict in Markdown, or as a web page."""
    from pipewhy_tui.cli import as_json
    from pipewhy_tui.text.report import markdown

    if html not in (None, "-") and not str(html).lower().endswith((".html", ".htm")):
        raise click.UsageError("--html takes a file that ends in .html. ARTIFACT goes before it.")
    investigation = common.investigation()
    facts = _explained(investigation, artifact, column=column, before=before, after=after)
    if html:
        return _write_page(common, html, investigation, *facts)
    written = markdown(*facts, investigation.known_fault(facts[0]))
    if common.as_json:
        print_json(as_json.why(*facts) | {"markdown": written})
    else:
        click.echo(written.encode(), nl=False)
    return None


def _write_page(
    common: Common,
    file: str,
    investigation: "Investigation",
    found: "Explanation",
    incidents: "list[TrackedIncident]",
) -> None:
    from pipewhy_tui.cli import as_json
    from pipewhy_tui.text.report_page import report_page

    page = report_page(investigation, found, incidents)
    file = "pipewhy-report.html" if file == "-" and sys.stdout.isatty() else file
    if file != "-":
        try:
            Path(file).write_bytes(page.encode())
        except OSError as error:
            raise PipewhyError(
                "cannot_write", f"{file} cannot be written: {error.strerror}."
            ) from None
    if common.as_json:
        print_json(as_json.why(found, incidents) | {"html": page})
    else:
        click.echo(page.encode() if file == "-" else f"Wrote {file}.")


def _explained(
    investigation: "Investigation", artifact: str | None, **question: str | None
) -> "tuple[Explanation, list[TrackedIncident]]":
    with progress_bar("Judging") as progress:
        found = investigation.why(artifact, **question, progress=progress)
    warn(found.warnings)
    return found, investigation.incidents_of(found)


@click.command(epilog=example("history raw.payments", "history raw.payments --column amount_cents"))
@click.argument("artifact", shell_complete=completion.artifacts)
@click.option("--column", metavar="NAME", help="Show its metrics, with their expected ranges.")
@after
@reads
def history(common: Common, artifact: str, column: str | None, after: str | None) -> None:
    """Show one table, or one column of it, over time."""
    from pipewhy_tui.cli import as_json
    from pipewhy_tui.text.column_history import column_history_output
    from pipewhy_tui.text.history import history_output

    investigation = common.investigation()
    if column is None:
        common.answer(as_json.history, history_output, *investigation.history(artifact, after))
        return
    artifact_id, metrics = investigation.column_history(artifact, column, after)
    if common.as_json:
        table = as_json.history(*investigation.history(artifact, after))
        print_json(table | as_json.column_history(column, metrics))
    else:
        print_lines(lambda width: column_history_output(artifact_id, metrics, width))


@click.command(epilog=example('accept raw.payments --note "Amounts are in dollars now."'))
@click.argument("artifact", shell_complete=completion.artifacts)
@after
@click.option("--note", metavar="TEXT", help="Why it is intended.")
@by
@writes
def accept(
    common: Common, artifact: str, after: str | None, note: str | None, by: str | None
) -> None:
    """Mark a change as intended, so that it is not reported.

    Nor is what other tables inherited from it. Other faults still are.
    """
    from pipewhy_tui.cli import as_json
    from pipewhy_tui.text.history import accept_output

    common.answer(
        as_json.accepted,
        accept_output,
        *common.investigation().accept(artifact, after, note, by),
    )


COMMANDS = (why, report, history, accept)
