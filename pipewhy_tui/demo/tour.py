"""The demo's story, pane by pane. It says where to look, and the screen gives each answer."""

from pipewhy_tui.app.places import Place
from pipewhy_tui.app.widgets.tour import Stop
from pipewhy_tui.demo.recorded import OPENS_AT

_PAYMENTS, _PAIR = "raw.payments", (OPENS_AT, None)

STOPS = [
    Stop(place, text)
    for place, text in (
        (
            Place("checkpoints", pair=_PAIR),
            "A coffee shop's revenue has collapsed on its dashboard. Each night's run was captured "
            "as a checkpoint. b and a choose two to compare.",
        ),
        (
            Place("divergence", cursor=_PAYMENTS, pair=_PAIR),
            "Most tables change every day. Those that are unusual come first, and the top line "
            "names where that likely began.",
        ),
        (
            Place("graph", _PAYMENTS, pair=_PAIR, lit=(_PAYMENTS, "amount_cents")),
            "p draws the way from there to the dashboards, here with the faulty column lit. The "
            "arrows follow it, and [ goes back to before it spread.",
        ),
        (
            Place("why", pair=_PAIR),
            "w gives the evidence, in the table's own units. Some amounts now come as dollars, in "
            "a column of cents.",
        ),
        (
            Place("explain", pair=_PAIR),
            "e reads the live table, and finds which rows hold the fault and what it does to "
            "revenue. The repair is at the end.",
        ),
        (
            Place("map", pair=_PAIR),
            "v shows every table at every checkpoint. The run of ▲ is the fault. Further down, a "
            "weekly stock count rests without an alarm.",
        ),
        (
            Place("downstream", _PAYMENTS, pair=_PAIR),
            "This is everything downstream of the table, and whether it changed. A dashboard has "
            "nothing to read, so it stays unknown.",
        ),
        (
            Place("column", "bi.kpis", True, "revenue_usd", pair=_PAIR),
            "Enter on a column follows it through the SQL, here from the dashboard's number back "
            "to its source.",
        ),
        (
            Place("earliest", pair=_PAIR),
            "The rows' own dates show when the fault began. Tables that changed in the same night "
            "stay tied: their order is unknown.",
        ),
        (
            Place("incidents", pair=_PAIR),
            "INC-2 was resolved too early, and the next capture reopened it. Y copies a summary "
            "for the team, and ? lists every key.",
        ),
    )
]
