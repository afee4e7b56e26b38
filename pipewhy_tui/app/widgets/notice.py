"""Text that is laid out again only when it changes."""

from rich.console import RenderableType
from textual.widgets import Static


class Notice(Static):
    _shown: tuple[RenderableType, str] | None = None

    def show(self, content: RenderableType) -> None:
        # An update lays out the whole screen, and fixes the theme's colours in the text.
        if (content, self.app.theme) != self._shown:
            self._shown = content, self.app.theme
            self.update(content)
