"""One way in which a step differs from a table's own past."""

from dataclasses import dataclass
from typing import Literal, TypeAlias

#: Findings of one family in a parent and in its child are likely the same fault.
Family: TypeAlias = Literal[
    "schema", "rows", "nulls", "values", "labels", "dates", "history", "check"
]

#: A finding is unusual from this strength, and worth keeping as a hint from the lesser.
UNUSUAL, HINT = 1.0, 0.5
STRONGEST = 10.0


@dataclass(frozen=True)
class Finding:
    """`strength` only orders findings. It is no probability, and is never shown."""

    kind: str
    family: Family
    column: str | None
    strength: float
    sentence: str
    #: It broke what had always held, so it speaks even on a short history.
    invariant: bool = False
    #: It compares the table with a parent, so what is wrong lies between the two.
    parent: str | None = None
    #: The statistic that spoke, at each checkpoint that has a profile.
    series: tuple[float | None, ...] = ()
    #: The first and the last day of the rows that it is about, where the partitions tell.
    days: tuple[str, str] | None = None

    def __post_init__(self) -> None:
        object.__setattr__(self, "strength", min(float(self.strength), STRONGEST))

    @property
    def value_column(self) -> str | None:
        """The column whose values it is about, or None if it is about the set of rows."""
        return self.column if self.is_of_values else None

    @property
    def is_of_values(self) -> bool:
        """Whether it is about one column's values, and not about which rows there are."""
        return self.column is not None and self.family != "rows" and self.kind != "backdated"

    @property
    def subject(self) -> tuple[str, str | None, str | None]:
        return self.kind, self.column, self.parent


def amount(value: float) -> str:
    """Three digits are enough to see what happened."""
    if abs(value) >= 1e15:
        return f"{value:.3g}"
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"


def between(low: float, high: float) -> str:
    return amount(low) if amount(low) == amount(high) else f"{amount(low)} to {amount(high)}"


def percent(share: float) -> str:
    return "under 1%" if 0 < share < 0.005 else f"{share:.0%}"


def rows_text(count: float, adjective: str = "") -> str:
    return " ".join(
        filter(None, [f"{count:,.0f}", adjective, "row" if round(count) == 1 else "rows"])
    )
