"""Lengths of time as people write them in options and in the config, such as `6h` or `3d`."""

import re
from datetime import timedelta

from pipewhy.errors import PipewhyError

_UNITS = {"m": "minutes", "h": "hours", "d": "days", "w": "weeks"}


def parse_span(text: str) -> timedelta:
    """Up to 999 minutes, hours, days or weeks. Anything else raises `invalid_span`."""
    if not (given := re.fullmatch(r"([1-9]\d{0,2}) ?([mhdw])", text.strip().lower())):
        raise PipewhyError("invalid_span", f"{text!r} is no span: write it as 30m, 6h, 1d or 1w.")
    return timedelta(**{_UNITS[given[2]]: int(given[1])})
