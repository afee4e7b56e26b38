import re
import threading
from datetime import UTC, datetime, timedelta

import polars as pl
import pytest
from rich.cells import cell_len
from textual import events

from harness import app_on, settle, using
from pipewhy.capture import capture
from pipewhy.investigation import Investigation
from pipewhy.workspace import Workspace
from pipewhy_tui.app import PipewhyApp
from pipewhy_tui.demo import NOW

HOSTILE = "[/x][@click=app.quit]\x1b[2J"


@pytest.fixture
def app(demo_app):
    return demo_app()


async def test_from_a_checkpoint_to_the_exposed_dashboard_and_back(app):
    async with using(app, (80, 24)) as user:
        await user.press("1", "k")
        assert "day-13" in user.selected
        await user.press("enter", "slash", *"raw.pay", "enter")
        assert "day-12 → day-13" in user.screen and "raw.payments" in user.selected
        await user.press("2", "G")
        assert "revenue_dashboard" in user.selected and "(Finance)" in user.screen
        await user.press("escape")
        assert "1 of 28 match" in user.screen
        await user.press("escape")
        assert "raw.payments" in user.selected and "match" not in user.screen
        await user.press("escape")
        assert "day-13" in user.selected and user.crumbs == "Checkpoints"


async def test_b_and_a_choose_the_pair(app):
    async with using(app) as user:
        await user.press("1", "g", "b", "j", "j", "a")
        assert "day-01 → day-03" in user.screen
        await user.press("4")
        assert "in 2 steps" in user.screen
        await user.press("1", "slash", *"trial", "enter", "b")
        assert "is not an ancestor of 'day-03'" in user.screen
        await user.press("a")
        assert "day-09 → day-10-trial" in user.screen


async def test_the_selected_artifact_stays_from_pane_to_pane(app):
    async with using(app) as user:
        await user.press("slash", *"marts.kpis", "enter", "4")
        assert "marts.kpis" in user.selected and "03-15" in user.selected
        await user.press("2", "j")
        assert "bi.kpis" in user.selected
        await user.press("3")
        assert "bi.kpis" in user.selected


async def test_a_tree_folds_turns_and_takes_a_new_root(app):
    async with using(app) as user:
        await user.press("slash", *"raw.payments", "enter", "2", "j", "left")
        assert "▸ more" in user.selected and "marts.orders" not in user.screen.split("││")[0]
        await user.press("right", "j", "enter")
        assert "8 downstream of marts.orders" in user.screen
        await user.press("u")
        assert "6 upstream of marts.orders" in user.screen
        await user.press("escape", "escape")
        assert "marts.orders" in user.selected and "downstream of raw.payments" in user.screen


async def test_badges_explain_themselves(app):
    async with using(app, (160, 48)) as user:
        await user.press("slash", *"raw.shipments", "enter")
        assert "READ FAILED" in user.selected and "Parquet file" in user.screen
        await user.press("escape", "slash", *"staging.shipments", "enter")
        assert "Not observed upstream: raw.shipments" in user.screen


async def test_the_artifact_page_leads_on(app):
    async with using(app) as user:
        await user.press("slash", *"staging.payments", "enter", "enter")
        assert user.crumbs == "Divergence › staging.payments" and "amount_usd" in user.screen
        await user.press("slash", *"day-05", "enter", "enter")
        assert "day-04 → day-05" in user.screen and "staging.payments" in user.selected


async def test_it_opens_on_the_verdict_and_an_inherited_table_registers_its_origin(own_demo):
    async with using(app_on(workspace=own_demo), (80, 24)) as user:
        assert "raw.payments, column amount_cents" in user.screen and "UNUSUAL" in user.selected
        await user.press("w", "slash", *"select", "enter", "y")
        assert user.app.clipboard.startswith("SELECT 'bad' AS period")
        await user.press("escape", "escape", "j")
        assert "INHERITED" in user.selected
        await user.press("n")
        assert "INC-2" in user.selected and "impact" in user.screen
        await user.press("3", "A", *"planned", "enter")
        assert "Nothing unusual" in user.screen


async def test_a_check_badge_leads_to_the_failing_keys(app):
    async with using(app) as user:
        await user.press("slash", *"raw.products", "enter")
        assert "CHECK ✗" in user.selected
        await user.press("enter", "enter")
        assert "product_id 2  price_cents 1695  price_usd 16.90" in user.screen


