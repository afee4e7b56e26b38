"""The time column, cadence and sensitivity, from `pipewhy.toml` and from `meta.pipewhy`."""

import math
import subprocess
import sys
from datetime import timedelta

import pytest

from harness import manifest, node
from pipewhy.errors import PipewhyError
from pipewhy.exports import read_config, read_exports
from pipewhy.graph import PipelineGraph
from pipewhy.graph.applied_config import AppliedConfig
from pipewhy.graph.config import Cadence
from pipewhy.spans import parse_span
from pipewhy.workspace import Workspace


def applied(folder, toml="", **meta):
    nodes = {"a": node("a", config={"meta": {"pipewhy": meta}})}
    exports = read_exports([folder.write("manifest.json", manifest(nodes=nodes))])
    config = read_config(folder.write("pipewhy.toml", toml))
    return AppliedConfig(PipelineGraph(exports.declarations), config)


@pytest.mark.parametrize(
    ("text", "cadence"),
    [
        ("hourly", Cadence(1 / 24)),
        ("Daily", Cadence(1)),
        ("working days", Cadence(1, working_days_only=True)),
        ("weekly", Cadence(7)),
        ("monthly", Cadence(31)),
        ("6h", Cadence(0.25)),
        ("3d", Cadence(3)),
        ("irregular", Cadence(math.inf)),
    ],
)
def test_cadences(folder, text, cadence):
    assert applied(folder, f'tables.a.cadence = "{text}"').settings("a").cadence == cadence
    assert applied(folder, cadence=text).settings("a").cadence == cadence


def test_the_file_has_the_last_word_on_each_key_that_it_sets(folder):
    def settings(toml):
        found = applied(folder, toml, time_column="at", cadence="weekly", sensitivity="high")
        table = found.settings("a")
        return table.time_column, table.cadence, table.sensitivity, found.sensitivity

    assert settings("tables.a.retain = true") == ("at", Cadence(7), "high", "normal")
    assert settings("why.sensitivity = 'low'") == ("at", Cadence(7), "high", "low")
    overriding = "tables.a = {time_column = false, cadence = '1d', sensitivity = 'normal'}"
    assert settings(overriding) == ("", Cadence(1), "normal", "normal")


@pytest.mark.parametrize(
    ("toml", "cause"),
    [
        ("tables.a.cadence = 'nightly'", "no cadence 'nightly', only hourly, daily"),
        ("tables.a.cadence = '0d'", "a span such as 6h"),
        ("tables.a.cadence = 7", "got 'int' for 'cadence'"),
        ("tables.a.time_column = true", "the name of a column, or false"),
        ("tables.a.sensitivity = ''", "only low, normal, high"),
        ("why.sensitivity = 'medium'", r"\[why\]: there is no sensitivity 'medium'"),
        ("why.sensitivty = 'low'", "did you mean 'sensitivity'"),
    ],
)
def test_a_bad_value_is_named(folder, toml, cause):
    with pytest.raises(PipewhyError, match=cause):
        applied(folder, toml)


def test_a_bad_value_in_meta_is_a_warning_that_names_the_model(folder):
    (problem,) = applied(folder, cadence="nightly").problems
    assert problem.message.startswith("a, meta.pipewhy: there is no cadence 'nightly'")


@pytest.fixture
def events(folder):
    days = ["2025-01-01", "2025-01-02", "2025-01-03"]
    folder.tables("t", a={"loaded": days, "paid": days, "card": [{"used": day} for day in days]})


@pytest.mark.parametrize(
    ("setting", "chosen"), [("'paid'", "paid"), ("'card.used'", "card.used"), ("false", None)]
)
def test_a_capture_takes_the_time_column(cli, folder, events, setting, chosen):
    cli.json("capture", "t")
    assert Workspace(".pipewhy").measured_tables(None)["time_column"].item() == "loaded"
    folder.write("pipewhy.toml", f"tables.a.time_column = {setting}")
    cli.json("capture", "t")
    assert Workspace(".pipewhy").measured_tables(None)["time_column"].item() == chosen
    assert cli.json("check")["checks"] == []


@pytest.mark.parametrize(("typed", "meant"), [("payd", "paid"), ("card.usd", "card.used")])
def test_a_misspelt_time_column_is_reported(cli, folder, events, typed, meant):
    folder.write("pipewhy.toml", f"tables.a.time_column = '{typed}'")
    cli.json("capture", "t")
    assert f"no column '{typed}'; did you mean '{meant}'?" in cli.error("check")[1]


def test_spans():
    assert parse_span("30m") == timedelta(minutes=30)
    assert parse_span(" 2 W") == timedelta(days=14)
    for text in ("", "3", "-1d", "1.5h", "1y", "1000w"):
        with pytest.raises(PipewhyError, match="write it as"):
            parse_span(text)


def test_parsing_a_span_does_not_wait_for_polars():
    program = "import sys, pipewhy.spans; sys.exit('polars' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", program]).returncode == 0
