"""What a profile holds. Users store these, so fields may be added and none may change.

Nearly everything is a sum over rows, so the difference of two profiles describes the rows that
were added between them.
"""

from typing import Literal, TypeAlias

import msgspec

Kind: TypeAlias = Literal["number", "time", "text", "boolean", "other"]


class ColumnProfile(msgspec.Struct, frozen=True, omit_defaults=True):
    """A time counts as days since 1970. Text that reads as numbers or times is of that kind."""

    kind: Kind
    #: It is stored as text, in a store that has a type for its kind.
    spelled: bool = False
    nulls: int = 0
    #: A hash of its values as a multiset, blind to float noise.
    digest: int = 0
    #: How many values repeat an earlier one: exact, or None where they were not counted.
    repeats: int | None = None
    #: How many values are finite, and their sum, sum of squares and extremes.
    count: int = 0
    sum: float = 0.0
    squares: float = 0.0
    low: float | None = None
    high: float | None = None
    #: The same for the logarithms of the sizes of those that are not zero.
    log_count: int = 0
    log_sum: float = 0.0
    log_squares: float = 0.0
    #: Values that are NaN or infinite, or text that is not of the column's kind.
    malformed: int = 0
    #: Small histograms by name: `magnitude`, `roundness`, `hour`, `length` and `initial`.
    bins: dict[str, dict[int, int]] = {}
    #: The count of each value, if there are few.
    values: dict[str, int] | None = None


class Axis(msgspec.Struct, frozen=True):
    """The table in partitions by a date or a rising key: fine near its end, and coarser before."""

    column: str
    unit: Literal["day", "key"]
    #: Where each partition starts, and then where the last one ends.
    edges: list[int]
    rows: list[int]
    #: For each column, a little-endian 32-bit hash of its values in each partition.
    hashes: dict[str, bytes]


class Profile(msgspec.Struct, frozen=True):
    rows: int
    #: How many rows repeat an earlier one in every column.
    repeats: int
    columns: dict[str, ColumnProfile]
    axes: list[Axis]
    #: The same for each declared key, by its columns joined with ` + `.
    keys: dict[str, int] = {}

    def encode(self) -> bytes:
        return msgspec.msgpack.encode(self)

    @staticmethod
    def decode(data: bytes) -> "Profile":
        return msgspec.msgpack.decode(data, type=Profile)
