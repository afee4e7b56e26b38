"""Which column gives a table its periods, and which may be keys. Every engine chooses alike."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Literal

from pipewhy.graph.names import fits, match_case
from pipewhy.metrics.definitions import Kind

#: Counting duplicates exactly takes 8 bytes a row, so a large table has it done for few columns.
_MOST_LIKELY_KEYS = 2
#: A time column needs a value in nearly every row.
_FILLED = 0.9
_KEY_NAME = re.compile(r"(?i:(^|[_ .])(id|key|uuid|pk|no|number|code))$|[a-z]I[dD]$")
_POSITION_NAME = re.compile(
    r"(?i)(^|_)(year|quarter|month|week|day|hour|dow|weekday|rank|lat|lng|lon|(lat|long)itude)$"
)
_AVERAGE_NAME = re.compile(
    r"(?i:avg|average|median|pct|percent|price|_per_|score)"
    # As whole words, since `registrations`, `corporate_revenue` and `shares` add up.
    r"|(?i:(?<![a-z])(mean|rates?|ratio|share)(?![a-z]))|(Mean|Rate|Ratio|Share)(?![a-z])"
)
_ARRIVAL = re.compile(r"(?i)load|ingest|insert|receiv|arrived|import|extract")
#: These move a row between days when it changes, or say nothing of when it came.
_NOT_ARRIVAL = re.compile(
    r"(?i)updat|modif|chang|sync|valid_?(to|until)|expir|birth|delet"
    r"|(^|[_ .])(last|latest|due|dob|born)|(^|[_ .])end(ed)?([_ ]|$)"
)


@dataclass(frozen=True)
class MetricOptions:
    """What the config, dbt and the last capture say about measuring one table."""

    #: Declared keys, whose duplicates are counted.
    keys: Sequence[Sequence[str]] = ()
    #: Patterns for the columns of which only rows and nulls are counted.
    private: Sequence[str] = ()
    #: The first of these that holds times gives the periods. An empty name asks for none.
    time_columns: Sequence[str] = ()
    #: Each text column's form at the last capture.
    spellings: Mapping[str, str] = field(default_factory=dict)
    at: datetime = field(default_factory=lambda: datetime.now(UTC))

    def keys_among(self, names: Sequence[str]) -> list[tuple[str, ...]]:
        keys = (tuple(match_case(key, names)) for key in self.keys)
        return [key for key in dict.fromkeys(keys) if key and set(key) <= set(names)]

    def is_private(self, name: str) -> bool:
        """A pattern also fits a field of a struct by the field's own name."""
        names = {name, name.rpartition(".")[2]}
        return any(fits(each, pattern) for each in names for pattern in self.private)

    @property
    def last_period(self) -> int:
        """Later dates lie in the future in every time zone, and are no periods."""
        return int(self.at.timestamp() // 86_400) + 1


def is_named_like_a_key(name: str) -> bool:
    return bool(_KEY_NAME.search(name))


def aggregate_for(name: str) -> Literal["sum", "mean"] | None:
    """How a numeric column is summed up, to judge by its name. None for a key, a date's part or a
    coordinate, which is no quantity."""
    if is_named_like_a_key(name) or (_POSITION_NAME.search(name) and "_per_" not in name.lower()):
        return None
    return "mean" if _AVERAGE_NAME.search(name) else "sum"


def is_named_for_arrival(name: str) -> bool:
    return bool(_ARRIVAL.search(name))


def is_event_time(name: str) -> bool:
    return not (_ARRIVAL.search(name) or _NOT_ARRIVAL.search(name))


def can_be_key(kind: Kind | None, is_whole: bool) -> bool:
    return kind in ("text", "other") or is_whole


def likely_keys(columns: Mapping[str, tuple[int, int]]) -> list[str]:
    """From each one's duplicates and values in the first batch of rows."""
    plausible = [name for name, (repeats, values) in columns.items() if repeats < 0.7 * values]
    return sorted(plausible, key=lambda name: not is_named_like_a_key(name))[:_MOST_LIKELY_KEYS]


def preferred_time_column(times: Iterable[str], preferred: Sequence[str]) -> str | None:
    """Empty where the first that applies asks for none, and None where none applies."""
    spelled = {name.casefold(): name for name in times} | {"": ""}
    return next((spelled[n.casefold()] for n in preferred if n.casefold() in spelled), None)


def choose_time_column(
    times: Mapping[str, tuple[float, float]], preferred: Sequence[str]
) -> str | None:
    """`times` has each candidate's share of filled rows and span in days, in a first batch."""
    if (name := preferred_time_column(times, preferred)) is not None:
        return name or None

    def rank(name: str) -> tuple[bool, bool]:
        # A load time that is the same in all rows is a build timestamp.
        spans_days = times[name][1] >= 1
        return not spans_days, is_named_for_arrival(name) != spans_days

    usable = (n for n, (filled, _) in times.items() if filled >= _FILLED)
    return min((n for n in usable if not _NOT_ARRIVAL.search(n)), key=rank, default=None)
