"""What a check on an edge found."""

from dataclasses import dataclass
from typing import Literal, TypeAlias

Content: TypeAlias = Literal["same", "different", "unknown"]
Outcome: TypeAlias = Literal["pass", "fail", "unknown", "unavailable", "unsupported"]


@dataclass(frozen=True)
class Reason:
    """Why a check came out as it did. `count` is of rows.

    `examples` holds only the first few, each as pairs of a column and its value in text.
    """

    code: str
    message: str
    count: int | None = None
    examples: tuple[tuple[tuple[str, str | None], ...], ...] = ()


@dataclass(frozen=True)
class Checked:
    """What a check of some values or rows found, where no edge is involved."""

    content: Content
    outcome: Outcome
    reasons: tuple[Reason, ...] = ()


@dataclass(frozen=True)
class CheckResult:
    """`content` is the raw comparison of two fingerprints; `outcome` is what the evidence bears."""

    edge_id: int
    source: str
    target: str
    content: Content
    outcome: Outcome
    reasons: tuple[Reason, ...] = ()
