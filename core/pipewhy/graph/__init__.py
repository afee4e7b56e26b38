"""What the exports declare, in one form whatever their format. It does no I/O."""

from pipewhy.graph.config import Config
from pipewhy.graph.declaration import Declaration, overlay
from pipewhy.graph.pipeline_graph import PipelineGraph

__all__ = ["Config", "Declaration", "PipelineGraph", "overlay"]
