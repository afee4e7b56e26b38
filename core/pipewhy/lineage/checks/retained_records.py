"""Verifies that retained rows are the rows that were fingerprinted."""

from dataclasses import dataclass

import polars as pl

from pipewhy.content import SCHEME, TEXT_SCHEME, fingerprint
from pipewhy.lineage.check_result import Checked, Outcome, Reason
from pipewhy.lineage.frames import OwnsFrames
from pipewhy.lineage.observations import Observations, Snapshot


@dataclass(frozen=True, eq=False)
class RetainedRecords(OwnsFrames):
    """`rows` that are claimed to be the content of `snapshot`.

    `check_retained_records` verifies the claim.
    """

    snapshot: Snapshot
    rows: pl.DataFrame

    def __post_init__(self) -> None:
        object.__setattr__(self, "rows", self.rows)


def check_retained_records(
    records: RetainedRecords | None, observations: Observations, artifact_id: str | None = None
) -> Checked:
    """Verify retained rows against the observed fingerprint, and return a `Checked`.

    Args:
        records: The rows. None gives the outcome `unavailable`: a live table is never read instead.
        observations: What was read at the checkpoint.
        artifact_id: The artifact that the rows should belong to. Defaults to the one that they
            name.
    """
    if records is None:
        return Checked(
            "unknown", "unavailable", (Reason("not_retained", "No rows were retained."),)
        )
    observed = observations.snapshot(artifact_id or records.snapshot.artifact_id)
    if observed is None:
        message = "The table was not read at this checkpoint, so nothing can verify its rows."
        return Checked("unknown", "unknown", (Reason("not_read", message),))
    reasons = []
    if records.snapshot != observed:
        message = "The rows are labelled as another snapshot than the one that was observed."
        reasons.append(Reason("snapshot_mismatch", message))
    if observed.scheme not in (SCHEME, TEXT_SCHEME):
        message = f"pipewhy cannot compute a fingerprint of the scheme {observed.scheme!r}."
        outcome: Outcome = "fail" if reasons else "unsupported"
        return Checked("unknown", outcome, (*reasons, Reason("unknown_scheme", message)))
    same = fingerprint(records.rows) == observed.fingerprint
    if not same:
        message = "The retained rows do not have the fingerprint that was captured."
        reasons.append(Reason("fingerprint_mismatch", message))
    return Checked("same" if same else "different", "fail" if reasons else "pass", tuple(reasons))
