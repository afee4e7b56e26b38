"""Checks and row diffs, as lines."""

from collections import Counter

from pipewhy.compare import Checks, RowChanges
from pipewhy_tui.cli.output import MOST_LINES
from pipewhy_tui.cli.text.layout import Lines, note
from pipewhy_tui.text import details, evidence, lines
from pipewhy_tui.text.text import counted, fitted, line, some

_EXAMPLES = 5


def check(checks: Checks, width: int) -> Lines:
    results = sorted(
        checks.results, key=lambda each: (each.outcome != "fail", each.outcome == "pass")
    )
    if not results:
        yield line("No check is declared.")
        yield note("A [[copy]] or a [[transform]] in pipewhy.toml declares one.")
        return
    counts = [f"{n:,} {outcome}" for outcome, n in Counter(r.outcome for r in results).items()]
    summary = f"   {counted(len(results), 'check')}: {some(counts, most=5)}"
    yield line((checks.checkpoint_id, "bold"), summary)
    yield line()
    for result in results[:MOST_LINES]:
        yield evidence.check_line(result, checks.lineage)
        for reason in result.reasons:
            yield line("  ", evidence.reason_line(reason))
            yield from (line("    ", evidence.example_line(e)) for e in reason.examples[:_EXAMPLES])
    if len(results) > MOST_LINES:
        yield note(f"… and {len(results) - MOST_LINES:,} more; --json lists all.")


def rows(changes: RowChanges, width: int) -> Lines:
    diff = changes.diff
    pair = (f"{changes.before} → {changes.after}", "bold")
    yield line(pair, f"   {changes.label}: ", evidence.row_tally(changes))
    yield details.facts(evidence.row_notes(changes))
    for change, count in (
        ("changed", diff.changed),
        ("removed", diff.removed),
        ("added", diff.added),
    ):
        examples = [each for each in diff.examples if each.change == change][:_EXAMPLES]
        if examples:
            yield line()
            yield lines.heading(change.title(), count)
        for each in examples:
            text = line("  ", evidence.row_line(each, diff.key))
            yield text if change == "changed" else fitted(text, width)
        if count > len(examples):
            yield note(f"  … and {count - len(examples):,} more")
