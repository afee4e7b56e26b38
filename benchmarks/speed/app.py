"""How soon the command and the app answer."""

import asyncio
import sys
import time
from pathlib import Path

from benchmarks.speed import graphs, growth
from benchmarks.speed.measure import PIPEWHY, Race, command, made, prepared, until_shown

_EMPTY_APP = """
from textual.app import App
from textual.widgets import Static
class Empty(App):
    def compose(self):
        yield Static("Loading")
Empty().run()
"""
_KEYS = 60
#: As a key repeats when it is held down.
_SECONDS_BETWEEN_KEYS = 0.033


def write_checkpoints(folder, count):
    import polars as pl

    ids = graphs.names(int(count))
    Path(folder).mkdir(exist_ok=True)
    records = pl.DataFrame({"checkpoint_id": ids, "parent_checkpoint_id": ids.shift()})
    records.write_parquet(Path(folder) / "checkpoints.parquet")
    graphs.write_workspace(folder, Path(folder) / "checkpoints.parquet")


def write_incidents(folder, count):
    from pipewhy.workspace import Workspace

    Workspace(folder).incidents.register(growth.sightings(int(count)))


def in_the_app(workspace, visit):
    from pipewhy.investigation import Investigation
    from pipewhy_tui.app import PipewhyApp

    painted = asyncio.Event()

    async def press(key):
        """The CPU and the wall time until the next frame."""
        painted.clear()
        start = time.thread_time(), time.perf_counter()
        app.keyboard.press(key, key if len(key) == 1 else None)
        await painted.wait()
        return time.thread_time() - start[0], time.perf_counter() - start[1]

    async def go(*keys):
        for key in (None, *keys):
            if key:
                app.keyboard.press(key, None)
            while (
                app.main.busy
                or app.main.view is None
                or any(not each.is_finished for each in app.workers)
            ):
                assert app.failure is None and app.main.failure is None
                await asyncio.sleep(0.05)
            await asyncio.sleep(0.2)

    async def run():
        async with app.run_test(size=(120, 40)):
            return await visit(go, press)

    app = PipewhyApp(lambda: Investigation.open(workspace))
    app.post_display_hook = painted.set
    return asyncio.run(run())


def moving(workspace, keys):
    async def visit(go, press):
        await go(*keys)
        times = []
        for key in ["j", "j", "k"] * (_KEYS // 3):
            times.append(await press(key))
            await asyncio.sleep(_SECONDS_BETWEEN_KEYS)
        return times

    return in_the_app(workspace, visit)


def typing(workspace):
    async def visit(go, press):
        await go("slash")
        times = []
        for key in "table_000004":
            times.append(await press(key))
            await asyncio.sleep(3 * _SECONDS_BETWEEN_KEYS)
        return times

    return in_the_app(workspace, visit)


def touring(workspace):
    async def visit(go, press):
        start = time.process_time(), time.perf_counter()
        await go("j", "k", "2", "j", "u", "4", "j", "enter", "1", "5", "3")
        return [(time.process_time() - start[0], time.perf_counter() - start[1])]

    return in_the_app(workspace, visit)


def start(data, scale):
    workspace = graphs.workspace_of(data, "layered", int(graphs.ARTIFACTS * scale))
    contenders = {
        "pipewhy": until_shown("Loading", PIPEWHY, "--workspace", workspace),
        "an empty Textual app": until_shown("Loading", sys.executable, "-c", _EMPTY_APP),
    }
    yield Race("First frame", contenders, (1.5,))
    contenders = {
        "pipewhy": command(PIPEWHY, "--help"),
        "`import polars`": command(sys.executable, "-c", "import polars"),
    }
    yield Race("`pipewhy --help`", contenders, (1,))


def keys(data, scale):
    def hub(count):
        return graphs.workspace_of(data, "hub", count)

    def checkpoints(count):
        return made(data / f"checkpoints-{count}", write_checkpoints, count)

    def incidents(count):
        return made(data / f"incidents-{count}", write_incidents, count)

    many = int(graphs.ARTIFACTS * scale)
    for title, workspace, rows, work, *keys in (
        ("Checkpoints", checkpoints, many, moving, ["1", "g"]),
        ("Downstream", hub, many, moving, ["2"]),
        ("Divergence", hub, many, moving, []),
        ("Earliest", hub, many, moving, ["4"]),
        ("Incidents", incidents, many, moving, ["5"]),
        ("typing a filter", hub, many, typing),
    ):
        contenders = {f"{n:,} rows": prepared(work, workspace(n), *keys) for n in (rows, 100)}
        yield Race(f"Key to paint, {title}", contenders, (1.5,), "wall")


def app_memory(data, scale):
    for shape in graphs.SHAPES:
        own = prepared(touring, graphs.workspace_of(data, shape, int(graphs.ARTIFACTS * scale)))
        yield Race(f"Every pane of the app, {shape}", {"pipewhy": own}, most_megabytes=1500)


RACES = (start, keys, app_memory)
