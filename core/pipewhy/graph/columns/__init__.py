"""Which columns feed which. It does no I/O, and a gap never reads as no dependency."""

from pipewhy.graph.columns.edge import ANY, ROLES, ColumnEdge
from pipewhy.graph.columns.graph import ColumnGraph
from pipewhy.graph.columns.walk import ColumnReach, Hop, walk

__all__ = ["ANY", "ROLES", "ColumnEdge", "ColumnGraph", "ColumnReach", "Hop", "walk"]
