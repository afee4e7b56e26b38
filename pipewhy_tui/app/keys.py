"""The table of keys. The actions, the footer, the help, the palette and the docs all read it."""

from typing import NamedTuple

from pipewhy_tui.app.places import PANES


class Key(NamedTuple):
    keys: str
    #: A method of `Actions`, and its argument if it takes one.
    action: str | tuple[str, object]
    #: How the key is written in the help; empty if another row covers it.
    shown: str = ""
    help: str = ""
    #: Its label in the footer, and the views that show it there; no views means all.
    hint: str = ""
    hinted_in: tuple[str, ...] = ()
    #: The only views in which it works; empty means all.
    only_in: tuple[str, ...] = ()
    #: The footer leaves it out if no table was read.
    needs_tables: bool = False

    @property
    def name(self) -> str:
        return self.keys.partition(",")[0]

    @property
    def method(self) -> str:
        return self.action if isinstance(self.action, str) else self.action[0]

    def works_in(self, view: str) -> bool:
        return not self.only_in or view in self.only_in

    def is_hinted_in(self, view: str) -> bool:
        return bool(self.hint) and self.works_in(view) and view in (self.hinted_in or (view,))


_TREES, _CHECKPOINTS = ("downstream", "column"), ("checkpoints",)
_INCIDENTS = ("incidents", "incident")
_VERDICTS = ("divergence", "why", "explain", "artifact", "downstream")
_STEPS = ("checkpoints", "divergence", "earliest", "map", "graph")

# fmt: off
KEYS = (
    Key("enter", "open", "enter", "Open the selected row", "open"),
    Key("escape", "back", "esc", "Cancel long work, clear the filter, or go back", "back"),
    Key("w", ("show", "why"), "w", "Show the verdict in full, with its charts", "why",
        ("divergence",), needs_tables=True),
    Key("p", "picture", "p", "Draw the graph around the fault, or around the selected table",
        "graph", ("divergence", "why", "downstream", "column", "reviewed")),
    Key("e", ("show", "explain"), "e", "Read the live table, and find which rows hold the fault",
        "explain", ("divergence", "why"), needs_tables=True),
    Key("s", ("inspect", "sql"), "s", "Show how the table's SQL changed", "sql",
        ("divergence", "artifact", "reviewed")),
    Key("b", ("choose", "before"), "b", "Compare from this checkpoint", "before",
        only_in=_CHECKPOINTS),
    Key("a", ("choose", "after"), "a", "Compare up to this checkpoint", "after",
        only_in=_CHECKPOINTS),
    Key("f", "fork", "f", "Compare this branch with the chosen one, since they forked", "fork",
        only_in=_CHECKPOINTS),
    Key("n", ("task", "register"), "n",
        "Register the selected change, or its origin, as an incident",
        "register", _VERDICTS, needs_tables=True),
    Key("o", ("task", "assign"), "o", "Take the incident, or give it an owner", "own",
        only_in=_INCIDENTS),
    Key("Y", ("task", "summary"), "Y", "Copy a summary for the team's channel", "summary",
        ("why", *_INCIDENTS)),
    Key("x", ("task", "resolve"), "x", "Resolve the incident, or reopen it", "resolve",
        only_in=_INCIDENTS),
    Key("m", ("task", "note"), "m", "Add a note to the incident", "note", only_in=_INCIDENTS),
    Key("left_square_bracket", ("step", -1), "[ ]", "Step to the checkpoint before, or after",
        "step", _STEPS),
    Key("right_square_bracket", ("step", 1), help="Step to the checkpoint after"),
    Key("v", ("show", "map"), "v", "Show the map of every table at every checkpoint", "map",
        _STEPS[:-1], needs_tables=True),
    Key("u", "turn", "u", "Show the table's ancestors, or flip the tree's direction", "upstream",
        (*_TREES, "artifact")),
    Key("right,l", ("fold", True), "← →",
        "Unfold a branch or fold it, or in the graph follow an edge (also l, h)", "branch",
        only_in=("downstream", "graph")),
    Key("left,h", ("fold", False), only_in=("downstream", "graph")),
    Key("L", "light", "L", "Light the path of the table's next column", "column",
        only_in=("graph",)),
    Key("plus,equals_sign", "unfold", "+", "Draw the table's folded inputs and readers", "more",
        only_in=("graph",)),
    Key("W", ("show", "warnings"), "W", "Show every warning"),
    Key("i", ("inspect", "artifact"), "i", "Open the selected table's page"),
    Key("c", ("inspect", "checks"), "c", "Show the table's checks and failing keys", "checks",
        ("divergence", "artifact"), needs_tables=True),
    Key("d", ("inspect", "rows"), "d", "Show the table's rows that differ", "rows",
        ("divergence", "artifact"), needs_tables=True),
    Key("C", "capture", "C", "Capture a dbt project that has no workspace yet, after asking"),
    Key("A", ("task", "accept"), "A", "Accept the selected change as intended"),
    Key("slash", "filter", "/", "Filter the list as you type", "filter"),
    Key("y", "copy", "y", "Copy the selected id or line, also over SSH", "copy"),
    Key("colon,ctrl+p", "palette", ": ctrl+p", "Find any action, or jump to a table by name"),
    Key("1", ("pane", PANES[0]), f"1–{len(PANES)}", "Switch pane, keeping the table"),
    *(Key(str(number), ("pane", pane)) for number, pane in enumerate(PANES[1:], 2)),
    Key("down,j", ("move", 1), "↑ ↓", "Move (also k, j)"),
    Key("up,k", ("move", -1)),
    Key("pagedown,ctrl+d", ("page", 1), "pgup pgdn", "Move a page"),
    Key("pageup,ctrl+u", ("page", -1)),
    Key("home,g", ("jump", False), "g G", "Go to the first or the last row"),
    Key("end,G", ("jump", True)),
    Key("J,shift+down", ("scroll_detail", 1), "J K", "Scroll the detail"),
    Key("K,shift+up", ("scroll_detail", -1)),
    Key("z", ("zoom", "list"), "z", "Maximise the list, or restore it"),
    Key("Z", ("zoom", "detail"), "Z", "Maximise the detail, or restore it"),
    Key("T", "theme", "T", "Switch between the dark and the light theme"),
    Key("r", "reload", "r", "Read the workspace or the exports again"),
    Key("space", "tour"),
    Key("question_mark", "help", "?", "Show the keys and what the badges mean", "help"),
    Key("q", "quit", "q", "Quit", "quit"),
)
# fmt: on

BY_NAME = {name: key for key in KEYS for name in key.keys.split(",")}
