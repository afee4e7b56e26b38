"""Which tables have their rows kept. None does unless it is asked for: rows may be personal."""

from collections.abc import Sequence
from fnmatch import fnmatchcase

import polars as pl

from pipewhy.declared.rules import Rules
from pipewhy.errors import suggestion


def tables_to_retain(
    binding: pl.DataFrame, rules: Rules, patterns: Sequence[str], warnings: list[str]
) -> set[str]:
    """A pattern fits a table's name, the end of it, or its artifact's id or name, in any case."""
    chosen, unused = set(), set(patterns)
    for table, artifact in binding["table", "artifact"].iter_rows():
        parts = table.split(".")
        names = [".".join(parts[start:]) for start in range(len(parts))]
        names += [artifact, rules.lineage.label(artifact)] if patterns else []
        fitting = {each for each in patterns if any(_fits(name, each) for name in names)}
        unused -= fitting
        if fitting or rules.settings(artifact).retain:
            chosen.add(table)
    warnings += [
        f"No table fits {pattern!r}, so it retains nothing{suggestion(pattern, binding['table'])}"
        for pattern in sorted(unused)
    ]
    return chosen


def _fits(name: str, pattern: str) -> bool:
    return name == pattern or fnmatchcase(name.casefold(), pattern.casefold())
