"""Numbers and times that are written as text, as CSV, JSON and SQLite have them."""

import re
from collections.abc import Sequence
from itertools import filterfalse, islice
from math import floor
from typing import NamedTuple

import polars as pl

from pipewhy.metrics.definitions import SPELLED_SHARE, Kind

PLAIN, POINT, COMMA, ISO = "1234.5", "1,234.5", "1.234,5", "%Y-%m-%d"
#: Without a backslash, so that every engine reads it alike.
PLAIN_NUMBER = "[-+]?((0|[1-9][0-9]{0,14})([.][0-9]+)?|[.][0-9]+)([eE][-+]?[0-9]+)?"
#: These stand for a missing value, and say nothing of what a column spells.
PLACEHOLDERS = ("", "-", "na", "n/a", "nan", "null", "none", "\\n")

_SAMPLE = 50
#: A column keeps its spelling while this share still reads, so that bad rows show as malformed.
_STILL_SPELLED = 0.3
_UNITS = "[$€£¥₹%]|USD|EUR|GBP|CHF|CAD|AUD|JPY|INR"
_SPACES = "[ \u00a0\u202f'’]"


def _number(thousands: str, point: str) -> re.Pattern[str]:
    # A leading zero makes a code, and so do more digits than a float holds.
    whole = rf"(0|[1-9]\d{{0,14}}|[1-9]\d{{0,2}}(({thousands}|{_SPACES})\d{{3}})+)"
    unit = rf"(({_UNITS}){_SPACES}?)?"
    return re.compile(rf"[-+(−]?{unit}-?({whole}({point}\d+)?|{point}\d+){_SPACES}?{unit}\)?")


_NUMBERS = {
    PLAIN: re.compile(PLAIN_NUMBER),
    POINT: _number(",", r"\."),
    COMMA: _number(r"\.", ","),
}
_TIME_OF_DAY = r"[T, ]+(\d{1,2}):(\d\d)(?::[\d.]+)? ?(?:([AaPp])\.?[Mm]\b)?.*$"
_PLAIN_ISO = re.compile(r"\d{4}-\d\d-\d\d([T ]\d\d:\d\d[^Mm]*)?")
#: For each shape of a date, the formats that may have written it.
_DATES = {
    re.compile(shape + f"({_TIME_OF_DAY})?"): formats
    for shape, formats in {
        r"\d{4}-\d\d-\d\d": (ISO,),
        r"\d{4}/\d\d?/\d\d?": ("%Y/%m/%d",),
        r"\d{4}\.\d\d?\.\d\d?": ("%Y.%m.%d",),
        r"\d\d?\.\d\d?\.\d{4}": ("%d.%m.%Y",),
        r"\d\d\.\d\d\.\d\d": ("%d.%m.%y",),
        r"\d\d?/\d\d?/\d{4}": ("%d/%m/%Y", "%m/%d/%Y"),
        r"\d\d?/\d\d?/\d\d": ("%d/%m/%y", "%m/%d/%y"),
        r"\d\d?-\d\d?-\d{4}": ("%d-%m-%Y", "%m-%d-%Y"),
        r"\d\d? [A-Za-z]{3,9} \d{4}": ("%d %B %Y",),
        r"\d\d?-[A-Za-z]{3}-\d{4}": ("%d-%b-%Y",),
        r"\d\d?-[A-Za-z]{3}-\d\d": ("%d-%b-%y",),
        r"[A-Za-z]{3,9} \d\d?, \d{4}": ("%B %d, %Y",),
    }.items()
}
_NUMBER_OR_DATE = re.compile("|".join(each.pattern for each in (*_NUMBERS.values(), *_DATES)))


class Spelling(NamedTuple):
    """`form` is an example of a number or the format of a date, and None for plain text."""

    kind: Kind
    form: str | None = None
    #: Two forms that fit equally well and give different values.
    ambiguous: Sequence[str] = ()


