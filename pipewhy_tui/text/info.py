"""What is loaded: `pipewhy info`."""

import polars as pl

from pipewhy.results import Info
from pipewhy_tui.text.formatting import counted, fitted, line
from pipewhy_tui.text.layout import Lines, listing, note


def info_output(found: Info, width: int) -> Lines:
    undeclared = f", {found.undeclared:,} of them not in the graph" if found.undeclared else ""
    newest = f", the newest {found.newest}" if found.newest else ""
    for label, value in {
        "project": "" if found.namespace == "default" else found.namespace,
        "artifacts": f"{found.artifacts:,}{undeclared}",
        "edges": f"{found.edges:,}, between {counted(found.pairs, 'distinct pair')}",
        "inferred": found.inferred
        and f"{counted(found.inferred, 'pair')}, from a run's inputs and outputs",
        "joined": found.aliases and f"{counted(found.aliases, 'other name')} of the same tables",
        "coverage": found.coverage,
        "checkpoints": f"{found.checkpoints:,}{newest}",
    }.items():
        if value:
            yield line(fitted((label, "muted"), 13), str(value))
    problems = pl.DataFrame({"text": [*found.failures, *found.checkpoint_faults, *found.doubts]})
    yield from listing(problems, lambda row: line(("! ", "alarm"), row["text"]))


def no_terminal_output(found: Info, width: int) -> Lines:
    yield from info_output(found, width)
    yield note("The app needs a terminal. `pipewhy --help` lists the commands that do not.")