async def test_rows_are_shown_or_the_flag_that_would_have_kept_them(app):
    async with using(app) as user:
        await user.press("slash", *"raw.payments", "enter", "d")
        assert "0 removed, 0 changed" in user.screen
        await user.press("escape", "escape", "slash", *"raw.orders", "enter", "d")
        assert "--retain raw.orders" in user.screen


async def test_an_incident_from_registration_to_its_evidence(own_demo):
    async with using(app_on(workspace=own_demo)) as user:
        await user.press("slash", *"raw.orders", "enter", "n")
        assert "INC-3" in user.selected and "no owner" in user.selected
        await user.press("o", *"[ops]", "enter", "m", *"quiet", "enter", "x")
        assert "✓ INC-3" in user.selected and "[ops]" in user.selected
        await user.press("n")
        await user.press("1", "g", "j", "enter", "5", "G", "k", "enter")
        assert "NEW" in user.selected and "noted: quiet" in user.screen
        await user.press("enter")
        assert "day-13 → day-14" in user.screen.splitlines()[0]
        assert user.crumbs.endswith("INC-3 › raw.orders")
    incidents = Investigation.open(own_demo).incidents.all()
    assert [(each.id, each.state) for each in incidents[2:]] == [("INC-3", "resolved")]


async def test_copy_help_and_the_mouse(app):
    async with using(app) as user:
        await user.pilot.click("#list", offset=(5, 2))
        await user.press("y")
        assert f" {app.clipboard} " in user.selected
        await user.press("question_mark")
        assert "Switch pane" in user.screen
        await user.press("escape")
        await user.pilot.click("#tabs", offset=(4, 0))
        await settle(user.pilot)
        assert user.crumbs.endswith("Checkpoints")


async def test_a_capture_that_lands_while_it_is_open_is_picked_up(own_demo):
    async with using(app_on(workspace=own_demo)) as user:
        capture(Workspace(own_demo), own_demo.parent / "tables", checkpoint_id="day-15")
        for _ in range(200):
            await user.pilot.pause(0.1)
            if "day-14 → day-15" in user.screen:
                break
        assert "day-14 → day-15" in user.screen


async def test_a_large_pipeline_is_shown_first_and_judged_afterwards(folder):
    tables = folder.tables("t", **{f"t{number}": {"x": [1]} for number in range(41)})
    for _ in range(2):
        capture(Workspace(".pipewhy"), tables)
    async with using(app_on()) as user:
        await user.press()
        assert "Too little history" in user.screen and "judging" not in user.screen


async def test_a_burst_of_keys_keeps_its_order(app):
    async with using(app) as user:
        for key in ["slash", *"bi.kq", "backspace", *"pi", "enter", "enter"]:
            app.post_message(events.Key(key, key if len(key) == 1 else None))
        await user.press()
        assert user.crumbs == "Divergence › bi.kpis"


async def test_keys_work_while_it_loads_and_are_not_lost(demo_workspace):
    loaded = threading.Event()
    app = PipewhyApp(lambda: loaded.wait(30) and Investigation.open(demo_workspace))
    async with app.run_test() as pilot:
        await pilot.press("1", "k", "question_mark")
        assert app.screen is not app.main
        await pilot.press("escape")
        loaded.set()
        await settle(pilot)
        assert app.main.navigator.trail.here.cursor == "day-13"


async def test_it_opens_on_one_edge_file_with_hostile_names(folder):
    edges = folder.write(
        "e.json", [{"source": HOSTILE, "target": "b"}, {"source": "b", "target": "b"}]
    )
    async with using(app_on(edges)) as user:
        await user.press("enter", "y")
        assert user.screen.count("[/x][@click=app.quit]␛[2J") >= 4
        assert "↺ cycle" in user.screen and "\x1b" not in user.screen
        await user.press("3")
        assert "pipewhy capture" in user.screen


async def test_it_opens_on_checkpoint_records_and_shows_their_faults(folder):
    links = {"a": None, "b": "a", "c": "gone", "d": "c", "x": "y", "y": "x"}
    records = [
        {"checkpoint_id": name, "metadata": {"parent_checkpoint_id": parent}, "global_step": 700}
        for name, parent in links.items()
    ]
    async with using(app_on(folder.write("c.jsonl", records))) as user:
        assert "4 without a path" in user.screen
        await user.press("g", "j")
        assert "a › b" in user.screen and "global_step  700" in user.screen
        await user.press("j", "j")
        assert "Checkpoint 'c' names" in user.screen
        await user.press("G")
        assert "cycle" in user.screen


