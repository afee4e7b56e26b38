"""The columns of each kind of plain export, and how a file's own names map to them."""

import re
from collections.abc import Iterable, Sequence
from pathlib import Path

from pipewhy.errors import listed
from pipewhy.exports.files import ExportError

#: The extra columns of an edge between two columns.
COLUMN_EDGE = ("source_column", "target_column", "role", "expression")
#: The required and the optional columns of each kind of plain export. The first that fits wins.
KINDS = {
    "edges": (("source", "target"), ("relation", "evidence_id", "transform_id", *COLUMN_EDGE)),
    "observations": (
        ("checkpoint", "artifact", "fingerprint"),
        ("status", "scheme", "observed_at", "clock", "evidence_id"),
    ),
    "checkpoints": (("checkpoint_id",), ("created_at", "metadata", "parent_checkpoint_id")),
    "artifacts": (("id",), ("kind", "container", "owner", "description")),
}
_STANDARD_NAMES = {
    re.sub("_", "", name): name for groups in KINDS.values() for group in groups for name in group
} | {"metadataparentcheckpointid": "parent_checkpoint_id", "artifactid": "artifact"}


def standard_name(header: str) -> str:
    """`Observed At` and `observedAt` are `observed_at`. An unknown name stays as it is."""
    return _STANDARD_NAMES.get(re.sub(r"[\s_.\-\ufeff#]", "", header).lower(), header)


def standard_names(headers: Iterable[str]) -> list[str]:
    names = [standard_name(header) for header in headers]
    if "artifact" in names and "checkpoint" not in names:
        return ["checkpoint" if name == "checkpoint_id" else name for name in names]
    return names


def kind_of(names: Sequence[str], expected: str | None) -> str | None:
    """The `expected` kind if `names` has its required columns, else the first kind that fits."""
    kinds = [kind for kind, (required, _) in KINDS.items() if set(required) <= set(names)]
    if expected in kinds:
        return expected
    # Half of an edge list or of an observation file is a damaged one, not a list of artifacts.
    partial = {"source", "target", "artifact", "fingerprint"}.intersection(names)
    if kinds and kinds[0] == "artifacts" and (partial or expected):
        return None
    return kinds[0] if kinds else None


def columns_error(path: Path, names: Sequence[str], expected: str | None) -> ExportError:
    found = f"its columns are {listed(names, 6)}" if names else "it is empty"
    closest = expected or max(KINDS, key=lambda kind: len(set(KINDS[kind][0]) & set(names)))
    missing = [name for name in KINDS[closest][0] if name not in names]
    if expected or len(missing) < len(KINDS[closest][0]):
        noun = "column" if len(missing) == 1 else "columns"
        cause = f"{closest} need the {noun} {listed(missing)}, and {found}"
        return ExportError("missing_column", path, cause)
    cause = (
        "this is not a dbt manifest, OpenLineage events or a plain export "
        f"(such as edges, with a source and a target): {found}"
    )
    return ExportError("unknown_format", path, cause)


def kept_positions(path: Path, names: Sequence[str]) -> list[int]:
    """The positions of the columns to keep. A known one must not occur twice."""
    for name in sorted(set(_STANDARD_NAMES.values())):
        if names.count(name) > 1:
            raise ExportError("duplicate_column", path, f"the column {name!r} occurs twice")
    return [n for n, name in enumerate(names) if name and names.index(name) == n]
