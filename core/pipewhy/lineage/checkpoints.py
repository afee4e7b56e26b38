"""Checkpoint records, and the root-to-leaf paths that their parent links form."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from copy import deepcopy
from dataclasses import dataclass
from types import MappingProxyType
from typing import Any

from pipewhy.errors import PipewhyError, did_you_mean, listed

PARENT_KEY = "parent_checkpoint_id"


class CheckpointLineageError(PipewhyError):
    """Base class of the errors in parent links. `ids` are the checkpoints involved."""

    def __init__(self, code: str, message: str, ids: Sequence[str]) -> None:
        super().__init__(code, message)
        self.ids = tuple(ids)


class DuplicateCheckpointError(CheckpointLineageError):
    """Two records have the same checkpoint id, which is the only entry in `ids`."""

    def __init__(self, checkpoint_id: str) -> None:
        message = f"Checkpoint {checkpoint_id!r} occurs more than once."
        super().__init__("duplicate_id", message, [checkpoint_id])


class UnknownLeafError(CheckpointLineageError):
    """The requested checkpoint does not exist. The message offers any `suggestions`."""

    def __init__(self, checkpoint_id: str, suggestions: Sequence[str] = ()) -> None:
        message = f"There is no checkpoint {checkpoint_id!r}{did_you_mean(suggestions)}"
        super().__init__("unknown_leaf", message, [checkpoint_id])


class MissingParentError(CheckpointLineageError):
    """A checkpoint names a parent that has no record. `ids` is (checkpoint, parent)."""

    def __init__(self, checkpoint_id: str, parent_id: str) -> None:
        message = f"Checkpoint {checkpoint_id!r} names the parent {parent_id!r}, which is missing."
        super().__init__("missing_parent", message, [checkpoint_id, parent_id])


class InvalidParentError(CheckpointLineageError):
    """A checkpoint's parent is neither text nor null. `ids` holds that checkpoint."""

    def __init__(self, checkpoint_id: str) -> None:
        message = f"The parent of checkpoint {checkpoint_id!r} is neither text nor null."
        super().__init__("invalid_parent", message, [checkpoint_id])


class CheckpointCycleError(CheckpointLineageError):
    """Parent links form a cycle. `ids` lists it, starting from the smallest id."""

    def __init__(self, cycle: list[str]) -> None:
        start = cycle.index(min(cycle))
        ids = cycle[start:] + cycle[:start]
        super().__init__("cycle", f"The parent links form a cycle through {listed(ids)}.", ids)


def _owned(values: Mapping[str, Any]) -> Mapping[str, Any]:
    return MappingProxyType(
        {
            key: value if isinstance(value, str | int | float | None) else deepcopy(value)
            for key, value in values.items()
        }
    )


@dataclass(frozen=True, init=False, slots=True)
class CheckpointRecord:
    """One checkpoint, as the tool that produced it describes it.

    Args:
        checkpoint_id: Its id, which must be text.
        metadata: May hold its parent's id under `parent_checkpoint_id`.
        **fields: Anything else that the producer wrote, which is kept in `fields`.
    """

    checkpoint_id: str
    metadata: Mapping[str, Any]
    fields: Mapping[str, Any]

    def __init__(
        self, /, checkpoint_id: str, metadata: Mapping[str, Any] | None = None, **fields: Any
    ) -> None:
        if not isinstance(checkpoint_id, str) or not isinstance(metadata, Mapping | None):
            raise PipewhyError(
                "invalid_checkpoint", "A checkpoint's id must be text, and its metadata a mapping."
            )
        object.__setattr__(self, "checkpoint_id", checkpoint_id)
        object.__setattr__(self, "metadata", _owned(metadata or {}))
        object.__setattr__(self, "fields", _owned(fields))


class ParentLinks:
    """The parent of each checkpoint, indexed once so that many paths can be resolved."""

    def __init__(self, ids: Sequence[str], parents: Iterable[object]) -> None:
        self._parents = {
            checkpoint: (parent.strip() or None) if isinstance(parent, str) else parent
            for checkpoint, parent in zip(ids, parents, strict=True)
        }
        counts = Counter(ids if len(ids) > len(self._parents) else ())
        self._duplicates = sorted(checkpoint for checkpoint, n in counts.items() if n > 1)

    def __contains__(self, checkpoint_id: object) -> bool:
        return checkpoint_id in self._parents

    def parent(self, checkpoint_id: str) -> str | None:
        """The parent, or None for a root. A broken link is an error."""
        if self._duplicates:
            raise DuplicateCheckpointError(self._duplicates[0])
        if checkpoint_id not in self._parents:
            raise UnknownLeafError(checkpoint_id)
        return self._step(checkpoint_id)

    def path(self, leaf_id: str, *, stop_at: str | None = None) -> list[str]:
        """The ids from the root to the leaf. Starts at `stop_at` instead if that is an ancestor."""
        self.parent(leaf_id)
        walked = [leaf_id]
        for current in walked:
            # A walk with more steps than there are checkpoints is in a cycle.
            if len(walked) > len(self._parents):
                raise _cycle(dict.fromkeys(walked[walked.index(current) :]), current)
            if current != stop_at and (parent := self._step(current)) is not None:
                walked.append(parent)
        return walked[::-1]

    def faults(self) -> list[CheckpointLineageError]:
        """Every fault once, sorted by code and ids."""
        faults: list[CheckpointLineageError] = [*map(DuplicateCheckpointError, self._duplicates)]
        # A duplicated id has no single parent, so walks stop at it.
        settled = set(self._duplicates)
        for start in self._parents:
            walked: dict[str, None] = {}
            current: str | None = start
            try:
                while current is not None and current not in settled:
                    if current in walked:
                        raise _cycle(walked, current)
                    walked[current] = None
                    current = self._step(current)
            except CheckpointLineageError as fault:
                faults.append(fault)
            settled.update(walked)
        return sorted(faults, key=lambda fault: (fault.code, fault.ids))

    def _step(self, checkpoint_id: str) -> str | None:
        parent = self._parents[checkpoint_id]
        if not isinstance(parent, str | None):
            raise InvalidParentError(checkpoint_id)
        if parent is not None and parent not in self._parents:
            raise MissingParentError(checkpoint_id, parent)
        return parent


def _cycle(walked: Iterable[str], met_again: str) -> CheckpointCycleError:
    order = list(walked)
    return CheckpointCycleError(order[order.index(met_again) :])


def _links(records: Iterable[CheckpointRecord | Mapping[str, Any]]) -> ParentLinks:
    typed = [CheckpointRecord(**r) if isinstance(r, Mapping) else r for r in records]
    return ParentLinks(
        [record.checkpoint_id for record in typed],
        (record.metadata.get(PARENT_KEY) for record in typed),
    )


def resolve_checkpoint_lineage_path(
    records: Iterable[CheckpointRecord | Mapping[str, Any]], leaf_id: str
) -> list[str]:
    """Follow parent links from `leaf_id`, and return the checkpoint ids from root to leaf.

    `records` are `CheckpointRecord`s, or mappings with the same keys. A duplicate id or a broken
    link raises a `CheckpointLineageError`: a partial path is never returned.
    """
    return _links(records).path(leaf_id)


def validate_checkpoint_lineage(
    records: Iterable[CheckpointRecord | Mapping[str, Any]],
) -> list[CheckpointLineageError]:
    """Check the parent links of all `records`, and return the errors instead of raising them.

    The list is sorted by code and ids, and is empty if every checkpoint has a path from a root.
    """
    return _links(records).faults()
