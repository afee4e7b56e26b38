"""A dbt manifest of 10,000 models, each with the fields that dbt 1.10 writes and with one test."""

import json
from pathlib import Path
from random import Random

from benchmarks.speed.measure import Race, made, prepared

MODELS = 10_000

_UNSET_CONFIG = (
    "alias database group incremental_strategy batch_size begin full_refresh unique_key "
    "event_time concurrent_batches freshness"
)
_EMPTY_CONFIG = "meta persist_docs quoting column_types grants"
_DOCS, _CONTRACT = {"show": True, "node_color": None}, {"enforced": False, "alias_types": True}
_COLUMNS = ("id", "account_id", "created_on", "amount", "status")


def _node(kind, name, parents, raw, compiled):
    path = f"models/marts/{name}.sql"
    config = dict.fromkeys(_UNSET_CONFIG.split()) | {key: {} for key in _EMPTY_CONFIG.split()}
    config |= {key: [] for key in ("tags", "post-hook", "pre-hook", "packages")}
    config |= {"enabled": True, "schema": "marts", "docs": _DOCS, "contract": _CONTRACT}
    config |= {"materialized": "table" if kind == "model" else kind, "on_schema_change": "ignore"}
    return {
        **{"database": "shop", "schema": "marts", "name": name, "alias": name, "config": config},
        **{"resource_type": kind, "package_name": "shop", "unique_id": f"{kind}.shop.{name}"},
        **{"path": path, "original_file_path": path, "fqn": ["shop", "marts", name]},
        **{"build_path": f"target/run/{path}", "compiled_path": f"target/compiled/{path}"},
        **{key: [] for key in ("tags", "doc_blocks", "sources", "metrics", "extra_ctes")},
        **{"description": "", "columns": {}, "meta": {}, "group": None, "docs": _DOCS},
        **{"raw_code": raw, "compiled_code": compiled, "compiled": True, "language": "sql"},
        "checksum": {"name": "sha256", "checksum": name.ljust(64, "0")},
        "unrendered_config": {"schema": "marts", "materialized": "table"},
        "created_at": 1750000000.25,
        "relation_name": f'"shop"."marts"."{name}"' if kind == "model" else None,
        "refs": [{"name": each, "package": None, "version": None} for each in parents],
        "depends_on": {"macros": [], "nodes": [f"model.shop.{each}" for each in parents]},
        "contract": _CONTRACT | {"checksum": None},
    }


def _sql(tables):
    columns = ",\n    ".join(f"t0.{name}" for name in _COLUMNS)
    joins = "".join(f"\njoin {each} as t{n} using (id)" for n, each in enumerate(tables[1:], 1))
    return f"select\n    {columns}\nfrom {tables[0]} as t0{joins}\nwhere t0.status <> 'void'"


def manifest(count):
    random, nodes = Random(1), []
    for number in range(count):
        name = f"model_{number}"
        parents = [f"model_{n}" for n in random.sample(range(number), min(number, 3))]
        raw = _sql([f"{{{{ ref('{each}') }}}}" for each in parents] or ["raw"])
        compiled = _sql([f'"shop"."marts"."{each}"' for each in parents] or ["raw"])
        model = _node("model", name, parents, raw, compiled)
        model["columns"] = {
            each: {"name": each, "description": f"The {each}.", "meta": {}, "tags": []}
            | {"data_type": None, "constraints": [], "quote": None, "config": {"meta": {}}}
            for each in _COLUMNS
        }
        query = f'select id from "shop"."marts"."{name}" group by id having count(*) > 1'
        test = _node("test", f"unique_{name}_id", [name], "{{ test_unique() }}", query)
        test |= {"column_name": "id", "attached_node": model["unique_id"]}
        test["test_metadata"] = {"name": "unique", "kwargs": {"column_name": "id"}}
        nodes += [model, test]
    parents = {node["unique_id"]: node["depends_on"]["nodes"] for node in nodes}
    children = {name: [] for name in parents}
    for name, above in parents.items():
        for each in above:
            children[each].append(name)
    schema = "https://schemas.getdbt.com/dbt/manifest/v12.json"
    return {
        "metadata": {
            "dbt_schema_version": schema,
            "project_name": "shop",
            "adapter_type": "duckdb",
        },
        "nodes": {node["unique_id"]: node for node in nodes},
        **{"sources": {}, "macros": {}, "parent_map": parents, "child_map": children},
    }


def write_manifest(path, count):
    Path(path).write_text(json.dumps(manifest(int(count))))


def opened(path):
    from pipewhy.investigation import Investigation

    def work():
        return Investigation.from_exports([path]).lineage().graph

    return work, lambda graph: [len(graph.artifacts), graph.edge_count]


def loaded(path):
    def work():
        with path.open() as file:
            return json.load(file)

    def counts(found):
        models = [node for node in found["nodes"].values() if node["resource_type"] == "model"]
        return [len(models), sum(len(node["depends_on"]["nodes"]) for node in models)]

    return work, counts


def dbt_manifest(data, scale):
    path = made(data / "large-manifest.json", write_manifest, int(MODELS * scale))
    contenders = {"pipewhy": prepared(opened, path), "`json.load`": prepared(loaded, path)}
    yield Race("Opening a manifest of 10,000 models", contenders, (1,))


RACES = (dbt_manifest,)
