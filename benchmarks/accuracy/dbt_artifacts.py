"""The `manifest.json` and `run_results.json` that `dbt build` would leave after a run."""

import json
import re
import uuid
from datetime import timedelta
from pathlib import Path
from typing import Any

from benchmarks.accuracy.pipeline import TABLE_NAME, Pipeline, Run, Table
from benchmarks.accuracy.warehouse import State


def unique_id(pipeline: Pipeline, table: str) -> str:
    schema, name = table.split(".")
    return f"source.{pipeline.name}.{table}" if schema == "raw" else f"model.{pipeline.name}.{name}"


def write(pipeline: Pipeline, run: Run, state: State, folder: Path) -> None:
    nodes, sources, results = {}, {}, []
    for table in pipeline.tables:
        version, node_id = state[table.name], unique_id(pipeline, table.name)
        if table.is_source:
            sources[node_id] = _relation(pipeline, table, "source") | {"source_name": "raw"}
            continue
        nodes[node_id] = _model(pipeline, table, version.sql)
        if version.status:
            results.append(_result(node_id, version.status, run))
        if version.status in ("success", "error"):
            compiled = TABLE_NAME.sub(lambda name: _quoted(name[0]), version.sql)
            nodes[node_id]["compiled_code"] = results[-1]["compiled_code"] = compiled
        if table.unique:
            test = _unique_test(pipeline, table)
            nodes[test["unique_id"]] = test
            if version.status == "success":
                status = "warn" if version.repeated_keys else "pass"
                results.append(_result(test["unique_id"], status, run, version.repeated_keys))
            elif version.status:
                results.append(_result(test["unique_id"], "skipped", run))
    folder.mkdir(parents=True)
    for file, schema, content in (
        ("manifest", "manifest/v12", {"nodes": nodes, "sources": sources}),
        ("run_results", "run-results/v6", {"results": results, "args": {"which": "build"}}),
    ):
        metadata = {
            "dbt_schema_version": f"https://schemas.getdbt.com/dbt/{schema}.json",
            "dbt_version": "1.10.23",
            "generated_at": f"{run.at + timedelta(minutes=6):%FT%TZ}",
            "invocation_id": str(uuid.uuid5(uuid.NAMESPACE_OID, folder.name)),
            "project_name": pipeline.name,
            "adapter_type": "duckdb",
        }
        (folder / f"{file}.json").write_text(json.dumps({"metadata": metadata} | content))


def _quoted(table: str) -> str:
    return '"warehouse"."{}"."{}"'.format(*table.split("."))


def _relation(pipeline: Pipeline, table: Table, resource_type: str) -> dict[str, Any]:
    schema, name = table.name.split(".")
    return {
        "unique_id": unique_id(pipeline, table.name),
        "resource_type": resource_type,
        "package_name": pipeline.name,
        "name": name,
        "database": "warehouse",
        "schema": schema,
        "relation_name": _quoted(table.name),
    }


def _model(pipeline: Pipeline, table: Table, sql: str) -> dict[str, Any]:
    def reference(match: re.Match[str]) -> str:
        schema, name = match[0].split(".")
        if match[0] == table.name:
            return "{{ this }}"
        return (
            f"{{{{ source('raw', '{name}') }}}}" if schema == "raw" else f"{{{{ ref('{name}') }}}}"
        )

    # Only the first run lacks an increment, and the model's file is the same at that run.
    raw = sql
    if table.increment and sql == table.sql:
        raw = f"select * from (\n{sql}\n)\nwhere {table.increment}"
    parents = sorted(set(TABLE_NAME.findall(sql)) - {table.name})
    return _relation(pipeline, table, "model") | {
        "original_file_path": f"models/{table.name.replace('.', '/')}.sql",
        "config": {
            "materialized": "incremental" if table.increment else "table",
            "incremental_strategy": table.increment
            and ("delete+insert" if table.merge_on else "append"),
            "unique_key": table.merge_on,
        },
        "depends_on": {"nodes": [unique_id(pipeline, parent) for parent in parents]},
        "raw_code": TABLE_NAME.sub(reference, raw),
    }


def _unique_test(pipeline: Pipeline, table: Table) -> dict[str, Any]:
    name = f"unique_{table.name.split('.')[1]}_{table.unique}"
    return {
        "unique_id": f"test.{pipeline.name}.{name}",
        "resource_type": "test",
        "package_name": pipeline.name,
        "name": name,
        "config": {"severity": "warn"},
        "column_name": table.unique,
        "test_metadata": {"name": "unique", "kwargs": {"column_name": table.unique}},
        "attached_node": unique_id(pipeline, table.name),
        "depends_on": {"nodes": [unique_id(pipeline, table.name)]},
    }


def _result(node_id: str, status: str, run: Run, failures: int | None = None) -> dict[str, Any]:
    start, end = (f"{run.at + timedelta(minutes=minutes):%FT%TZ}" for minutes in (4, 5))
    timing = [{"name": "execute", "started_at": start, "completed_at": end}]
    return {
        "unique_id": node_id,
        "status": status,
        "failures": failures,
        "timing": [] if status == "skipped" else timing,
    }
