"""Storing, listing and undoing mutes, and what they do to a verdict."""

from datetime import UTC, datetime, timedelta

import pytest

from pipewhy.errors import PipewhyError
from pipewhy.investigation import Investigation
from pipewhy.workspace import Workspace


@pytest.fixture
def day(folder, cli):
    def day(number, **more):
        payments = {"Amount": [number], "card": [{"brand": "visa"}], **more}
        tables = folder.tables(str(number), raw__payments=payments)
        cli.json("capture", tables, "--id", number, "--at", f"2025-01-0{number}")

    day(1, tip=[1])
    day(2)
    day(3)
    return day


def ids(cli):
    return [each["id"] for each in cli.json("muted")["muted"]]


def test_a_mute_is_stored_as_it_was_asked_for(cli, day):
    narrowed = ("--column", "amount", "--metric", "nulls", "--for", "2d")
    answer = cli.json("mute", "payments", *narrowed, "--note", "Known.", "--by", "ana")
    assert (answer["id"], answer["until"]) == ("m1", "2025-01-05T00:00:00Z")
    cli.json("mute", "payments", "--by", "bo")
    assert Workspace(".pipewhy").mutes().drop("at").rows() == [
        (1, "raw.payments", "Amount", "nulls", datetime(2025, 1, 5, tzinfo=UTC), "ana", "Known."),
        (2, "raw.payments", None, None, None, "bo", None),
    ]


def test_a_mute_expires_when_a_checkpoint_reaches_its_end(cli, day):
    assert "until 2025-01-05 00:00 UTC" in cli.text("mute", "payments", "--for", "2d")
    cli.json("mute", "payments")
    for number, expired in ((4, [False, False]), (5, [True, False])):
        day(number)
        assert [each["expired"] for each in cli.json("muted")["muted"]] == expired
    assert "expired 2025-01-05" in cli.text("muted") and "for good" in cli.out


def test_the_span_counts_from_now_if_the_newest_checkpoint_is_later(cli, day):
    cli.json("capture", "3", "--at", "2200-01-01")
    found = Investigation.open().mute("payments", span=timedelta(days=7))
    assert found.at < found.until <= found.at + timedelta(days=7)


@pytest.mark.parametrize("column", ["card", "card.brand", "tip"])
def test_a_struct_its_field_and_a_lost_column_can_be_muted(cli, day, column):
    assert cli.json("mute", "payments", "--column", column)["column"] == column


def test_a_table_that_has_gone_can_be_muted(cli, folder, day):
    for _ in range(2):
        cli.json("capture", folder.tables("later", other={"x": [1]}))
    assert cli.json("mute", "payments", "--metric", "absent")["artifact"] == "raw.payments"


@pytest.mark.parametrize(
    ("arguments", "code", "hint"),
    [
        (["paymnts"], "unknown_artifact", "raw.payments"),
        (["payments", "--column", "amont"], "missing_column", "did you mean 'Amount'?"),
        (["payments", "--column", "card.brnd"], "missing_column", "did you mean 'card.brand'?"),
        (["payments", "--column", ""], "missing_column", "no known column ''"),
        (["payments", "--metric", "null"], "unknown_metric", "did you mean 'nulls'?"),
        (["payments", "--metric", "xyz"], "unknown_metric", "only absent, case"),
        (["payments", "--metric", "rows", "--column", "Amount"], "usage", "leave out the column"),
        (["payments", "--metric", "stale", "--column", "Amount"], "usage", "leave out the column"),
        (["payments", "--for", "soon"], "usage", "write it as 30m"),
    ],
)
def test_a_mistake_is_named_and_mutes_nothing(cli, day, arguments, code, hint):
    found, message = cli.error("mute", *arguments)
    assert found == code and hint in message
    assert ids(cli) == []


