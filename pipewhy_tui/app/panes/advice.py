"""What an empty pane says: why it is empty, and what would fill it."""

from rich.console import Group, RenderableType

from pipewhy.errors import PipewhyError
from pipewhy_tui.app.case import Case
from pipewhy_tui.text.formatting import line
from pipewhy_tui.text.layout import paragraphs

CAPTURE = "pipewhy capture   # in a dbt project; elsewhere name a folder or a URL"


def advice(why: str, then: str, *commands: str) -> RenderableType:
    shown = Group(*(line("  ", (command, "accent")) for command in commands))
    return paragraphs(line((why, "bold")), line(then), shown)


def cannot_open(error: PipewhyError) -> RenderableType:
    if error.code == "no_workspace":
        return advice(
            "There is no workspace here yet.",
            "Look around in the demo, open exports that you have, or record a first checkpoint:",
            "pipewhy demo",
            "pipewhy target/manifest.json",
            CAPTURE,
        )
    failed = line(("✗ This could not be opened.", "alarm.strong"))
    return paragraphs(failed, line(error.message), line(("r tries again, and q quits.", "muted")))


def no_checkpoints() -> RenderableType:
    return advice(
        "There are no checkpoints yet.",
        "Record one after each run of the pipeline, or open checkpoint files that you have:",
        CAPTURE,
        "pipewhy checkpoints.jsonl observations.csv",
    )


def no_lineage() -> RenderableType:
    return advice(
        "No lineage is loaded.",
        "Add a dbt manifest, OpenLineage events or a list of edges:",
        "pipewhy import target/manifest.json",
    )


def no_checks() -> RenderableType:
    return advice(
        "No check is declared on this table's edges.",
        "Declare a copy or a transform in pipewhy.toml:",
        "[[copy]]",
        'source = "raw.stations"',
        'target = "staging.stations"',
    )


def no_incidents() -> RenderableType:
    return advice(
        "No incident is registered.",
        "Press n on the verdict (w) or on a change in pane 3, or run:",
        "pipewhy incidents register ARTIFACT",
    )


def no_comparison(case: Case) -> RenderableType:
    if case.problem is None:
        return advice(
            "These checkpoints hold no observations of any table.",
            "Capture the tables after each run, or add an export of their fingerprints:",
            CAPTURE,
            "pipewhy import observations.csv",
        )
    if case.problem.code == "no_checkpoints":
        return no_checkpoints()
    if len(case.investigation.timeline) == 1:
        return advice(
            "There is only one checkpoint."
            + " w judges it by the days that its tables hold." * bool(case.explanation),
            "Record another after the next run:",
            CAPTURE,
        )
    return advice(case.problem.message, "In pane 1, b and a choose the pair to compare.")
