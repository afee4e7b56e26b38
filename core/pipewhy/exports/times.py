"""Times as people and tools spell them. A date that could be two days is refused."""

import re
from collections.abc import Iterable
from datetime import UTC, datetime, timedelta

from pipewhy.errors import PipewhyError

_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_CLOCK = re.compile(
    r"(?:[\s,T]+|\s+at\s+)(\d{1,2}):(\d\d)(?::(\d\d)(?:[.,](\d+))?)?\s*([ap]\.?m\.?)?"
    r"\s*(?:(z|utc|gmt)?\s*(?:([+-]\d\d):?(\d\d)?)?)$",
    re.IGNORECASE,
)
_YEAR_FIRST = re.compile(r"(\d{4})[-/.](\d\d?)[-/.](\d\d?)")
_YEAR_LAST = re.compile(r"(\d\d?)([-/.])(\d\d?)\2(\d{4})")
_MONTH_NAMED = re.compile(
    r"(?:[a-z]{3,9},\s*)?(?:(\d\d?)(?:st|nd|rd|th)?[\s-]([a-z]{3,9})\.?"
    r"|([a-z]{3,9})\.?\s(\d\d?)(?:st|nd|rd|th)?)[\s,-]+(\d{4})"
)
#: Unix time since 2001 in seconds, or in thousandths, millionths or billionths of one.
_UNIX_TIME = re.compile(r"(\d{10})(?:\.(\d+)|((?:\d{3}){0,3}))")


class TimeError(PipewhyError):
    def __init__(self, code: str, text: str, cause: str) -> None:
        super().__init__(code, f"The time {text!r} {cause}: write it as 2025-06-02T03:00:00Z.")
        self.text = text


def parse_times(texts: Iterable[str]) -> dict[str, datetime]:
    """Each text's time, naive where it has no zone.

    `02/06/2025` is read only if another date among the texts shows which part is the day.
    """
    ordered = sorted(set(texts))
    orders = {order for text in ordered if (order := _order_shown(text))}
    day_first = orders == {"day"} if len(orders) == 1 else None
    return {text: _parse(text, day_first) for text in ordered}


def parse_time(text: str) -> datetime:
    return parse_times([text])[text]


def instant(time: datetime) -> datetime:
    """In UTC. A time without a zone keeps its digits, and the caller marks its clock unknown."""
    return time.astimezone(UTC) if time.tzinfo else time.replace(tzinfo=UTC)


def lenient_instant(value: object) -> datetime | None:
    """For times that only describe, such as a run's end: what cannot be read is unknown."""
    try:
        return instant(_parse(value, None)) if isinstance(value, str) else None
    except TimeError:
        return None


def _order_shown(text: str) -> str | None:
    match = _YEAR_LAST.match(text.strip())
    if match is None or max(int(match[1]), int(match[3])) <= 12:
        return None
    return "day" if int(match[1]) > 12 else "month"


def _parse(text: str, day_first: bool | None) -> datetime:
    trimmed = text.strip()
    try:
        if unix := _UNIX_TIME.fullmatch(trimmed):
            fraction = timedelta(microseconds=int((unix[2] or unix[3]).ljust(6, "0")[:6]))
            return datetime.fromtimestamp(int(unix[1]), UTC) + fraction
        # Python would also take a long run of digits for a date, a separator and a time.
        if not (trimmed.isdigit() and len(trimmed) > 8):
            try:
                time = datetime.fromisoformat(trimmed)
            except ValueError:
                time = datetime.fromisoformat(_in_iso(trimmed, day_first))
            instant(time)
            return time
    except TimeError as error:
        raise TimeError(error.code, text, "could have the day or the month first") from None
    except (ValueError, OverflowError):
        pass
    raise TimeError("invalid_time", text, "cannot be read")


def _in_iso(text: str, day_first: bool | None) -> str:
    clock = _CLOCK.search(text)
    year, month, day = _date(text[: clock.start()] if clock else text, day_first)
    date = f"{year:04}-{month:02}-{day:02}"
    if clock is None:
        return date
    hours, minutes, seconds, fraction, half, utc, zone_hours, zone_minutes = clock.groups()
    hour = int(hours) % 12 + 12 * half.lower().startswith("p") if half else int(hours)
    zone = f"{zone_hours}:{zone_minutes or '00'}" if zone_hours else "Z" if utc else ""
    return f"{date}T{hour:02}:{minutes}:{seconds or '00'}.{fraction or '0'}{zone}"


def _date(text: str, day_first: bool | None) -> tuple[int, int, int]:
    if match := _YEAR_FIRST.fullmatch(text):
        return int(match[1]), int(match[2]), int(match[3])
    if match := _MONTH_NAMED.fullmatch(text.lower()):
        month = _MONTHS.index((match[2] or match[3])[:3]) + 1
        return int(match[5]), month, int(match[1] or match[4])
    if match := _YEAR_LAST.fullmatch(text):
        first, second = int(match[1]), int(match[3])
        # Where dates are written with dots, the day comes first.
        if day_first is None and (match[2] == "." or first == second):
            day_first = True
        if day_first is None:
            raise TimeError("ambiguous_time", text, "")
        return (int(match[4]), second, first) if day_first else (int(match[4]), first, second)
    raise ValueError(text)


def from_milliseconds(since_1970: float) -> str | None:
    """In ISO 8601, or None if no calendar holds it."""
    try:
        return (datetime.fromtimestamp(0, UTC) + timedelta(milliseconds=since_1970)).isoformat()
    except OverflowError:
        return None
