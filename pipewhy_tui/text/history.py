"""One table at each checkpoint: `pipewhy history` and `pipewhy accept`."""

import polars as pl

from pipewhy_tui.text.formatting import counted, fitted, line, moment, sparkline
from pipewhy_tui.text.layout import Lines, name_width, note


def history_output(artifact_id: str, steps: pl.DataFrame, width: int) -> Lines:
    yield line((artifact_id, "bold"), "  ", (sparkline(steps["rows"]), "accent"))
    names = name_width(steps["checkpoint"], 40)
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


def accept_output(artifact_id: str, checkpoint_id: str, width: int) -> Lines:
    yield line(("✓ ", "good"), "Accepted ", (artifact_id, "bold"), f" as it is at {checkpoint_id}.")
    yield note("This change is no longer reported, nor is what other tables inherited from it.")
    yield note(
        "Other faults still are. `pipewhy muted` lists this, and `pipewhy unmute` undoes it."
    )
