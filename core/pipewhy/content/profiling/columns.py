"""One column's running statistics."""

import re
from collections import Counter, defaultdict
from collections.abc import Mapping
from datetime import date
from typing import Any, TypeAlias

import numpy as np
import polars as pl
from numpy.typing import NDArray

from pipewhy.content import mixed
from pipewhy.content.profiling.profile import ColumnProfile, Kind

Floats: TypeAlias = NDArray[np.float64]

MOST_VALUES = 120
MOST_NUMBERS = 24
MOST_VALUE_CHARACTERS = 1200
#: Sizes are binned by half powers of two, from 2**-20 to 2**44. Bin 0 is zero.
POWERS_BELOW_ONE, MAGNITUDES = 20, 128
_SMALLEST_BIN = (127 - POWERS_BELOW_ONE) * 2
#: Text is of another kind if this share of it reads as numbers, or as times.
SPELLED_SHARE = 0.7
#: What is left of zero after float noise is still zero.
ZERO = 1e-9
_TICKS_A_DAY = {"ms": 86_400e3, "us": 86_400e6, "ns": 86_400e9}
_NUMBER = re.compile(r"[-+]?(0|[1-9]\d{0,14})(\.\d+)?([eE][-+]?\d+)?")
_TIME = re.compile(r"\d{4}-\d\d-\d\d([T ]\d\d:\d\d.*)?")
_EPOCH = date(1970, 1, 1).toordinal()