def spelling_of(texts: pl.Series, earlier: str | None = None) -> Spelling:
    """What a column's values spell. The `earlier` capture's form settles what is ambiguous."""
    known = texts.drop_nulls() if texts.has_nulls() else texts
    sample = _sample(known)
    needed = values_needed(len(sample), earlier)

    def fits(pattern: re.Pattern[str]) -> bool:
        allowed, misses = floor(len(sample) - needed), filterfalse(pattern.fullmatch, sample)
        return allowed >= 0 and not any(islice(misses, allowed, None))

    if not fits(_NUMBER_OR_DATE):
        return Spelling("text")
    if any(map(fits, _NUMBERS.values())):
        return _number_spelling(known, earlier)
    for shape, formats in _DATES.items():
        if fits(shape):
            if len(formats) == 1:
                return Spelling("time", formats[0])
            counts = {form: parsed(known, form).count() for form in formats}
            return _best("time", known, counts, earlier)
    return Spelling("text")


def values_needed(values: int, earlier: str | None) -> float:
    """How many of a column's values must be numbers, or times, for it to be of that kind."""
    return max(1, values) * (_STILL_SPELLED if earlier else SPELLED_SHARE)


def parsed(texts: pl.Series, form: str) -> pl.Series:
    """Floats: numbers, or times as days since 1970. Null where a text is not of that form."""
    if form == PLAIN:
        numbers = texts.cast(pl.Float64, strict=False)
        if numbers.null_count() == texts.null_count():
            return numbers
        return texts.str.strip_chars().cast(pl.Float64, strict=False)
    text = pl.col("text").str.strip_chars()
    if form in _NUMBERS:
        text = pl.when(text.str.contains(f"^{_NUMBERS[form].pattern}$")).then(text)
        text = text.str.replace_all(f"{_UNITS}|{_SPACES}|[)]", "").str.replace("[(−]", "-")
        text = text.str.replace_all("," if form == POINT else r"\.", "").str.replace(",", ".")
        return texts.to_frame("text").select(text.cast(pl.Float64, strict=False)).to_series()
    if form == ISO and all(map(_PLAIN_ISO.fullmatch, _sample(texts))):
        day = text.str.head(10)
        hour, minute = (text.str.slice(at, 2).cast(pl.Float64, strict=False) for at in (11, 14))
    else:
        day = text.str.replace(_TIME_OF_DAY, "")
        hour, minute, half = (text.str.extract(_TIME_OF_DAY, group) for group in (1, 2, 3))
        hour, minute = hour.cast(pl.Float64), minute.cast(pl.Float64)
        afternoon = 12 * half.is_in(["P", "p"])
        hour = pl.when(half.is_null()).then(hour).otherwise(hour % 12 + afternoon)
    days = day.str.to_date(form, strict=False).to_physical()
    days += hour.fill_null(0) / 24 + minute.fill_null(0) / 1440
    return texts.to_frame("text").select(days).to_series()


def _sample(texts: pl.Series) -> list[str]:
    sample = map(texts.item, range(0, len(texts), max(1, len(texts) // _SAMPLE)))
    return [text.strip() for text in sample if text and text.strip().lower() not in PLACEHOLDERS]


def _number_spelling(texts: pl.Series, earlier: str | None) -> Spelling:
    """Every value counts, since only the few large numbers may have a thousands separator."""
    plain = parsed(texts, PLAIN)
    others = _sample(texts.filter(plain.is_null()).unique().sort()) if plain.has_nulls() else []
    if earlier != COMMA and not any(map(_NUMBER_OR_DATE.fullmatch, others)):
        return Spelling("number", PLAIN)
    fits = {form: parsed(texts, form).count() for form in (POINT, COMMA)}
    stays_comma = earlier == COMMA and fits[COMMA] >= plain.count()
    if plain.count() >= max(fits.values()) and not stays_comma:
        return Spelling("number", PLAIN)
    return _best("number", texts, fits, earlier)


def _best(kind: Kind, texts: pl.Series, fits: dict[str, int], earlier: str | None) -> Spelling:
    best = [form for form, count in fits.items() if count == max(fits.values())]
    if earlier in best:
        return Spelling(kind, earlier)
    if len(best) == 1 or parsed(texts, best[0]).equals(parsed(texts, best[1])):
        return Spelling(kind, best[0])
    return Spelling("text", ambiguous=best)
