"""A small description of a table, made in the same pass as its fingerprint."""

from pipewhy.content.profiling.profile import Axis, ColumnProfile, Profile
from pipewhy.content.profiling.profiler import Profiler, profile

__all__ = ["Axis", "ColumnProfile", "Profile", "Profiler", "profile"]
