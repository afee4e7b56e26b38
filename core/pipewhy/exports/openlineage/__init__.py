"""OpenLineage events: a dataset is an artifact, and each run joins its inputs to its outputs."""

from pipewhy.exports.openlineage.events import is_event
from pipewhy.exports.openlineage.reader import declaration

__all__ = ["declaration", "is_event"]
