"""A sorted, immutable set of ids, held as one column."""

from bisect import bisect_left
from collections.abc import Iterable, Iterator, Sequence
from difflib import SequenceMatcher
from typing import Any, overload

import numpy as np
import polars as pl
from numpy.typing import NDArray

from pipewhy.errors import PipewhyError, did_you_mean


class UnknownArtifactError(PipewhyError):
    """No artifact has the name `artifact_id`. `suggestions` lists similar names."""

    def __init__(self, artifact_id: str, suggestions: Sequence[str]) -> None:
        super().__init__(
            "unknown_artifact", f"No artifact is called {artifact_id!r}{did_you_mean(suggestions)}"
        )
        self.artifact_id = artifact_id
        self.suggestions = tuple(suggestions)


class IdArray(Sequence[str]):
    """An immutable sequence of unique ids, sorted by code point and stored as one column.

    It takes a series that is already sorted and unique, and compares equal to a list of the same
    ids. An id's position is called its *code*, and the graph's arrays hold codes.
    """

    def __init__(self, sorted_unique_ids: pl.Series) -> None:
        self._ids = sorted_unique_ids.alias("id")

    def __len__(self) -> int:
        return len(self._ids)

    @overload
    def __getitem__(self, position: int) -> str: ...
    @overload
    def __getitem__(self, position: slice) -> list[str]: ...
    def __getitem__(self, position: int | slice) -> str | list[str]:
        if isinstance(position, slice):
            return self._ids[position].to_list()
        return str(self._ids[int(position)])

    def __iter__(self) -> Iterator[str]:
        return iter(self._ids)

    def __contains__(self, value: object) -> bool:
        return isinstance(value, str) and self._find(value) is not None

    def __eq__(self, other: object) -> bool:
        if isinstance(other, IdArray):
            return self._ids.equals(other._ids)
        return isinstance(other, list | tuple) and self.to_list() == list(other)

    def __hash__(self) -> int:
        return hash(tuple(self))

    def __repr__(self) -> str:
        return f"IdArray({self[:10]}{', ...' if len(self) > 10 else ''})"

    def to_list(self) -> list[str]:
        """Return the ids as a Python list."""
        return self._ids.to_list()

    def to_series(self) -> pl.Series:
        """Return the ids as a polars series named `id`."""
        return self._ids.clone()

    def code(self, value: str) -> int:
        """Return the position of an id. Raises `UnknownArtifactError` if it is not present."""
        position = self._find(value)
        if position is None:
            raise UnknownArtifactError(value, near_matches(value, self._ids))
        return position

    def encode(self, values: pl.Series) -> pl.Series:
        """Return the position of each value, or null where it is not present."""
        return positions_in(self._ids, values)

    def codes_of(self, values: pl.Series) -> NDArray[np.uint32]:
        """Return the positions of the values that are present, skipping the others."""
        return self.encode(values).drop_nulls().to_numpy()

    def where(self, mask: NDArray[np.bool_]) -> "IdArray":
        """Return the ids for which the boolean `mask` is true, as a new `IdArray`."""
        return IdArray(self._ids.filter(pl.Series(mask)))

    def decode(self, codes: NDArray[np.integer[Any]] | pl.Series) -> pl.Series:
        """Return the ids at these positions, as a series."""
        return self._ids.gather(codes)

    def _find(self, value: str) -> int | None:
        return position_in(self._ids, value)


def position_in(ordered: pl.Series, value: str) -> int | None:
    """For one value, Python's own bisection is many times faster than a query in polars."""
    position = bisect_left(ordered, value)
    return position if position < len(ordered) and ordered[position] == value else None


def positions_in(ordered: pl.Series, values: pl.Series) -> pl.Series:
    """The position of each value in a sorted column of unique values, or null."""
    values = values.cast(pl.String)
    if len(values) == len(ordered) and values.equals(ordered):
        return pl.int_range(len(ordered), dtype=pl.UInt32, eager=True)
    if values.null_count() == len(values) or ordered.is_empty():
        return pl.Series(dtype=pl.UInt32).clear(len(values))
    # Binary search beats a hash join when the values are few or sorted.
    if len(values) < len(ordered) // 8 + 1000 or values.is_sorted():
        found = ordered.search_sorted(values).clip(0, len(ordered) - 1)
        return pl.select(pl.when(ordered.gather(found) == values).then(found)).to_series()
    known = ordered.to_frame("id").with_row_index()
    return values.to_frame("id").join(known, on="id", how="left", maintain_order="left")["index"]


def looked_up(rows: pl.DataFrame, ids: pl.Series) -> pl.DataFrame:
    """For each id, its row of `rows` or nulls: a left join in much less time and memory.

    `rows` must be sorted by the ids in its first column, which is dropped from the result.
    """
    own, rest = rows.to_series(), rows.drop(rows.columns[0])
    if len(own) == len(ids) and own.equals(ids):
        return rest
    positions = positions_in(own, ids)
    if positions.null_count() == len(ids):
        nulls = (pl.lit(None, dtype).alias(name) for name, dtype in rest.schema.items())
        return pl.DataFrame(height=len(ids)).with_columns(nulls)
    return rest.select(pl.all().gather(positions))


def text_series(ids: Iterable[str] | pl.Series) -> pl.Series:
    """Any collection of ids as a column. One bare string is one id."""
    if isinstance(ids, IdArray):
        return ids.to_series()
    if not isinstance(ids, pl.Series):
        ids = pl.Series([ids] if isinstance(ids, str) else list(ids), dtype=pl.String)
    return ids.cast(pl.String).alias("id")


def near_matches(word: str, known: pl.Series, most: int = 3) -> list[str]:
    """The known names most similar to `word`, in full or in their last dotted parts.

    Fast enough for a million names.
    """
    folded = word.lower()[:200]
    pieces = list({folded[start : start + 2] for start in range(max(1, len(folded) - 1))})
    name = pl.col("name")
    shared = name.str.to_lowercase().str.find_many(pieces, overlapping=True).list.len()
    shortlist = (
        known.drop_nulls()
        .to_frame("name")
        .top_k(500, by=[shared, name.str.len_bytes(), name], reverse=[False, True, True])
    )

    def likeness(candidate: str) -> float:
        whole = candidate.lower()
        ending = ".".join(whole.replace("/", ".").split(".")[-1 - folded.count(".") :])
        return max(SequenceMatcher(None, folded, text).ratio() for text in (whole, ending))

    scored = sorted((-likeness(candidate), candidate) for candidate in set(shortlist["name"]))
    return [candidate for score, candidate in scored[:most] if -score >= 0.65]
