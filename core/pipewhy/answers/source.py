"""What an investigation needs from a workspace or from exports."""

from collections.abc import Mapping, Sequence
from typing import Protocol

import polars as pl

from pipewhy.declared import Declaration


class Source(Protocol):
    def checkpoints(self) -> pl.DataFrame:
        """The checkpoint records, in `CHECKPOINT_COLUMNS`."""

    def observed(self) -> pl.DataFrame:
        """A row of `OBSERVED_COLUMNS` for each checkpoint that has observations."""

    def observations_at(self, checkpoint_id: str) -> pl.DataFrame:
        """`OBSERVATION_COLUMNS`, and for a capture also `READING_COLUMNS` and `bound`."""

    def declarations_at(self, checkpoint_id: str | None) -> Sequence[Declaration]:
        """The lineage as it stood at a checkpoint, or with None as it stands now."""

    def imported(self) -> Sequence[Declaration]:
        """Every declaration that came from an export, also those that a later one replaced."""

    def profiles_at(self, checkpoint_id: str) -> Mapping[str, bytes]:
        """A capture's encoded profiles, by table."""

    def acceptances(self) -> pl.DataFrame:
        """The changes that someone marked as intended, in `ACCEPTANCE_COLUMNS`."""

    def retained_rows(self, name: str) -> pl.DataFrame | None:
        """The rows that an observation's `retained` names, unverified; None if they are gone."""
