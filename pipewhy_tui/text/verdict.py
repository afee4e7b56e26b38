"""The likeliest origin and its evidence: the Why page and `pipewhy why`."""

from collections.abc import Iterable, Iterator, Sequence
from datetime import UTC, datetime

import polars as pl
from rich.text import Text

from pipewhy.results import (
    BREAK_LASTS,
    Drift,
    Explanation,
    NamedSuspect,
    TrackedIncident,
    date_span,
    of_dashboard_kind,
)
from pipewhy.triage import Finding
from pipewhy_tui.text.capture_times import capture_time, dated, old_capture_warning
from pipewhy_tui.text.code_change import change_lines
from pipewhy_tui.text.columns import column_path_lines
from pipewhy_tui.text.coverage import coverage_caveat
from pipewhy_tui.text.divergence import what_changed
from pipewhy_tui.text.first_day import (
    not_judged_lines,
    time_column_lines,
    uncleared,
    undecided_lines,
)
from pipewhy_tui.text.formatting import Part, counted, line, some, sparkline
from pipewhy_tui.text.impact import dashboards, with_owners
from pipewhy_tui.text.incidents import incident_sentence
from pipewhy_tui.text.layout import Lines, facts

_SPARK_STEPS = 9
_LABELS = 12
_MOST_LISTED, _MOST_TIED, _MOST_DIFF_LINES = 3, 30, 6


def verdict_line(explanation: Explanation, now: datetime | None = None) -> Text:
    """Given the time `now`, it also warns of an old capture."""
    return line(_verdict(explanation), old_capture_warning(explanation, now))


def _verdict(explanation: Explanation) -> Text:
    suspects = explanation.suspects
    if explanation.verdict == "suspect":
        named = line(_named(suspects[0]), ", ", _since(explanation, suspects[0]), ".")
        return line(("▲ Likeliest origin, not proven: ", "alarm.strong"), named)
    if explanation.verdict == "ambiguous":
        tied = [each.label for each in suspects if each.since == suspects[0].since]
        names = some(tied, most=_MOST_LISTED)
        rest = f" could each be an origin, {_since(explanation, suspects[0])}."
        return line(("▲ Ambiguous: ", "alarm.strong"), (names, "bold"), rest)
    if explanation.verdict == "insufficient_evidence":
        more = counted(explanation.captures_needed, "more capture")
        return line(
            ("? Too little history to say what is unusual. ", "doubt.strong"), f"It needs {more}."
        )
    unknown = explanation.considered.filter(group="unknown").height
    unread = (f" {unknown:,} could not be compared.", "doubt") if unknown else None
    tables = counted(len(waiting := uncleared(explanation)), "table")
    unjudged = (f" {tables} could not be judged yet.", "doubt") if waiting else None
    return line(("✓ Nothing unusual.", "good.strong"), unread, unjudged)


def verdict_headline(explanation: Explanation, now: datetime | None = None) -> Text:
    verdict = verdict_line(explanation, now)
    if explanation.suspects:
        return line(verdict, " ", explanation.suspects[0].evidence[0])
    if explanation.is_first_day:
        return verdict
    changes = what_changed(explanation.comparison)
    return line(verdict, " ", changes) if explanation.comparison.is_observed else changes


def about_artifact(explanation: Explanation, artifact_id: str) -> Iterator[Text]:
    """What is unusual in one artifact, and where that likely began."""
    own = next((each for each in explanation.suspects if each.id == artifact_id), None)
    if own:
        yield from map(finding_line, own.findings[:1], own.evidence)
        said = _since(explanation, own)
        since = f"{said[0].upper()}{said[1:]}. "
        yield line((since, "alarm"), (" ".join(own.grounds), "muted"))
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
    """A sparkline whose last bar, the current checkpoint, is highlighted."""
    bars = sparkline((series or ())[-steps:]).lstrip("·")
    return line((bars[:-1], "accent"), (bars[-1:], "alarm"))


