"""Reads times from text. A date that could be two days is refused."""

import re
from collections.abc import Iterable
from contextlib import suppress
from datetime import UTC, datetime, time, timedelta

from pipewhy.errors import PipewhyError

#: Sorts what has no time before all that has one.
BEFORE_ALL = datetime.min.replace(tzinfo=UTC)

_YEAR_LAST = re.compile(r"(\d\d?)([-/.])(\d\d?)\2\d{4}")
_OTHER_DATE_FORMATS = ("%Y %m %d", "%d %b %Y", "%b %d %Y")
#: A weekday, the `nd` of `2nd`, and all but three letters of a month.
_NOT_IN_A_FORMAT = re.compile(r"^[A-Z]{3,9},|(?<=\d)(ST|ND|RD|TH)|(?<=[A-Z]{3})[A-Z]+")
_TIME_OF_DAY = re.compile(
    r"(?:[\s,T]+|\s+AT\s+)(?P<hour>\d\d?)(?P<rest>:\d\d(:\d\d([.,]\d+)?)?)"
    r"\s*((?P<half>[AP])\.?M\.?)?\s*(?P<utc>Z|UTC|GMT)?\s*((?P<offset>[+-]\d\d(:?\d\d)?):?)?$"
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
    dates = filter(None, (_YEAR_LAST.match(text.strip()) for text in ordered))
    shown = {int(date[1]) > 12 for date in dates if max(int(date[1]), int(date[3])) > 12}
    day_first = shown.pop() if len(shown) == 1 else None
    return {text: _parse(text, day_first) for text in ordered}


def parse_time(text: str) -> datetime:
    """Return the time that `text` gives, naive if it has no zone. An ambiguous date is an error."""
    return parse_times([text])[text]


def instant(moment: datetime) -> datetime:
    """In UTC. A time without a zone keeps its digits, and the caller marks its clock unknown."""
    return moment.astimezone(UTC) if moment.tzinfo else moment.replace(tzinfo=UTC)


def lenient_instant(value: object) -> datetime | None:
    """For times that only describe, such as a run's end: what cannot be read is unknown."""
    try:
        return instant(_parse(value, None)) if isinstance(value, str) else None
    except TimeError:
        return None


def _parse(text: str, day_first: bool | None) -> datetime:
    trimmed = text.strip()
    if unix := _UNIX_TIME.fullmatch(trimmed):
        fraction = timedelta(microseconds=int((unix[2] or unix[3]).ljust(6, "0")[:6]))
        return datetime.fromtimestamp(int(unix[1]), UTC) + fraction
    try:
        # Python would also take a long run of digits for a date, a separator and a time.
        if trimmed.isdigit() and len(trimmed) > 8:
            raise ValueError(text)
        try:
            moment = datetime.fromisoformat(trimmed)
        except ValueError:
            moment = _parse_other(text, day_first)
        instant(moment)  # The calendar's first and last days can overflow in UTC.
    except TimeError:
        raise
    except (ValueError, OverflowError):
        raise TimeError("invalid_time", text, "cannot be read") from None
    return moment


def _parse_other(text: str, day_first: bool | None) -> datetime:
    """What is not ISO 8601, such as `June 2, 2025 at 3:04 PM UTC`."""
    upper = text.strip().upper()
    clock = _TIME_OF_DAY.search(upper)
    date = upper[: clock.start()] if clock else upper
    formats: Iterable[str] = _OTHER_DATE_FORMATS
    if parts := _YEAR_LAST.fullmatch(date):
        # Where dates are written with dots, the day comes first.
        if day_first is None and parts[2] != "." and int(parts[1]) != int(parts[3]):
            raise TimeError("ambiguous_time", text, "could have the day or the month first")
        formats = ["%m %d %Y" if day_first is False else "%d %m %Y"]
    words = re.sub(r"[\s,./-]+", " ", _NOT_IN_A_FORMAT.sub("", date)).strip()
    for date_format in formats:
        with suppress(ValueError):
            day = datetime.strptime(words, date_format)  # noqa: DTZ007
            return datetime.combine(day, _time_of_day(clock)) if clock else day
    raise ValueError(text)


def _time_of_day(clock: re.Match[str]) -> time:
    hour = int(clock["hour"])
    if clock["half"] == "A" and hour > 12:
        raise ValueError(clock[0])
    if clock["half"]:
        hour = hour % 12 + 12 * (clock["half"] == "P")
    zone = clock["offset"] or ("Z" if clock["utc"] else "")
    return time.fromisoformat(f"{hour:02}{clock['rest']}{zone}")


def from_milliseconds(since_1970: float) -> str | None:
    """In ISO 8601, or None if no calendar holds it."""
    try:
        return (datetime.fromtimestamp(0, UTC) + timedelta(milliseconds=since_1970)).isoformat()
    except OverflowError:
        return None
