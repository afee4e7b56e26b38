"""Changes one source column at a time, runs the SQL in DuckDB, and sees which columns move."""

import gzip
import json
from graphlib import TopologicalSorter

import duckdb

from pipewhy.capture import capture
from pipewhy.capture.table import quoted
from pipewhy.investigation import Investigation
from pipewhy.workspace import Workspace

#: Each is made to a third of the rows: nulls, another row's value, and one value for all.
_EDITS = ("NULL", "lag({0}, 3) OVER (ORDER BY rowid)", "max({0}) OVER ()")
_SNAPSHOT = """SELECT *, md5(concat({unique_key}, {updated_at})) AS dbt_scd_id,
    {updated_at} AS dbt_updated_at, {updated_at} AS dbt_valid_from, NULL::TIMESTAMP AS dbt_valid_to
    FROM ({sql})"""


def moved_by(database, sources, models):
    """For each source's id and column, the ids and columns that some change to it moves.

    `sources` has each one's table, and `models` each one's table and SQL, in the order to run.
    """
    database.execute("SET threads = 1")

    def contents(*statements):
        database.execute("BEGIN")
        for sql in statements:
            database.execute(sql)
        found = {}
        for name, (table, sql) in models.items():
            database.execute(f"CREATE OR REPLACE TABLE {table} AS {sql}")
            sums = database.sql(f"SELECT sum(hash(COLUMNS(*)::TEXT)) FROM {table}")
            found |= {
                (name, c): total for c, total in zip(sums.columns, sums.fetchall()[0], strict=True)
            }
        database.execute("ROLLBACK")
        return found

    # What holds the time of the run moves anyway.
    usual, again = contents(), contents()
    steady = {node for node in usual if usual[node] == again[node]}
    moved = {}
    for name, table in sources.items():
        for unquoted in database.sql(f"FROM {table}").columns:
            column = quoted(unquoted)
            edited = [
                contents(
                    f"""CREATE OR REPLACE TABLE {table} AS SELECT * REPLACE (CASE WHEN rowid % 3 = 0
                        THEN {edit.format(column)} ELSE {column} END AS {column}) FROM {table}"""
                )
                for edit in _EDITS
            ]
            moved[name, unquoted] = {
                each for each in steady if any(e.get(each) != usual[each] for e in edited)
            }
    return moved, steady


def compared(investigation, moved, steady):
    """The pairs of columns that moved unlisted or listed, and by role those only listed."""
    pairs = {"missed": [], "moved": [], "direct": [], "indirect": [], "unknown": []}
    for (name, column), found in moved.items():
        reach = investigation.reach_column([name], column)
        for node in steady:
            role = reach.role_of(*node)
            if role or node in found:
                kind = ("moved" if role else "missed") if node in found else role
                pairs[kind].append((name, column, *node))
    return pairs


def on_bikeshare(days, scratch):
    """An incremental model gives the last day's rows, and the snapshot starts anew."""
    day = days / "08-healthy"
    capture(Workspace(scratch), day / "tables", lineage=[day / "manifest.json.gz"])
    manifest = json.loads(gzip.decompress((day / "manifest.json.gz").read_bytes()))
    database = duckdb.connect()
    database.execute("ATTACH ':memory:' AS bikeshare; USE bikeshare")
    for path in (*day.glob("tables/raw.*"), *(days / "07").glob("tables/[!r]*")):
        database.execute(f"CREATE SCHEMA IF NOT EXISTS {path.stem.split('.')[0]}")
        database.read_parquet(str(path)).create(path.stem)
    models = {}
    for name in TopologicalSorter(manifest["parent_map"]).static_order():
        node = manifest["nodes"].get(name, {})
        if node.get("resource_type") in ("model", "snapshot") and node["relation_name"]:
            template = _SNAPSHOT if node["resource_type"] == "snapshot" else "{sql}"
            sql = template.format(**node["config"], sql=node["compiled_code"])
            models[name] = node["relation_name"], sql
    sources = {name: each["relation_name"] for name, each in manifest["sources"].items()}
    return compared(Investigation.open(scratch), *moved_by(database, sources, models))
