"""Compares the contents of tables: fingerprints, profiles and row diffs. It does no I/O."""

from pipewhy.content.fingerprint import SCHEME, TEXT_SCHEME, Fingerprinter, fingerprint
from pipewhy.content.row_diff import RowDiff, RowExample, diff_rows

__all__ = [
    "SCHEME",
    "TEXT_SCHEME",
    "Fingerprinter",
    "RowDiff",
    "RowExample",
    "diff_rows",
    "fingerprint",
]