def verdict_summary(
    explanation: Explanation,
    incidents: Sequence[TrackedIncident],
    now: datetime | None = None,
    most_drift: int = _MOST_LISTED,
) -> Iterator[tuple[str, Part]]:
    """Pairs of a label and its text. An empty label continues the previous one."""
    for first in explanation.suspects[:1]:
        evidence = map(finding_line, first.findings, first.evidence)
        yield from _under("evidence", [*evidence, " ".join(first.grounds)])
        last_good, since = (dated(explanation, each) for each in (first.last_good, first.since))
        yield (
            "when",
            f"already at its first capture, {since}"
            if first.was_there_at_first
            else f"last good {last_good}, first unusual {since}",
        )
    yield "captured", capture_time(explanation, now)
    if explanation.suspects:
        if change := explanation.code_change:
            yield from _under("change", change_lines(change, _MOST_DIFF_LINES))
        yield from _under("also", earlier_faults(explanation, _MOST_LISTED))
        yield from _under("exposed", _exposure(explanation))
        by_column = list(column_path_lines(explanation.column_path, explanation.lineage))
        yield from _under("path", by_column if len(by_column) > 1 else [_path(explanation)])
    yield from _under("how sure", confidence(explanation))
    if explanation.suspects:
        yield from _under("incidents", map(incident_sentence, incidents[:_MOST_LISTED]))
        yield "confirm", explanation.query and (explanation.query, "accent")
        yield "next", "`pipewhy explain` finds which rows, and the repair."
    yield from _under("not judged", not_judged_lines(explanation))
    yield from _under("undecided", undecided_lines(explanation, most_drift))
    yield from _under("dated by", time_column_lines(explanation, _MOST_LISTED))
    yield from _under("drift", drift_lines(explanation, most_drift))
    yield "routine", _routine(explanation)


def earlier_faults(explanation: Explanation, most: int) -> Iterator[str]:
    """The suspects whose fault began before that of the first."""
    earlier = [each for each in explanation.suspects if each.since != explanation.suspects[0].since]
    for each in earlier[:most]:
        yield f"{each.label}, {_since(explanation, each)}: {each.evidence[0]}"
    if rest := [each.label for each in earlier[most:]]:
        yield f"And earlier faults in {some(rest)}."


def drift_lines(explanation: Explanation, most: int) -> Iterator[str]:
    """A count, and then `most` sentences or with none of those the tables."""
    if not (drift := explanation.drift):
        return
    shown = drift_shown(explanation, most)
    count = "1 change that raises" if len(drift) == 1 else f"{len(drift):,} changes that raise"
    if not shown:
        tables = list(dict.fromkeys(each.label for each in drift))
        yield f"{count} no alarm, in {some(tables, most=1)}."
        return
    yield f"{count} no alarm{':' if len(shown) == len(drift) else ', such as:'}"
    for each in shown:
        since = "" if each.finding.days else f", at {dated(explanation, each.since)}"
        yield f"{each.label}{since}: {each.finding.sentence}"


def drift_shown(explanation: Explanation, most: int) -> list[Drift]:
    """A table and its copies drift alike, so each sentence is shown once."""
    first: dict[str, Drift] = {}
    for each in explanation.drift:
        first.setdefault(each.finding.sentence, each)
    return list(first.values())[:most]


def _under(label: str, parts: Iterable[Part]) -> Iterator[tuple[str, Part]]:
    return (("" if number else label, part) for number, part in enumerate(filter(None, parts)))


def _named(suspect: NamedSuspect) -> Text:
    about_a_column = suspect.columns and suspect.findings[0].column
    column = line(", column ", (suspect.columns[0], "bold")) if about_a_column else None
    return line((suspect.label, "bold"), column)


def _since(explanation: Explanation, suspect: NamedSuspect) -> str:
    starts = [each.days[0] for each in suspect.findings if each.days]
    if suspect.was_there_at_first and starts:
        is_first = (
            suspect.since == explanation.suspects[0].since
            and suspect.findings == explanation.suspects[0].findings
        )
        day = explanation.days[0] if is_first and explanation.days else min(starts)
        return f"{'' if explanation.is_first_day else f'{suspect.state}, '}in rows from {day} on"
    if suspect.was_there_at_first and explanation.is_first_day:
        return "since an unknown time"
    return f"{suspect.state} since {dated(explanation, suspect.since)}"


def _path(explanation: Explanation) -> str:
    names = [explanation.lineage.label(name) for name in explanation.path]
    if len(names) > 4:
        names = [names[0], f"({counted(len(names) - 3, 'model')})", *names[-2:]]
    return " → ".join(names)


