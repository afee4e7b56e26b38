"""The Textual app: its screen, keys, panes and widgets."""

from pipewhy_tui.app.application import PipewhyApp

__all__ = ["PipewhyApp"]
