"""The commands that control what `why` reports: `mute`, `muted` and `unmute`."""

from dataclasses import asdict
from datetime import timedelta

import click

from pipewhy_tui.cli import completion
from pipewhy_tui.cli.options import Common, by, example, reads, span, writes


@click.command(
    epilog=example(
        "mute raw.payments --column discount",
        'mute raw.weather --metric stale --for 3d --note "The vendor is migrating."',
    )
)
@click.argument("artifact", shell_complete=completion.artifacts)
@click.option("--column", metavar="NAME", help="Only this column. A struct's field is a.b.")
@click.option("--metric", metavar="NAME", help="Only this metric, such as rows, stale or nulls.")
@click.option(
    "--for", "lasting", metavar="SPAN", callback=span, help="As in 3d. Default: for good."
)
@click.option("--note", metavar="TEXT", help="Why it is muted.")
@by
@writes
def mute(
    common: Common,
    artifact: str,
    column: str | None,
    metric: str | None,
    lasting: timedelta | None,
    note: str | None,
    by: str | None,
) -> None:
    """Stop alarms about a table, a column or a metric.

    What other tables inherit from it is muted too. Captures still measure it.
    """
    from pipewhy_tui.text.mutes import mute_output

    found = common.investigation().mute(
        artifact, column=column, metric=metric, span=lasting, note=note, who=by
    )
    common.answer(asdict, mute_output, found)


@click.command(epilog=example("muted"))
@reads
def muted(common: Common) -> None:
    """List what is muted, accepted or ignored."""
    from pipewhy_tui.text.mutes import muted_output

    found = common.investigation().muted()
    common.answer(lambda entries: {"muted": list(map(asdict, entries))}, muted_output, found)


@click.command(epilog=example("unmute m1", "unmute a2"))
@click.argument("muted_id", metavar="ID")
@writes
def unmute(common: Common, muted_id: str) -> None:
    """Undo a mute or an acceptance.

    ID is one that `pipewhy muted` lists.
    """
    from pipewhy_tui.text.mutes import unmute_output

    common.answer(asdict, unmute_output, common.investigation().unmute(muted_id))


COMMANDS = (mute, muted, unmute)
