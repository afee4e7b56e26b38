"""Converts an incident registry to and from flat named arrays, for storage."""

import hashlib
import json
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import polars as pl

from pipewhy.errors import PipewhyError
from pipewhy.lineage.frames import INSTANT, TEXT, Columns
from pipewhy.lineage.incidents.identity import IncidentGroup, IncidentObservation, IncidentPolicy

VERSION = 1
#: Arrays with a single value. The digest detects that the last rows were dropped.
HEADER: Columns = {"version": pl.Int64(), "digest": TEXT}
#: Arrays with one value for each registered observation, in the order of registration.
ROWS: Columns = {
    "batch": pl.Int64(),
    "incident": TEXT,
    "outcome": TEXT,
    "anchor": INSTANT,
    "window_start": INSTANT,
    "window_end": INSTANT,
    **dict.fromkeys(("namespace", "scope", "artifact", "kind", "clock"), TEXT),
    "policy_version": pl.Int64(),
    "policy_window": pl.Duration("us"),
    **dict.fromkeys(("before_checkpoint", "after_checkpoint"), TEXT),
    **dict.fromkeys(("before_fingerprint", "after_fingerprint"), TEXT),
}
_NULLABLE = (
    "anchor",
    "window_start",
    "window_end",
    "clock",
    "before_fingerprint",
    "after_fingerprint",
)


class RegistryError(PipewhyError):
    """A stored incident registry is damaged. `cause` completes the message with how."""

    def __init__(self, cause: str) -> None:
        super().__init__("invalid_registry", f"The incident registry is damaged: {cause}.")


def export(rows: Iterable[tuple[Any, ...]]) -> dict[str, pl.Series]:
    frame = pl.DataFrame(list(rows), schema=ROWS, orient="row")
    digest = hashlib.sha256(json.dumps(frame.select(pl.all().to_physical()).rows()).encode())
    header = pl.DataFrame([(VERSION, digest.hexdigest())], schema=HEADER, orient="row")
    return header.to_dict() | frame.to_dict()


def checked(stored: Mapping[str, Any]) -> dict[str, pl.Series]:
    """The arrays as columns, if they have the right version, names, types and lengths."""
    if (version := _column(stored, "version", HEADER["version"]).to_list()) != [VERSION]:
        raise RegistryError(f"its version is {version}, and this release reads [{VERSION}]")
    if unknown := sorted(set(stored) - {*HEADER, *ROWS}):
        raise RegistryError(f"it has the unknown array {unknown[0]!r}")
    arrays = {name: _column(stored, name, dtype) for name, dtype in {**HEADER, **ROWS}.items()}
    for name, values in arrays.items():
        if len(values) != (1 if name in HEADER else len(arrays["batch"])):
            raise RegistryError(f"the array {name!r} has the wrong length")
        if values.has_nulls() and name not in _NULLABLE:
            raise RegistryError(f"the array {name!r} has a null")
    return arrays


def observations(arrays: Mapping[str, pl.Series]) -> Iterator[tuple[int, IncidentObservation]]:
    """Each row's batch and observation."""
    try:
        for batch, _, _, _, start, end, *row in pl.DataFrame([arrays[n] for n in ROWS]).iter_rows():
            namespace, scope, artifact, kind, clock, version, window, before, after, old, new = row
            policy = IncidentPolicy(version, window)
            group = IncidentGroup(namespace, scope, artifact, kind, clock, policy)
            yield batch, IncidentObservation(group, before, after, old, new, start, end)
    except (ValueError, OverflowError, pl.exceptions.PanicException):
        raise RegistryError("it holds an invalid window or policy") from None


def require_equal(arrays: Mapping[str, pl.Series], replayed: Mapping[str, pl.Series]) -> None:
    for name in (*ROWS, *HEADER):
        if not arrays[name].equals(replayed[name]):
            raise RegistryError(f"replaying it does not give its array {name!r}")


def _column(stored: Mapping[str, Any], name: str, dtype: pl.DataType) -> pl.Series:
    if name not in stored:
        raise RegistryError(f"it lacks the array {name!r}")
    try:
        values = pl.Series(name, stored[name])
    except (TypeError, ValueError, OverflowError, pl.exceptions.PolarsError):
        values = None
    if values is None or values.dtype not in (dtype, pl.Null):
        raise RegistryError(f"the array {name!r} does not hold {dtype}")
    return values.cast(dtype)
