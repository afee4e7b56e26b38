"""Merges what exports and the config declare into one graph, with names, aliases and columns.

It does no I/O.
"""

from pipewhy.graph.config import Config
from pipewhy.graph.declaration import Declaration, overlay
from pipewhy.graph.pipeline_graph import PipelineGraph

__all__ = ["Config", "Declaration", "PipelineGraph", "overlay"]
