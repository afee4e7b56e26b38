"""An artifact's checks with their failing keys, and its rows that differ."""

from collections.abc import Iterator, Sequence
from functools import partial

from rich.console import RenderableType

from pipewhy.errors import PipewhyError
from pipewhy.lineage import CheckResult
from pipewhy_tui.app.panes import advice
from pipewhy_tui.app.panes.view import Detail, Entry, Page, fixed
from pipewhy_tui.text import details, evidence
from pipewhy_tui.text.text import counted, line

_GRAVEST_FIRST = ("fail", "unknown", "unsupported", "unavailable", "pass")


class ChecksPage(Page):
    ABOUT = (
        "The checks on this artifact's edges. Content only compares two fingerprints; the outcome "
        "is what the evidence bears. A right transform has different content, and passes."
    )

    def sections(self) -> Iterator[tuple[str, Sequence[Entry]]]:
        comparison, lineage, subject = self.case.comparison, self.case.lineage, self.subject
        found = comparison.checks.at(subject) if comparison else []
        self.crumb = "Checks"
        self.title = line(f"{counted(len(found), 'check')} of ", (lineage.label(subject), "bold"))
        self.empty = advice.no_checks() if comparison else advice.no_comparison(self.case)
        for number, check in enumerate(
            sorted(found, key=lambda c: _GRAVEST_FIRST.index(c.outcome))
        ):
            texts = [evidence.check_line(check, lineage)]
            for reason in check.reasons:
                texts.append(line("  ", evidence.reason_line(reason)))
                texts += [line("    ", evidence.example_line(cells)) for cells in reason.examples]
                if more := reason.examples and (reason.count or 0) - len(reason.examples):
                    texts.append(line((f"    … and {more:,} more", "muted")))
            detail = partial(self._detail, check)
            entries = [Entry(str(n), fixed(text), detail=detail) for n, text in enumerate(texts)]
            yield f"Check {number + 1}, at {comparison and comparison.after}", entries

    def _detail(self, check: CheckResult) -> Detail:
        return evidence.edge_name(check, self.case.lineage), evidence.check(
            check, self.case.lineage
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
        diff, tally = changes.diff, evidence.row_tally(changes)
        notes = details.facts(evidence.row_notes(changes))
        yield "In all", [Entry("tally", fixed(tally), detail=lambda: (label, notes))]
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
                        fixed(evidence.row_line(each, diff.key)),
                        detail=partial(
                            _titled, f"Row {change}", evidence.side_by_side(each, changes)
                        ),
                    )
                    for number, each in enumerate(examples)
                ],
            )


def _titled(title: str, body: RenderableType) -> Detail:
    return title, body
