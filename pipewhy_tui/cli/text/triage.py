"""Verdicts and histories, as lines."""

from collections.abc import Sequence

import polars as pl

from pipewhy.explain import Explanation
from pipewhy.workspace.incidents import TrackedIncident
from pipewhy_tui.cli.text.layout import Lines, note
from pipewhy_tui.text import details, lines, verdicts
from pipewhy_tui.text.text import counted, fitted, line, moment, sparkline

_LABELS = 11


def why(explanation: Explanation, incidents: Sequence[TrackedIncident], width: int) -> Lines:
    yield verdicts.verdict(explanation)
    yield line()
    for label, part in verdicts.briefing(explanation, incidents):
        padded = label.ljust(_LABELS - 2)
        # A query is left for the terminal to wrap, so that it can be copied in one piece.
        if label == "confirm" and part:
            yield line((padded + "  ", "muted"), part)
        elif part:
            yield details.facts([(padded, part)])


def history(artifact_id: str, steps: pl.DataFrame, width: int) -> Lines:
    yield line((artifact_id, "bold"), "  ", (sparkline(steps["rows"]), "accent"))
    names = lines.name_width(steps["checkpoint"], 40)
    for row in steps.iter_rows(named=True):
        size = counted(row["rows"], "row") if row["rows"] is not None else ""
        marks = [("  SQL changed", "accent")] * row["code_changed"] + [
            ("  accepted", "good")
        ] * row["accepted"]
        yield line(
            ("▲ ", "alarm") if row["unusual"] else ("● ", "muted"),
            fitted(row["checkpoint"], names),
            (f"  {moment(row['at'])}", "muted"),
            fitted(size, 16, right=True),
            "  ",
            row["change"] or (row["status"] if row["status"] != "read" else ""),
            *marks,
        )
        yield from (line("    ", (reason, "alarm")) for reason in row["reasons"])


def accepted(artifact_id: str, checkpoint_id: str, width: int) -> Lines:
    yield line(("✓ ", "good"), "Accepted ", (artifact_id, "bold"), f" as it is at {checkpoint_id}.")
    yield note("What changed gets a new baseline, and is not judged for the next two captures.")
