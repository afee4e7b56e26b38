"""An artifact's rows that differ between the two checkpoints."""

from collections.abc import Iterator, Sequence
from functools import partial

from rich.console import RenderableType

from pipewhy.errors import PipewhyError
from pipewhy_tui.app.panes import advice
from pipewhy_tui.app.panes.view import Detail, Entry, Page, fixed
from pipewhy_tui.text.formatting import line
from pipewhy_tui.text.layout import facts
from pipewhy_tui.text.row_diff import (
    row_diff_counts,
    row_diff_line,
    row_diff_notes,
    side_by_side,
)


class RowsPage(Page):
    ABOUT = (
        "The retained rows of the two checkpoints, compared. The counts are exact, and the rows "
        "below them are the first few by key. ∅ is a null."
    )

    def sections(self) -> Iterator[tuple[str, Sequence[Entry]]]:
        self.crumb, label = "Rows", self.case.lineage.label(self.subject)
        self.title = line("Rows of ", (label, "bold"))
        if self.case.comparison is None:
            self.empty = advice.no_comparison(self.case)
            return
        try:
            changes = self.case.investigation.rows(self.subject, self.case.comparison)
        except PipewhyError as error:
            self.empty = advice.advice("Its rows cannot be compared.", error.message)
            return
        diff, tally = changes.diff, row_diff_counts(changes)
        notes = facts(row_diff_notes(changes))
        yield "Total", [Entry("tally", fixed(tally), detail=lambda: (label, notes))]
        for change, count in (
            ("changed", diff.changed),
            ("removed", diff.removed),
            ("added", diff.added),
        ):
            examples = [each for each in diff.examples if each.change == change]
            yield (
                change.title()
                + (f", the first {len(examples)} of {count:,}" if count > len(examples) else ""),
                [
                    Entry(
                        str(number),
                        fixed(row_diff_line(each, diff.key)),
                        detail=partial(_titled, f"Row {change}", side_by_side(each, changes)),
                    )
                    for number, each in enumerate(examples)
                ],
            )


def _titled(title: str, body: RenderableType) -> Detail:
    return title, body
