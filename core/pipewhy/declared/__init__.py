"""What the exports declare, in one form whatever their format. It does no I/O."""

from pipewhy.declared.config import Config
from pipewhy.declared.declaration import Declaration, overlay
from pipewhy.declared.merged import Lineage

__all__ = ["Config", "Declaration", "Lineage", "overlay"]
