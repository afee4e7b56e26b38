"""The named styles and their colours. A word or a glyph always says the same as a colour."""

from collections.abc import Callable, Mapping

from rich.theme import Theme

#: For each style, the terminal's own colour and the variable of the app's theme.
_COLOURS = {
    "accent": ("cyan", "text-primary"),
    "alarm": ("red", "text-error"),
    "changed": ("yellow", "text-warning"),
    "doubt": ("magenta", "text-accent"),
    "good": ("green", "text-success"),
    "muted": ("dim", "pipewhy-muted"),
}


def terminal_theme() -> Theme:
    return _theme({style: colour for style, (colour, _) in _COLOURS.items()})


def app_theme(colour_of: Callable[[str], str]) -> Theme:
    return _theme({style: colour_of(variable) for style, (_, variable) in _COLOURS.items()})


def _theme(colours: Mapping[str, str]) -> Theme:
    strong = {f"{style}.strong": f"bold {colour}" for style, colour in colours.items()}
    return Theme({**colours, **strong})
