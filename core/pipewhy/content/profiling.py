"""Where release 0.1 kept profiles. Programs need them to build a `triage.TableHistory`."""

from pipewhy.metrics.profile import Axis, ColumnProfile, Profile, profile

__all__ = ["Axis", "ColumnProfile", "Profile", "profile"]
