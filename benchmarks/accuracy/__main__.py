"""`python -m benchmarks.accuracy`: record the cases, ask each method and print the scores."""

import argparse
import multiprocessing
import os
from pathlib import Path
from tempfile import TemporaryDirectory

import polars as pl

from .cases import PIPELINES, score
from .scores import TWO_FAULTS, scores, with_marks


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.accuracy")
    parser.add_argument("--group", choices=list(PIPELINES), default="held-out")
    parser.add_argument("--seeds", type=int, nargs=2, default=(1000, 1012), metavar=("FROM", "TO"))
    parser.add_argument("--keep", type=Path, help="keep the captures here, and use them again")
    parser.add_argument("--misses", action="store_true", help="list what pipewhy got wrong")
    options = parser.parse_args()
    os.environ["POLARS_MAX_THREADS"] = "1"
    with TemporaryDirectory() as scratch, multiprocessing.get_context("spawn").Pool() as pool:
        jobs = [
            (options.group, name, seed, options.keep or Path(scratch))
            for seed in range(*options.seeds)
            for name in PIPELINES[options.group]
        ]
        found = [row for rows in pool.starmap(score, jobs, chunksize=1) for row in rows]
    rows = with_marks(pl.DataFrame(found, infer_schema_length=None))
    pairs, rows = rows.filter(kind=TWO_FAULTS), rows.filter(pl.col("kind") != TWO_FAULTS)
    own = rows.filter(method="pipewhy")
    with pl.Config(
        tbl_rows=-1,
        tbl_formatting="MARKDOWN",
        tbl_hide_column_data_types=True,
        tbl_hide_dataframe_shape=True,
    ):
        print(scores(rows, "method"), end="\n\n")
        print(
            "Two faults, and a question about one column",
            scores(pairs, "method"),
            sep="\n",
            end="\n\n",
        )
        for part in ("pipeline", "long history", "gross", "kind"):
            print(scores(own, part), end="\n\n")
    own = pl.concat([own, pairs.filter(method="pipewhy")])
    missed = own.filter(pl.col("false alarm").fill_null(False) | ~pl.col("right").fill_null(True))
    for row in missed.sort("kind", "pipeline").iter_rows(named=True) if options.misses else ():
        case = "{pipeline}-{seed} {checkpoint} {kind} gross={gross} in {origin} since {since}"
        print(case.format(**row), "→ {verdict} {named_since} {said}".format(**row))


if __name__ == "__main__":
    main()
