"""Text that is laid out again only when it changes."""

from rich.console import RenderableType
from textual.widgets import Static


class Notice(Static):
    def show(self, content: RenderableType) -> None:
        # An update lays out and draws the whole screen.
        if content != self.content:
            self.update(content)
