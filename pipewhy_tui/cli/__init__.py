"""The `pipewhy` command. Each command imports the library only when it runs."""

from pipewhy_tui.cli.main import main

__all__ = ["main"]
