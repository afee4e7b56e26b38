"""What a table holds, reduced to something small that can be compared (contract C2)."""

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
