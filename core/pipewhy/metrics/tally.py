"""All that one read of a table has added up, before it becomes a fingerprint and metrics."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import TypeAlias

from pipewhy.content.fingerprint import fingerprint_of
from pipewhy.metrics.frames import TableMetrics
from pipewhy.metrics.totals import Totals

#: Sums of row hashes, modulo 2⁶⁴. An engine has one, and a local read two.
HashSums: TypeAlias = tuple[int, ...]


@dataclass
class Tally:
    totals: Totals
    #: The table's own columns, without the fields of structs.
    names: Sequence[str]
    sums: HashSums
    #: For the periods whose sums are known, and may be stored.
    sums_by_day: dict[int, HashSums] = field(default_factory=dict)
    #: The rows that repeat another in every column, and in each declared key.
    duplicates: int = 0
    keys: dict[str, int] = field(default_factory=dict)
    #: For `Totals.result`.
    keyed: Sequence[tuple[int, int, str, float]] = ()

    @property
    def rows(self) -> int:
        return int(self.totals.rows.sum())

    def fingerprint(self) -> str:
        return fingerprint_of(self.rows, self.sums, self.names)

    def metrics(self) -> TableMetrics:
        return self.totals.result(self.duplicates, self.keys, self.keyed)
