"""`python -m benchmarks.columns [SHARED]`, where SHARED holds `bikeshare` and `corpus`."""

import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.columns.corpus import resolved
from benchmarks.columns.execution import on_bikeshare


def main(shared: Path) -> int:
    print(
        "| Manifest | Models with SQL | Resolved | Seconds | Commonest gap |\n|---|--:|--:|--:|---|"
    )
    for folder in sorted(shared.glob("corpus/dbt/*")):
        start, counts = time.perf_counter(), resolved(folder)
        if total := counts.total():
            gap = next((why for why, _ in counts.most_common() if why), "")
            took = time.perf_counter() - start
            print(
                f"| `{folder.name}` | {total} | {counts[None] / total:.0%} | {took:.1f} | {gap} |"
            )
    with TemporaryDirectory() as scratch:
        pairs = on_bikeshare(shared / "bikeshare" / "days", scratch)
    print({kind: len(found) for kind, found in pairs.items()})
    return int(bool(pairs["missed"]))


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1] if len(sys.argv) > 1 else "../shared")))
