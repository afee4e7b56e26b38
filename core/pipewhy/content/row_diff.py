"""Finds the rows that differ between two tables, using the fingerprint's rules for equality."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from types import MappingProxyType
from typing import Literal

import numpy as np
import polars as pl

from pipewhy.content.canonical import row_hashes
from pipewhy.content.cell_text import cell_texts
from pipewhy.errors import PipewhyError, suggestion

MOST_EXAMPLES = 20

_HASH = ["low", "high"]


@dataclass(frozen=True)
class RowExample:
    """One example row of a `RowDiff`, with its cells as text.

    `before` is None for an added row, and `after` is None for a removed one. For a changed row,
    `differing` names the columns whose values differ.
    """

    change: Literal["added", "removed", "changed"]
    before: Mapping[str, str | None] | None
    after: Mapping[str, str | None] | None
    differing: tuple[str, ...] = ()


@dataclass(frozen=True)
class RowDiff:
    """The result of `diff_rows`: counts of added, removed, changed and unchanged rows.

    Rows are compared on the columns that both tables have. The other columns are listed in
    `columns_added` and `columns_removed`.
    """

    key: tuple[str, ...]
    added: int
    removed: int
    changed: int
    unchanged: int
    #: For each column, the number of changed rows in which it differs. Zeros are left out.
    columns: Mapping[str, int]
    columns_added: tuple[str, ...]
    columns_removed: tuple[str, ...]
    #: The number of rows (before, after) with a null in their key, and with a duplicated key.
    null_keys: tuple[int, int]
    duplicate_keys: tuple[int, int]
    examples: tuple[RowExample, ...]


def diff_rows(
    before: pl.DataFrame,
    after: pl.DataFrame,
    key: Sequence[str] = (),
    *,
    ignore: Collection[str] = (),
    examples: int = MOST_EXAMPLES,
) -> RowDiff:
    """Compare two versions of a table row by row, and return a `RowDiff`.

    Equal rows are matched one to one first. A remaining row counts as changed if its key occurs
    exactly once among the remaining rows of each table. All other rows count as removed or added,
    because pairing them would be a guess.

    Args:
        before: The older table.
        after: The newer table.
        key: The columns that identify a row. A null matches a null. Without a key, an edited row
            counts as one removed and one added.
        ignore: Columns to leave out of the comparison, unless they are in the key.
        examples: The most example rows to return for each kind of change.
    """
    key = tuple(dict.fromkeys([key] if isinstance(key, str) else key))
    shared = [name for name in after.columns if name in before.columns]
    for name in key:
        if name not in shared:
            raise PipewhyError(
                "missing_column",
                f"The key column {name!r} is not in both versions of the table"
                f"{suggestion(name, shared)}",
            )
    compared = [name for name in shared if name in key or name not in ignore]
    only_before, only_after = _unmatched(before, after, compared)
    old_keys, new_keys = (_hashes(_select(table, key)) for table in (before, after))
    pairs = (
        _pairs(old_keys[only_before], new_keys[only_after])
        if key
        else _pairs(old_keys[:0], new_keys[:0])
    )
    removed, added = (
        rows.filter(~rows.is_in(pairs[side].implode()))
        for rows, side in ((only_before, "old"), (only_after, "new"))
    )
    old, new = _select(before, compared)[pairs["old"]], _select(after, compared)[pairs["new"]]
    differs = {name: _differs(old.get_column(name), new.get_column(name)) for name in compared}
    shown = _smallest_rows(new, key, examples)
    changes = [
        RowExample("changed", was, now, tuple(name for name in compared if differs[name][position]))
        for position, was, now in zip(
            shown,
            _as_text(before[pairs["old"][shown]]),
            _as_text(after[pairs["new"][shown]]),
            strict=True,
        )
    ]
    return RowDiff(
        key,
        len(added),
        len(removed),
        pairs.height,
        after.height - len(only_after),
        MappingProxyType({name: int(each.sum()) for name, each in differs.items() if each.any()}),
        tuple(name for name in after.columns if name not in shared),
        tuple(name for name in before.columns if name not in shared),
        (_null_keys(before, key), _null_keys(after, key)),
        (_duplicate_keys(old_keys, key), _duplicate_keys(new_keys, key)),
        (
            *changes,
            *(RowExample("removed", row, None) for row in _sample(before[removed], key, examples)),
            *(RowExample("added", None, row) for row in _sample(after[added], key, examples)),
        ),
    )


def _select(table: pl.DataFrame, names: Sequence[str]) -> pl.DataFrame:
    columns = [table.get_column(name) for name in names]
    return pl.DataFrame(columns or None, height=table.height)


def _hashes(table: pl.DataFrame) -> pl.DataFrame:
    lanes = row_hashes(table)
    return pl.DataFrame({"low": lanes.low, "high": lanes.high}).with_row_index("row")


def _unmatched(
    before: pl.DataFrame, after: pl.DataFrame, columns: Sequence[str]
) -> tuple[pl.Series, pl.Series]:
    """The positions, in each table, of the rows that have no equal row left in the other."""
    sides = [
        _hashes(_select(table, columns)).with_columns(sign=pl.lit(sign, pl.Int32))
        for table, sign in ((before, -1), (after, 1))
    ]
    if not columns:
        return sides[0]["row"], sides[1]["row"]
    sides = _in_unequal_buckets(sides)
    surplus = pl.concat(sides).group_by(_HASH).agg(net=pl.sum("sign")).filter(pl.col("net") != 0)
    wanted = pl.col("net") * pl.col("sign")

    def left_over(side: pl.DataFrame) -> pl.Series:
        rows = side.join(surplus, on=_HASH).filter(wanted > 0)
        if rows["low"].n_unique() < rows.height:
            rows = rows.filter(pl.int_range(pl.len()).over(_HASH) < wanted)
        return rows["row"].sort()

    return left_over(sides[0]), left_over(sides[1])


def _in_unequal_buckets(sides: Sequence[pl.DataFrame]) -> list[pl.DataFrame]:
    """Bucket rows by hash, and drop the buckets whose hash sums are equal in both tables.

    As with a fingerprint, equal sums mean equal rows. So most rows skip the much slower `group_by`.
    """
    count = 1 << (max(side.height for side in sides) // 4).bit_length()
    buckets = [(side["low"].to_numpy() & np.uint64(count - 1)).view(np.int64) for side in sides]
    differs = np.zeros(count, np.bool_)
    for lane in _HASH:
        net = np.zeros(count, np.uint64)
        np.add.at(net, buckets[0], sides[0][lane].to_numpy())
        np.subtract.at(net, buckets[1], sides[1][lane].to_numpy())
        differs |= net != 0
    return [side.filter(differs[each]) for side, each in zip(sides, buckets, strict=True)]


def _pairs(old: pl.DataFrame, new: pl.DataFrame) -> pl.DataFrame:
    old, new = (side.unique(_HASH, keep="none") for side in (old, new))
    return old.rename({"row": "old"}).join(new.rename({"row": "new"}), on=_HASH)


def _differs(old: pl.Series, new: pl.Series) -> pl.Series:
    was, now = (row_hashes(values.alias("value").to_frame()) for values in (old, new))
    return pl.Series((was.low != now.low) | (was.high != now.high))


def _null_keys(table: pl.DataFrame, key: Sequence[str]) -> int:
    nulls = [table.get_column(name).alias(str(n)).is_null() for n, name in enumerate(key)]
    return int(pl.select(pl.any_horizontal(nulls).sum()).item()) if key else 0


def _duplicate_keys(hashes: pl.DataFrame, key: Sequence[str]) -> int:
    if not key or np.diff(np.sort(hashes["low"].to_numpy())).all():
        return 0
    return hashes.height - hashes.unique(_HASH, keep="none").height


def _smallest_rows(rows: pl.DataFrame, key: Sequence[str], count: int) -> list[int]:
    """The positions of the rows that sort first, so that examples do not depend on row order."""
    leading = [rows.get_column(name) for name in key or rows.columns[:3]]
    order = {f"by{n}": each for n, each in enumerate(leading) if not each.dtype.is_nested()}
    by = [*order, *_HASH]
    ranked = _hashes(rows).with_columns(column.alias(name) for name, column in order.items())
    return ranked.bottom_k(count, by=by).sort(by, nulls_last=True)["row"].to_list()


def _sample(rows: pl.DataFrame, key: Sequence[str], count: int) -> list[Mapping[str, str | None]]:
    return _as_text(rows[_smallest_rows(rows, key, count)]) if rows.height and count else []


def _as_text(rows: pl.DataFrame) -> list[Mapping[str, str | None]]:
    cells = zip(*map(cell_texts, rows.get_columns()), strict=True)
    return [MappingProxyType(dict(zip(rows.columns, row, strict=True))) for row in cells]
