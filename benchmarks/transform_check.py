"""The cost of `check_transform` beside one join of the same two tables."""

import statistics
import time
from collections.abc import Callable
from decimal import Decimal

import numpy as np
import polars as pl

from pipewhy import lineage

ROWS, RUNS = 5_000_000, 5


def cpu_seconds(work: Callable[[], object]) -> float:
    times = []
    for _ in range(RUNS):
        start = time.process_time()
        work()
        times.append(time.process_time() - start)
    return statistics.median(times)


def main() -> None:
    random = np.random.default_rng(1)
    source = pl.DataFrame(
        {"id": random.permutation(ROWS), "cents": random.integers(0, 10**6, ROWS)}
    )
    dollars = pl.col("cents").cast(pl.Decimal(18, 2)) / Decimal(100)
    target = source.select("id", usd=dollars).sample(fraction=1, shuffle=True, seed=1)
    tables = {"a": source, "b": target}
    edge = {"source": "a", "target": "b", "relation": "transform", "transform_id": "t"}
    graph = lineage.LineageGraph(pl.DataFrame([edge]), lineage.LineageContext(), tables, [], ["t"])
    read = {"artifact": list(tables), "status": "read", "scheme": lineage.SCHEME}
    fingerprints = [lineage.fingerprint(table) for table in tables.values()]
    seen = lineage.Observations("now", pl.DataFrame(read | {"fingerprint": fingerprints}))
    kept = [lineage.RetainedRecords(seen.snapshot(name), rows) for name, rows in tables.items()]
    rule = lineage.TransformRule(key="id", source_column="cents", target_column="usd")

    def check() -> None:
        assert lineage.check_transform(graph, seen, 0, rule, *kept).outcome == "pass"

    join = cpu_seconds(lambda: source.join(target, on="id", how="full"))
    verify = cpu_seconds(lambda: [lineage.fingerprint(table) for table in tables.values()])
    whole = cpu_seconds(check)
    print(f"{ROWS:,} rows in shuffled order; median CPU time of {RUNS} runs")
    print(f"one full join    {join:.2f} s")
    print(
        f"check_transform  {whole:.2f} s, {whole / join:.1f} joins; {verify:.2f} s of it verifies"
    )


if __name__ == "__main__":
    main()
