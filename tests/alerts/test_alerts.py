"""What is posted, and when: from real captures, to a webhook on loopback."""

import copy
import shlex
import shutil
from datetime import UTC, datetime, timedelta

import polars as pl
import pytest

from triage import life


def in_dollars(rows):
    return rows.with_columns(pl.col("amount") / 100)


FAULTS = {
    "another unit": in_dollars,
    "nulls": lambda rows: rows.with_columns(amount=pl.when(method="cash").then("amount")),
    "most rows lost": lambda rows: rows.head(40),
    "no load": lambda rows: rows.clear(),
    "loaded twice": lambda rows: pl.concat([rows, rows]),
}


def sent_after(cli, pipeline, nights=1, **options):
    counts = []
    for _ in range(nights):
        pipeline.run(**options)
        counts.append(cli.json("alert")["sent"])
    return counts


@pytest.mark.parametrize("fault", FAULTS)
def test_a_fault_of_three_days_gives_two_posts(cli, settled, hook, fault):
    assert cli.json("alert")["sent"] == 0
    right = []
    wrong = lambda rows: right.append(rows) or FAULTS[fault](rows)  # noqa: E731
    assert sent_after(cli, settled, 3, payments=wrong) == [1, 0, 0]
    shutil.copytree(".pipewhy", "before the ending")
    for is_repaired in (False, True):
        pipeline = copy.deepcopy(settled)
        if is_repaired:
            shutil.rmtree(".pipewhy")
            shutil.move("before the ending", ".pipewhy")
            del hook.accepted[1:]
            pipeline.days["payments"][-3:] = right
        # The first load after a gap is itself unusual, unless it makes up for the gap.
        is_late = fault == "no load" and not is_repaired
        assert sent_after(cli, pipeline, 3 if is_repaired else 6)[is_late] == 1
        new, over = hook.texts
        assert ("still need a repair" in over) == (not is_repaired and not is_late)
        assert "INC-1. Likeliest origin of a fault, not proven: payments" in new
        assert "INC-1. Recovered: payments" in over
        shown = cli.json("incidents", "show", "1")
        assert [each["action"] for each in shown["events"]] == ["opened", "noted"]
        assert len(cli.json("incidents", "list")["incidents"]) == 1


def test_the_post_says_what_since_when_what_is_exposed_and_how_to_open_it(cli, pipeline, hook):
    pipeline.run(3)
    pipeline.run(payments=in_dollars)
    assert "Would send" in cli.text("alert", "--dry-run")
    assert not hook.requests and not cli.json("incidents", "list")["incidents"]
    cli.text("alert")
    _, finding, when, exposed, owners, command = hook.texts[0].splitlines()
    assert finding == cli.json("why")["suspects"][0]["reasons"][0]
    good, bad = (f"{pipeline.first + timedelta(n):%F}" for n in (2, 3))
    assert when == (
        f"First unusual at n4 ({bad} 03:00 UTC), last good at n3 ({good} 03:00 UTC). "
        f"Rows dated {good}."
    )
    assert (exposed, owners) == (
        "Exposed: board (Finance) and revenue.",
        "Owners: Payments and Finance.",
    )
    assert cli.json(*shlex.split(command.removeprefix("Open it: pipewhy")))["checkpoints"] == 4
    assert cli.json("alert")["sent"] == 0 and len(hook.requests) == 1


def test_an_incident_that_is_opened_late_says_when_its_fault_began(cli, settled, hook):
    settled.run(2, payments=in_dollars)
    cli.text("alert")
    began, now = (cli.json("why")["suspects"][0]["since"], cli.json("why")["after"])
    shown = cli.text("incidents", "show", "1")
    assert f"First unusual at {began} " in hook.texts[0] and began != now
    assert f"first unusual at {began}" in shown and f"first registered at {now}" in shown


def test_a_fault_that_comes_back_is_new_again_and_a_second_one_is_its_own(cli, settled, hook):
    assert sent_after(cli, settled, payments=in_dollars) == [1]
    assert sent_after(cli, settled, payments=in_dollars, visits=in_dollars) == [1]
    assert sent_after(cli, settled, visits=in_dollars) == [1]
    assert sent_after(cli, settled, payments=FAULTS["nulls"], visits=in_dollars) == [1]
    assert "visits" in hook.texts[1] and "payments" not in hook.texts[1]
    assert "Recovered: payments" in hook.texts[2] and "not proven: payments" in hook.texts[3]


