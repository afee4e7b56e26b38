"""Gives DuckDB 1.4 the `json_normalize` of DuckDB 2, so that both give the same fingerprints."""

import json
from operator import itemgetter
from typing import Any


def add_json_normalize(connection: Any) -> None:
    """Define it if the connection lacks it. It lasts for the session, and no file is changed."""
    import duckdb

    # Searching `duckdb_functions()` would take twenty times as long.
    try:
        connection.execute("SELECT json_normalize('1')").fetchall()
    except duckdb.CatalogException:
        connection.create_function("pipewhy_sort_keys", _sort_keys, ["VARCHAR"], "VARCHAR")
        # `json` writes numbers and escapes as `json_normalize` does, but keeps the order of keys.
        connection.execute(
            "CREATE TEMP MACRO json_normalize(j) AS json(pipewhy_sort_keys(json(j)))::VARCHAR"
        )


def _sort_keys(text: str) -> str:
    """Numbers are parsed to bytes and objects to tuples, to keep every digit and repeated key."""
    as_written = str.encode
    return _to_json(
        json.loads(text, parse_int=as_written, parse_float=as_written, object_pairs_hook=tuple)
    )


def _to_json(value: Any) -> str:
    if isinstance(value, tuple):
        pairs = sorted(value, key=itemgetter(0))
        return "{" + ",".join(f"{json.dumps(key)}:{_to_json(item)}" for key, item in pairs) + "}"
    if isinstance(value, list):
        return "[" + ",".join(map(_to_json, value)) + "]"
    return value.decode() if isinstance(value, bytes) else json.dumps(value)
