"""When a checkpoint was captured, and how long ago that is."""

from datetime import datetime, timedelta

from rich.text import Text

from pipewhy.results import Explanation, span
from pipewhy_tui.text.formatting import capture_name, line, moment

_DAY = timedelta(days=1)


def dated(explanation: Explanation, checkpoint_id: str) -> str:
    """`day-13 (2025-03-16)`, with the time of day where there are several captures a day."""
    at, gap = moment(explanation.time_of(checkpoint_id)), explanation.usual_gap
    if not at:
        return capture_name(checkpoint_id)
    at = at[:16] if gap and gap < 0.75 * _DAY else at[:10]
    if at in checkpoint_id:
        return checkpoint_id
    return at if capture_name(checkpoint_id).startswith(at) else f"{checkpoint_id} ({at})"


def ago(age: timedelta) -> str:
    if abs(age) < timedelta(minutes=1):
        return "just now"
    return f"{span(age / _DAY)} {'ago' if age > timedelta() else 'from now'}"


def capture_time(explanation: Explanation, now: datetime | None) -> str:
    """Without `now` it gives no age, for a text that will be read later."""
    if explanation.captured_at is None:
        return ""
    name, at = explanation.comparison.after, f"{moment(explanation.captured_at)[:16]} UTC"
    at = at if capture_name(name) != name else f"{name} at {at}"
    age = explanation.age(now) if now else None
    later = "" if explanation.is_latest else ". There are later captures."
    return at + ("" if age is None else f", {ago(age)}") + later


def old_capture_warning(explanation: Explanation, now: datetime | None) -> Text | None:
    if not (now and explanation.is_old(now) and (age := explanation.age(now))):
        return None
    return line((f" The last capture is old: {ago(age)}.", "doubt.strong"))


def too_old(checkpoint_id: str, age: timedelta) -> str:
    return f"The last capture, {checkpoint_id}, was {ago(age)}, which is older than --max-age."


NO_CAPTURE = "There is no capture, so --max-age is not met. `pipewhy capture` records one."
