"""The likeliest origin and its evidence: the Why page and `pipewhy why`."""

from collections.abc import Iterable, Iterator, Sequence

import polars as pl
from rich.text import Text

from pipewhy.results import Explanation, NamedSuspect, TrackedIncident
from pipewhy.triage import Finding
from pipewhy_tui.text.columns import column_path_lines
from pipewhy_tui.text.coverage import coverage_caveat
from pipewhy_tui.text.divergence import what_changed
from pipewhy_tui.text.formatting import Part, counted, line, some, sparkline
from pipewhy_tui.text.impact import dashboards, with_owners
from pipewhy_tui.text.incidents import incident_sentence
from pipewhy_tui.text.layout import Lines, facts

_SPARK_STEPS = 9
_LABELS = 11


def verdict_line(explanation: Explanation) -> Text:
    suspects = explanation.suspects
    if explanation.verdict == "suspect":
        return line(("▲ Likeliest origin, not proven: ", "alarm.strong"), _named(suspects[0]), ".")
    if explanation.verdict == "ambiguous":
        names = some([each.label for each in suspects])
        return line(("▲ Ambiguous: ", "alarm.strong"), (names, "bold"), " could each be an origin.")
    if explanation.verdict == "insufficient_evidence":
        more = counted(explanation.captures_needed, "more capture")
        return line(
            ("? Too little history to say what is unusual. ", "doubt.strong"), f"It needs {more}."
        )
    unknown = explanation.considered.filter(group="unknown").height
    unread = (f" {unknown:,} could not be compared.", "doubt") if unknown else None
    return line(("✓ Nothing unusual.", "good.strong"), unread)


def verdict_headline(explanation: Explanation) -> Text:
    if explanation.suspects:
        return line(verdict_line(explanation), " ", explanation.suspects[0].evidence[0])
    changes = what_changed(explanation.comparison)
    return (
        line(verdict_line(explanation), " ", changes)
        if explanation.comparison.is_observed
        else changes
    )


def about_artifact(explanation: Explanation, artifact_id: str) -> Iterator[Text]:
    """What is unusual in one artifact, and where that likely began."""
    own = next((each for each in explanation.suspects if each.id == artifact_id), None)
    if own:
        yield from map(finding_line, own.findings[:1], own.evidence)
        yield line((f"Since {own.since}. ", "alarm"), (" ".join(own.grounds), "muted"))
        return
    yield from map(finding_line, explanation.findings(artifact_id)[:1])
    if origin := explanation.origin_of(artifact_id):
        yield line(
            ("INHERITED  ", "changed"),
            (f"Likely from {explanation.lineage.label(origin)}.", "muted"),
        )


def about_column(
    explanation: Explanation | None, artifact_id: str, column: str | None
) -> list[Text]:
    findings = explanation.findings(artifact_id) if explanation else ()
    return [finding_line(each) for each in findings if each.value_column == column]


def finding_line(finding: Finding, sentence: str | None = None) -> Text:
    trend = spark(finding.series)
    return line(sentence or finding.sentence, "  " if trend else "", trend)


def spark(
    series: tuple[float | None, ...] | list[float | None] | None, steps: int = _SPARK_STEPS
) -> Text:
    """The last bar, which is the one in question, stands out."""
    bars = sparkline((series or ())[-steps:]).lstrip("·")
    return line((bars[:-1], "accent"), (bars[-1:], "alarm"))


def verdict_summary(
    explanation: Explanation, incidents: Sequence[TrackedIncident]
) -> Iterator[tuple[str, Part]]:
    """A label and its text. An empty label goes on from the one before."""
    if not explanation.suspects:
        yield from _under("how sure", confidence(explanation))
        yield "routine", _routine(explanation)
        return
    first = explanation.suspects[0]
    evidence = map(finding_line, first.findings, first.evidence)
    yield from _under("evidence", [*evidence, " ".join(first.grounds)])
    yield "when", f"last good at {first.last_good}, first unusual at {first.since}"
    yield from _under("exposed", _exposure(explanation))
    by_column = list(column_path_lines(explanation.column_way, explanation.lineage))
    yield from _under("path", by_column if len(by_column) > 1 else [_path(explanation)])
    yield from _under("how sure", confidence(explanation))
    yield from _under("incidents", map(incident_sentence, incidents[:3]))
    yield "confirm", explanation.query and (explanation.query, "accent")
    yield "routine", _routine(explanation)


