"""What consumers are promised, in `fixtures/lineage_schema_v1.json`, against the code."""

import dataclasses
import json
import re
from pathlib import Path

import jsonschema
import pytest

from pipewhy import lineage
from pipewhy.investigation import Investigation

SCHEMA = json.loads((Path(__file__).parent / "fixtures" / "lineage_schema_v1.json").read_text())


def type_text(annotation):
    text = annotation.__name__ if isinstance(annotation, type) else str(annotation)
    return re.sub(r"\b(?:[a-z_]+\.)+", "", text)


def fields_of(name):
    return {
        field.name: type_text(field.type) for field in dataclasses.fields(getattr(lineage, name))
    }


def frames_of(workspace):
    investigation = Investigation.open(workspace)
    comparison = investigation.compare()
    frames = {
        "Divergence.rows": comparison.divergence.rows,
        "Divergence.checks": comparison.divergence.checks,
        "Ranking.rows": comparison.ranking.rows,
        "Impact.exposed": investigation.impact(["raw.payments"], comparison).exposed,
        "IncidentRegistry.export_arrays": lineage.IncidentRegistry().export_arrays(),
    }
    return {
        name: {column: str(frame[column].dtype) for column in getattr(frame, "columns", frame)}
        for name, frame in frames.items()
    }


def test_the_version_and_the_words():
    assert SCHEMA["schema_version"] == lineage.ANALYSIS_SCHEMA_VERSION == 1
    words = {**lineage.STATUS_FAMILIES, "uncertainty": lineage.UNCERTAINTY}
    assert {name: tuple(SCHEMA["$defs"][name]["enum"]) for name in words} == words
    assert SCHEMA["status_families"] == list(lineage.STATUS_FAMILIES)


def test_results_hold_the_published_fields(demo_workspace):
    assert {name: fields_of(name) for name in SCHEMA["results"]} == SCHEMA["results"]
    assert frames_of(demo_workspace) == SCHEMA["frames"]


def test_what_must_not_be_dropped_exists():
    held = SCHEMA["results"] | SCHEMA["frames"]
    for name, fields in SCHEMA["uncertainty_fields"].items():
        assert set(fields) <= set(held[name])


COMMANDS = {
    "info": ["info"],
    "path": ["path"],
    "reach": ["reach", "raw.payments"],
    "diff": ["diff", "--before", "day-11"],
    "rank": ["rank", "--before", "day-11"],
    "impact": ["impact", "raw.shipments"],
    "check": ["check"],
    "rows": ["rows", "marts.customer_value"],
    "incidents register": ["incidents", "register"],
    "incidents list": ["incidents", "list"],
    "incidents show": ["incidents", "show", "2"],
    "why": ["why"],
    "explain": ["explain"],
    "explain --dry-run": ["explain", "--dry-run"],
    "report": ["report"],
    "history": ["history", "raw.shipments"],
    "history --column": ["history", "raw.payments", "--column", "method"],
    "why --max-age": ["why", "--max-age", "1d"],
    "why --max-age, without a capture": ["why", "--max-age", "1d", "--from", "demo/manifest.json"],
    "accept": ["accept", "raw.payments"],
    "mute": ["mute", "raw.payments", "--column", "method", "--metric", "nulls", "--for", "3d"],
    "muted": ["muted"],
    "unmute": ["unmute", "m1"],
    "alert": ["alert", "--dry-run"],
    "copy": ["copy", "demo/.pipewhy", "backup"],
    "review": ["review", "demo/tables", "demo/tables", "--select", "raw.payments"],
    "verify": ["verify"],
    "prune": ["prune", "--keep", "1"],
    "capture": ["capture", "demo/tables"],
    "capture --dry-run": ["capture", "demo/tables", "--dry-run"],
    "doctor": ["doctor", "demo/tables"],
    "reach --column": ["reach", "raw.payments", "--column", "amount_cents"],
    "impact --column": ["impact", "raw.payments", "--column", "method"],
    "import": ["import", "demo/manifest.json"],
    "error": ["path", "nowhere"],
}


@pytest.mark.parametrize("name", SCHEMA["commands"])
def test_real_output_is_valid_and_has_no_unpublished_key(cli, own_demo, name):
    if name in ("muted", "unmute"):
        cli.json(*COMMANDS["mute"], "--workspace", own_demo)
    code = 2 if name == "error" else int("--max-age" in name)
    answer = cli.json(*COMMANDS[name], "--workspace", own_demo, code=code)
    published = SCHEMA["commands"][name]
    jsonschema.Draft202012Validator.check_schema(published)
    jsonschema.Draft202012Validator(published | {"$defs": SCHEMA["$defs"]}).validate(answer)
    assert set(answer) == set(published["required"])


def test_the_shared_definitions_are_a_valid_schema():
    jsonschema.Draft202012Validator.check_schema({"$defs": SCHEMA["$defs"]})
