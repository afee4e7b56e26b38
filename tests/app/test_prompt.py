"""Typing a filter, an owner or a note."""

import pytest
from textual import events
from textual.widgets import Input

from harness import app_on, using
from pipewhy.investigation import Investigation


@pytest.fixture
def app(folder):
    return app_on(folder.write("edges.csv", "source,target\nalpha,beta\nbeta,gamma\n"))


async def burst(user, *keys):
    for key in keys:
        user.app.post_message(events.Key(key, key if len(key) == 1 else None))
    await user.press()


async def test_the_cursor_moves_within_the_text_also_in_a_burst(app):
    async with using(app) as user:
        await burst(user, "slash", *"xeax", "home", "delete", "b", "right", "t", "right")
        assert "/ betax" in user.screen
        field = app.screen.query_one(Input)
        assert field.has_focus and field.cursor_position == len("beta")
        await burst(user, "ctrl+k", "enter")
        assert "beta" in user.selected and "1 of 3 match" in user.screen
        assert "/ beta" in user.screen and not field.has_focus
        await burst(user, "slash", "x")
        assert "/ betax" in user.screen
        await burst(user, "ctrl+u", *"gam", "super+c", "enter")
        assert "gamma" in user.selected


async def test_pasted_text_stays_text(app):
    async with using(app) as user:
        await user.press("slash")
        app.post_message(events.Paste("[/x]\x1b[2J\nmore"))
        await user.press()
        assert "/ [/x]␛[2J more" in user.screen
        await user.press("enter")
        assert "/ [/x]␛[2J more" in user.screen and "\x1b" not in user.screen


@pytest.mark.parametrize(("keys", "owner"), [(["x"], "x"), (["end", "x"], "samx"), ([], "sam")])
async def test_a_suggestion_is_replaced_edited_or_taken(own_demo, monkeypatch, keys, owner):
    monkeypatch.setenv("PIPEWHY_USER", "sam")
    async with using(app_on(workspace=own_demo)) as user:
        await burst(user, "5", "slash", *"INC-2", "enter", "o", *keys, "enter")
    assert Investigation.open(own_demo).incidents.get("INC-2").owner == owner


async def test_a_double_click_opens_the_row(app):
    async with using(app) as user:
        await user.pilot.double_click("#list", offset=(5, 1))
        await user.press()
        assert "downstream of" in user.screen
