"""Which columns feed which. It does no I/O, and a gap never reads as no dependency."""

from pipewhy.columns.edge import ANY, ROLES, ColumnEdge
from pipewhy.columns.graph import ColumnGraph
from pipewhy.columns.walk import ColumnReach, Hop, walk

__all__ = ["ANY", "ROLES", "ColumnEdge", "ColumnGraph", "ColumnReach", "Hop", "walk"]
