"""One column's metrics beside their expected ranges: `pipewhy history --column`."""

from collections.abc import Iterable, Iterator, Sequence

import polars as pl
from rich.text import Text

from pipewhy.results import SHARE_METRICS, amount
from pipewhy_tui.text.formatting import (
    Part,
    Row,
    counted,
    fitted,
    line,
    share,
    shortened,
    some,
    sparkline,
)
from pipewhy_tui.text.layout import Lines, note

_LABELS, _CELL, _SPARK_STEPS = 11, 17, 28
#: Of a column's categories, or of a table's keys.
_MOST_SEGMENTS = 3
_MEANINGS = {
    "nulls": "share of rows that are null",
    "malformed": "share that cannot be read as its type",
    "zeros": "share that is zero or empty",
    "negatives": "share that is negative",
    "fractions": "share with decimals",
    "case": "share that starts with {0}",
    "value": "share that is {0!r}",
    "mean": "average",
    "size": "typical size, which outliers hardly move",
    "spread": "factor by which its values vary",
    "cell": "in the row with the key {0!r}",
    "dates": "average days after the row's date",
}


def column_history_output(artifact_id: str, metrics: pl.DataFrame, width: int) -> Lines:
    if metrics.is_empty():
        yield line((artifact_id, "bold"), " has had no rows to measure.")
        return
    first = metrics.row(0, named=True)
    yield line((artifact_id, "bold"), ", column ", (first["column"], "bold"))
    yield note(_dates_are(first))
    count = max((width - _LABELS) // _CELL, 1)
    steps = metrics.filter(metric="nulls").tail(count).to_dicts()
    for name in ("date", "checkpoint", "rows"):
        if steps[0][name] is not None:
            cells = (f"{each[name]:,}" if name == "rows" else each[name] for each in steps)
            yield _row(name, ((shortened(each, _CELL - 1), "muted") for each in cells))
    for (metric,), rows in metrics.group_by("metric", maintain_order=True):
        segments = sorted(rows.partition_by("segment"), key=_interest, reverse=True)
        for series in segments[:_MOST_SEGMENTS]:
            yield from _series(series, steps)
        if rest := segments[_MOST_SEGMENTS:]:
            odd = sum(each["unusual"].any() for each in rest)
            more = counted(len(rest), "more value" if metric == "value" else "more key")
            yield note(f"… and {more}, {odd or 'none'} of them unusual. --json lists all.")


def _dates_are(row: Row) -> str:
    if row["time_column"]:
        return f"Measured on each day's rows, by the time column {row['time_column']}."
    what = (
        "the rows that each load added" if row["measured_on"] == "new rows" else "the whole table"
    )
    return f"Measured on {what}." + " Dates are those of the captures." * bool(row["date"])


def _interest(series: pl.DataFrame) -> tuple[int, float]:
    """The most recently unusual first, and then the largest."""
    odd = series["unusual"].arg_true()
    return odd[-1] - series.height if len(odd) else -(10**9), series["observed"][-1]


def _series(series: pl.DataFrame, steps: Sequence[Row]) -> Iterator[Text]:
    metric, segment = series["metric", "segment"].row(0)
    meaning = "average length" if metric == "mean" and segment else _MEANINGS.get(metric, "")
    recent = series.tail(_SPARK_STEPS)
    drawn = sparkline(recent["observed"]) if (recent["observed"] != 0).any() else "▁" * len(recent)
    bars = zip(drawn, recent["unusual"], strict=True)
    spark = ((bar, "alarm" if is_odd else "accent") for bar, is_odd in bars)
    yield line((metric, "bold"), (f"  {meaning.format(segment)}  ", "muted"), *spark)
    by_step = {(row["date"], row["checkpoint"]): row for row in series.iter_rows(named=True)}
    points = [by_step.pop((each["date"], each["checkpoint"]), None) for each in steps]
    yield _row("  observed", (_observed(each) if each else "·" for each in points))
    yield _row("  expected", ((_expected(each) if each else "·", "muted") for each in points))
    if earlier := [date or name for (date, name), row in by_step.items() if row["unusual"]]:
        yield line(("  ▲ ", "alarm"), (f"Also unusual at {some(earlier[::-1])}.", "muted"))


def _observed(point: Row) -> Part:
    value = _number(point, "observed")
    return (f"▲ {value}", "alarm") if point["unusual"] else value


def _expected(point: Row) -> str:
    if point["low"] is None:
        return "not yet known"
    ends = dict.fromkeys((_number(point, "low"), _number(point, "high")))
    if len(" to ".join(ends)) >= _CELL:
        ends = dict.fromkeys(_short(point[end]) for end in ("low", "high"))
    return " to ".join(ends)


def _number(point: Row, name: str) -> str:
    return (share if point["metric"] in SHARE_METRICS else amount)(point[name])


def _short(value: float) -> str:
    """`1.23M`, for a range that would not fit its cell."""
    sizes = ((1e12, "T"), (1e9, "B"), (1e6, "M"), (1e3, "k"))
    size, unit = next((each for each in sizes if abs(value) >= each[0]), (1, ""))
    return amount(value / size) + unit if unit else f"{value:.2g}"


def _row(label: str, cells: Iterable[Part]) -> Text:
    return line(fitted((label, "muted"), _LABELS), *(fitted(c, _CELL, right=True) for c in cells))
