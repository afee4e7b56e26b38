"""Text gives the metrics of the numbers and times that it spells."""

from datetime import date, datetime

import polars as pl
import pytest

from measuring import assert_same, cells, measured, stored_at
from pipewhy.capture import capture
from pipewhy.workspace import Workspace

DAYS = [date(2025, 3, 22), date(2025, 4, 1)]
TIMES = [datetime(2025, 3, 22, 0, 5), datetime(2025, 4, 1, 13, 30), datetime(2025, 4, 1, 12, 0)]


def column(values, **options):
    found = cells(measured(pl.DataFrame({"c": values}), **options))
    return {k: value for k, value in found.items() if k[-1] not in ("as_text", "spellings")}


@pytest.mark.parametrize(
    ("texts", "values"),
    [
        (["21.50", " -3", "1e3"], [21.5, -3.0, 1000.0]),
        (["21,50", "3"], [21.5, 3.0]),
        (["$21.50", "-$3.00", "$1,200"], [21.5, -3.0, 1200.0]),
        (["1.234,56", "1.000"], [1234.56, 1000.0]),
        (["1 234,56 €", "−2,00 €"], [1234.56, -2.0]),
        (["1'234.50", "+7"], [1234.5, 7.0]),
        (["(12.00)", "1,234.50"], [-12.0, 1234.5]),
        (["12.5%", "7%"], [12.5, 7.0]),
        (["1,234,567", "12"], [1234567, 12]),
        (["2025-03-22", "2025-04-01"], DAYS),
        ([" 2025-03-22", " 2025-04-01"], DAYS),
        (["22.03.2025", "1.4.2025"], DAYS),
        (["03/22/2025", "4/1/2025"], DAYS),
        (["22/03/25", "01/04/25"], DAYS),
        (["22-Mar-2025", "01-APR-2025"], DAYS),
        (["March 22, 2025", "Apr 1, 2025"], DAYS),
        (["2025-03-22T00:05:00Z", "2025-04-01 13:30", "2025-04-01 12:00:00.000"], TIMES),
        (["2025-03-22 12:05 AM", "2025-04-01 1:30 PM", "2025-04-01 12:00 PM"], TIMES),
        (["22.03.2025 00:05", "01.04.2025, 13:30:00", "01.04.2025 12:00"], TIMES),
        (["03/22/2025 12:05 AM", "4/1/2025 1:30:00 pm", "4/1/2025 12:00 p.m."], TIMES),
        (["03/22/2025 0:05 PDT", "4/1/2025 13:30 PDT", "4/1/2025 12:00 AST"], TIMES),
    ],
    ids=lambda each: str(each[0]),
)
def test_text_is_measured_as_what_it_spells(texts, values):
    assert_same(column([*texts, None]), column([*values, None]))


@pytest.mark.parametrize(
    "texts", [["007", "012"], ["1234567890123456789"], ["1.2.3"], ["12 Main St"], ["N/A", ""]]
)
def test_codes_stay_text(texts):
    assert column(texts)["c", None, "kind"] == "text"


@pytest.mark.parametrize(("usual", "odd"), [("1,200.50", "21,50"), ("1.200,50", "21.50")])
def test_a_value_in_another_spelling_is_malformed_and_not_misread(usual, odd):
    found = column([usual] * 9 + [odd, "N/A"])
    assert [found["c", None, name] for name in ("count", "low", "high")] == [9, 1200.5, 1200.5]


@pytest.mark.parametrize(
    ("usual", "rare", "high"),
    [("12.50", "1,234.50", 1234.5), ("12", "21,50", 21.5), ("1,234", "2,5", 2.5)],
)
def test_one_value_among_many_shows_the_spelling(usual, rare, high):
    found = column([usual] * 501 + [rare] + [usual] * 500)
    assert (found["c", None, "count"], found["c", None, "high"]) == (1002, high)


@pytest.mark.parametrize(
    ("telling", "ambiguous", "value"),
    [
        ("22/03/2025", "01/04/2025", (date(2025, 4, 1) - date(1970, 1, 1)).days),
        ("03/22/2025", "01/04/2025", (date(2025, 1, 4) - date(1970, 1, 1)).days),
        ("21,50", "1,234", 1.234),
        ("1,234.50", "1,234", 1234),
    ],
)
def test_an_ambiguous_column_is_named_unless_an_earlier_capture_settles_it(
    tmp_path, telling, ambiguous, value
):
    workspace = Workspace(tmp_path / "w")
    (tmp_path / "tables").mkdir()

    def captured(text):
        (tmp_path / "tables" / "t.csv").write_text(f"name;due\na;{text}\n")
        done = capture(workspace, tmp_path / "tables")
        return done.warnings, cells(stored_at(workspace, done.checkpoint))

    (warning,), found = captured(ambiguous)
    assert warning.startswith("In t, the column 'due' can be read as")
    assert found["due", None, "kind"] == "text"
    captured(telling)
    warnings, found = captured(ambiguous)
    assert not warnings and found["due", None, "high"] == value


def test_a_column_keeps_its_kind_while_many_of_its_values_are_malformed():
    texts = ["1.5", "oops"] * 10
    assert column(texts)["c", None, "kind"] == "text"
    found = column(texts, spellings={"c": "1234.5"})
    assert (found["c", None, "kind"], found["c", None, "count"]) == ("number", 10)