async def test_a_hub_with_very_many_children(folder):
    targets = pl.select(pl.format("t{}", pl.int_range(100_000, 200_000))).to_series()
    edges = folder.write("e.parquet", pl.DataFrame({"source": "hub", "target": targets}))
    async with using(app_on(edges)) as user:
        await user.press("enter", "G")
        assert "t199999" in user.selected
        await user.press("slash", *"t12345", "enter")
        assert "10 of 100,000 match" in user.screen


async def test_a_bad_export_is_shown_and_can_be_read_again(folder):
    app = app_on(folder.write("edges.csv", "source,target\na,\n"))
    async with using(app) as user:
        await user.press("j", "enter", "3")
        assert "line 2" in user.screen and app.main.failure.code == "null_endpoint"
        folder.write("edges.csv", "source,target\na,b\n")
        await user.press("r")
        assert "2 tables" in user.screen
    assert app.failure is None


async def test_slow_work_can_be_cancelled_and_never_holds_up_typing(folder):
    gate = threading.Event()

    class Slow(Investigation):
        """As on a million artifacts, for as long as the gate is shut."""

        def artifacts(self, comparison=None):
            gate.wait(20)
            return super().artifacts(comparison)

        def outline(self, *arguments):
            gate.wait(20)
            return super().outline(*arguments)

    edges = folder.write("edges.csv", "source,target\nalpha,beta\n")
    gate.set()
    async with using(PipewhyApp(lambda: Slow.from_exports([edges]))) as user:
        gate.clear()
        await user.pilot.press("slash", *"bet")
        assert "/ bet" in user.screen and "alpha" in user.screen
        gate.set()
        await user.press("enter")
        assert "beta" in user.selected and "1 of 2 match" in user.screen
        await user.press("escape", "1")
        gate.clear()
        await user.pilot.press("2")
        while "esc cancels" not in user.screen:
            await user.pilot.pause(0.05)
        await user.pilot.press("escape")
        assert not user.app.main.busy
        gate.set()
        await user.press()
        assert user.crumbs.endswith("Checkpoints")


async def test_the_palette_takes_a_name_or_an_action_typed_in_one_burst(app):
    async def burst(*keys):
        for key in keys:
            app.post_message(events.Key(key, key if len(key) == 1 else None))
        await user.press()

    async with using(app) as user:
        await burst("colon", *"mrtscstval", "enter")
        assert user.crumbs == "Divergence › marts.customer_value"
        await burst("ctrl+p", *"light", "enter")
        assert app.theme == "pipewhy-light"
        await burst("colon", *"zzzqq", "enter", "colon", *"kpis", "escape")
        assert user.crumbs == "Divergence › marts.customer_value"
        await burst("colon", *"rows that", "enter")
        assert user.crumbs.endswith("Rows") and "marts.customer_value" in user.screen


async def test_accepting_covers_the_whole_spell(own_demo):
    async with using(app_on(workspace=own_demo, before="day-12")) as user:
        assert "since day-13" in user.screen
        await user.press("A", "enter")
        assert "Nothing unusual" in user.screen


async def test_checkpoints_are_told_apart_and_found_by_their_own_fields(shared):
    async with using(app_on(shared / "langgraph" / "checkpoints.sqlite"), (80, 24)) as user:
        await user.press("slash", *"ride-2", "enter")
        assert "ride-2" in user.selected and "of 34 match" in user.screen


async def test_one_key_maximises_the_list_and_another_the_detail(app):
    async with using(app, (80, 24)) as user:
        assert "marts.orders" not in user.screen
        await user.press("z")
        assert "marts.orders" in user.screen and "It is a source" not in user.screen
        await user.press("Z")
        assert "░ expected " in user.screen and "INHERITED" not in user.screen
        assert "▲ 2025-03-15 to 2025-03-16" in user.screen
        await user.press("Z")
        assert "INHERITED" in user.screen and "It is a source" in user.screen


@pytest.mark.parametrize(("days", "age"), [(0, "5 hours ago"), (3, "3 days ago")])
async def test_the_age_of_the_last_capture_is_shown(demo_app, days, age):
    async with using(demo_app(now=NOW + timedelta(days))) as user:
        assert ("The last capture is old" in " ".join(user.screen.split())) == bool(days)
        await user.press("w")
        assert f"day-14 at 2025-03-17 03:00 UTC, {age}" in user.screen


