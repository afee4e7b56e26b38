"""`pipewhy explain`."""

from typing import Any

import click

from pipewhy.errors import PipewhyError
from pipewhy_tui.cli import completion
from pipewhy_tui.cli.options import PATH, Common, after, before, by, example, writes
from pipewhy_tui.cli.output import progress_bar, warn


@click.command(
    epilog=example(
        "explain",
        "explain kpi_daily --column revenue_usd",
        "explain --tables postgresql://reader@replica/shop --dry-run",
    )
)
@click.argument("artifact", required=False, shell_complete=completion.artifacts)
@click.option("--column", metavar="NAME", help="The column of ARTIFACT that looks wrong.")
@click.option(
    "--tables",
    metavar="TABLES",
    type=PATH,
    help="A folder, a file, a URL or a dbt project. Default: where the capture read them.",
)
@before
@after
@click.option("--timeout", type=float, metavar="SECONDS", help="For each query: 300.")
@click.option("--candidates", type=int, metavar="N", help="Try at most N columns: 24.")
@click.option("--dry-run", is_flag=True, help="Show the tables and the SQL, and read no row.")
@click.option(
    "--register", is_flag=True, help="Register the origin as an incident that keeps this."
)
@by
@writes
def explain(
    common: Common,
    artifact: str | None,
    tables: str | None,
    timeout: float | None,
    candidates: int | None,
    dry_run: bool,
    register: bool,
    by: str | None,
    **question: str | None,
) -> None:
    """Find which rows hold the fault, and how to repair it.

    It takes the first suspect of `why`, and reads that table as it is now, in a few grouped
    queries. It gives the segment, the effect on ARTIFACT or on the marts, example rows, the commits
    behind an edit, a query that shows it, and the commands that repair it. It runs none of those.
    """
    from pipewhy.results import Details
    from pipewhy_tui.cli import as_json
    from pipewhy_tui.text.explain import explain_output, plan_output
    from pipewhy_tui.text.fault import KEPT_ROWS

    if dry_run and register:
        raise click.UsageError("--dry-run explains nothing, so it cannot take --register.")
    investigation = common.investigation()
    limits: dict[str, Any] = {"timeout": timeout, "candidates": candidates}
    doubts = []
    with progress_bar("Explaining") as progress:
        found = investigation.why(artifact, **question, progress=progress)
        given = {name: value for name, value in limits.items() if value is not None}
        try:
            details = investigation.explain(found, tables=tables, dry_run=dry_run, **given)
        except PipewhyError as error:
            # On another machine, what a colleague has kept is better than nothing.
            kept = None if tables or given else investigation.known_fault(found)
            if kept is None or kept.located.spread == "unknown":
                raise
            details, doubts = Details(found, kept), [f"{KEPT_ROWS} {error.message}"]
    warn([*found.warnings, *doubts])
    if dry_run:
        common.answer(as_json.explain_plan, plan_output, details)
        return
    incident = investigation.keep_explanation(details, register=register, who=by)
    common.answer(as_json.explain, explain_output, details, incident)


COMMANDS = (explain,)
