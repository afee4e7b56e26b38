"""What to keep of each table. No rows are kept unless it is asked for: they may be personal."""

from collections import defaultdict
from collections.abc import Sequence

import polars as pl

from pipewhy.capture.observe import Plan
from pipewhy.declared.names import fits
from pipewhy.declared.rules import Rules
from pipewhy.errors import suggestion
from pipewhy.workspace.retained import Retained


def plans(
    binding: pl.DataFrame,
    rules: Rules,
    retain: Sequence[str],
    retained: Retained,
    warnings: list[str],
) -> dict[str, Plan]:
    """A pattern fits a table's name, the end of it, or its artifact's id or name, in any case."""
    keys = defaultdict(list)
    for artifact, columns in rules.exported.facts("keys")["id", "columns"].iter_rows():
        keys[artifact].append(columns)
    found, unused = {}, set(retain)
    for table, artifact in binding["table", "artifact"].iter_rows():
        parts, settings = table.split("."), rules.settings(artifact)
        names = [".".join(parts[start:]) for start in range(len(parts))]
        names += [artifact, rules.exported.label(artifact)] if retain else []
        fitting = {each for each in retain if any(fits(name, each) for name in names)}
        unused -= fitting
        found[table] = Plan(
            [settings.key] if settings.key else keys[artifact][:2],
            (*rules.private, *settings.private),
            retained if fitting or settings.retain else None,
        )
    warnings += [
        f"No table fits {pattern!r}, so it retains nothing{suggestion(pattern, binding['table'])}"
        for pattern in sorted(unused)
    ]
    return found
