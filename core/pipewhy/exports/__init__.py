"""Readers for what other tools write. Each gives the same tables, and ignores unknown fields."""

from pipewhy.exports.bundle import Exports
from pipewhy.exports.discover import read_exports

__all__ = ["Exports", "read_exports"]