def magnitude_edge(bin_number: int) -> float:
    """The smallest size in a bin of the `magnitude` histogram, with its sign."""
    half_powers = abs(bin_number) - 1
    size = 2.0 ** (half_powers // 2 - POWERS_BELOW_ONE) * (1.5 if half_powers % 2 else 1)
    return float(np.sign(bin_number) * size)


def as_date(days: float) -> str:
    return str(date.fromordinal(min(max(int(days // 1) + _EPOCH, 1), date.max.toordinal())))


class ColumnStatistics:
    """A private column is only counted, so that none of its values can be worked out."""

    def __init__(self, dtype: pl.DataType, *, private: bool, typed: bool) -> None:
        self.kind: Kind | None = "other" if private else _kind(dtype)
        self._is_typed_text = typed and self.kind is None
        self.is_whole = dtype.is_integer()
        self._totals: defaultdict[str, Any] = defaultdict(int)
        self._extremes: list[float] = []
        self._bins: defaultdict[str, Counter[int]] = defaultdict(Counter)
        self._values: Counter[str] | None = Counter()

    def update(self, column: pl.Series) -> Floats | None:
        """For numbers and times, also gives the values as floats, with NaN where there is none."""
        column = column.alias("value")
        self._totals["nulls"] += (nulls := column.null_count())
        if nulls == len(column) or self.kind == "other":
            return None
        if mixed.is_mixed(column.dtype):
            column = column.struct.field(mixed.NUMBER).alias("value")
        elif isinstance(column.dtype, pl.Categorical | pl.Enum):
            column = column.cast(pl.String)
        if self.kind is None:
            self.kind, self.is_whole = _kind_of_text(column)
        if self.kind in ("text", "boolean"):
            self._add_text(column.drop_nulls())
            return None
        floats = (
            _days(column)
            if self.kind == "time"
            else column.cast(pl.Float64, strict=False).to_numpy()
        )
        # Beyond this size a square would overflow.
        known = floats
        if not -1e100 < floats.min() <= floats.max() < 1e100:
            known = floats[np.abs(floats) < 1e100]
        self._totals["malformed"] += len(floats) - nulls - len(known)
        if len(known):
            self._add_floats(known)
        return floats

    def result(self, digest: int, repeats: int | None) -> ColumnProfile:
        has_values = self.kind in ("text", "boolean") or (self.kind == "number" and self.is_whole)
        return ColumnProfile(
            self.kind or "text",
            spelled=self._is_typed_text and self.kind in ("number", "time"),
            digest=digest,
            repeats=repeats,
            low=min(self._extremes, default=None),
            high=max(self._extremes, default=None),
            bins={name: dict(sorted(counts.items())) for name, counts in self._bins.items()},
            values=dict(sorted(self._values.items()))
            if has_values and self._values is not None
            else None,
            **self._totals,
        )

    def _add_floats(self, values: Floats) -> None:
        low, high = float(values.min()), float(values.max())
        self._extremes = [min([low, *self._extremes]), max([high, *self._extremes])]
        self._sum("count", "sum", "squares", values)
        if self.kind == "time":
            hours = ((values - np.floor(values)) * 24 + 1e-6).astype(np.intp)
            hours[hours == 24] = 0
            self._count("hour", hours)
            return
        counts = None
        if self.is_whole and self._values is not None:
            # Few values, so each is looked at once.
            values, counts = np.unique(values, return_counts=True)
            labels = (f"{number:.15g}" for number in values[: MOST_NUMBERS + 1])
            self._add_values(dict(zip(labels, map(int, counts), strict=False)), MOST_NUMBERS)
        sizes = values if low >= 0 else np.abs(values)
        bins = np.minimum(sizes, 1e38).astype(np.float32).view(np.int32) >> 22
        bins = np.clip(bins - _SMALLEST_BIN, 0, MAGNITUDES - 1) + 1
        if low < ZERO:
            bins *= np.sign(values).astype(np.int32) * (sizes >= ZERO)
            counted = None if counts is None else counts[sizes >= ZERO]
            self._sum("log_count", "log_sum", "log_squares", np.log(sizes[sizes >= ZERO]), counted)
        else:
            self._sum("log_count", "log_sum", "log_squares", np.log(sizes), counts)
        self._count("magnitude", bins + MAGNITUDES, -MAGNITUDES, counts)
        roundness = np.zeros(len(values), np.intp)
        for each in (values, values / 10, values / 100):
            roundness += np.abs(each - np.rint(each)) < ZERO
        self._count("roundness", roundness, weights=counts)

    def _add_text(self, column: pl.Series) -> None:
        if self.kind == "boolean":
            true = int(column.sum())
            self._add_values(+Counter(true=true, false=len(column) - true), MOST_VALUES)
            return
        texts, weights = column, None
        if self._values is not None:
            counted = texts.value_counts()
            texts, weights = counted["value"], counted["count"].to_numpy()
            self._add_values(dict(counted.head(MOST_VALUES + 1).rows()), MOST_VALUES)
        lengths, firsts = (each.to_numpy() for each in texts.to_frame().select(_SHAPE))
        self._count("length", _LENGTHS[np.minimum(lengths, LONGEST_TEXT)], weights=weights)
        self._count("initial", _INITIALS[firsts], weights=weights)

    def _add_values(self, counts: Mapping[str, int], most: int) -> None:
        assert self._values is not None
        self._values.update(counts)
        if len(self._values) > most or sum(map(len, self._values)) > MOST_VALUE_CHARACTERS:
            self._values = None

    def _sum(
        self,
        count: str,
        total: str,
        squares: str,
        values: Floats,
        times: NDArray[Any] | None = None,
    ) -> None:
        weighted = values if times is None else values * times
        self._totals[count] += len(values) if times is None else int(times.sum())
        self._totals[total] += float(weighted.sum())
        self._totals[squares] += float((weighted * values).sum())

    def _count(
        self, name: str, bins: NDArray[Any], offset: int = 0, weights: NDArray[Any] | None = None
    ) -> None:
        counts = np.bincount(bins, weights).astype(np.int64)
        filled = np.flatnonzero(counts)
        self._bins[name].update(
            dict(zip((filled + offset).tolist(), counts[filled].tolist(), strict=True))
        )


#: The bins of the `initial` histogram.
INITIAL_NAMES = (
    "a sign",
    "a digit",
    "a capital",
    "a small letter",
    "a space",
    "a non-ASCII letter",
)
_BYTES = pl.col("value").cast(pl.Binary).bin
_SHAPE = (_BYTES.size().alias("length"), _BYTES.get(0, null_on_oob=True).fill_null(0))
#: The bins of the `length` histogram: exact up to 32, and then by powers of two.
LONGEST_TEXT = 4096
_LENGTHS = np.array([n if n <= 32 else 1 << (n - 1).bit_length() for n in range(LONGEST_TEXT + 1)])
_INITIALS = np.array(
    [
        5 if code > 127 else next((n for n, test in enumerate(tests, 1) if test(chr(code))), 0)
        for tests in [(str.isdigit, str.isupper, str.islower, str.isspace)]
        for code in range(256)
    ]
)


def _kind(dtype: pl.DataType) -> Kind | None:
    """None for text, whose values must tell."""
    if dtype.is_numeric() or (isinstance(dtype, pl.Struct) and mixed.NUMBER in dtype.to_schema()):
        return "number" if dtype.is_numeric() or mixed.is_mixed(dtype) else "other"
    if isinstance(dtype, pl.Date | pl.Datetime):
        return "time"
    if isinstance(dtype, pl.String | pl.Categorical | pl.Enum):
        return None
    return "boolean" if dtype == pl.Boolean else "other"


def _kind_of_text(column: pl.Series) -> tuple[Kind, bool]:
    """CSV, JSON and SQLite write numbers or times as text. Also says if the numbers are whole."""
    known = column.drop_nulls()
    sample = known.gather_every(max(1, len(known) // 50)).to_list()
    numbers = [text for text in sample if _NUMBER.fullmatch(text)]
    if len(numbers) >= SPELLED_SHARE * len(sample):
        return "number", all(text.lstrip("+-").isdigit() for text in numbers)
    is_time = sum(bool(_TIME.fullmatch(text)) for text in sample) >= SPELLED_SHARE * len(sample)
    return "time" if is_time else "text", False


def _days(column: pl.Series) -> Floats:
    if column.dtype == pl.String:
        text = pl.col("value")
        day = text.str.head(10).str.to_date("%Y-%m-%d", strict=False).to_physical()
        parts = (
            text.str.slice(at, 2).cast(pl.Float64, strict=False).fill_null(0) for at in (11, 14)
        )
        column = column.to_frame().select(day + next(parts) / 24 + next(parts) / 1440).to_series()
    dtype = column.dtype
    ticks = _TICKS_A_DAY[dtype.time_unit] if isinstance(dtype, pl.Datetime) else 1
    return np.asarray(column.cast(pl.Float64).to_numpy() / ticks, np.float64)
