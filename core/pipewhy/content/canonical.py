"""Canonical values: which cells count as equal, for every polars type.

Users store fingerprints, so nothing here may change; `docs/fingerprint.md` is the definition.
"""

import numpy as np
import polars as pl
from numpy.typing import NDArray

from pipewhy.content import mixed
from pipewhy.content.hashing import Lanes, Mask, Place, Words, digest
from pipewhy.errors import PipewhyError

# A float holds every whole number up to 2**53, and tells apart all decimals of 15 digits. Such
# numbers are hashed as that float, which loses nothing and makes width and scale irrelevant.
FLOAT_WHOLE_LIMIT = 2**53
_FLOAT_DIGITS = 15
_LARGEST_EXACT_POWER_OF_TEN = 22
_NAN = np.uint64(0x7FF8000000000000)
_NANOSECONDS = {"ms": 1_000_000, "us": 1_000, "ns": 1}


def row_hashes(rows: pl.DataFrame) -> Lanes:
    """Hash each row to 128 bits. Rows with canonically equal values get equal hashes."""
    lanes = Lanes(rows.height)
    for column in rows.iter_columns():
        _add(lanes, (column.name,), column)
    return lanes.seal()


def column_terms(lanes: Lanes, column: pl.Series) -> Words:
    """Add a column to the row hashes, and return a 64-bit hash of each cell (0 for null)."""
    before = lanes.low.copy()
    _add(lanes, (column.name,), column)
    return lanes.low - before


def _add(lanes: Lanes, place: Place, values: pl.Series) -> None:
    # polars would treat a column name such as `^a$` or `*` as a pattern.
    values, dtype = values.alias("value"), values.dtype
    if values.null_count() == len(values):
        return
    if dtype.is_integer():
        _add_integers(lanes, place, values)
    elif dtype.is_float():
        _add_floats(lanes, place, values)
    elif isinstance(dtype, pl.Decimal):
        _add_decimals(lanes, place, values, dtype.scale)
    elif isinstance(dtype, pl.String | pl.Categorical | pl.Enum):
        lanes.add_bytes(place, "text", values.cast(pl.String))
    elif isinstance(dtype, pl.Binary):
        lanes.add_bytes(place, "binary", values)
    elif isinstance(dtype, pl.Boolean | pl.Date | pl.Time):
        family = {pl.Boolean: "boolean", pl.Date: "date", pl.Time: "time"}[type(dtype)]
        lanes.add_words(place, family, _words(values), _present(values))
    elif isinstance(dtype, pl.Datetime):
        family = "instant" if dtype.time_zone else "local time"
        _add_ticks(lanes, place, family, values, dtype.time_unit)
    elif isinstance(dtype, pl.Duration):
        _add_ticks(lanes, place, "duration", values, dtype.time_unit)
    else:
        _add_nested(lanes, place, values)


def _add_nested(lanes: Lanes, place: Place, values: pl.Series) -> None:
    dtype = values.dtype
    if mixed.is_mixed(dtype):
        _add_mixed(lanes, place, values)
    elif isinstance(dtype, pl.Struct):
        _add_structs(lanes, place, values)
    elif isinstance(dtype, pl.List):
        _add_items(lanes, place, "list", values)
    elif isinstance(dtype, pl.Array):
        _add_items(lanes, place, "list", values.arr.to_list())
    elif isinstance(dtype, pl.Map):
        _add_items(lanes, place, "map", values.map.entries())
    elif isinstance(dtype, pl.BaseExtension):
        _add(lanes, place, values.ext.storage())
    else:
        raise PipewhyError(
            "unsupported_type",
            f"Column {place[0]!r} has the type {dtype}, whose values have no canonical form.",
        )


def _present(values: pl.Series) -> Mask | None:
    return values.is_not_null().to_numpy() if values.has_nulls() else None


def _int64(values: pl.Series) -> NDArray[np.int64]:
    integers = values.cast(pl.Int64)
    return (integers.fill_null(0) if integers.has_nulls() else integers).to_numpy()


def _words(values: pl.Series) -> Words:
    return _int64(values).view(np.uint64)


def _within(integers: pl.Series, limit: int) -> bool:
    smallest, largest = integers.min(), integers.max()
    assert isinstance(smallest, int) and isinstance(largest, int)
    return -limit <= smallest and largest <= limit


def _add_floats(lanes: Lanes, place: Place, values: pl.Series) -> None:
    # Adding zero turns -0.0 into 0.0. A signalling NaN would make numpy warn.
    with np.errstate(invalid="ignore"):
        floats = values.cast(pl.Float64).to_numpy() + 0.0
    words = floats.view(np.uint64)
    words[np.isnan(floats)] = _NAN
    lanes.add_words(place, "number", words, _present(values))


