"""Matches dbt manifests with their result files, and returns one declaration for each build."""

import re
from collections import defaultdict
from collections.abc import Sequence
from itertools import pairwise
from pathlib import Path
from typing import Any

from pipewhy.exports.dbt import results
from pipewhy.exports.dbt.manifest import Manifest
from pipewhy.exports.dbt.nodes import field
from pipewhy.exports.dbt.rules import rules
from pipewhy.exports.dbt.selectable import resources
from pipewhy.exports.dbt.templating import templating
from pipewhy.exports.files import Document, ExportError
from pipewhy.exports.times import BEFORE_ALL
from pipewhy.graph.declaration import Declaration, fact_frames

#: The files that dbt writes beside its manifest.
COMPANIONS = ("run_results.json", "catalog.json", "sources.json")

_READERS = {
    "run-results": results.run_results,
    "catalog": results.catalog,
    "sources": results.freshness,
}


def artifact_kind(value: Any) -> str | None:
    """`manifest`, `run-results`, `catalog` or `sources`; None for any other JSON."""
    schema = str(field(field(value, "metadata"), "dbt_schema_version"))
    if match := re.search(r"\b(manifest|run-results|catalog|sources)/v\d+", schema):
        return match[1]
    is_trimmed_manifest = isinstance(field(value, "nodes"), dict) and any(
        field(node, "resource_type") for node in value["nodes"].values()
    )
    return "manifest" if is_trimmed_manifest else None


def declarations(
    documents: Sequence[Document], warnings: list[str], first_given: Path | None
) -> list[Declaration]:
    """The builds, oldest first, so that a project's newest build replaces the others."""
    manifests = [Manifest(each) for each in documents if artifact_kind(each.value) == "manifest"]
    companions: defaultdict[Manifest, list[Document]] = defaultdict(list)
    for document in documents:
        if artifact_kind(document.value) != "manifest":
            owner = _owner(document, manifests)
            if reason := results.why_unrelated(document, owner):
                warnings.append(f"Left out {document.path}: {reason}.")
            else:
                companions[owner].append(document)
    manifests.sort(key=lambda each: (each.generated_at or BEFORE_ALL, each.path.resolve()))
    unordered = [
        f"No generated_at orders {first.path} and {second.path}, so only the second was used. "
        "To compare them, run `dbt parse` on the newer code."
        for first, second in pairwise(manifests)
        if first.project == second.project and first.generated_at in (None, second.generated_at)
    ]
    warnings += unordered or _argument_order_warning(manifests, first_given)
    return [_declaration(manifest, companions[manifest]) for manifest in manifests]


def _argument_order_warning(manifests: Sequence[Manifest], first_given: Path | None) -> list[str]:
    """Warn if the manifest named first, usually the main branch's, was built last."""
    are_first = [first_given in (each.path, *each.path.parents) for each in manifests]
    if are_first != [False, True] or manifests[0].project != manifests[1].project:
        return []
    return [
        f"{manifests[1].path} was built after {manifests[0].path}, and so is taken for the newer. "
        "If it is not, run `dbt parse` on the newer code."
    ]


def _owner(document: Document, manifests: Sequence[Manifest]) -> Manifest:
    folder = document.path.resolve().parent
    for fitting in (
        [manifest for manifest in manifests if manifest.path.resolve().parent == folder],
        [manifest for manifest in manifests if results.same_invocation(document, manifest)],
        manifests,
    ):
        if len(fitting) == 1:
            return fitting[0]
    if manifests:
        cause = "it could belong to more than one manifest, so put it beside its own"
        raise ExportError("ambiguous_results", document.path, cause)
    cause = "dbt's results hold no lineage, so give their manifest.json with them"
    raise ExportError("missing_manifest", document.path, cause)


def _declaration(manifest: Manifest, companions: Sequence[Document]) -> Declaration:
    facts: defaultdict[str, list[tuple[Any, ...]]] = defaultdict(list)
    for document in companions:
        for kind, row in _READERS[str(artifact_kind(document.value))](document, manifest):
            facts[kind].append(row)
    compiled = {row[0]: row for row in (*facts.pop("compiled", ()), *manifest.compiled())}
    edges, context = manifest.edges()
    return Declaration.of(
        f"dbt:{manifest.project}",
        context,
        manifest.artifact_rows(),
        edges,
        fact_frames(
            build=[manifest.build()],
            code=manifest.code(),
            compiled=compiled.values(),
            freshness_limits=manifest.freshness_limits(),
            increments=manifest.increments(),
            kept_by=manifest.kept_by(),
            keys=manifest.keys(),
            resources=resources(manifest),
            rules=rules(manifest),
            selection=results.not_selected(companions, manifest),
            settings=manifest.settings(),
            tags=manifest.tags(),
            time_columns=manifest.time_columns(),
            **templating(manifest, companions),
            **facts,
        ),
    )
