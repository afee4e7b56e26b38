"""Lets one expression serve for arrays and for SQL: on an `SqlValue` it writes SQL."""

from typing import Any

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin

_SQL = {
    "absolute": "abs({})",
    "add": "({} + {})",
    "bitwise_and": "({} AND {})",
    "equal": "({} = {})",
    "floor": "floor({})",
    "greater": "({} > {})",
    "greater_equal": "({} >= {})",
    "less": "({} < {})",
    "less_equal": "({} <= {})",
    "log": "ln({})",
    "multiply": "({} * {})",
    "rint": "round({})",
    "sign": "sign({})",
    "subtract": "({} - {})",
}


class SqlValue(NDArrayOperatorsMixin):
    """SQL that every engine accepts. A null behaves as NaN does in an array."""

    def __init__(self, sql: str) -> None:
        self.sql = sql

    def __str__(self) -> str:
        return self.sql

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any) -> "SqlValue":
        return SqlValue(_SQL[ufunc.__name__].format(*inputs))


def where(condition: Any, value: Any) -> Any:
    """The value where the condition holds, and else zero."""
    if isinstance(condition, SqlValue):
        return SqlValue(f"CASE WHEN {condition} THEN {value} ELSE 0 END")
    return value if condition.all() else np.where(condition, value, 0)
