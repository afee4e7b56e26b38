"""Checks a conversion from cents to dollars with exact arithmetic, never with floats."""

from decimal import Decimal
from fractions import Fraction
from numbers import Integral

import polars as pl

from pipewhy.lineage.check_result import Checked, Outcome, Reason

#: An amount may have this many digits, and an exponent this far from zero.
MOST_DIGITS = 100
LARGEST_EXPONENT = 100


def check_cents_to_dollars(cents: object, dollars: object) -> Checked:
    """Check that integer `cents` equal Decimal `dollars` exactly, in any decimal context.

    Returns a `Checked` whose outcome is `pass` or `fail`, `unavailable` if an amount is None, or
    `unsupported` for an inexact type such as float. Its `content` compares the raw numbers, so it
    is `different` for 150 and 1.50.
    """
    sides = (("cents", cents, False), ("dollars", dollars, True))
    reasons = [reason for side in sides if (reason := _invalid_amount(*side))]
    if reasons:
        missing = all(reason.code == "missing_amount" for reason in reasons)
        outcome: Outcome = "unavailable" if missing else "unsupported"
        return Checked("unknown", outcome, tuple(reasons))
    assert isinstance(cents, Integral) and isinstance(dollars, Integral | Decimal)
    whole = int(cents)
    amount = Fraction(dollars if isinstance(dollars, Decimal) else int(dollars))
    if amount * 100 == whole:
        return Checked("same" if amount == whole else "different", "pass")
    reason = Reason("unequal_amounts", f"{whole} cents are not {dollars} dollars.", 1)
    return Checked("same" if amount == whole else "different", "fail", (reason,))


def _invalid_amount(side: str, value: object, may_be_decimal: bool) -> Reason | None:
    if value is None:
        return Reason("missing_amount", f"The {side} are missing.")
    if isinstance(value, Integral) and not isinstance(value, bool):
        within = -(10**MOST_DIGITS) < int(value) < 10**MOST_DIGITS
    elif isinstance(value, Decimal) and may_be_decimal:
        _, digits, exponent = value.as_tuple()
        if not isinstance(exponent, int):
            return Reason("not_finite", f"The {side} are not a finite number.")
        within = len(digits) <= MOST_DIGITS and abs(exponent) <= LARGEST_EXPONENT
    else:
        wanted = "a Decimal" if may_be_decimal else "an integer"
        return Reason("amount_type", f"The {side} are a {type(value).__name__}, not {wanted}.")
    message = (
        f"The {side} have over {MOST_DIGITS} digits, or an exponent beyond {LARGEST_EXPONENT}."
    )
    return None if within else Reason("limit_exceeded", message)


def amounts_equal(cents: pl.Series, dollars: pl.Series) -> pl.Series:
    """Compare integer or decimal columns row by row. A null in either gives null.

    It divides and never multiplies, so it cannot overflow.
    """
    scale = dollars.dtype.scale if isinstance(dollars.dtype, pl.Decimal) else 0
    whole_cents, units = (each.to_physical().cast(pl.Int128) for each in (cents, dollars))
    if scale == 2:
        return whole_cents == units
    finer, coarser = (units, whole_cents) if scale > 2 else (whole_cents, units)
    step = pl.Series([10 ** abs(scale - 2)], dtype=pl.Int128)
    equal = (finer % step == 0) & (finer // step == coarser)
    return pl.select(pl.when(coarser.is_not_null()).then(equal)).to_series()
