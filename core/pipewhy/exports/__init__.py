"""Readers for what other tools write. Each gives the same tables, and ignores unknown fields."""

from pipewhy.exports.config_file import config_for, read_config
from pipewhy.exports.discover import read_exports
from pipewhy.exports.in_memory import Exports
from pipewhy.exports.times import parse_time

__all__ = ["Exports", "config_for", "parse_time", "read_config", "read_exports"]
