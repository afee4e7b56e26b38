"""Shell completion: the script, and the names that it offers from the workspace."""

from collections.abc import Callable
from typing import TYPE_CHECKING

import click

if TYPE_CHECKING:
    import polars as pl

    from pipewhy.investigation import Investigation

_MOST_NAMES = 200
_EXAMPLE = '\b\nExample, for ~/.bashrc:\n  eval "$(pipewhy completion bash)"'


@click.command(epilog=_EXAMPLE)
@click.argument("shell", type=click.Choice(["bash", "zsh", "fish"]))
def completion(shell: str) -> None:
    """Print a shell's completion script. It completes artifacts and checkpoints too."""
    from click.shell_completion import shell_complete

    root = click.get_current_context().find_root().command
    shell_complete(root, {}, "pipewhy", "_PIPEWHY_COMPLETE", f"{shell}_source")


def _completer(
    names: "Callable[[Investigation], pl.Series]",
) -> Callable[[click.Context, click.Parameter, str], list[str]]:
    def offer(context: click.Context, _: click.Parameter, typed: str) -> list[str]:
        from pipewhy.errors import PipewhyError
        from pipewhy.investigation import Investigation

        workspace, exports = context.params.get("workspace"), context.params.get("exports") or ()
        try:
            found = names(Investigation.find(workspace, exports))
        except PipewhyError:
            return []
        # A shell would split or execute a name that has other characters.
        fits = found.str.starts_with(typed) & found.str.contains(r"^[\w.:/@+-]+$")
        return found.filter(fits).sort().head(_MOST_NAMES).to_list()

    return offer


artifacts = _completer(lambda found: found.artifacts()["label"])
checkpoints = _completer(lambda found: found.timeline.rows["checkpoint_id"])

COMMANDS = (completion,)
