"""Formats names, counts and times. All user text passes through `literal`, which escapes it."""

import re
from collections.abc import Iterable, Mapping, Sequence
from datetime import UTC, datetime
from typing import TYPE_CHECKING, Any, TypeAlias

from rich.text import Text

if TYPE_CHECKING:
    import polars as pl

Part: TypeAlias = str | Text | tuple[str, str] | None
Row: TypeAlias = Mapping[str, Any]

# Control characters would reach the terminal, and direction marks would reorder a line.
_VISIBLE = {
    **{code: 0x2400 + code for code in range(0x20)},
    **dict.fromkeys([*range(0x7F, 0xA0), *range(0x2028, 0x202F), *range(0x2066, 0x206A)], 0xFFFD),
    **dict.fromkeys(range(0xD800, 0xE000), 0xFFFD),
}


# The tallest bars are left out, because they would touch the line above.
_BARS = "▁▂▃▄▅▆"
_DEFAULT_ID = r"(\d{4})(\d\d)(\d\d)-(\d\d)(\d\d)(\d\d)"


def literal(value: object) -> str:
    return str(value).translate(_VISIBLE)


def line(*parts: Part, style: str = "") -> Text:
    """Joins strings and (string, style) pairs. Nothing in them is read as markup."""
    text = Text(style=style)
    for part in parts:
        if isinstance(part, Text):
            text.append_text(part)
        elif isinstance(part, tuple):
            text.append(literal(part[0]), part[1])
        elif part:
            text.append(literal(part))
    return text


def fitted(text: Part, width: int, *, right: bool = False) -> Text:
    """Padded or truncated to exactly `width` cells."""
    result = line(text)
    result.truncate(max(width, 0), overflow="ellipsis" if width > 0 else "crop")
    (result.pad_left if right else result.pad_right)(max(0, width - result.cell_len))
    return result


def shortened(name: str, width: int) -> str:
    """Truncates at the start, because similar ids usually differ at the end."""
    text = Text(literal(name))
    if text.cell_len <= width:
        return text.plain
    kept = text.plain[-max(width - 1, 1) :]
    while len(kept) > 1 and Text(kept).cell_len > width - 1:
        kept = kept[1:]
    return "…" + kept


def when_any(names: Sequence[str], ending: str) -> str:
    return some(names, most=9) + ending if names else ""


def counted(number: int, noun: str, plural: str = "") -> str:
    return f"{number:,} {noun if number == 1 else plural or noun + 's'}"


def some(names: Sequence[str], total: int | None = None, most: int = 3) -> str:
    """`a, b and 4 more`. One more takes no more room than its name would."""
    total = len(names) if total is None else total
    shown = list(names[: most + (total == most + 1)])
    if total > len(shown):
        shown.append(f"{total - len(shown):,} more")
    return " and ".join(filter(None, [", ".join(shown[:-1]), *shown[-1:]]))


def byte_size(size: int) -> str:
    """Such as `12 bytes`, `3.4 MB` or `120 GB`."""
    power = min((len(str(size)) - 1) // 3, 5)
    if not power:
        return counted(size, "byte")
    scaled = size / 1000**power
    return f"{scaled:,.{int(scaled < 10)}f} {'KMGTP'[power - 1]}B"


def share(part: float) -> str:
    """A percentage with one decimal at most, which is 0% or 100% only if the share is."""
    if 0 < part < 0.0005 or 0.9995 <= part < 1:
        return "<0.1%" if part < 0.5 else ">99.9%"
    return f"{part:.1%}".replace(".0%", "%")


def moment(time: datetime | None) -> str:
    if time is None:
        return ""
    time = time.astimezone(UTC)
    return f"{time:%Y-%m-%d %H:%M:%S}".removesuffix(":00")


def capture_name(checkpoint_id: str) -> str:
    """A default id is only its time in UTC, and reads better as that."""
    made = re.fullmatch(_DEFAULT_ID, checkpoint_id)
    return made.expand(r"\1-\2-\3 \4:\5:\6").removesuffix(":00") if made else checkpoint_id


def capture_names(ids: "pl.Series") -> "pl.Series":
    times = ids.str.replace(f"^{_DEFAULT_ID}$", "$1-$2-$3 $4:$5:$6").str.strip_suffix(":00")
    return times.zip_with(ids.str.contains(f"^{_DEFAULT_ID}$"), ids)


def sparkline(values: Iterable[float | None]) -> str:
    """A dot stands for a value that is not known."""
    points = list(values)
    known = [value for value in points if value is not None]
    low, high = min(known, default=0), max(known, default=0)
    return "".join(
        "·"
        if value is None
        else _BARS[round((value - low) / (high - low) * 5) if high > low else 2]
        for value in points
    )


def window_text(start: datetime | None, end: datetime | None, clock: str | None) -> str:
    on = " UTC" if clock == "utc" else f", by the clock {clock}" if clock else ", unknown clock"
    return f"{moment(start)} to {moment(end)}{on}"
