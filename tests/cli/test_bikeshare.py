"""A real dbt project over eight days, with DuckDB as the judge of what changed."""

from datetime import UTC, datetime

import duckdb
import pytest

from pipewhy.capture import capture
from pipewhy.workspace import Workspace


@pytest.fixture(scope="module")
def bikeshare(shared, tmp_path_factory):
    workspace = Workspace(tmp_path_factory.mktemp("bikeshare") / ".pipewhy")
    days = shared / "bikeshare" / "days"
    captures = {
        day: capture(
            workspace,
            days / day / "tables",
            lineage=[days / day / "manifest.json.gz"],
            checkpoint_id=day,
            parent=f"{int(day[:2]) - 1:02}" if day != "01" else None,
            at=datetime(2025, 6, 2 + int(day[:2]), tzinfo=UTC),
        )
        for day in ("01", "02", "03", "04", "05", "06", "07", "08-healthy", "08")
    }
    return ("--workspace", workspace.folder), days, captures


def test_every_table_binds_and_is_read(bikeshare):
    for captured in bikeshare[2].values():
        assert (captured.read, captured.tables["bound"].sum(), captured.not_found) == (29, 29, ())


@pytest.mark.parametrize("day", range(2, 9))
def test_diff_lists_exactly_what_except_all_finds(cli, bikeshare, day):
    workspace, days, captures = bikeshare
    before, after = f"{day - 1:02}", f"{day:02}"
    different = []
    for table, artifact in captures[after].tables["table", "artifact"].rows():
        old, new = (f"FROM '{days / d / 'tables' / table}.parquet'" for d in (before, after))
        if duckdb.sql(f"({old} EXCEPT ALL {new}) UNION ALL ({new} EXCEPT ALL {old})").fetchall():
            different.append(artifact)
    answer = cli.json("diff", "--after", after, *workspace)
    assert [row["id"] for row in answer["candidates"]] == sorted(different)


def test_one_step_is_a_tie(cli, bikeshare):
    answer = cli.json("rank", *bikeshare[0])
    assert not answer["resolved"]
    assert len(answer["domains"][0]["earliest"]) == len(answer["windows"]) >= 25


def test_the_dashboard_is_exposed_and_unobserved(cli, bikeshare):
    exposed = cli.json("impact", "raw.payments", *bikeshare[0])["exposed"]
    assert {"id": "exposure.bikeshare.revenue_dashboard", "observed": "unknown"} in exposed
