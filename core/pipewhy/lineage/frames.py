"""Helpers for polars frames: validating inputs, protecting results and saving memory."""

from collections.abc import Collection, Mapping
from functools import cache
from typing import TYPE_CHECKING, Any, TypeAlias

import polars as pl

from pipewhy.errors import PipewhyError

Columns: TypeAlias = Mapping[str, pl.DataType]

TEXT = pl.String()
INSTANT = pl.Datetime("us", "UTC")


class OwnsFrames:
    """Returns each frame attribute as a clone, so that callers cannot edit the original.

    A polars clone shares its buffers and copies them on write.
    """

    if not TYPE_CHECKING:

        def __getattribute__(self, name: str) -> Any:
            value = object.__getattribute__(self, name)
            return value.clone() if isinstance(value, pl.DataFrame | pl.Series) else value


def conform(
    frame: pl.DataFrame, columns: Columns, *, required: Collection[str], what: str
) -> pl.DataFrame:
    """Check and cast `frame` to `columns`, which come first. Missing optional columns are null."""
    if frame.width == 0:
        return pl.DataFrame(schema=columns)
    conformed, schema = [], frame.schema
    for name, dtype in columns.items():
        found = schema.get(name)
        if found is None and name in required:
            raise PipewhyError("missing_column", f"The {what} have no column {name!r}.")
        if found is not None and not _means_the_same(found, dtype):
            wanted = "time-zone-aware times" if dtype == INSTANT else str(dtype)
            raise PipewhyError(
                "wrong_type", f"Column {name!r} of the {what} holds {found}, not {wanted}."
            )
        if found != dtype:
            conformed.append((pl.col(name) if found else pl.lit(None)).cast(dtype).alias(name))
    others = [name for name in schema if name not in columns]
    return (frame.with_columns(conformed) if conformed else frame)[[*columns, *others]]


def _means_the_same(found: pl.DataType, wanted: pl.DataType) -> bool:
    if found in (wanted, pl.Null):
        return True
    if wanted == INSTANT:
        return isinstance(found, pl.Datetime) and found.time_zone is not None
    if wanted.is_integer():
        return found.is_integer()
    return wanted == TEXT and isinstance(found, pl.Categorical | pl.Enum)


def smallest(frame: pl.DataFrame, where: pl.Expr, column: str) -> Any:
    """The smallest value of `column` where the condition holds, or None.

    Errors name this value, so that they do not depend on the order of the rows.
    """
    return frame.select(pl.col(column).filter(where).min()).item()


def flags(**conditions: pl.Expr) -> pl.Expr:
    """For each row, the list of the names whose condition holds."""
    bits = (
        holds.fill_null(False).cast(pl.UInt32) * 2**n for n, holds in enumerate(conditions.values())
    )
    return pl.lit(_subsets(tuple(conditions))).gather(pl.sum_horizontal(bits))


@cache
def _subsets(names: tuple[str, ...]) -> pl.Series:
    subsets = ([name for n, name in enumerate(names) if k >> n & 1] for k in range(2 ** len(names)))
    return pl.Series(list(subsets), dtype=pl.List(TEXT))


def compact_constants(frame: pl.DataFrame) -> pl.DataFrame:
    """Replace constant text columns by literals, which polars stores as a single value.

    They stay compact through filters and sorts.
    """
    if frame.height < 50_000:
        return frame
    first, last = frame.row(0, named=True), frame.row(-1, named=True)
    return frame.with_columns(
        pl.lit(value, TEXT).alias(name)
        for name, value in first.items()
        if frame.schema[name] == TEXT
        and value == last[name]
        and frame.select(pl.col(name).eq_missing(value).all()).item()
    )


def hconcat(*frames: pl.DataFrame) -> pl.DataFrame:
    """Put frames side by side. Unlike `hstack`, this keeps constant columns compact."""
    return pl.concat(frames, how="horizontal")


def sorted_by(frame: pl.DataFrame, column: str) -> pl.DataFrame:
    """Sort by one column, without copying a frame that is already sorted."""
    return frame if frame[column].is_sorted() else frame.sort(column)


def row_of(rows: pl.DataFrame, artifact_id: str) -> dict[str, Any] | None:
    position = rows["id"].index_of(artifact_id)
    return None if position is None else rows.row(position, named=True)