def _add_integers(lanes: Lanes, place: Place, values: pl.Series) -> None:
    if values.dtype in (pl.UInt64, pl.Int128, pl.UInt128) and not _within(values, 2**63 - 1):
        _add_numbers_as_text(lanes, place, values.cast(pl.String))
        return
    integers, present = _int64(values), _present(values)
    if integers.min() < -FLOAT_WHOLE_LIMIT or integers.max() > FLOAT_WHOLE_LIMIT:
        large = (integers < -FLOAT_WHOLE_LIMIT) | (integers > FLOAT_WHOLE_LIMIT)
        lanes.add_words(place, "large integer", integers.view(np.uint64), large)
        present = ~large if present is None else present & ~large
    lanes.add_words(place, "number", integers.astype(np.float64).view(np.uint64), present)


def _add_decimals(lanes: Lanes, place: Place, values: pl.Series, scale: int) -> None:
    unscaled = values.to_physical()
    if scale <= _LARGEST_EXACT_POWER_OF_TEN and _within(unscaled, 10**_FLOAT_DIGITS - 1):
        # Both operands are exact, so the quotient is the nearest float at any scale.
        floats = _int64(unscaled) / float(10**scale)
        lanes.add_words(place, "number", floats.view(np.uint64), _present(values))
    elif scale == 0:
        _add_integers(lanes, place, unscaled)
    else:
        digit_texts = values.cast(pl.String).str.strip_chars_end("0").str.strip_suffix(".")
        _add_numbers_as_text(lanes, place, digit_texts)


def _add_numbers_as_text(lanes: Lanes, place: Place, digit_texts: pl.Series) -> None:
    text = pl.col("text")
    whole = text.cast(pl.Int64, strict=False)
    digits = text.str.replace(".", "", literal=True).str.strip_chars_start("-0").str.len_bytes()
    short = text.str.contains(r"^-?\d+\.\d+$") & (digits <= _FLOAT_DIGITS)
    parts = digit_texts.to_frame("text").select(
        whole=whole,
        short=pl.when(short).then(text.cast(pl.Float64, strict=False)),
        long=pl.when(whole.is_null() & ~short).then(text),
    )
    _add(lanes, place, parts["whole"])
    _add(lanes, place, parts["short"])
    lanes.add_bytes(place, "long number", parts["long"])


def _add_ticks(lanes: Lanes, place: Place, family: str, values: pl.Series, unit: str) -> None:
    """Hash whole milliseconds and the remaining nanoseconds separately, to avoid overflow."""
    ticks = _int64(values)
    ticks_in_millisecond = 1_000_000 // _NANOSECONDS[unit]
    milliseconds = ticks // ticks_in_millisecond
    lanes.add_words(place, family, milliseconds.view(np.uint64), _present(values))
    rest = ticks - milliseconds * ticks_in_millisecond
    if rest.any():
        rest *= _NANOSECONDS[unit]
        lanes.add_words(place, "nanoseconds", rest.view(np.uint64), rest != 0)


def _add_mixed(lanes: Lanes, place: Place, values: pl.Series) -> None:
    for field in values.struct.unnest().iter_columns():
        if field.name == mixed.EXACT:
            _add_numbers_as_text(lanes, place, field)
        elif field.name == mixed.JSON:
            lanes.add_bytes(place, "json", field)
        else:
            _add(lanes, place, field)


def _add_structs(lanes: Lanes, place: Place, values: pl.Series) -> None:
    names = sorted(values.struct.fields)
    shape = np.full(len(values), int.from_bytes(digest(names)[:8], "little"), np.uint64)
    lanes.add_words(place, "struct", shape, _present(values))
    for field in values.struct.unnest().iter_columns():
        _add(lanes, (*place, "field", field.name), field)


def _add_items(lanes: Lanes, place: Place, family: str, values: pl.Series) -> None:
    """Hash the items of a list or a map. Order matters in a list, but not in a map."""
    lengths = _int64(values.list.len())
    lanes.add_words(place, family, lengths.view(np.uint64), _present(values))
    ends = np.cumsum(lengths)
    starts = ends - lengths
    items = values.explode(empty_as_null=False, keep_nulls=False)
    inner, inner_place = Lanes(len(items)), (*place, family)
    _add(inner, inner_place, items)
    if family == "list":
        positions = np.arange(len(items), dtype=np.int64) - np.repeat(starts, lengths)
        inner.add_words(inner_place, "position", positions.view(np.uint64), None)
    inner.seal()
    for outer_lane, inner_lane in ((lanes.low, inner.low), (lanes.high, inner.high)):
        running = np.concatenate([np.zeros(1, np.uint64), np.cumsum(inner_lane)])
        outer_lane += running[ends] - running[starts]
