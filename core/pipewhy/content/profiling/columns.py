"""One column's running statistics."""

import re
from collections import Counter, defaultdict
from datetime import date
from typing import Any, TypeAlias

import numpy as np
import polars as pl
from numpy.typing import NDArray

from pipewhy.content import mixed
from pipewhy.content.profiling.profile import ColumnProfile, Kind

Floats: TypeAlias = NDArray[np.float64]

MOST_VALUES = 120
_MOST_NUMBERS = 24
_MOST_VALUE_CHARACTERS = 1200
#: Sizes are binned by half powers of two, from 2**-20 to 2**44. Bin 0 is zero.
_SMALLEST_BIN, _BINS = (1023 - 20) * 2, 128
_TICKS_A_DAY = {"ms": 86_400e3, "us": 86_400e6, "ns": 86_400e9}
_NUMBER = re.compile(r"[-+]?(0|[1-9]\d{0,14})(\.\d+)?([eE][-+]?\d+)?")
_TIME = re.compile(r"\d{4}-\d\d-\d\d([T ]\d\d:\d\d.*)?")
_EPOCH = date(1970, 1, 1).toordinal()


def magnitude_edge(bin_number: int) -> float:
    """The smallest size in a bin of the `magnitude` histogram, with its sign."""
    half_powers = abs(bin_number) - 1
    size = 2.0 ** (half_powers // 2 - 20) * (1.5 if half_powers % 2 else 1)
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
        sound = np.abs(floats) < 1e100
        known = floats if sound.all() else floats[sound]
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
        self._sum("count", "sum", "squares", values)
        self._extremes = [
            min([float(values.min()), *self._extremes]),
            max([float(values.max()), *self._extremes]),
        ]
        if self.kind == "time":
            self._count("hour", ((values - np.floor(values)) * 24 + 1e-6).astype(np.int64) % 24)
            return
        sizes = np.abs(values)
        # What is left of zero after float noise is still zero.
        is_zero = sizes < 1e-9
        self._sum("log_count", "log_sum", "log_squares", np.log(sizes[~is_zero]))
        rounded = np.minimum(sizes, 1e38).astype(np.float32).astype(np.float64)
        bins = (rounded.view(np.int64) >> 51) - _SMALLEST_BIN
        bins = np.where(
            is_zero, 0, (np.clip(bins, 0, _BINS - 1) + 1) * np.sign(values).astype(np.int64)
        )
        self._count("magnitude", bins + _BINS, -_BINS)
        steps = (values / step for step in (1, 10, 100))
        self._count(
            "roundness", np.sum([np.abs(each - np.rint(each)) < 1e-9 for each in steps], axis=0)
        )
        if self.is_whole and self._values is not None:
            found, counts = np.unique(values, return_counts=True)
            labels = [f"{number:.15g}" for number in found[: _MOST_NUMBERS + 1]]
            self._add_values(labels, counts.tolist(), _MOST_NUMBERS)

    def _add_text(self, column: pl.Series) -> None:
        texts, weights = column.cast(pl.String), None
        if self._values is not None:
            counted = texts.value_counts()
            texts, weights = counted["value"], counted["count"].to_numpy()
            self._add_values(texts.head(MOST_VALUES + 1).to_list(), weights.tolist(), MOST_VALUES)
        if self.kind == "boolean":
            return
        data = pl.col("value").cast(pl.Binary).bin
        first = data.head(1).bin.reinterpret(dtype=pl.UInt8).fill_null(0)
        shapes = texts.to_frame().select(length=data.size().cast(pl.Int64), first=first)
        lengths = shapes["length"].to_numpy()
        # Exact up to 32, and then by powers of two.
        coarse = np.where(lengths <= 32, lengths, 2 ** np.frexp(lengths - 1)[1].clip(0, 12))
        self._count("length", coarse, weights=weights)
        self._count("initial", _INITIALS[shapes["first"].to_numpy()], weights=weights)

    def _add_values(self, labels: list[str], counts: list[int], most: int) -> None:
        assert self._values is not None
        self._values.update(dict(zip(labels, counts, strict=False)))
        if len(self._values) > most or sum(map(len, self._values)) > _MOST_VALUE_CHARACTERS:
            self._values = None

    def _sum(self, count: str, total: str, squares: str, values: Floats) -> None:
        self._totals[count] += len(values)
        self._totals[total] += float(values.sum())
        self._totals[squares] += float(np.square(values).sum())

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
    if len(numbers) >= 0.7 * len(sample):
        return "number", all(text.lstrip("+-").isdigit() for text in numbers)
    is_time = sum(bool(_TIME.fullmatch(text)) for text in sample) >= 0.7 * len(sample)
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
