import re

import pytest
from hypothesis import given
from hypothesis import strategies as st
from rich.console import Console

from harness import using
from pipewhy.results import Trend
from pipewhy_tui.demo import NOW
from pipewhy_tui.text.charts import Chart

NUMBERS = st.integers(-1000, 1000)


@given(st.lists(NUMBERS, min_size=1, max_size=8), st.tuples(NUMBERS, NUMBERS).map(sorted))
def test_a_value_is_drawn_in_the_band_only_if_it_lies_in_it(values, band):
    outside = [not band[0] <= each <= band[1] for each in values]
    trend = Trend([f"day {n}" for n in range(len(values))], values, outside, tuple(band))
    lines = Console(width=100).render_lines(Chart(trend))
    rows = [
        "".join(part.text for part in each).partition("┤")[2][: 4 * len(values)] for each in lines
    ]
    assert sum(row.count("▲") for row in rows if "░" not in row) == sum(outside)
    assert sum(row.count("●") for row in rows if "░" in row) == outside.count(False)


@pytest.mark.parametrize("height", [22, 23, 24, 30])
async def test_why_shows_the_dashboards_and_the_bad_points_without_scrolling(demo_app, height):
    async with using(demo_app(now=NOW), (80, height)) as user:
        await user.press("w")
        assert "revenue_dashboard (Finance)" in user.screen
        assert re.search("┤ +▲", user.screen) and user.screen.count("░ expected") == 1
