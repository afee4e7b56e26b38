"""What a review finds, as data."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from decimal import Decimal
from typing import Generic, Literal, TypeAlias, TypeVar

from pipewhy.explain.segments.located import Condition
from pipewhy.exports import Exports
from pipewhy.metrics.column_roles import aggregate_for
from pipewhy.review.as_checkpoints import as_checkpoints

_Figure = TypeVar("_Figure")
Number: TypeAlias = int | Decimal | float
Status: TypeAlias = Literal["changed", "unchanged", "added", "removed", "unknown"]


@dataclass(frozen=True)
class Sides(Generic[_Figure]):
    """A figure `before`, in the base, and `after`, in the head. None where a side lacks it."""

    before: _Figure | None = None
    after: _Figure | None = None


@dataclass(frozen=True)
class RowCounts:
    """A table's rows on each side, and how many were `added`, `removed` and `changed`.

    Equal rows are matched first. Another row has changed if its key is left exactly once on each
    side. `duplicates` counts the rows that repeat a key.
    """

    before: int | None = None
    after: int | None = None
    added: int | None = None
    removed: int | None = None
    changed: int | None = None
    duplicates: Sides[int] = field(default_factory=Sides)

    @property
    def differ(self) -> bool:
        """Whether any row was added, removed or changed."""
        return bool(self.added or self.removed or self.changed)


@dataclass(frozen=True)
class ColumnReview:
    """One column on both sides.

    `changed` counts the rows in which it differs, and `share` is their part of the rows that both
    sides have. Both are None if there is no key to tell. Sums of whole numbers and decimals are
    exact. `edits` are the ids of the edited models that its change follows from.
    """

    name: str
    #: What happened to the column itself.
    schema: Literal["same", "added", "removed", "renamed", "retyped"] = "same"
    #: Its name in the base.
    was: str | None = None
    type: Sides[str] = field(default_factory=Sides)
    changed: int | None = None
    share: float | None = None
    sum: Sides[Number] = field(default_factory=Sides)
    mean: Sides[Number] = field(default_factory=Sides)
    nulls: Sides[int] = field(default_factory=Sides)
    #: Why differences in it were set aside.
    noise: Literal["build timestamp", "build id", "float noise", "ignored"] | None = None
    #: Whether its values or its figures differ by more than noise.
    has_moved: bool = False
    edits: tuple[str, ...] = ()
    is_unexplained: bool = False

    @property
    def aggregate(self) -> Literal["sum", "mean"] | None:
        """The figure that means something: neither for an id, and the mean for an average."""
        return None if self.sum == Sides() else aggregate_for(self.name)

    @property
    def is_figure(self) -> bool:
        """Whether it has an `aggregate`."""
        return self.aggregate is not None


@dataclass(frozen=True)
class DateRange:
    """The times of `column` that were compared, and how many rows of each side lie `outside`."""

    column: str
    first: str
    last: str
    outside: Sides[int]


@dataclass(frozen=True)
class Segment:
    """The rows that meet all `conditions`: how many there are, and how many of them differ."""

    conditions: tuple[Condition, ...]
    rows: int
    differing: int


@dataclass(frozen=True)
class Example:
    """One row's `key` and cells, as text. Of a changed row, only the cells that differ."""

    change: Literal["added", "removed", "changed"]
    key: Mapping[str, str | None]
    cells: Mapping[str, Sides[str]]


@dataclass(frozen=True)
class TableDiff:
    """Two versions of a table. With a `date_range`, every figure is of the rows within it."""

    rows: RowCounts = field(default_factory=RowCounts)
    columns: Sequence[ColumnReview] = ()
    #: None if rows could not be paired, and empty for a table of one row.
    key: tuple[str, ...] | None = None
    is_key_inferred: bool = False
    date_range: DateRange | None = None
    time_column: str | None = None
    segment: Segment | None = None
    examples: Sequence[Example] = ()

    @property
    def differs(self) -> bool:
        """Whether its rows or its schema differ by more than noise."""
        return self.rows.differ or any(each.schema != "same" for each in self.columns)


@dataclass(frozen=True)
class Edit:
    """What was edited about one model: `what` in words, and each unified diff by its title.

    `columns` are those whose SQL was edited, and None if that cannot be told.
    """

    what: tuple[str, ...]
    diffs: Mapping[str, Sequence[str]] = field(default_factory=dict)
    file: str | None = None
    columns: frozenset[str] | None = None
    #: Whether it may change which rows the model has.
    decides_rows: bool = True
    #: The columns in the clauses that were edited. None if that cannot be told.
    row_columns: frozenset[str] | None = None


@dataclass(frozen=True)
class Dashboard:
    """An exposure, a dashboard or a report."""

    id: str
    label: str
    owner: str | None


@dataclass(frozen=True)
class ModelReview:
    """One model. `reason` says why its `status` is `unknown`.

    `edited` is None if the code of a side is not known. `edits` are the ids of the edited models
    that its change follows from, and `row_edits` those that its added and removed rows do.
    """

    id: str
    label: str
    status: Status
    edited: bool | None = None
    edit: Edit | None = None
    diff: TableDiff = field(default_factory=TableDiff)
    reason: str | None = None
    edits: tuple[str, ...] = ()
    row_edits: tuple[str, ...] = ()
    #: Whether some of its change follows from no edit.
    is_unexplained: bool = False
    owner: str | None = None
    dashboards: tuple[Dashboard, ...] = ()
    #: Those of the models and dashboards below it.
    owners_below: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()
    #: False for an ephemeral model, whose effect shows in the models that read it.
    has_table: bool = True
    #: Those of `dashboards` that read it directly.
    read_by: tuple[Dashboard, ...] = ()


@dataclass(frozen=True)
class Review:
    """The `models` that were edited or lie below an edit, the most important first."""

    models: Sequence[ModelReview]
    #: Sentences on dashboards and edges that were added or removed.
    graph_changes: Sequence[str] = ()
    warnings: Sequence[str] = ()
    #: Whether any tables were there to compare.
    has_data: bool = True
    lineage: Sides[Exports] = field(default_factory=Sides, repr=False)

    @property
    def blocking(self) -> list[ModelReview]:
        """The models that keep this from being a proven refactor."""
        return [each for each in self.models if each.status != "unchanged" and each.has_table]

    def model(self, model_id: str) -> ModelReview | None:
        """Return the model with this `model_id`, if the review covers it."""
        return next((each for each in self.models if each.id == model_id), None)

    def label(self, model_id: str) -> str:
        """Return the short name of the model with this `model_id`."""
        return found.label if (found := self.model(model_id)) else model_id

    def as_exports(self) -> Exports:
        """Return it as the two checkpoints `base` and `head`, for an `Investigation`."""
        statuses = {each.id: each.status for each in self.models if each.has_table}
        return as_checkpoints(
            self.lineage.before or Exports(), self.lineage.after or Exports(), statuses
        )
