"""An alert in words, and as the body of a post in either format."""

import re
from collections.abc import Iterator, Sequence
from datetime import datetime
from typing import Any

import msgspec

from pipewhy.alerts.alert import Alert, Subject
from pipewhy.schema_version import ANALYSIS_SCHEMA_VERSION
from pipewhy.triage.forecast import BREAK_LASTS
from pipewhy.triage.sentences import counted, date_span

#: Slack advises 4,000 characters at most, and splits a longer message.
SLACK_LIMIT = 4000
_MOST_LISTED = 5
_ESCAPES = {ord("&"): "&amp;", ord("<"): "&lt;", ord(">"): "&gt;"}
# Slack ignores these without `link_names`, but Mattermost and Discord do not.
_CALL_TO_ALL = re.compile(r"@(?=(?:channel|here|everyone|group|all)\b)", re.IGNORECASE)
_CONTROLS = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069]")
_DEFAULT_ID = re.compile(r"^(\d{4})(\d\d)(\d\d)-(\d\d)(\d\d)(\d\d)$")


def body(alert: Alert, form: str) -> dict[str, Any]:
    if form == "json":
        version = {"schema_version": ANALYSIS_SCHEMA_VERSION}
        return {**version, **msgspec.to_builtins(alert), "text": text(alert)}
    escaped = [_CALL_TO_ALL.sub("@\u200b", each.translate(_ESCAPES)) for each in _lines(alert)]
    # Slack has no escape for `*`, `_` or a backtick, so formatting is turned off as a whole.
    plain = {"mrkdwn": False, "parse": "none", "unfurl_links": False, "unfurl_media": False}
    return {"text": "\n".join(_within(escaped, SLACK_LIMIT)), **plain}


def text(alert: Alert) -> str:
    return "\n".join(_lines(alert))


def _lines(alert: Alert) -> list[str]:
    """A value with a line break cannot pose as a line of its own."""
    said = _new(alert) if alert.state == "new" else _over(alert)
    return [_CONTROLS.sub(" ", each) for each in (*said, f"Open it: {alert.command}") if each]


def _new(alert: Alert) -> Iterator[str]:
    if alert.kind == "stale":
        last = f"is {_dated(alert.checkpoint, alert.captured_at)}"
        yield f"⚠️ Captures have stopped in {alert.workspace}, so a fault would go unseen."
        yield f"The last capture {last}." if alert.checkpoint else "It has no capture at all."
        return
    names, first = _names(alert.tables), alert.tables[0]
    if alert.kind == "unreadable":
        yield f"⚠️ {names} can no longer be read, so a fault there would go unseen."
    elif len(alert.tables) > 1 or alert.uncleared:
        tied = _some([*(each.label for each in alert.tables), *alert.uncleared])
        yield f"🔴 {_incidents(alert)}{tied} could each be the origin of one or more faults."
    else:
        column = f", column {first.columns[0]}" if first.columns else ""
        yield f"🔴 {_incidents(alert)}Likeliest origin of a fault, not proven: {names}{column}."
    for each in alert.tables[:_MOST_LISTED]:
        said = each.finding.removesuffix(".")
        yield (
            f"{each.label}: {said}."
            if len(alert.tables) > 1 or alert.kind != "fault"
            else said + "."
        )
    yield _when(alert)
    yield _exposure(alert) if alert.kind == "fault" else ""
    yield f"Owners: {_some(alert.owners)}." if alert.owners else ""


def _over(alert: Alert) -> Iterator[str]:
    names, now = _names(alert.tables), _dated(alert.checkpoint, alert.captured_at)
    if alert.kind == "stale":
        yield f"✅ Recovered: captures have resumed in {alert.workspace}, with {now}."
    elif alert.kind == "unreadable":
        yield f"✅ Recovered: {names} could be read again at {now}."
    else:
        is_over = alert.state == "recovered"
        said = "✅ {}Recovered" if is_over else "⚪ {}No longer reported, and not known to be fixed"
        if alert.needs_repair:
            said, names = said.replace("✅", "🟡"), f"{names}, in new rows only"
        yield f"{said.format(_incidents(alert))}: {names}."
        yield ending_sentence(alert)
        whose = f", in {alert.tables[0].label}" * (len(alert.tables) > 1)
        yield f"It began at {_dated(alert.since, alert.since_at)}{whose}: {alert.tables[0].finding}"
        if any(each.incident for each in alert.tables):
            yield "An incident stays open until someone resolves it."


def ending_sentence(alert: Alert) -> str:
    now = _dated(alert.checkpoint, alert.captured_at)
    if alert.state == "lapsed":
        return f"At {now} it had lasted {BREAK_LASTS} days, so it counts as usual."
    if not alert.needs_repair:
        return f"Nothing is unusual in it at {now}."
    rows = f"Those dated {date_span(alert.days)}" if alert.days else "Those of the fault"
    return f"Its new rows are usual again at {now}. {rows} are not, and still need a repair."


def _when(alert: Alert) -> str:
    since = _dated(alert.since, alert.since_at)
    rows = f" Rows dated {date_span(alert.days)}." if alert.days else ""
    if alert.kind == "unreadable":
        return f"At the capture {since}."
    if alert.last_good is None:
        return f"Already there at its first capture, {since}.{rows}"
    last_good = _dated(alert.last_good, alert.last_good_at)
    return f"First unusual at {since}, last good at {last_good}.{rows}"


def _exposure(alert: Alert) -> str:
    if not alert.exposed:
        return "Nothing is declared below it."
    names = [f"{e.label} ({e.owner})" if e.owner else e.label for e in alert.exposed]
    return f"Exposed: {_some(names, alert.exposed_count)}."


def _incidents(alert: Alert) -> str:
    ids = [each.incident for each in alert.tables if each.incident]
    return f"{_some(ids)}. " if ids else ""


def _names(tables: Sequence[Subject]) -> str:
    return _some([each.label for each in tables])


def _some(names: Sequence[str], total: int = 0) -> str:
    shown, rest = list(names[:_MOST_LISTED]), max(total, len(names)) - _MOST_LISTED
    shown += [counted(rest, "other")] * (rest > 0)
    return " and ".join(filter(None, [", ".join(shown[:-1]), *shown[-1:]]))


def _dated(checkpoint: str | None, at: datetime | None) -> str:
    """A capture's default id is only its time again."""
    if at is None:
        return _DEFAULT_ID.sub(r"\1-\2-\3 \4:\5:\6", checkpoint or "")
    time = f"{at:%F %H:%M} UTC"
    return time if checkpoint == f"{at:%Y%m%d-%H%M%S}" else f"{checkpoint} ({time})"


def _within(lines: Sequence[str], limit: int) -> list[str]:
    """The longest are shortened first, and never in the middle of an escape."""
    room, lengths = limit - len(lines), sorted(map(_length, lines))
    shares = ((room - sum(lengths[:n])) // (len(lines) - n) for n in range(len(lines)))
    most = next((s for s, length in zip(shares, lengths, strict=True) if length > s), limit)
    return [each if _length(each) <= most else _cut(each, most) for each in lines]


def _cut(line: str, most: int) -> str:
    kept = line.encode("utf-16-le", "replace")[: 2 * (most - 1)].decode("utf-16-le", "ignore")
    return re.sub(r"&\w*$", "", kept) + "…"


def _length(line: str) -> int:
    """As JavaScript counts, for which an emoji is two."""
    return len(line.encode("utf-16-le", "replace")) // 2
