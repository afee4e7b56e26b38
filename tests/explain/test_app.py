"""One key from the verdict explains it."""

import shutil

from explain.shop import BAD_FROM, IN_APAC, TODAY, load, replaced
from harness import app_on, using


async def go_to(user, label):
    for _ in range(20):
        if label in user.selected:
            return
        await user.press("down")


async def test_the_bars_the_examples_the_query_s_result_and_the_incident(healthy, cli):
    shop = healthy.spoiled(replaced(IN_APAC, amount=None))
    async with using(app_on(workspace=shop.workspace)) as user:
        await user.press("e")
        assert "amount is null in rows where region is 'APAC'" in user.screen
        assert "▲ APAC" in user.screen and "100%" in user.screen
        await go_to(user, "examples")
        assert "bad   ∅" in user.screen
        await go_to(user, "confirm")
        await user.press("enter")
        rows = sum(load(day).filter(IN_APAC).height for day in range(BAD_FROM, TODAY + 1))
        assert f"bad {rows} {rows}" in " ".join(user.screen.split())
        assert user.screen.splitlines()[-1].split()[:4] == ["esc", "back", "y", "copy"]
        await user.press("y")
        assert user.app.clipboard.startswith("SELECT 'bad' AS period")
        await user.press("escape", "n")
        assert "INC-1" in user.selected and "'APAC'" in user.screen


async def test_without_its_tables_the_rest_is_still_shown(healthy):
    shop = healthy.spoiled(replaced(IN_APAC, amount=None))
    shutil.rmtree(shop.folder / "tables")
    async with using(app_on(workspace=shop.workspace)) as user:
        await user.press("w", "e")
        assert "Which rows is unknown" in user.selected and "revenue totals" in user.screen
        await go_to(user, "confirm")
        await user.press("enter")
        assert "The query could not be run" in user.screen


async def test_without_its_tables_the_rows_that_an_incident_kept_are_shown(healthy, cli):
    shop = healthy.spoiled(replaced(IN_APAC, amount=None))
    shop.explain(cli, "--register")
    shutil.rmtree(shop.folder / "tables")
    assert shop.explain(cli)["segment"] == {"region": ["APAC"]} and "found earlier" in cli.err
    async with using(app_on(workspace=shop.workspace)) as user:
        await user.press("e")
        assert "region is 'APAC'" in user.selected and "found earlier" in user.screen
