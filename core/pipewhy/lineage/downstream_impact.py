"""What is declared downstream of some artifacts, beside what was observed there."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from pipewhy.lineage.divergence import CANDIDATE_STATUSES, Divergence
from pipewhy.lineage.frames import OwnsFrames
from pipewhy.lineage.graph import Coverage
from pipewhy.lineage.ids import IdArray, looked_up, text_series
from pipewhy.lineage.index import LineageIndex, Mask


@dataclass(frozen=True)
class Impact(OwnsFrames):
    """`exposed` is sorted by `id`. Its `observed` is `changed`, `unchanged` or `unknown`."""

    starts: IdArray
    exposed: pl.DataFrame
    coverage: Coverage
    failures: tuple[str, ...]

    @property
    def unobserved(self) -> int:
        return int((self.exposed["observed"] == "unknown").sum())


def impact(
    index: LineageIndex, start_ids: Iterable[str] | pl.Series, divergence: Divergence | None = None
) -> Impact:
    """Each artifact downstream of the starts, once. A start counts only if another reaches it."""
    artifacts, context = index.graph.artifacts, index.graph.context
    starts = IdArray(text_series(start_ids).unique().sort())
    found = artifacts.encode(starts.to_series())
    if found.has_nulls():
        artifacts.code(starts[found.is_null().arg_true()[0]])
    codes = found.to_numpy().astype(np.int32)
    reached = below_another(index, codes)
    exposed = with_observed(artifacts.where(reached).to_series().to_frame(), divergence)
    return Impact(starts, exposed, context.coverage, context.failures)


def below_another(index: LineageIndex, starts: NDArray[np.integer[Any]]) -> Mask:
    """Which artifacts lie below one of the starts other than themselves."""
    reached = index.below(starts)
    if reached[starts].any():
        reached[starts] = _reached_by_another(index, starts, reached)
    return reached


def with_observed(rows: pl.DataFrame, divergence: Divergence | None) -> pl.DataFrame:
    """`rows`, in their order, with the `observed` label of each `id`."""
    if divergence is None:
        return rows.with_columns(observed=pl.lit("unknown"))
    labels = {"unchanged": "unchanged", **dict.fromkeys(CANDIDATE_STATUSES, "changed")}
    statuses = looked_up(divergence.rows["id", "status"], rows["id"])
    observed = statuses["status"].replace_strict(labels, default="unknown", return_dtype=pl.String)
    return rows.with_columns(observed=observed)


def _reached_by_another(
    index: LineageIndex, starts: NDArray[np.integer[Any]], reached: Mask
) -> Mask:
    """A start may reach only itself, round a cycle. Another reaches it only by sharing its
    strong component or by entering that component from outside."""
    components = index.components
    live = reached.copy()
    live[starts] = True
    sources, targets = index.graph.source_codes, index.graph.target_codes
    entering = live[sources] & (components[sources] != components[targets])
    by_another = np.bincount(components[starts], minlength=len(components)) > 1
    by_another[components[targets[entering]]] = True
    return np.asarray(by_another[components[starts]])
