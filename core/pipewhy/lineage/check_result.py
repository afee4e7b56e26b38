"""The results of copy and transform checks."""

from dataclasses import dataclass
from typing import Literal, TypeAlias

Content: TypeAlias = Literal["same", "different", "unknown"]
Outcome: TypeAlias = Literal["pass", "fail", "unknown", "unavailable", "unsupported"]


@dataclass(frozen=True)
class Reason:
    """Why a check did not pass: a `code` for programs and a `message` for people.

    `count` is the number of rows affected. `examples` has the first few of them, each as pairs of a
    column name and its value as text.
    """

    code: str
    message: str
    count: int | None = None
    examples: tuple[tuple[tuple[str, str | None], ...], ...] = ()


@dataclass(frozen=True)
class Checked:
    """The result of checking values or retained rows. Like `CheckResult`, but without an edge."""

    content: Content
    outcome: Outcome
    reasons: tuple[Reason, ...] = ()


@dataclass(frozen=True)
class CheckResult:
    """The result of checking one edge, with the `reasons` for any outcome other than `pass`.

    `content` only says whether the two fingerprints are equal, and `outcome` is the check's
    conclusion. A correct transform has `different` content and the outcome `pass`.
    """

    edge_id: int
    source: str
    target: str
    content: Content
    outcome: Outcome
    reasons: tuple[Reason, ...] = ()