def test_the_same_fault_after_a_pause_is_new_again(cli, settled, hook):
    faults = [{"payments": in_dollars}, {}, {}, {"payments": in_dollars}]
    assert [sent_after(cli, settled, **each)[0] for each in faults] == [1, 1, 0, 1]


def test_a_few_rows_after_midnight_are_no_recovery(cli, settled, hook):
    sent_after(cli, settled, payments=in_dollars)
    cli.json("mute", "payments", "--metric", "rows")
    assert sent_after(cli, settled, payments=lambda rows: rows.head(2)) == [0]


def test_a_tie_stays_a_tie(cli, settled, hook):
    assert sent_after(cli, settled, payments=in_dollars, visits=in_dollars) == [1]
    assert "could each be the origin" in hook.texts[0]
    assert "Exposed: board (Finance), funnel (Growth) and revenue." in hook.texts[0]
    assert sent_after(cli, settled, visits=in_dollars) + sent_after(cli, settled) == [1, 1]
    assert "Recovered: payments" in hook.texts[1] and "Recovered: visits" in hook.texts[2]


def test_a_table_that_shares_a_post_cannot_silence_another(cli, settled, hook):
    both, one = {"payments": in_dollars, "visits": in_dollars}, {"visits": in_dollars}
    again = one | {"payments": FAULTS["nulls"]}
    assert [sent_after(cli, settled, **each)[0] for each in (both, one, again)] == [1, 1, 1]
    assert "not proven: payments" in hook.texts[2]
    # The rows of its first fault are still there, and have another date.
    assert f"Rows dated {settled.first + timedelta(9):%F}." in hook.texts[2]
    assert [[t["id"] for t in each["tables"]] for each in cli.json("alert")["open"]] == [
        ["visits"],
        ["payments"],
    ]


def test_a_table_that_stays_unreadable_cannot_silence_another(cli, pipeline, hook):
    pipeline.run(2)
    nights = [["payments", "visits"], ["visits"], ["visits"], ["payments", "visits"]]
    assert [sent_after(cli, pipeline, unreadable=each)[0] for each in nights] == [1, 1, 0, 1]
    assert "payments could be read again" in hook.texts[1]


def test_a_fault_that_only_became_usual_is_not_called_recovered(cli, settled, hook):
    assert sum(sent_after(cli, settled, 9, payments=in_dollars)) == 2
    assert "not known to be fixed" in hook.texts[1] and "Recovered" not in hook.texts[1]


def test_an_outage_of_over_a_week_that_is_made_up_for_has_recovered(cli, settled, hook):
    held_back = []
    nothing = lambda rows: held_back.append(rows) or rows.clear()  # noqa: E731
    assert sum(sent_after(cli, settled, 9, payments=nothing)) == 1
    settled.days["payments"][-9:] = held_back
    assert sent_after(cli, settled) == [1]
    assert "Recovered: payments" in hook.texts[1]


def test_an_unread_table_has_not_recovered(cli, settled, hook):
    sent_after(cli, settled, payments=in_dollars)
    assert sent_after(cli, settled, 2, unreadable=["payments", "revenue"]) == [1, 0]
    assert "payments and revenue can no longer be read" in hook.texts[1]
    assert sent_after(cli, settled) == [2]
    assert "could be read again" in hook.texts[3]


def test_a_table_that_was_never_read_or_is_muted_is_no_news(cli, pipeline, hook):
    assert sent_after(cli, pipeline, 2, unreadable=["visits"]) == [0, 0]
    cli.json("mute", "revenue")
    assert sent_after(cli, pipeline, unreadable=["visits", "revenue"]) == [0]


@pytest.mark.parametrize(("action", "later"), [("accept", 0), ("mute", 1)])
def test_accepting_or_muting_is_no_recovery(cli, settled, hook, action, later):
    sent_after(cli, settled, payments=in_dollars)
    cli.json(action, "payments")
    assert cli.json("alert")["sent"] == 0
    assert sent_after(cli, settled, payments=in_dollars) == [0]
    assert sent_after(cli, settled) == [later]


