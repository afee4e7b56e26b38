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
    """The result of `read_exports`: lineage, checkpoint records and observations, in memory.

    It can be read like a `Workspace`, or added to one. `observations` is sorted by checkpoint.
    `warnings` says what was left out, and why.
    """

    declarations: Sequence[Declaration] = ()
    records: pl.DataFrame = field(default_factory=lambda: pl.DataFrame(schema=CHECKPOINT_COLUMNS))
    observations: pl.DataFrame = field(
        default_factory=lambda: pl.DataFrame(schema=EXPORTED_OBSERVATION_COLUMNS)
    )
    warnings: Sequence[str] = ()

    def checkpoints(self) -> pl.DataFrame:
        """Return one row for each checkpoint record, with its id, parent and time."""
        return self.records

    def observed(self) -> pl.DataFrame:
        """Return each observed checkpoint's time, and its counts of read and failed tables."""
        return self._observed

    def observations_at(self, checkpoint_id: str) -> pl.DataFrame:
        """Return a checkpoint's observations, one row for each artifact. Empty if it has none."""
        return rows_of(checkpoint_id, self.observations)

    def declarations_at(self, checkpoint_id: str | None) -> Sequence[Declaration]:
        """Return the lineage, which for exports is the same at every checkpoint."""
        return self.declarations

    def imported(self) -> Sequence[Declaration]:
        """Return every declaration, including older builds of the same project."""
        return self.declarations

    def profiles_at(self, checkpoint_id: str) -> Mapping[str, bytes]:
        """Return an empty mapping: only captures have profiles."""
        return {}

    def acceptances(self) -> pl.DataFrame:
        """Return an empty frame: only a workspace records accepted changes."""
        return pl.DataFrame(schema=ACCEPTANCE_COLUMNS)

    def retained_rows(self, name: str) -> pl.DataFrame | None:
        """Return None: only captures retain rows."""
        return None

    @cached_property
    def _observed(self) -> pl.DataFrame:
        return summarise(self.observations)