def _under(label: str, parts: Iterable[Part]) -> Iterator[tuple[str, Part]]:
    return (("" if number else label, part) for number, part in enumerate(filter(None, parts)))


def _named(suspect: NamedSuspect) -> Text:
    about_a_column = suspect.columns and suspect.findings[0].column
    column = line(", column ", (suspect.columns[0], "bold")) if about_a_column else None
    return line((suspect.label, "bold"), column, f", since {suspect.since}")


def _path(explanation: Explanation) -> str:
    names = [explanation.lineage.label(name) for name in explanation.way]
    if len(names) > 4:
        names = [names[0], f"({counted(len(names) - 3, 'model')})", *names[-2:]]
    return " → ".join(names)


def confidence(explanation: Explanation) -> Iterator[str]:
    label, rows = explanation.lineage.label, explanation.considered
    if explanation.suspects:
        first, *others = explanation.suspects
        alone = "" if others else " No other table stands out."
        yield f"Judged against {counted(first.history_steps, 'usual step')}.{alone}"
        for other in others[:2]:
            yield (
                f"Also possible: {other.label}. "
                f"{other.reasons[-1 if other.evidence == first.evidence else 0]}"
            )
    elif explanation.verdict == "nothing_unusual":
        yield (
            "Each table was judged against up to "
            f"{counted(len(explanation.diagnosis.path) - 2, 'earlier step')}."
        )
    elif explanation.captures_needed > 2 and explanation.diagnosis.profiled:
        yield "Nothing is judged before the fourth capture."
    elif explanation.diagnosis.profiled:
        yield "So far only gross changes and broken invariants would show, and none does."
    else:
        yield "Exports hold no profiles to judge. A capture records them."
    if explanation.slight:
        yield (
            "Slightly unusual, below usual inputs: "
            f"{some([label(name) for name in explanation.slight])}."
        )
    if (unread := rows.filter(group="unknown")["label"]).len():
        yield f"Not captured: {some(unread.head(3).to_list(), len(unread))}."
    if caveat := coverage_caveat(explanation.lineage.context.coverage):
        yield caveat
    if reason := explanation.column_way and explanation.column_way[0].reason:
        yield f"Whether {explanation.column} depends on this is unknown. {reason}"


def _exposure(explanation: Explanation) -> Iterator[Part]:
    exposed, days = explanation.exposed, explanation.days
    every_board = dashboards(exposed)
    boards, spared = every_board.drop_nulls("role"), every_board.filter(pl.col("role").is_null())
    affected = exposed.filter("affected")["label"].to_list()
    others = exposed.height - len(affected) - every_board.height
    named = with_owners(boards, 4)
    yield named and (named, "bold")
    yield f"Not fed by that column: {some(spared['label'].to_list())}." if spared.height else ""
    yield "" if exposed.height else "Nothing is declared below it."
    yield f"Visibly affected: {some(affected)}." if affected else ""
    yield f"Only downstream: {counted(others, 'table')}." if others else ""
    yield f"Rows dated {' to '.join(dict.fromkeys(days))}." if days else ""
    if stateful := exposed.filter("stateful")["label"].to_list():
        yield f"Will need a full refresh: {some(stateful)}."


def _routine(explanation: Explanation) -> str:
    if explanation.comparison.before == explanation.comparison.after:
        return ""
    counts = dict(explanation.considered.group_by("group").agg(pl.len()).iter_rows())
    changed = counts.get("upstream_most", 0) + counts.get("below", 0)
    usual = "" if explanation.verdict == "insufficient_evidence" else " as usual"
    return (
        f"{counted(changed, 'table')} changed{usual}, and {counts.get('unchanged', 0):,} did not."
    )


def why_output(explanation: Explanation, incidents: Sequence[TrackedIncident], width: int) -> Lines:
    yield verdict_line(explanation)
    yield line()
    for label, part in verdict_summary(explanation, incidents):
        padded = label.ljust(_LABELS - 2)
        # A query is left for the terminal to wrap, so that it can be copied in one piece.
        if label == "confirm" and part:
            yield line((padded + "  ", "muted"), part)
        elif part:
            yield facts([(padded, part)])
