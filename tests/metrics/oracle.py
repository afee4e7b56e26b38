"""The metrics of a table in plain Python, one row at a time, written from `docs/capture.md`."""

import math
from collections import Counter, defaultdict
from datetime import UTC, date, datetime, timedelta

EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


def figure(value):
    """A cell as the number that is measured, or None."""
    if isinstance(value, datetime):
        return (value.replace(tzinfo=value.tzinfo or UTC) - EPOCH) / timedelta(1)
    if isinstance(value, date):
        return (value - EPOCH.date()).days
    if isinstance(value, timedelta):
        return value.total_seconds()
    if isinstance(value, str):
        return len(value.encode())
    return value if value is not None and abs(value) < 1e100 else None


def metrics_of(values, kind):
    """Without those that are zero or null."""
    found = {"rows": len(values), "nulls": values.count(None)}
    if kind in ("number", "time", "text"):
        xs = [x for x in map(figure, values) if x is not None]
        found |= {"count": len(xs), "sum": sum(xs), "squares": sum(x * x for x in xs)}
        found |= {"low": min(xs, default=None), "high": max(xs, default=None)}
    if kind in ("number", "text"):
        logs = [math.log(abs(x)) for x in xs if x]
        found |= {"zeros": xs.count(0), "log_sum": sum(logs)}
        found["log_squares"] = sum(each**2 for each in logs)
    if kind == "number":
        found["negatives"] = sum(x < 0 for x in xs)
        found["fractions"] = sum(x != int(x) for x in xs)
    if kind == "text":
        found["capitals"] = sum("A" <= text[:1] <= "Z" for text in values if text)
        found["small_letters"] = sum("a" <= text[:1] <= "z" for text in values if text)
    return {name: value for name, value in found.items() if value}


def magnitude(x):
    return int(math.copysign(10 + int(f"{x:e}".partition("e")[2]), x)) if x else 0


def expected(rows, kinds, time_column, now, labelled):
    """In the form of `measuring.cells`. `rows` are dictionaries, and `a.b` is a field of `a`."""
    days = defaultdict(list)
    for row in rows:
        if row[time_column] is not None:
            days[math.floor(figure(row[time_column]))].append(row)
    latest = sorted(day for day in days if day <= figure(now) + 1)[-70:]
    periods = {day: days[day] for day in latest} if len(latest) > 1 else {}
    found = {(None, day, "rows"): len(own) for day, own in periods.items()}
    for name, kind in kinds.items():
        column, _, field = name.partition(".")
        for period, own in {None: rows, **periods}.items():
            values = [row[column] and row[column][field] if field else row[column] for row in own]
            found |= {(name, period, n): x for n, x in metrics_of(values, kind).items()}
            found[name, period, "kind"] = kind
            present = [each for each in values if each is not None]
            if name in labelled and present:
                labels = Counter(each if kind == "text" else str(each).lower() for each in present)
                found |= {(name, period, "value", label): n for label, n in labels.items()}
                found[name, period, "distinct"] = len(labels)
            if kind == "number" and period is None:
                sizes = Counter(magnitude(x) for x in map(figure, present) if x is not None)
                found |= {(name, None, "magnitude", str(size)): n for size, n in sizes.items()}
    return found
