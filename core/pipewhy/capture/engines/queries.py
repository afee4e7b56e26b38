"""The fingerprint and the profile as Ibis expressions, the same for every engine.

They read the long tables of `inputs`, and so never meet a user's name or type.
"""

from functools import cache
from math import log, log2
from typing import Any

import ibis

from pipewhy.content.profiling import columns as profile
from pipewhy.content.profiling.partitions import FINE_PARTITIONS

#: Stands in a query for its input.
INPUT = "pipewhy_input"
#: The codes of a cell's `kind`. A null has none.
KINDS = {"number": 0, "time": 1, "text": 2, "boolean": 3, "other": 4}
#: What `statistics` gives for each place, in order.
ADDITIVE = ("count", "sum", "squares", "log_count", "log_sum", "log_squares")
STATISTICS = ("place", "rows", "present", "distinct", *ADDITIVE, "low", "high", "bins")

# Sizes are binned as 32-bit floats, which round up what lies this close below an edge.
_ROUNDING = 4e-8


@cache
def statistics(dialect: str, size_function: str) -> str:
    """One row for each place. Each of its `bins` is two bins, a count and perhaps a label."""
    fields = {"place": "int32", "kind": "int32", "number": "float64", "key": "int64"}
    cells = ibis.table(fields | {"text": "string", "label": "string"}, name=INPUT)
    number, is_number = cells.number, cells.kind == KINDS["number"]
    logarithm = ibis.cases((is_number & (number.abs() >= profile.ZERO), number.abs().ln()))
    by_value = cells.group_by(
        "place",
        "label",
        "key",
        first=ibis.cases(
            (number.isnull(), _length(cells.text, size_function)),
            (is_number, _magnitude(number)),
            else_=_hour(number),
        ),
        second=ibis.cases(
            (number.isnull(), _initial(cells.text)), (is_number, _roundness(number)), else_=0
        ),
    ).aggregate(
        rows=cells.count(),
        present=cells.kind.count(),
        **_moments("", number),
        **_moments("log_", logarithm),
        low=number.min(),
        high=number.max(),
    )
    by_label = _summed(by_value, ["place", "label", "first", "second"], by_value.key.count())
    place, label = ibis.window(group_by="place"), by_label.label
    few = (label.count().over(place) <= profile.MOST_VALUES) & (
        label.length().sum().over(place) <= profile.MOST_VALUE_CHARACTERS
    )
    kept = by_label.mutate(label=ibis.cases((few, label)))
    by_bin = _summed(kept, ["place", "label", "first", "second"], kept["distinct"].sum())
    numbers = (by_bin["first"], by_bin["second"], by_bin["present"])
    first, second, count = (each.cast("string").fill_null("") for each in numbers)
    item = first + " " + second + " " + count + (" " + by_bin.label).fill_null("")
    by_place = _summed(by_bin, ["place"], by_bin["distinct"].sum(), bins=item.collect())
    return str(ibis.to_sql(by_place.select(*STATISTICS), dialect=dialect, pretty=False))


@cache
def partitions(dialect: str, width: int) -> str:
    """`axis`, its `first` and `last` slot, `rows` and `width` sums, for each group of slots.

    A group lies within one partition of the profile, so a few dozen do for any table.
    """
    names = [f"h{number}" for number in range(width)]
    rows = ibis.table(
        {"axis": "int32", "slot": "int64"} | dict.fromkeys(names, "int64"), name=INPUT
    )
    slots = rows.group_by("axis", "slot").aggregate(
        rows=rows.count(), **{name: rows[name].sum() for name in names}
    )
    axis, placed = ibis.window(group_by="axis"), slots.slot.notnull().ifelse(slots.rows, 0)
    so_far = placed.sum().over(ibis.cumulative_window(group_by="axis", order_by="slot"))
    slots = slots.mutate(
        late=ibis.cases((so_far * 100 >= placed.sum().over(axis) * 99, slots.slot))
    )
    slots = slots.mutate(present=slots.late.min().over(axis))
    age = slots.present - slots.slot
    span = ibis.literal(2) ** ((age.cast("float64").ln() / log(2)).floor() - 1)
    group = ibis.cases(
        (age < -2, slots.present + 3),
        (age <= FINE_PARTITIONS, slots.slot),
        else_=((slots.slot / span).floor() * span).cast("int64"),
    )
    groups = slots.group_by("axis", group=group).aggregate(
        first=slots.slot.min(),
        last=slots.slot.max(),
        **{name: slots[name].sum() for name in ("rows", *names)},
    )
    return str(ibis.to_sql(groups.drop("group"), dialect=dialect, pretty=False))


def _moments(prefix: str, values: Any) -> dict[str, Any]:
    moments = {"count": values.count(), "sum": values.sum(), "squares": (values * values).sum()}
    return {prefix + name: each for name, each in moments.items()}


def _summed(groups: Any, keys: list[str], distinct: Any, **more: Any) -> Any:
    sums = {name: groups[name].sum() for name in ("rows", "present", *ADDITIVE)}
    return groups.group_by(keys).aggregate(
        **sums, distinct=distinct, low=groups.low.min(), high=groups.high.max(), **more
    )


def _magnitude(number: Any) -> Any:
    power = number.abs().ln() / log(2) + _ROUNDING
    halves = power.floor() + (power - log2(1.5)).floor() + 1 + 2 * profile.POWERS_BELOW_ONE
    size = ibis.least(ibis.greatest(halves, 0), profile.MAGNITUDES - 1) + 1
    return ibis.cases((number.abs() < profile.ZERO, 0), else_=size * (number < 0).ifelse(-1, 1))


def _roundness(number: Any) -> Any:
    # Beyond this size every float is a multiple of 100, and no integer holds it.
    size = ibis.least(number.abs(), 1e18)
    parts = (size, size / 10, size / 100)
    ones, tens, hundreds = (
        ((part - (part + 0.25).floor()).abs() < profile.ZERO).ifelse(1, 0) for part in parts
    )
    return ones + tens + hundreds


def _hour(days: Any) -> Any:
    return ((days - days.floor()) * 24 + 1e-6).floor() % 24


def _length(text: Any, size_function: str) -> Any:
    def size(text: str) -> int:
        raise NotImplementedError

    length = ibis.udf.scalar.builtin(size, name=size_function)(text)
    limits = [2**power for power in range(6, profile.LONGEST_TEXT.bit_length() - 1)]
    return ibis.cases(
        (text.isnull() | (length <= 32), length),
        *((length <= limit, limit) for limit in limits),
        else_=profile.LONGEST_TEXT,
    )


def _initial(text: Any) -> Any:
    code = text.ascii_str()
    return ibis.cases(
        (text.isnull(), code),
        (code.between(ord("a"), ord("z")), 3),
        (code.between(ord("A"), ord("Z")), 2),
        (code.between(ord("0"), ord("9")), 1),
        (code > 127, 5),
        (code.between(9, 13) | code.between(28, 32), 4),
        else_=0,
    )
