"""Every key, once. What keys do, the footer and the help are all made from this table."""

from typing import NamedTuple

from pipewhy_tui.places import PANES


class Key(NamedTuple):
    keys: str
    #: The screen's method, without `action_`, and its argument if it takes one.
    action: str | tuple[str, object]
    #: How the key is written in the help; empty where another row speaks for it.
    shown: str = ""
    help: str = ""
    #: Its word in the footer, if it is there.
    hint: str = ""
    #: The views that offer it; empty for all.
    views: tuple[str, ...] = ()

    def works_in(self, view: str) -> bool:
        return not self.views or view in self.views


_TREE, _CHECKPOINTS = ("downstream",), ("checkpoints",)
_INCIDENTS = ("incidents", "incident")
_CHANGES = ("divergence", "artifact", "why")

KEYS = (
    Key("enter", "open", "enter", "Open the selected row", "open"),
    Key("escape", "back", "esc", "Cancel long work, clear the filter, or go back", "back"),
    Key("b", ("choose", "before"), "b", "Compare from this checkpoint", "before", _CHECKPOINTS),
    Key("a", ("choose", "after"), "a", "Compare up to this checkpoint", "after", _CHECKPOINTS),
    Key("right,l", ("fold", True), "← →", "Fold and unfold a branch (also h, l)", "fold", _TREE),
    Key("left,h", ("fold", False), views=_TREE),
    Key("o", ("task", "assign"), "o", "Give the incident an owner", "own", _INCIDENTS),
    Key("x", ("task", "resolve"), "x", "Resolve the incident, or reopen it", "resolve", _INCIDENTS),
    Key("m", ("task", "note"), "m", "Add a note to the incident", "note", _INCIDENTS),
    Key("w", "why", "w", "Show the verdict in full", "why", ("divergence",)),
    Key("A", ("task", "accept"), "A", "Accept the selected change as intended", views=_CHANGES),
    Key(
        "n",
        ("task", "register"),
        "n",
        "Register the selected change, or its origin, as an incident",
        "register",
        _CHANGES,
    ),
    Key(
        "c",
        ("inspect", "checks"),
        "c",
        "Show the artifact's checks and failing keys",
        "checks",
        _CHANGES,
    ),
    Key("d", ("inspect", "rows"), "d", "Show the artifact's rows that differ", "rows", _CHANGES),
    Key("s", ("inspect", "sql"), "s", "Show how the artifact's SQL changed", "sql", _CHANGES),
    Key("u", "turn", "u", "Show the artifact's ancestors, or turn the tree round", "upstream"),
    Key("i", ("inspect", "artifact"), "i", "Open the selected artifact's page"),
    Key("slash", "filter", "/", "Filter the list as you type", "filter"),
    Key("y", "copy", "y", "Copy the selected id", "copy"),
    Key("1", ("pane", PANES[0]), f"1–{len(PANES)}", "Switch pane, keeping the artifact"),
    *(Key(str(number), ("pane", pane)) for number, pane in enumerate(PANES[1:], 2)),
    Key("down,j", ("move", 1), "↑ ↓", "Move (also k, j)"),
    Key("up,k", ("move", -1)),
    Key("pagedown,ctrl+d", ("page", 1), "pgup pgdn", "Move a page"),
    Key("pageup,ctrl+u", ("page", -1)),
    Key("home,g", ("jump", False), "g G", "Go to the first or the last row"),
    Key("end,G", ("jump", True)),
    Key("J,shift+down", ("scroll_detail", 1), "J K", "Scroll the detail"),
    Key("K,shift+up", ("scroll_detail", -1)),
    Key("z", "zoom", "z", "Give the whole screen to the detail, then to the list"),
    Key("r", "reload", "r", "Read the workspace or the exports again"),
    Key("question_mark", "help", "?", "Show the keys and what the badges mean", "help"),
    Key("q", "quit", "q", "Quit", "quit"),
)

BY_NAME = {name: key for key in KEYS for name in key.keys.split(",")}
