"""How old the last capture is, in words and as a gate."""

from datetime import UTC, datetime, timedelta

import pytest


@pytest.fixture
def captured(cli, folder):
    def captured(*hours_ago):
        tables, now = folder.tables("t", paid={"cents": [1, 2]}), datetime.now(UTC)
        for hours in hours_ago:
            at = now - timedelta(hours=hours)
            cli.json("capture", tables, "--id", f"h{hours}", "--at", at.isoformat())

    return captured


def test_an_old_capture_trips_the_gate_and_is_still_judged(cli, captured):
    captured(54, 30)
    assert cli.json("why", "--max-age", "31h")["too_old"] is False
    answer = cli.json("why", "--max-age", "29h", code=1)
    assert answer["too_old"] and answer["after"] == "h30"
    assert answer["age_seconds"] // 3600 == 30 and "older than --max-age" in cli.err
    assert cli.run("why", "--max-age", "29h") == 1
    assert "The last capture, h30, was 30 hours ago, which is older than --max-age." in cli.out


def test_the_gate_is_about_the_last_capture_whichever_is_judged(cli, captured):
    captured(500, 400, 2)
    text = cli.text("why", "--after", "h400", "--max-age", "3h")
    assert "There are later captures." in text and "is old" not in text


@pytest.mark.parametrize("source", ["nothing", "imported", "exports"])
def test_no_capture_trips_the_gate(cli, folder, source):
    folder.write("edges.csv", "source,target\na,b\n")
    folder.write("c.csv", "checkpoint_id,parent_checkpoint_id\nroot,\nleaf,root\n")
    if source == "imported":
        cli.json("import", "edges.csv")
    question = ("why", "--max-age", "1d", *("--from", "c.csv") * (source == "exports"))
    answer = cli.json(*question, code=1)
    assert (answer["too_old"], answer["captured_at"], answer["suspects"]) == (True, None, [])
    assert cli.run(*question) == 1 and "There is no capture" in cli.out


def test_bad_input_is_still_an_error(cli, captured):
    assert cli.error("why")[0] == "no_workspace"
    captured(54, 30)
    assert "is no span" in cli.error("why", "--max-age", "soon")[1]
    assert cli.error("why", "nowhere", "--max-age", "1h")[0] == "unknown_artifact"


@pytest.mark.parametrize(
    ("gap", "age", "is_old"),
    [(1, 20, False), (1, 25, True), (24, 47, False), (24, 49, True), (168, 200, False)],
)
def test_the_verdict_warns_after_two_usual_gaps_and_a_day(cli, captured, gap, age, is_old):
    captured(age + 2 * gap, age + gap, age)
    verdict, *rest = cli.text("why").splitlines()
    assert ("The last capture is old" in verdict) == is_old
    assert any(each.startswith("captured") and " ago" in each for each in rest)


def test_a_report_gives_the_time_and_no_age(cli, demo_workspace):
    text = cli.text("report", "--workspace", demo_workspace)
    assert "the last capture: `day-14`, 2025-03-17 03:00 UTC" in text and " ago" not in text
