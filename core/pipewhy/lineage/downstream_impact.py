"""Lists the artifacts downstream of a change, and whether each was observed to change."""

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
    """The result of `impact`: the artifacts downstream of `starts`.

    `exposed` is sorted by `id`, and its `observed` is `changed`, `unchanged` or `unknown`.
    `coverage` and `failures` are the graph's: unless it is complete, more may be exposed.
    """

    starts: IdArray
    exposed: pl.DataFrame
    coverage: Coverage
    failures: tuple[str, ...]

    @property
    def unobserved(self) -> int:
        """The number of exposed artifacts for which it is not known whether they changed."""
        return int((self.exposed["observed"] == "unknown").sum())


def impact(
    index: LineageIndex, start_ids: Iterable[str] | pl.Series, divergence: Divergence | None = None
) -> Impact:
    """Return an `Impact` with every artifact downstream of `start_ids` in the indexed graph.

    A start is included only if it is downstream of another start. `divergence` says which of the
    artifacts changed; without it, all are `unknown`.
    """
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
    """A mask of the artifacts that are downstream of a start other than themselves."""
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
    """For each start, whether a different start reaches it.

    A start on a cycle reaches itself, which does not count. Another start reaches it only by being
    in its strongly connected component, or by entering that component from outside.
    """
    components = index.components
    live = reached.copy()
    live[starts] = True
    sources, targets = index.graph.source_codes, index.graph.target_codes
    entering = live[sources] & (components[sources] != components[targets])
    by_another = np.bincount(components[starts], minlength=len(components)) > 1
    by_another[components[targets[entering]]] = True
    return np.asarray(by_another[components[starts]])