def confidence(explanation: Explanation) -> Iterator[str]:
    label = explanation.lineage.label
    if explanation.suspects:
        first, *others = explanation.suspects
        alone = "" if others else " No other table stands out."
        past = counted(first.earlier_captures, "earlier capture")
        if first.was_there_at_first:
            past = f"its own {first.earlier_days + 1:,} days of rows"
            past = (
                past
                if any(f.days for f in first.findings) and first.earlier_days
                else "what dbt declares"
            )
        yield f"Judged against {past}.{alone}"
        tied = [each for each in others if each.since == first.since]
        for other in tied[:2]:
            yield (
                f"Also possible: {other.label}. "
                f"{other.reasons[-1 if other.evidence == first.evidence else 0]}"
            )
        if tied[2:]:
            yield f"Also possible: {some([each.label for each in tied[2:]], most=_MOST_TIED)}."
    elif explanation.verdict == "nothing_unusual" and explanation.is_first_day:
        yield "Each table's latest days were judged against its earlier ones, and its inputs'."
    elif explanation.verdict == "nothing_unusual":
        earlier = counted(len(explanation.diagnosis.path) - 1, "earlier capture")
        yield f"Each table was judged against up to {earlier}."
        yield f"A fault is reported for up to {BREAK_LASTS} days, and then counts as usual."
    elif not explanation.diagnosis.profiled:
        yield "Exports hold no metrics to judge. A capture records them."
    elif len(explanation.diagnosis.path) == 1:
        yield "Most tables hold no earlier days. A second capture can show a plain fault."
    else:
        yield "No fault shows so far. With so few captures, a small one could be missed."
    drifting = {each.id for each in explanation.drift}
    if slight := [label(name) for name in explanation.slight if name not in drifting]:
        yield f"A small deviation, and its inputs look normal: {some(slight)}."
    if explanation.not_selected:
        yield f"Not selected in this run: {some(list(map(label, explanation.not_selected)))}."
    if (unread := explanation.not_captured["label"]).len():
        yield f"Not captured: {some(unread.head(3).to_list(), len(unread))}."
    if partly := list(map(label, explanation.partly_read)):
        yield f"Only the latest days were read, so older rows are not cleared: {some(partly)}."
    if caveat := coverage_caveat(explanation.lineage.context.coverage):
        yield caveat
    if reason := explanation.column_path and explanation.column_path[0].reason:
        yield f"Whether {explanation.column} depends on this is unknown. {reason}"


def _exposure(explanation: Explanation) -> Iterator[Part]:
    exposed = explanation.exposed
    every_board = dashboards(exposed)
    boards, spared = every_board.drop_nulls("role"), every_board.filter(pl.col("role").is_null())
    affected = exposed.filter("affected")["label"].to_list()
    others = exposed.filter(~pl.col("affected"), ~of_dashboard_kind())["label"].to_list()
    named = with_owners(boards, 4)
    yield named and (named, "bold")
    yield f"Not fed by that column: {some(spared['label'].to_list())}." if spared.height else ""
    yield "" if exposed.height else "Nothing is declared below it."
    yield f"Visibly affected: {some(affected)}." if affected else ""
    yield f"Only downstream: {some(others)}." if others else ""
    yield rows_dated(explanation)
    fed = exposed.drop_nulls("role").filter("stateful")
    if incremental := fed.filter(is_snapshot=False)["label"].to_list():
        yield f"Will need a full refresh or a backfill: {some(incremental)}."
    if snapshots := fed.filter("is_snapshot")["label"].to_list():
        yield f"Snapshots, whose history must be kept: {some(snapshots)}."


def rows_dated(explanation: Explanation) -> str:
    days = date_span(explanation.dated or ())
    if explanation.happened:
        column, day = explanation.happened
        return f"Rows loaded on {days}, whose {column} is from about {day} on."
    return days and f"Rows dated {days}."


def _routine(explanation: Explanation) -> str:
    if explanation.comparison.before == explanation.comparison.after:
        return ""
    counts = dict(explanation.considered.group_by("group").agg(pl.len()).iter_rows())
    changed = counts.get("upstream_most", 0) + counts.get("below", 0)
    usual = "" if explanation.verdict == "insufficient_evidence" else " as usual"
    unchanged = counts.get("unchanged", 0)
    rest = f" {unchanged:,} {'is' if unchanged == 1 else 'are'} unchanged." if unchanged else ""
    return f"{counted(changed, 'table')} changed{usual}.{rest}"


def why_output(explanation: Explanation, incidents: Sequence[TrackedIncident], width: int) -> Lines:
    now = datetime.now(UTC)
    yield verdict_line(explanation, now)
    yield line()
    # Beside a fault, the sentences of drift and routine would push the verdict off a small screen.
    most_drift = 0 if explanation.suspects else _MOST_LISTED
    for label, part in verdict_summary(explanation, incidents, now, most_drift):
        padded = label.ljust(_LABELS - 2)
        # A query is left for the terminal to wrap, so that it can be copied in one piece.
        if label == "confirm" and part:
            yield line((padded + "  ", "muted"), part)
        elif part and not (label == "routine" and explanation.suspects):
            yield facts([(padded, part)])
