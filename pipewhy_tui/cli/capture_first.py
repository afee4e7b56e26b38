"""Captures a dbt project's tables before `why` answers, if asked to or with consent."""

import sys

import click

from pipewhy.errors import PipewhyError
from pipewhy_tui.cli.options import Common, DbtOptions
from pipewhy_tui.cli.output import console, progress_bar, warn


def capture_first(common: Common, artifact: str | None, is_asked: bool, dbt: DbtOptions) -> None:
    if not (is_asked or common.offers_capture(dbt)):
        return
    if not is_asked and (common.as_json or not (sys.stdin.isatty() and sys.stderr.isatty())):
        raise PipewhyError(
            "no_checkpoints",
            "There are no checkpoints yet. With --capture, `why` reads this dbt project's tables "
            "first.",
        )
    from pipewhy_tui.text.capture import capture_warnings, plan_lines

    plan = common.planned_capture(artifact, dbt)
    console(stderr=True).print(*plan_lines(plan, common.workspace().location), sep="\n")
    if not is_asked and not click.confirm("Read them now?", err=True):
        raise PipewhyError("no_checkpoints", "Nothing was read, so there is nothing to judge.")
    with progress_bar("Capturing") as progress:
        captured = plan.record(progress)
    warn(capture_warnings(captured))
