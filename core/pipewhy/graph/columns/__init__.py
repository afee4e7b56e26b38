"""Column lineage. Missing information gives an `unknown` edge, never "no dependency". No I/O."""

from pipewhy.graph.columns.edge import ANY, ROLES, ColumnEdge
from pipewhy.graph.columns.graph import ColumnGraph
from pipewhy.graph.columns.walk import ColumnReach, Hop, walk

__all__ = ["ANY", "ROLES", "ColumnEdge", "ColumnGraph", "ColumnReach", "Hop", "walk"]
