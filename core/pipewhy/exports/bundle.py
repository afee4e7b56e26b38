"""Everything that some exports hold, in memory."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import polars as pl

from pipewhy.graph import Declaration
from pipewhy.lineage.frames import OwnsFrames
from pipewhy.lineage.timeline import CHECKPOINT_COLUMNS
from pipewhy.source import ACCEPTANCE_COLUMNS, EXPORTED_OBSERVATION_COLUMNS, rows_of, summarise


@dataclass(frozen=True, eq=False)
class Exports(OwnsFrames):
    """`observations` is sorted by checkpoint. `warnings` says what was left out, and why."""

    declarations: Sequence[Declaration] = ()
    records: pl.DataFrame = field(default_factory=lambda: pl.DataFrame(schema=CHECKPOINT_COLUMNS))
    observations: pl.DataFrame = field(
        default_factory=lambda: pl.DataFrame(schema=EXPORTED_OBSERVATION_COLUMNS)
    )
    warnings: Sequence[str] = ()

    def checkpoints(self) -> pl.DataFrame:
        return self.records

    def observed(self) -> pl.DataFrame:
        return self._observed

    def observations_at(self, checkpoint_id: str) -> pl.DataFrame:
        return rows_of(checkpoint_id, self.observations)

    def declarations_at(self, checkpoint_id: str | None) -> Sequence[Declaration]:
        return self.declarations

    def imported(self) -> Sequence[Declaration]:
        return self.declarations

    def profiles_at(self, checkpoint_id: str) -> Mapping[str, bytes]:
        return {}

    def acceptances(self) -> pl.DataFrame:
        return pl.DataFrame(schema=ACCEPTANCE_COLUMNS)

    def retained_rows(self, name: str) -> pl.DataFrame | None:
        return None

    @cached_property
    def _observed(self) -> pl.DataFrame:
        return summarise(self.observations)
