"""Which columns get the costly parts of a profile. Every engine chooses alike."""

import re
from collections.abc import Mapping

from pipewhy.content.profiling.profile import Kind

_MOST_DATE_AXES = 3
#: Counting repeats exactly takes 8 bytes a row, so a large table has it done for few columns.
_MOST_LIKELY_KEYS = 2
_KEY_NAME = re.compile(r"(?i:(^|[_ ])(id|key|uuid|pk|no|number|code))$|[a-z]I[dD]$")


def is_named_like_a_key(name: str) -> bool:
    return bool(_KEY_NAME.search(name))


def axis_columns(columns: Mapping[str, tuple[Kind | None, bool]]) -> list[str]:
    """From each kind and whether it is whole: the first few dates, and the first likely key."""
    first = next(iter(columns), None)
    dates = [name for name, (kind, _) in columns.items() if kind == "time"]
    whole = [name for name, described in columns.items() if described == ("number", True)]
    keys = [name for name in whole if is_named_like_a_key(name) or name == first]
    return [*dates[:_MOST_DATE_AXES], *keys[:1]]


def can_be_key(kind: Kind | None, is_whole: bool) -> bool:
    return kind in ("text", "other") or is_whole


def likely_keys(columns: Mapping[str, tuple[int, int]]) -> list[str]:
    """From each one's repeats and values in the first batch of rows."""
    plausible = [name for name, (repeats, values) in columns.items() if repeats < 0.7 * values]
    return sorted(plausible, key=lambda name: not is_named_like_a_key(name))[:_MOST_LIKELY_KEYS]
