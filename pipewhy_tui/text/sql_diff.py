"""A unified diff of a model's SQL."""

from rich.text import Text

from pipewhy_tui.text.formatting import line

_DIFF_STYLES = {"+": "good", "-": "alarm", "@": "accent"}


def sql_diff_line(text: str) -> Text:
    return line((text, _DIFF_STYLES.get(text[:1], "")))
