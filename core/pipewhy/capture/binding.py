"""Readings as the observations of a checkpoint, each under its artifact's id."""

from collections.abc import Sequence
from datetime import datetime

import polars as pl

from pipewhy.capture.observe import Reading
from pipewhy.errors import listed
from pipewhy.graph import Declaration, PipelineGraph
from pipewhy.lineage.frames import INSTANT, TEXT
from pipewhy.source import READING_COLUMNS


class Binding:
    """It is done at the commit, since another capture may have changed the lineage till then."""

    def __init__(self, readings: Sequence[Reading], *, lists_all: bool, literal: bool) -> None:
        self._lists_all, self._literal = lists_all, literal
        schema = {**READING_COLUMNS, "profile": pl.Binary()}
        self.tables = pl.DataFrame(readings, schema=schema).sort("table")
        self.not_found: tuple[str, ...] = ()

    def observations(
        self, checkpoint_id: str, at: datetime, declarations: Sequence[Declaration]
    ) -> pl.DataFrame:
        lineage = PipelineGraph(declarations, self._literal)
        self.tables = self.tables.hstack(lineage.bind(self.tables["full_name"]).drop("table"))
        self.tables = self.tables.with_columns(
            pl.col("outside").fill_null(False),
            bound=pl.col("artifact").is_not_null(),
            artifact=pl.coalesce("artifact", "table"),
        )
        unread = ~pl.col("id").is_in(self.tables["artifact"].implode())
        self.not_found = tuple(lineage.artifacts.filter("has_table", unread)["id"])
        return self.tables.drop("fits").with_columns(
            checkpoint=pl.lit(checkpoint_id, TEXT),
            observed_at=pl.lit(at, INSTANT),
            clock=pl.lit("utc"),
            lists_all=pl.lit(self._lists_all),
            evidence_id=pl.lit(f"capture:{checkpoint_id}", TEXT),
        )

    def warnings(self) -> list[str]:
        doubtful = self.tables.filter(~pl.col("bound"), pl.col("fits").list.len() > 0)
        return [
            f"The table {table!r} fits {listed(fits)}"
            f"{'' if len(fits) > 1 else ', as another table does'}, so it was bound to none."
            for table, fits in doubtful["table", "fits"].iter_rows()
        ]
