"""The row diff of one artifact between two checkpoints, from verified retained rows."""

from collections.abc import Sequence
from dataclasses import dataclass

import polars as pl

from pipewhy.compare.checks import how_to_retain, retained_records
from pipewhy.compare.comparison import Comparison
from pipewhy.content import RowDiff, diff_rows
from pipewhy.errors import PipewhyError, suggestion
from pipewhy.graph.config import config_error
from pipewhy.graph.names import match_case, names_column
from pipewhy.lineage import Observations, check_retained_records
from pipewhy.source import Source


@dataclass(frozen=True)
class RowChanges:
    artifact: str
    label: str
    before: str
    after: str
    #: Where the key came from: `given`, `config`, `dbt`, or None without a key.
    key_from: str | None
    ignored: tuple[str, ...]
    diff: RowDiff


def row_changes(
    source: Source, comparison: Comparison, artifact_id: str, key: Sequence[str] = ()
) -> RowChanges:
    label = comparison.lineage.label(artifact_id)
    sides = (comparison.old, comparison.new)
    old, new = (_rows(source, side, artifact_id, label) for side in sides)
    if old is not None and new is not None:
        if len({(side.of(artifact_id) or {})["scheme"] for side in sides}) > 1:
            raise PipewhyError(
                "schemes_differ",
                f"{label} was read once as CSV text and once with types, so no row can be matched.",
            )
    else:
        # An absent table has no rows.
        present = next((rows for rows in (old, new) if rows is not None), pl.DataFrame())
        old, new = (present.clear() if rows is None else rows for rows in (old, new))
    shared = [name for name in new.columns if name in old.columns]
    settings = comparison.rules.settings(artifact_id)
    choices = {
        "given": match_case(key, shared),
        "config": match_case(settings.key, shared),
        "dbt": _declared_key(comparison, artifact_id, shared),
    }
    key_from = next((origin for origin, columns in choices.items() if columns), None)
    for name in settings.ignore:
        # A field of a struct is left out of `why`, but rows are compared by whole columns.
        holders = (name, name.partition(".")[0])
        if "*" not in name and not any(names_column(holders, c) for c in old.columns + new.columns):
            raise config_error(
                settings.where, f"{label} has no column {name!r}{suggestion(name, shared)}"
            )
    ignored = tuple(name for name in shared if names_column(settings.ignore, name))
    diff = diff_rows(old, new, choices[key_from] if key_from else (), ignore=ignored)
    return RowChanges(
        artifact_id, label, comparison.before, comparison.after, key_from, ignored, diff
    )


def _rows(source: Source, seen: Observations, artifact_id: str, label: str) -> pl.DataFrame | None:
    status, at = (seen.of(artifact_id) or {}).get("status"), repr(seen.checkpoint_id)
    if status == "absent":
        return None
    if status != "read":
        raise PipewhyError("not_read", f"{label} was not read at {at}, so its rows are unknown.")
    records = retained_records(source, seen, artifact_id)
    if records is None:
        advice = how_to_retain(seen, artifact_id)
        raise PipewhyError(
            "not_retained", f"The rows of {label} at {at} were not retained. {advice}"
        )
    if check_retained_records(records, seen).outcome != "pass":
        raise PipewhyError(
            "unverified_rows",
            f"The retained rows of {label} at {at} are unverified: they no longer have the "
            "fingerprint that was captured.",
        )
    return records.rows


def _declared_key(comparison: Comparison, artifact_id: str, columns: Sequence[str]) -> list[str]:
    """The shortest key that dbt declares and that is made of columns, not of expressions."""
    declared = comparison.lineage.facts("keys").filter(id=artifact_id)["columns"].to_list()
    usable = [key for each in declared if set(key := match_case(each, columns)) <= set(columns)]
    return min(usable, key=lambda key: (len(key), key), default=[])
