"""Maps the observations of other checkpoints to the artifact ids of a reference checkpoint.

A table's artifact id changes when its model is renamed or lineage is added later. Its content has
not changed, so tables are matched across checkpoints by table name.
"""

from functools import lru_cache

import polars as pl

from pipewhy.graph import PipelineGraph
from pipewhy.lineage import Observations
from pipewhy.lineage.frames import conform
from pipewhy.source import READING_COLUMNS, Source


class AlignedObservations:
    def __init__(self, source: Source, lineage: PipelineGraph, reference: str) -> None:
        self._source = source
        self._lineage = lineage
        self._names = pl.DataFrame(schema={"table": pl.String, "known_as": pl.String})
        self._rows = lru_cache(maxsize=512)(self._read)
        rows = self._rows(reference)
        self._names = rows.select("table", known_as="artifact").drop_nulls()

    def at(self, checkpoint_id: str, expected: pl.Series | None = None) -> Observations:
        """A checkpoint's observations.

        An `expected` table missing from a full capture is absent.
        """
        rows = self._in_pipeline(checkpoint_id, expected)
        if expected is not None and "lists_all" in rows.columns and rows["lists_all"].any():
            missing = expected.filter(~expected.is_in(rows["artifact"].implode()))
            absent = missing.to_frame("artifact").with_columns(
                *(rows[name].head(1).new_from_index(0, len(missing)) for name in _CAPTURE_FIELDS),
                status=pl.lit("absent"),
            )
            rows = pl.concat([rows, absent], how="diagonal")
        return Observations(checkpoint_id, rows)

    def captured(self, *checkpoint_ids: str) -> pl.Series:
        """The artifacts whose tables any of these captures listed."""
        listed = (
            self._in_pipeline(each)["artifact", "table"].drop_nulls()["artifact"]
            for each in checkpoint_ids
        )
        return pl.concat(listed).unique()

    def _in_pipeline(self, checkpoint_id: str, expected: pl.Series | None = None) -> pl.DataFrame:
        """Drop the warehouse's tables that are outside the lineage, unless they are `expected`."""
        rows = self._rows(checkpoint_id)
        if not rows["outside"].any():
            return rows
        wanted = pl.col("artifact").is_in([] if expected is None else expected.implode())
        return rows.filter(~pl.col("outside") | wanted)

    def _read(self, checkpoint_id: str) -> pl.DataFrame:
        stored = self._source.observations_at(checkpoint_id)
        rows = conform(stored, READING_COLUMNS, required=(), what="observations")
        if self._lineage.aliases.rows.height:
            joined = self._lineage.aliases.applied(pl.col("artifact"))
            rows = rows.with_columns(
                artifact=pl.when(joined.is_unique()).then(joined).otherwise("artifact")
            )
        if "bound" not in rows.columns:
            return rows
        # Mostly each table is bound, and has the same id as at the reference.
        names = rows["table", "artifact"].rename({"artifact": "known_as"})
        if names.equals(self._names) or (self._names.is_empty() and rows["bound"].all()):
            return rows
        rows = rows.join(self._names, on="table", how="left")
        unbound = rows.filter(~pl.col("bound"), pl.col("known_as").is_null())
        late = unbound.select("table", late=self._lineage.bind(unbound["full_name"])["artifact"])
        rows = rows.join(late, on="table", how="left").with_columns(
            artifact=pl.coalesce("known_as", "late", "artifact")
        )
        # If two tables now map to one id, the table that has it at the reference checkpoint keeps
        # it.
        rows = rows.sort(pl.col("known_as").is_null(), ~pl.col("bound"), "table")
        keeps_id = pl.col("artifact").is_first_distinct()
        return rows.with_columns(
            artifact=pl.when(keeps_id).then("artifact").otherwise("table")
        ).drop("known_as", "late")


_CAPTURE_FIELDS = ("observed_at", "clock", "evidence_id")