def test_mutes_acceptances_and_ignored_columns_are_listed_and_undone(cli, folder, day):
    assert "Nothing is muted" in cli.text("muted")
    folder.write("pipewhy.toml", "tables.payments.ignore = 'Amount'")
    cli.json("mute", "payments", "--note", "[bold]As typed.")
    cli.json("accept", "payments", "--after", "2")
    listed = cli.json("muted")["muted"]
    assert [(e["id"], e["kind"], e["column"], e["checkpoint"]) for e in listed] == [
        ("m1", "mute", None, None),
        ("a1", "acceptance", None, "2"),
        ("i1", "ignore", "Amount", None),
    ]
    assert "[bold]As typed." in cli.text("muted")
    assert "acceptance of raw.payments at 2" in cli.text("unmute", "A1")
    assert "mute m1 of raw.payments" in cli.text("unmute", "m1")
    assert ids(cli) == ["i1"] and Workspace(".pipewhy").acceptances().is_empty()
    assert cli.error("unmute", "i1")[0] == "muted_in_config"
    assert cli.error("unmute", "m1")[0] == "unknown_mute"


def test_no_id_or_revision_comes_back(cli, day):
    workspace = Workspace(".pipewhy")
    revisions = [workspace.revision()]
    for step in ("mute payments", "unmute m1", "accept payments", "unmute a1"):
        cli.json(*step.split())
        revisions.append(workspace.revision())
    for step in ("mute", "accept"):
        cli.json(step, "payments")
        revisions.append(workspace.revision())
    assert len(set(revisions)) == 7 and ids(cli) == ["m2", "a2"]


def test_an_investigation_judges_afresh_after_a_mute_and_after_its_undoing(day):
    investigation = Investigation.open()
    comparison = investigation.compare()
    before = investigation.diagnosis(comparison)
    mute = investigation.mute("payments")
    during = investigation.diagnosis(comparison)
    assert investigation.unmute(mute.id) == mute
    assert during is not before and investigation.diagnosis(comparison) is not during


def test_a_mute_silences_a_fault_and_what_inherits_it_until_it_is_undone(own_demo):
    investigation = Investigation.open(own_demo)

    def suspects():
        return [each.id for each in investigation.why().suspects]

    investigation.mute("raw.payments", column="method")
    investigation.mute("raw.payments", metric="nulls")
    assert suspects() == ["raw.payments"]
    for column in ("amount_cents", None):
        mute = investigation.mute("raw.payments", column=column)
        assert suspects() == []
        investigation.unmute(mute.id)
        assert suspects() == ["raw.payments"]
    investigation.accept("raw.payments")
    assert suspects() == []
    investigation.unmute("a1")
    assert suspects() == ["raw.payments"]


def test_exports_have_no_mutes_and_take_none(cli, folder):
    edges = folder.write("edges.csv", "source,target\na,b\n")
    assert cli.json("muted", "--from", edges)["muted"] == []
    with pytest.raises(PipewhyError, match="kept in a workspace"):
        Investigation.from_exports([edges]).mute("a")


def test_a_declared_table_can_be_muted_before_the_first_capture(cli, folder):
    cli.json("import", folder.write("edges.csv", "source,target\na,b\n"))
    assert cli.json("mute", "a", "--for", "1d")["expired"] is False
    assert cli.error("mute", "a", "--column", "x")[0] == "missing_column"


@pytest.mark.parametrize("pattern", ["amount_cents", "AMOUNT_CENTS", "amount_*", "*Cents"])
def test_why_rows_and_check_read_an_ignored_column_alike(cli, folder, own_demo, pattern):
    config = folder.write("own.toml", f"tables.'raw.payments'.ignore = ['{pattern}']")
    given = ("--workspace", own_demo, "--config", config)
    assert cli.json("why", *given)["suspects"] == []
    assert cli.json("rows", "raw.payments", *given)["ignored"] == ["amount_cents"]
    cli.text("check", *given)
    assert "has no column" not in cli.out + cli.err