async def test_the_map_marks_the_nights_of_the_fault_and_the_failed_read(app):
    async with using(app, (160, 48)) as user:
        await user.press("v")
        rows = (line.split("││")[0].strip("│▌ ").split() for line in user.screen.splitlines())
        marks = {row[0]: "".join(row[1:]) for row in rows if row}
        assert marks["raw.payments"] == "●" * 11 + "▲▲"
        assert marks["raw.shipments"] == "●" * 12 + "?"
        assert marks["raw.stores"] == "·" * 13


async def test_a_column_is_followed_to_its_source(app):
    async with using(app) as user:
        await user.press("slash", *"bi.kpis", "enter", "enter", "slash", *"revenue_usd", "enter")
        await user.press("G", "enter", "slash", *"amount_cents", "enter")
        assert "payments.amount_cents" in user.selected and " direct" in user.selected


async def test_long_and_wide_names_keep_both_ends_and_the_status_at_any_size(folder):
    names = ["売上" * 30 + "_終", "a" + "_very_long" * 20 + "_end"]
    for day in (1, 2):
        capture(Workspace(".pipewhy"), folder.tables("t", **{name: {"x": [day]} for name in names}))
    async with using(app_on(), (80, 24)) as user:
        for size in ((250, 70), (110, 30), (80, 24)):
            await user.pilot.resize_terminal(*size)
            await user.press("G")
            assert "売上" in user.selected and "_終" in user.selected
            assert "same count" in user.selected and "q quit" in user.screen
            assert {cell_len(line) for line in user.screen.splitlines()} == {size[0]}


async def test_the_breadcrumbs_begin_at_the_last_switch_of_pane(demo_app):
    async with using(demo_app()) as user:
        await user.press("1", "4", "5", "enter")
        assert user.crumbs == "Incidents › INC-2"
        assert "INC-2  raw.payments: amount_cents is typically" in user.screen
        await user.press("escape", "escape")
        assert user.crumbs == "Earliest"


async def test_captures_have_dates_and_those_with_a_fault_are_marked(folder):
    for day in range(1, 11):
        amounts = [(500 + n % 90) // (100 if n >= 900 else 1) for n in range(day * 100)]
        at = datetime(2026, 10, day, 3, 0, 12, tzinfo=UTC)
        capture(Workspace(".pipewhy"), folder.tables("t", paid={"amount": amounts}), at=at)
    async with using(app_on(now=at), (80, 24)) as user:
        assert "NO CHECK" not in user.selected
        await user.press("1")
        assert re.findall(r"▲ (2026\S+ \S+)", user.screen) == ["2026-10-10 03:00:12"]
        await user.press("slash", *"10-04", "enter")
        assert user.app.main.view.count == 1
        for keys in ("v", "3", "w", "i", "4", "n"):
            await user.press(keys)
            assert not re.search(r"\d{8}-\d", user.screen)


async def test_warnings_share_one_line_and_have_a_page(folder):
    folder.write("x/edges.csv", "source,target\na,b\n")
    for name in "cde":
        folder.write(f"x/{name}.json", {"unrelated": name})
    async with using(app_on("x"), notifications=True) as user:
        warnings = user.app.main.view.case.warnings
        assert warnings and not user.app._notifications
        await user.press("W")
        assert user.app.main.view.count == len(warnings) and warnings[0][:30] in user.selected


async def test_a_very_wide_table_is_shown_at_once_and_judged_afterwards(folder):
    for day in (1, 2):
        table = pl.DataFrame({f"c{n}": range(day) for n in range(801)})
        capture(Workspace(".pipewhy"), {"wide": table})
    app, first_drawn = app_on(), []
    when_ready = app.main.when_ready
    app.main.when_ready = lambda: first_drawn.append(app.main.view.case) or when_ready()
    async with using(app) as user:
        assert first_drawn[0].explanation is None and first_drawn[0].comparison
        assert "Too little history" in user.screen


async def test_a_switch_of_theme_leaves_no_line_in_the_old_colours(demo_app):
    light = demo_app(now=NOW)
    light.theme = "pipewhy-light"
    async with using(light, (80, 24)):
        wanted = light.export_screenshot()
    async with using(demo_app(now=NOW), (80, 24)) as user:
        user.app.theme = "pipewhy-light"
        await user.pilot.pause()
        await settle(user.pilot)
        assert user.app.export_screenshot() == wanted
