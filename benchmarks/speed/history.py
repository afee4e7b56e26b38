"""A year of daily captures: what `why` then costs, and what the workspace weighs."""

import json
import shutil
from datetime import UTC, datetime, timedelta
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.speed import manifests, tables
from benchmarks.speed.measure import PIPEWHY, Race, command, made, script

TABLES, DAYS = 2_000, 365
_KINDS_OF_TABLE = 5


def _grown(number, day):
    """A table that gains about 100 rows a day."""
    import polars as pl

    rows = tables.orders(100 * (DAYS + 1), 10**6 * number).head(100 * (day + 1))
    dated = rows.with_columns(day=(pl.int_range(pl.len()) // 100 + 20_000).cast(pl.Date))
    return dated["order_id", "day", "amount", "status"]


def write_history(folder, count, days):
    """Five tables are really profiled each day, and stand in for all the others."""
    import polars as pl

    from pipewhy.capture import capture
    from pipewhy.exports import read_exports
    from pipewhy.source import READING_COLUMNS
    from pipewhy.workspace import Workspace

    with TemporaryDirectory() as scratch:
        source, manifest = Path(scratch) / "tables", Path(scratch) / "manifest.json"
        source.mkdir()
        manifests.write_manifest(manifest, count)
        lineage, real = read_exports([manifest]).declarations, Workspace(Path(scratch) / "real")
        names = "model_" + pl.int_range(int(count), eager=True).cast(pl.String)
        for day in range(DAYS - int(days), DAYS):
            for number in range(_KINDS_OF_TABLE):
                _grown(number, day).write_parquet(source / f"{number}.parquet")
            at, name = datetime(2025, 1, 1, tzinfo=UTC) + timedelta(day), f"day-{day}"
            capture(real, source, checkpoint_id=name, at=at)
            profiles = real.profiles_at(name)
            seen = real.observations_at(name)
            seen = seen.with_columns(profile=pl.Series([profiles[t] for t in seen["table"]]))
            rows = seen[[n % _KINDS_OF_TABLE for n in range(len(names))]]
            rows = rows.select(*READING_COLUMNS, "profile").with_columns(
                table=names, full_name=names
            )
            Workspace(folder).add_capture(rows, lineage, at, name)


def weighed(count, changing):
    """Bytes on disk after a first capture, and for each of the next three."""
    from pipewhy.capture import capture
    from pipewhy.workspace import Workspace

    with TemporaryDirectory() as scratch:
        source, workspace, sizes = Path(scratch) / "t", Workspace(Path(scratch) / "w"), []
        manifests.write_manifest(manifest := Path(scratch) / "manifest.json", count)
        for day in range(4):
            shutil.rmtree(source, ignore_errors=True)
            source.mkdir()
            for number in range(int(count)):
                rows = tables.orders(1000 + 100 * day * int(changing), 10**4 * number)
                rows.write_parquet(source / f"model_{number}.parquet")
            capture(workspace, source, lineage=[manifest])
            sizes.append(sum(path.stat().st_size for path in workspace.folder.rglob("*.*")))
    daily = (sizes[-1] - sizes[0]) / (len(sizes) - 1)
    year = sizes[0] + daily * (DAYS - 1)
    print(f"{daily / 1e3:,.0f} KB a day, {year / 1e6:,.1f} MB a year")


def why(data, scale):
    def contender(days):
        count = max(_KINDS_OF_TABLE, int(TABLES * scale))
        workspace = made(data / f"history-{days}", write_history, count, days)
        arguments = ("why", "--json", "--workspace", workspace)
        return command(PIPEWHY, *arguments, answer=lambda output: json.loads(output)["verdict"])

    contenders = {f"{days} checkpoints": contender(days) for days in (DAYS, 30)}
    yield Race("`pipewhy why`, 2,000 tables", contenders, (2,)).once()


def disk(data, scale):
    for changing, title in enumerate(("none changes", "all change")):
        own = script(
            weighed, max(2, int(200 * scale)), changing, answer=lambda o: o.decode().strip()
        )
        work = f"Workspace of 200 tables, of which {title}"
        yield Race(work, {"four captures": own}, same_answer=False).once()


RACES = (why, disk)
