"""Makes a finding, with the sentence that says its data in the table's own units."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import date
from typing import Any

from pipewhy.triage.finding import FAMILIES, GROSS, UNUSUAL, Finding

_EPOCH = date(1970, 1, 1).toordinal()
_SHARES = {
    "nulls": "is null",
    "zeros": "is zero or empty",
    "negatives": "is negative",
    "malformed": "cannot be read as its type",
    "fractions": "has decimals",
}
_SCHEMA = {
    "lost": "The column {column} is gone.",
    "added": "The column {column} is new.",
}


def finding(
    kind: str, column: str | None = None, strength: float | None = None, **data: Any
) -> Finding:
    """`data` are attributes of `Finding`. Without a `strength`, it broke an invariant."""
    data = {"family": FAMILIES[kind], "invariant": strength is None, "sentence": ""} | data
    if strength is None:
        strength = UNUSUAL if data.get("is_drift") else GROSS
    made = Finding(kind=kind, column=column, strength=strength, **data)
    return made if made.sentence else replace(made, sentence=_sentence(made))


def amount(value: float) -> str:
    """Three digits are enough to see what happened."""
    if abs(value) >= 1e15:
        return f"{value:.3g}"
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"


def between(low: float, high: float) -> str:
    return amount(low) if amount(low) == amount(high) else f"{amount(low)} to {amount(high)}"


def date_span(days: Sequence[str]) -> str:
    """From the first to the last, or one day alone."""
    return " to ".join(dict.fromkeys(days))


def percent(share: float) -> str:
    return "under 1%" if 0 < share < 0.005 else f"{share:.0%}"


def as_date(days: float) -> str:
    return str(date.fromordinal(min(max(int(days // 1) + _EPOCH, 1), date.max.toordinal())))


def day_number(text: str) -> int:
    """The days since 1970 of an ISO date."""
    return date.fromisoformat(text).toordinal() - _EPOCH


def span(days: float) -> str:
    """Such as `5 hours` or `3 days`."""
    units = ((60, 30.44, "month"), (2, 1, "day"), (1 / 24, 1 / 24, "hour"), (0, 1 / 1440, "minute"))
    size, unit = next((size, unit) for least, size, unit in units if abs(days) >= least)
    return counted(round(abs(days) / size), unit)


def counted(count: float, noun: str) -> str:
    return f"{count:,.0f} {noun}{'' if round(count) == 1 else 's'}"


def _sentence(found: Finding) -> str:
    column, seen = found.column, found.observed or 0.0
    low, high = found.expected or (0.0, 0.0)
    rows = counted(found.rows or 0, "new row" if found.detail == "new rows" else "row")
    dates = date_span(found.days or ())
    rows += f" dated {dates}" if dates else ""
    shares = " to ".join(dict.fromkeys((f"{low:.0%}", percent(high))))
    usually = f"expected {between(low, high)}"
    match found.kind:
        case "rows" if dates:
            sizes = between(round(low), round(high))
            return f"It has {counted(seen, 'row')} dated {dates}, expected {sizes}."
        case "rows":
            verb = "gained" if found.detail == "new rows" else "has"
            return f"It {verb} {counted(seen, 'row')}, expected {between(round(low), round(high))}."
        case "stale" if found.detail:
            return f"Its newest row is {span(seen)} old, and dbt's freshness allows {span(high)}."
        case "stale":
            return f"It has had no load for {span(seen)}, and one was due after {span(high)}."
        case "absent":
            return "The table is missing from this capture."
        case "schema":
            return _SCHEMA.get(found.detail, "{column} {detail}.").format_map(vars(found))
        case "duplicates" if column is None and dates:
            return f"{counted(seen, 'row')} dated {dates} repeat another in every column."
        case "duplicates" if column is None:
            return f"{counted(seen - high, 'more row')} now repeat another in every column."
        case "duplicates":
            return f"{column} is no longer unique: {counted(seen - high, 'more value')} repeat."
        case "malformed" | "nulls" if found.invariant:
            more = counted(seen - high, "more row")
            return f"{column} {_SHARES[found.kind]} in {more} than before."
        case "future":
            return f"{column} has dates up to {as_date(seen)}, which lie in the future."
        case "history":
            return _history(found, seen, high, f" dated {dates}" if dates else "")
        case "parent" if found.expected is None:
            return f"{column} no longer has the same values as in {found.detail}."
        case "parent":
            what = f"{column} totals" if column else "Its row count is"
            what += f" {seen:,.12g}" + (f" on {dates}" if dates else "")
            return f"{what}, and should be {high:,.12g} to agree with {found.detail}."
        case "value" if not seen:
            return f"{column} is {found.segment!r} in none of {rows}, expected {shares}."
        case "value" | "case":
            what = (
                f"is {found.segment!r}" if found.kind == "value" else f"starts with {found.segment}"
            )
            return f"{column} {what} in {percent(seen)} of {rows}, expected {shares}."
        case "mean" | "size":
            what = "averages" if found.kind == "mean" else "is typically"
            unit = f" {found.segment}" if found.segment else ""
            return f"{column} {what} {amount(seen)}{unit} in {rows}, {usually}."
        case "spread" if seen < 1.001:
            return f"{column} no longer varies in {rows}."
        case "spread":
            return f"{column} varies by a factor of {amount(seen)} in {rows}, {usually}."
        case "cell":
            when = f" on {dates}" if dates else ""
            return f"{column} is {amount(seen)} for {found.segment!r}{when}, {usually}."
        case "frozen":
            return f"{column} has exactly the values of the load before, in {rows}."
        case "dates":
            shift = seen - (low + high) / 2
            direction = "later" if shift > 0 else "earlier"
            return f"{column} is {span(shift)} {direction} than usual in {rows}."
    return f"{column} {_SHARES[found.kind]} in {percent(seen)} of {rows}, expected {shares}."


def _history(found: Finding, now: float, before: float, dated: str) -> str:
    if found.detail == "edited" and found.column is None:
        return "Its existing rows were edited."
    if found.column is None:
        verb = "deleted" if found.detail == "lost" else "added"
        return f"{counted(abs(now - before), 'old row')}{dated} were {verb}."
    if found.expected and before and abs(now / before - 1) >= 0.005:
        change = f"{abs(now / before - 1):.0%} {'higher' if abs(now) > abs(before) else 'lower'}"
        change = (
            f"{amount(now / before)} times what it was" if not 0 <= now / before < 3 else change
        )
        return f"{found.column} was rewritten in old rows{dated}: its total there is {change}."
    return f"{found.column} was rewritten in old rows{dated}."
