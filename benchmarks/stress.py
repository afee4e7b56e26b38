"""Kills captures at random moments and runs many at once, then counts what was lost."""

import argparse
import random
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import polars as pl

from pipewhy.investigation import Investigation
from pipewhy.workspace import Workspace
from pipewhy.workspace.verify import verify

TABLES = 4

# Each writer says when it is ready, so that a kill lands in a capture and not in Python's start.
WRITER = """
import sys
from pipewhy.capture import capture
from pipewhy.workspace import Workspace
folder, name, count = sys.argv[1:]
print("ready", flush=True)
for number in range(int(count)):
    done = capture(Workspace(f"{folder}/.pipewhy"), f"{folder}/tables", retain=["t0"],
                   lineage=[f"{folder}/edges.csv"], checkpoint_id=f"{name}-{number}")
    print(done.checkpoint, flush=True)
"""


def start(folder: Path, name: str, captures: int) -> subprocess.Popen[str]:
    command = [sys.executable, "-c", WRITER, str(folder), name, str(captures)]
    return subprocess.Popen(command, stdout=subprocess.PIPE, text=True)


def stress(folder: Path, kills: int, writers: int, seed: int = 1) -> dict[str, int]:
    chance = random.Random(seed)
    (folder / "tables").mkdir()
    (folder / "edges.csv").write_text("source,target\nt0,t1\n")
    confirmed: list[str] = []
    for number in range(kills):
        for table in range(TABLES):
            pl.DataFrame({"x": range(number + 1)}).write_parquet(
                folder / f"tables/t{table}.parquet"
            )
        writer = start(folder, f"killed{number}", 1000)
        writer.stdout.readline()
        time.sleep(chance.uniform(0, 0.3))
        writer.kill()
        confirmed += writer.communicate()[0].splitlines()
    together = [start(folder, f"writer{number}", 3) for number in range(writers)]
    for writer in together:
        confirmed += writer.communicate()[0].splitlines()[1:]
    investigation = Investigation.open(folder / ".pipewhy")
    rows, chain = investigation.timeline.rows, investigation.path()
    return {
        "checkpoints": rows.height,
        "writers that failed": sum(writer.returncode != 0 for writer in together),
        "confirmed and lost": len(set(confirmed) - set(chain)),
        "off the one chain": rows.height - len(chain),
        "half-written": rows.filter(pl.col("read").ne_missing(TABLES)).height,
        "damaged": len(verify(Workspace(folder / ".pipewhy")).damaged),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=200)
    parser.add_argument("--writers", type=int, default=8)
    options = parser.parse_args()
    with TemporaryDirectory() as scratch:
        counts = stress(Path(scratch), options.kills, options.writers)
    print(f"{options.kills} kills and {options.writers} simultaneous writers: {counts}")
    sys.exit(any(count for name, count in counts.items() if name != "checkpoints"))


if __name__ == "__main__":
    main()