def test_it_joins_a_persons_incident_and_never_reopens_it(cli, settled, hook):
    settled.run(payments=in_dollars)
    cli.json("incidents", "register", "--verdict")
    cli.json("incidents", "resolve", "1")
    assert sent_after(cli, settled, 2, payments=in_dollars) == [1, 0]
    (incident,) = cli.json("incidents", "list")["incidents"]
    assert "INC-1" in hook.texts[0] and (incident["state"], incident["observations"]) == (
        "resolved",
        1,
    )


def test_captures_that_stop_are_told_once_and_so_is_their_return(cli, folder, hook):
    tables = folder.tables("t", a={"x": [1]})
    assert cli.error("alert")[0] == "no_workspace"
    cli.json("import", folder.write("edges.csv", "source,target\na,b\n"))
    assert cli.json("alert")["sent"] == 1 and "no capture at all" in hook.texts[0]
    cli.json("capture", tables, "--at", "2025-01-01")
    assert cli.json("alert")["sent"] == 0
    cli.json("capture", tables)
    assert [cli.json("alert")["sent"] for _ in range(2)] == [1, 0]
    assert "captures have resumed" in hook.texts[1]


def test_the_age_that_is_too_old_can_be_set(cli, folder, hook):
    cli.json(
        "capture", folder.tables("t", a={"x": [1]}), "--at", datetime.now(UTC) - timedelta(hours=3)
    )
    assert cli.json("alert")["sent"] == 0
    folder.write("pipewhy.toml", '[alerts]\nmax_age = "2h"')
    assert cli.json("alert", "--max-age", "4h")["sent"] == 0
    assert cli.json("alert")["sent"] == 1 and "Captures have stopped" in hook.texts[0]
    assert cli.json("alert", "--max-age", "4h")["sent"] == 0


def test_owners_hear_of_what_they_own_in_their_own_format(cli, folder, pipeline, hook, monkeypatch):
    folder.write(
        "pipewhy.toml",
        '[alerts.owners]\nfinance = {variable = "FINANCE", format = "json"}\n'
        'Growth = "GROWTH"\nPayments = "SAME"',
    )
    for variable, path in {"FINANCE": "finance", "GROWTH": "growth", "SAME": "main"}.items():
        monkeypatch.setenv(variable, f"{hook.url}/{path}")
    pipeline.run(8)
    assert sent_after(cli, pipeline, payments=in_dollars) + sent_after(cli, pipeline) == [2, 2]
    assert [path for path, _ in hook.accepted] == ["main", "finance"] * 2
    new, over = (body for path, body in hook.accepted if path == "finance")
    assert (new["kind"], new["state"], over["state"]) == ("fault", "new", "recovered")
    assert over["ends"] == new["id"] != over["id"]
    assert (new["tables"][0]["id"], new["tables"][0]["incident"]) == ("payments", "INC-1")


@pytest.mark.parametrize(
    "setting",
    [
        'owners.a = "https://hooks.example/s3cr3t"',
        'format = "s3cr3t"',
        'url = "s3cr3t"',
        "max_age = 3",
    ],
)
def test_a_wrong_setting_is_refused_and_not_repeated(cli, folder, setting):
    folder.write("pipewhy.toml", f"[alerts]\n{setting}")
    code, message = cli.error("alert")
    assert code == "invalid_config" and "s3cr3t" not in message


def test_a_cell_that_calls_the_channel_stays_text(cli, pipeline, hook):
    shout = pl.col("method").replace("cash", "<!channel>")
    pipeline.days["payments"] = [each.with_columns(shout) for each in pipeline.days["payments"]]
    pipeline.run(8, payments=lambda rows: rows.with_columns(shout))
    sent_after(cli, pipeline, payments=lambda rows: rows.with_columns(method=pl.lit("card")))
    assert "&lt;!channel&gt;" in hook.texts[0] and "<" not in hook.texts[0]


def test_captures_that_are_seconds_apart_are_named_by_their_times_too(cli, folder, hook):
    for second, load in enumerate((life.load, life.spoiled([1], life.hundredfold))):
        folder.write("tables/sales.parquet", life.sales(second, load=load))
        cli.json("capture", "tables", "--at", f"2026-01-05T10:00:0{second + 1}Z")
    cli.run("alert")
    assert "First unusual at 2026-01-05 10:00:02, last good at 2026-01-05 10:00:01" in hook.texts[0]
    assert "new since 2026-01-05 10:00:02" in " ".join(cli.text("why").split())
