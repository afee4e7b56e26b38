"""What a table holds, reduced to something small that can be compared (contract C2)."""

from pipewhy.content.fingerprint import SCHEME, TEXT_SCHEME, Fingerprinter, fingerprint

__all__ = ["SCHEME", "TEXT_SCHEME", "Fingerprinter", "fingerprint"]
