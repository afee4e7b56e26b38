"""Checks on the frames that come in, and protection for those that go out."""

from collections.abc import Collection, Mapping
from typing import TYPE_CHECKING, Any, TypeAlias

import polars as pl

from pipewhy.errors import PipewhyError

Columns: TypeAlias = Mapping[str, pl.DataType]

TEXT = pl.String()
INSTANT = pl.Datetime("us", "UTC")


class OwnsFrames:
    """Hands out each frame attribute as a clone, so that editing one in place changes nothing.

    A polars clone shares its buffers and copies them on write.
    """

    if not TYPE_CHECKING:

        def __getattribute__(self, name: str) -> Any:
            value = object.__getattribute__(self, name)
            return value.clone() if isinstance(value, pl.DataFrame | pl.Series) else value


def conform(
    frame: pl.DataFrame, columns: Columns, *, required: Collection[str], what: str
) -> pl.DataFrame:
    """`frame` with these columns first, of these types; optional ones that it lacks are null."""
    if frame.width == 0:
        return pl.DataFrame(schema=columns)
    conformed = []
    for name, dtype in columns.items():
        found = frame.schema.get(name)
        if found is None and name in required:
            raise PipewhyError("missing_column", f"The {what} have no column {name!r}.")
        if found is not None and not _means_the_same(found, dtype):
            wanted = "time-zone-aware times" if dtype == INSTANT else str(dtype)
            raise PipewhyError(
                "wrong_type", f"Column {name!r} of the {what} holds {found}, not {wanted}."
            )
        conformed.append((pl.col(name) if found else pl.lit(None)).cast(dtype).alias(name))
    others = [name for name in frame.columns if name not in columns]
    return frame.with_columns(conformed)[[*columns, *others]]


def _means_the_same(found: pl.DataType, wanted: pl.DataType) -> bool:
    if found in (wanted, pl.Null):
        return True
    if wanted == INSTANT:
        return isinstance(found, pl.Datetime) and found.time_zone is not None
    if wanted.is_integer():
        return found.is_integer()
    return wanted == TEXT and isinstance(found, pl.Categorical | pl.Enum)


def smallest(frame: pl.DataFrame, where: pl.Expr, column: str) -> Any:
    """The least offending value, so that an error does not depend on the order of the rows."""
    return frame.select(pl.col(column).filter(where).min()).item()


def flags(**conditions: pl.Expr) -> pl.Expr:
    """For each row, the list of the names whose condition holds."""
    names = [pl.when(holds).then(pl.lit(name)) for name, holds in conditions.items()]
    return pl.concat_list(names).list.drop_nulls()
