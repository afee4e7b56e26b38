"""The version of what results hold. It stands alone so that an error can state it at no cost."""

#: Keys may be added within a version. None is renamed, removed or given another meaning.
ANALYSIS_SCHEMA_VERSION = 1
