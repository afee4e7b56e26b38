"""The declared lineage graph: artifacts and the validated edges between them."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, Literal, Self, TypeAlias, TypeVar, get_args

import numpy as np
import polars as pl
from numpy.typing import NDArray

from pipewhy.errors import PipewhyError
from pipewhy.lineage.frames import TEXT, conform
from pipewhy.lineage.ids import IdArray, text_series

Coverage: TypeAlias = Literal["complete", "partial", "unknown"]
Codes: TypeAlias = NDArray[np.int32]
_Scalar = TypeVar("_Scalar", bound=np.generic)

RELATIONS = ("copy", "transform", "derived")
EDGE_COLUMNS = dict.fromkeys(("source", "target", "relation", "evidence_id", "transform_id"), TEXT)
_CONTAINMENT_COLUMNS = {"container": TEXT, "member": TEXT}


@dataclass(frozen=True)
class LineageContext:
    """Where a graph came from, and how much of the pipeline it covers.

    Args:
        namespace: The project's name.
        version: The version of the tool or export that produced the graph.
        scope: The part of the project that the graph describes.
        coverage: `complete`, `partial` or `unknown`.
        failures: One message for each part of the lineage that could not be read.
    """

    namespace: str = "default"
    version: str = ""
    scope: str = ""
    coverage: Coverage = "unknown"
    failures: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        object.__setattr__(self, "failures", tuple(self.failures))
        if self.coverage not in get_args(Coverage):
            raise PipewhyError(
                "invalid_coverage",
                f"Coverage must be complete, partial or unknown, not {self.coverage!r}.",
            )

    @property
    def is_complete(self) -> bool:
        """Whether the coverage is `complete` and there are no failures."""
        return self.coverage == "complete" and not self.failures


class LineageGraphError(PipewhyError):
    """An invalid edge or id list was given to `LineageGraph`.

    `cause` says what is wrong and `value` is the offending value. `position` is the edge's row
    number, or None if the error is in an id list.
    """

    def __init__(self, code: str, cause: str, value: str | None, position: int | None) -> None:
        subject = "The graph" if position is None else f"Edge {position}"
        super().__init__(code, f"{subject} {cause}.")
        self.cause = cause
        self.value = value
        self.position = position


@dataclass(frozen=True)
class Edge:
    """One edge of a `LineageGraph`. Its `id` is its position in the graph's edges.

    `relation` is `copy`, `transform` or `derived`.
    """

    id: int
    source: str
    target: str
    relation: str
    evidence_id: str | None
    transform_id: str | None


def compact(edges: pl.DataFrame) -> pl.DataFrame:
    """Shrink an edge frame. A text cell takes 16 bytes even when null, which adds up."""
    unused = [n for n in ("evidence_id", "transform_id") if edges[n].null_count() == edges.height]
    return edges.with_columns(
        pl.col("relation").cast(pl.Enum(RELATIONS)), *(pl.lit(None).alias(name) for name in unused)
    )


def frozen(array: NDArray[_Scalar]) -> NDArray[_Scalar]:
    """A copy that cannot be made writable again, since its memory is a `bytes`."""
    return np.frombuffer(array.tobytes(), array.dtype)


class LineageGraph:
    """A validated, immutable lineage graph. An edge's id is its position in `edges`.

    The graph shares the edge frame's buffers, and neither copies nor reorders them. Edits made
    through polars do not affect it. If the frame wraps your own memory, such as an Arrow buffer,
    keep that memory unchanged.

    Args:
        edges: `source`, `target` and `relation`, and optionally `evidence_id` and `transform_id`. A
            `transform` edge needs a `transform_id`.
        context: Where the graph came from, and its coverage.
        artifacts: All artifact ids, including both ends of every edge.
        evidence: All evidence ids that edges may use.
        transforms: All transform ids that edges may use.
        containment: `container` and `member` pairs, such as a schema and its tables.

    Raises:
        LineageGraphError: If an edge uses an unlisted id or an unknown relation, or an id is null
            or duplicated.
    """

    def __init__(
        self,
        edges: pl.DataFrame,
        context: LineageContext,
        artifacts: Iterable[str] | pl.Series,
        evidence: Iterable[str] | pl.Series = (),
        transforms: Iterable[str] | pl.Series = (),
        *,
        containment: pl.DataFrame | None = None,
    ) -> None:
        edges = conform(
            edges, EDGE_COLUMNS, required=("source", "target", "relation"), what="edges"
        )
        self._set_ids(context, artifacts, evidence, transforms, containment)
        _check_relations(edges)
        self._sources = self._endpoint_codes(edges["source"])
        self._targets = self._endpoint_codes(edges["target"])
        self._set_edges(edges)

    @classmethod
    def from_codes(
        cls,
        edges: pl.DataFrame,
        context: LineageContext,
        artifacts: pl.Series,
        *,
        containment: pl.DataFrame | None = None,
    ) -> Self:
        """Return a graph from edges whose ends are positions in the sorted `artifacts`.

        This skips the slow part of opening a large graph. The other arguments are as for the
        constructor. The evidence and transform ids are taken from the edges.
        """
        graph = cls.__new__(cls)
        used = (
            text_series(edges[n].drop_nulls()).unique() for n in ("evidence_id", "transform_id")
        )
        graph._set_ids(context, artifacts, next(used), next(used), containment)
        _check_relations(edges)
        sources, targets = (edges[end].cast(pl.Int32).to_numpy() for end in ("source", "target"))
        in_range = all(((e >= 0) & (e < len(artifacts))).all() for e in (sources, targets))
        if not in_range or not artifacts.is_sorted():
            cause = "has codes that are not positions in a sorted artifact set"
            raise LineageGraphError("unlisted_endpoint", cause, None, None)
        graph._sources, graph._targets = frozen(sources), frozen(targets)
        graph._set_edges(edges.drop("source", "target"))
        return graph

    @property
    def context(self) -> LineageContext:
        """Where the graph came from, and its coverage."""
        return self._context

    @property
    def artifacts(self) -> IdArray:
        """All artifact ids, sorted."""
        return self._artifacts

    @property
    def evidence_ids(self) -> IdArray:
        """All evidence ids, sorted."""
        return self._evidence

    @property
    def transform_ids(self) -> IdArray:
        """All transform ids, sorted."""
        return self._transforms

    @property
    def containment(self) -> pl.DataFrame:
        """The `container` and `member` pairs. They are never followed as lineage."""
        return self._containment.clone()

    @property
    def source_codes(self) -> Codes:
        """For each edge, the position of its source in `artifacts`. Read-only."""
        return self._sources.view()

    @property
    def target_codes(self) -> Codes:
        """For each edge, the position of its target in `artifacts`. Read-only."""
        return self._targets.view()

    @property
    def relations(self) -> pl.Series:
        """The relation of each edge, as a text or enum column."""
        return self._edges["relation"]

    @property
    def edge_count(self) -> int:
        """The number of edges, counting parallel edges separately."""
        return len(self._sources)

    @property
    def edges(self) -> pl.DataFrame:
        """All edges in their original order, with `source` and `target` as ids."""
        if "source" in self._edges.columns:
            return self._edges.clone()
        return self.edges_at(np.arange(self.edge_count)).drop("edge_id")

    def edges_at(self, positions: NDArray[np.integer[Any]]) -> pl.DataFrame:
        """Return the edges at these positions as a frame, with an `edge_id` column."""
        return self._edges[positions].with_columns(
            pl.col("relation", "evidence_id", "transform_id").cast(TEXT),
            edge_id=pl.Series(positions, dtype=pl.Int64),
            source=self._artifacts.decode(self._sources[positions]),
            target=self._artifacts.decode(self._targets[positions]),
        )[["edge_id", *EDGE_COLUMNS]]

    def edge(self, edge_id: int) -> Edge:
        """Return the edge with this id. Raises `PipewhyError` if there is none."""
        if not 0 <= edge_id < self.edge_count:
            raise PipewhyError("unknown_edge", f"The graph has no edge {edge_id}.")
        return Edge(*self.edges_at(np.array([edge_id])).row(0))

    def pair_count(self) -> int:
        """Return the number of distinct (source, target) pairs."""
        pairs = self._sources.astype(np.int64) * len(self._artifacts) + self._targets
        return pl.Series(pairs).n_unique()

    def _set_ids(
        self,
        context: LineageContext,
        artifacts: Iterable[str] | pl.Series,
        evidence: Iterable[str] | pl.Series,
        transforms: Iterable[str] | pl.Series,
        containment: pl.DataFrame | None,
    ) -> None:
        self._context = context
        self._artifacts = _id_set(artifacts, "artifact")
        self._evidence = _id_set(evidence, "evidence")
        self._transforms = _id_set(transforms, "transform")
        self._containment = conform(
            pl.DataFrame() if containment is None else containment,
            _CONTAINMENT_COLUMNS,
            required=_CONTAINMENT_COLUMNS,
            what="containment rows",
        )

    def _endpoint_codes(self, ends: pl.Series) -> Codes:
        _refuse(ends, ends.is_null(), "null_endpoint", f"has no {ends.name}")
        codes = self._artifacts.encode(ends)
        cause = f"has the {ends.name} {{}}, which is not a listed artifact"
        _refuse(ends, codes.is_null(), "unlisted_endpoint", cause)
        return frozen(codes.to_numpy().astype(np.int32))

    def _set_edges(self, edges: pl.DataFrame) -> None:
        for kind, known in (("evidence", self._evidence), ("transform", self._transforms)):
            ids = edges[f"{kind}_id"]
            if ids.null_count() < len(ids):
                unlisted = ids.is_not_null() & known.encode(ids).is_null()
                _refuse(ids, unlisted, f"unlisted_{kind}", f"has the unlisted {kind} id {{}}")
        bare = (edges["relation"] == "transform") & edges["transform_id"].is_null()
        cause = "has the relation {} but no transform_id"
        _refuse(edges["relation"], bare, "missing_transform", cause)
        self._edges = edges


def _id_set(ids: Iterable[str] | pl.Series, kind: str) -> IdArray:
    ordered = text_series(ids)
    ordered = ordered if ordered.is_sorted() else ordered.sort()
    if ordered.has_nulls():
        raise LineageGraphError("null_id", f"lists a null {kind} id", None, None)
    repeated = ordered.filter(ordered == ordered.shift()) if len(ordered) > 1 else ordered[:0]
    if len(repeated):
        cause = f"lists the {kind} {repeated[0]!r} more than once"
        raise LineageGraphError("duplicate_id", cause, repeated[0], None)
    return IdArray(ordered)


def _check_relations(edges: pl.DataFrame) -> None:
    relations = edges["relation"]
    unknown = ~relations.is_in(RELATIONS).fill_null(False)
    cause = "has the relation {}, which is not copy, transform or derived"
    _refuse(relations, unknown, "unknown_relation", cause)


def _refuse(values: pl.Series, offending: pl.Series, code: str, cause: str) -> None:
    """Raise for the smallest offending value, so that the error does not depend on edge order."""
    if offending.any():
        positions = offending.arg_true()
        found = pl.DataFrame({"value": values.gather(positions), "position": positions})
        value, position = found.sort("value", "position").row(0)
        raise LineageGraphError(code, cause.format(repr(value)), value, position)
