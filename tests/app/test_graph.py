"""The drawn graph: what its lines say, and the keys that walk it."""

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from harness import app_on, using
from pipewhy.capture import capture
from pipewhy.investigation import Investigation
from pipewhy.workspace import Workspace
from pipewhy_tui.demo import NOW, OPENS_AT
from pipewhy_tui.text.graph import Drawing
from triage.life import hundredfold, sales, since, spoiled, time_of

NAMES = "abcdefg"
FORWARD = st.tuples(*[st.sampled_from(NAMES)] * 2).filter(lambda edge: edge[0] < edge[1])


def followed(lines, name):
    """The tables that an eye reaches from `name`: to the right, or up and down at a junction."""
    cells = {(x, y): mark for y, text in enumerate(lines) for x, mark in enumerate(text)}
    ((x, y),) = (place for place, mark in cells.items() if mark == name)
    open_, seen, found = [(x + 2, y, "right")], set(), set()
    while open_:
        seen.add(step := open_.pop())
        (x, y, way), mark = step, cells.get(step[:2], " ")
        if mark == "▸":
            found.add(cells[x + 4, y])
        ways = {
            "right": mark in "─╰╭├┴┬┼" or (mark == "│" and way == "right"),
            "up": mark in "╯┤╰├┴┼" or (mark == "│" and way == "up"),
            "down": mark in "╮┤╭├┬┼" or (mark == "│" and way == "down"),
        }
        moves = {"right": (x + 1, y), "up": (x, y - 1), "down": (x, y + 1)}
        back = {"up": "down", "down": "up"}.get(way)
        open_ += {(*moves[to], to) for to in ways if ways[to] and to != back} - seen
    return found


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.sets(FORWARD, min_size=1, max_size=14))
def test_the_lines_show_the_edges_and_no_others(folder, edges):
    folder.write("edges.json", [{"source": s, "target": t} for s, t in edges])
    names = {name for edge in edges for name in edge}
    picture = Investigation.from_exports(["edges.json"]).picture(None, kept=names)
    lines = [each.plain for each in Drawing(picture, 200).lines(None, 200, 200)]
    assert {(s, t) for s in names for t in followed(lines, s)} == edges, "\n".join(lines)


def selected(user):
    return user.app.main.row["label"]


@pytest.fixture
def demo(demo_app):
    return demo_app(before=OPENS_AT, now=NOW)


async def test_the_arrows_follow_edges_and_enter_opens_the_table(demo):
    async with using(demo, (80, 24)) as user:
        await user.press("p")
        assert selected(user) == "raw.payments" and "▌▲ payments" in user.screen
        await user.press("right")
        assert selected(user) == "staging.payments"
        await user.press(*["right"] * 6)
        assert selected(user) == "revenue_dashboard" and "▌◇ revenue_dash" in user.screen
        await user.press(*["left"] * 4, "enter")
        assert user.app.main.view.place.view == "artifact"


async def test_a_small_screen_names_the_dashboards_that_lie_beyond_it(demo):
    async with using(demo, (80, 24)) as user:
        await user.press("p")
        assert "on to  ◇ revenue_dashboard  ◇ loyalty_report" in user.screen
        assert "Marketi " not in user.screen
        await user.press(*["right"] * 7)
        assert "on to" not in user.screen


async def test_stepping_back_replays_the_fault_in_the_same_picture(demo):
    async with using(demo, (160, 48)) as user:
        await user.press("p")
        tables = user.app.main.view.place.opened
        assert "△ inherited" in user.screen
        await user.press(*["left_square_bracket"] * 2)
        assert "△" not in user.screen and user.app.main.view.place.opened >= tables
        await user.press("right_square_bracket")
        assert "▌▲ payments" in user.screen


async def test_the_faulty_column_is_lit_first_and_folded_tables_come_out(demo):
    async with using(demo, (160, 48)) as user:
        await user.press("p", "L")
        assert ".amount_cents" in user.screen and ".revenue_usd" in user.screen
        await user.press("right", "right")
        folded, drawn = user.app.main.row["inputs"], user.app.main.view.count
        await user.press("plus")
        assert folded and user.app.main.view.count >= drawn + folded
        assert not user.app.main.row["inputs"]


@pytest.mark.parametrize("name", ["[bold]x[/]", "\x1b[31mred", "表" * 40, "a\nb"])
async def test_names_stay_text_and_keep_the_lines_straight(folder, name):
    edges = [("top", name), (name, "end"), ("top", "side"), ("side", "end")]
    folder.write("edges.json", [{"source": s, "target": t} for s, t in edges])
    picture = Investigation.from_exports(["edges.json"]).picture(None, kept=[name, "side"])
    drawing = Drawing(picture, 60)
    lines = drawing.lines(None, 60, 20)
    assert {each.cell_len for each in lines} == {60}
    text = "\n".join(each.plain for each in lines)
    assert name[-1] in text and "\x1b" not in text and text.count("\n") == len(lines) - 1


async def test_a_filter_finds_a_table_and_the_arrows_go_on_from_there(demo):
    async with using(demo) as user:
        await user.press("p", "slash", *"staging.pay", "enter", "right")
        assert selected(user) == "marts.orders"


async def test_the_selected_table_is_drawn_however_many_are_exposed(folder):
    edges = folder.write("edges.csv", "source,target\n" + "".join(f"t,m{n}\n" for n in range(7)))
    for day in range(1, 10):
        amounts = [(500 + n % 90) // (100 if n >= 800 else 1) for n in range(day * 100)]
        capture(Workspace(".pipewhy"), folder.tables("t", t={"amount": amounts}), lineage=[edges])
    async with using(app_on()) as user:
        await user.press("2", "G", "p")
        assert selected(user) == "m6" and "▲ t" in user.screen


async def test_after_one_capture_no_table_is_called_the_same(folder):
    edges = folder.write("edges.csv", "source,target\nsales,total\n")
    rows = sales(6, load=spoiled(since(5), hundredfold))
    tables = {"sales": rows, "total": rows.select("amount").sum()}
    capture(Workspace(".pipewhy"), tables, lineage=[edges], at=time_of(7, 3))
    async with using(app_on(now=time_of(7, 4))) as user:
        await user.press("p")
        assert "▲ sales" in user.screen and "? total" in user.screen and "○" not in user.screen


async def test_the_help_scrolls_to_the_marks_of_the_graph(demo):
    async with using(demo, (80, 24)) as user:
        await user.press("p", "question_mark")
        first = user.screen
        await user.press("down")
        assert user.screen != first
        await user.press("up")
        assert user.screen == first and "inputs are not drawn" not in first
        await user.press("pagedown", "pagedown")
        assert "Marks in the graph" in user.screen or "inputs are not drawn" in user.screen
