"""Two faults at once, and a question about a column that only one of them has moved.

Running the pipeline with each fault alone shows which that is. Every pipeline shows its SQL here.
"""

from dataclasses import replace
from itertools import permutations
from random import Random

import polars as pl

from .faults import EDITS, Fault, run_with
from .pipeline import LOAD, Pipeline, Tables

#: The faults that leave the set of rows as it is.
_KINDS = [
    kind
    for kind in EDITS
    if kind.split()[0].rstrip(",")
    in ("units", "sign", "zeros", "nulls", "truncated", "new", "letter")
]


def with_sql(pipeline: Pipeline) -> Pipeline:
    return replace(pipeline, dbt=True)


def a_pair(pipeline: Pipeline, random: Random, day: int) -> tuple[list[Fault], str, str] | None:
    """The first fault is the answer for this table and column. The second is above that too."""
    healthy, tables = pipeline.run(day), list(permutations(pipeline.roles, 2))
    for _ in range(200):
        pair = [
            Fault(random.choice(_KINDS), random.random() < 0.5, t, day)
            for t in random.choice(tables)
        ]
        # Without a table, and without SQL on the days before, nothing could show it.
        is_unseen = pipeline.materialized.get(pair[0].table) == "ephemeral" and not pipeline.dbt
        if is_unseen or not all(each.fits(pipeline) for each in pair):
            continue
        try:
            own, other = (_moved(healthy, run_with([each], pipeline, day)[0]) for each in pair)
            run_with(pair, pipeline, day)
        except pl.exceptions.PolarsError:
            continue
        questions = [
            (table, column)
            for table, column in sorted(own - other)
            if other
            and pipeline.materialized.get(table) != "ephemeral"
            and table != pair[0].table
            and pair[1].table in _above(pipeline, table)
        ]
        if questions:
            return pair, *random.choice(questions)
    return None


def _moved(healthy: Tables, faulty: Tables) -> set[tuple[str, str]]:
    def values(column: pl.Series) -> pl.Series:
        return (column.round(6) if column.dtype.is_float() else column).sort()

    return {
        (name, column.name)
        for name, table in healthy.items()
        for column in table.drop(LOAD, strict=False)
        if not values(column).equals(values(faulty[name][column.name]))
    }


def _above(pipeline: Pipeline, table: str) -> set[str]:
    parents = pipeline.parents(table) if table in pipeline.models else []
    return {table}.union(*(_above(pipeline, parent) for parent in parents))
