"""Copy and transform checks: `pipewhy check`. Content and outcome are always shown apart."""

from collections import Counter

from rich.console import RenderableType
from rich.text import Text

from pipewhy.lineage import CheckResult, Reason
from pipewhy.results import Checks, PipelineGraph
from pipewhy_tui.text.badges import OUTCOMES
from pipewhy_tui.text.formatting import counted, fitted, line, some
from pipewhy_tui.text.layout import MOST_LINES, Fact, Lines, facts, note
from pipewhy_tui.text.row_diff import example_line

_EXAMPLES = 5


def edge_name(check: CheckResult, lineage: PipelineGraph) -> str:
    return f"{lineage.label(check.source)} → {lineage.label(check.target)}"


def check_line(check: CheckResult, lineage: PipelineGraph) -> Text:
    relation = lineage.graph.edge(check.edge_id).relation
    return line(
        fitted(OUTCOMES[check.outcome].text, 14),
        edge_name(check, lineage),
        (f"  {relation}, content {check.content}", "muted"),
    )


def reason_line(reason: Reason) -> Text:
    return line(
        reason.message, (f" ({counted(reason.count, 'row')})", "bold") if reason.count else None
    )


def check_detail(result: CheckResult, lineage: PipelineGraph) -> RenderableType:
    outcome = OUTCOMES[result.outcome]
    content = {
        "same": "same: the two fingerprints are equal",
        "different": "different: the two fingerprints differ, which is normal for a transform",
        "unknown": "unknown: the two fingerprints are missing or cannot be compared",
    }[result.content]
    relation = lineage.graph.edge(result.edge_id).relation
    known: list[Fact] = [
        ("outcome", line(outcome.text, "  ", outcome.meaning)),
        *(("why", reason_line(reason)) for reason in result.reasons),
        ("content", content.split(",")[0] if relation == "copy" else content),
        ("declared", relation),
    ]
    return facts(known)


def check_output(checks: Checks, width: int) -> Lines:
    results = sorted(
        checks.results, key=lambda each: (each.outcome != "fail", each.outcome == "pass")
    )
    if not results:
        yield line("No check is declared.")
        yield note("To declare one, add a [[copy]] or a [[transform]] to pipewhy.toml.")
        return
    counts = [f"{n:,} {outcome}" for outcome, n in Counter(r.outcome for r in results).items()]
    summary = f"   {counted(len(results), 'check')}: {some(counts, most=5)}"
    yield line((checks.checkpoint_id, "bold"), summary)
    yield line()
    for result in results[:MOST_LINES]:
        yield check_line(result, checks.lineage)
        for reason in result.reasons:
            yield line("  ", reason_line(reason))
            yield from (line("    ", example_line(e)) for e in reason.examples[:_EXAMPLES])
    if len(results) > MOST_LINES:
        yield note(f"… and {len(results) - MOST_LINES:,} more; --json lists all.")
