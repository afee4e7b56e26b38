"""One artifact at each recent checkpoint, with how each step was judged."""

import polars as pl

from pipewhy.compare.artifact_details import history
from pipewhy.explain.diagnosis import Diagnosis
from pipewhy.explain.explanation import telling
from pipewhy.lineage.frames import INSTANT, TEXT


def chronicle(diagnosis: Diagnosis, artifact_id: str) -> pl.DataFrame:
    """`change` describes the step where there are profiles, and else compares fingerprints."""
    steps, accepted = (
        diagnosis.assessment(artifact_id).steps,
        diagnosis.history(artifact_id).accepted,
    )
    judged = []
    for place, at in enumerate(diagnosis.times):
        step = steps.get(place)
        unusual = step is not None and step.since is not None
        reasons = [each.sentence for each in telling(step.findings)] if step and unusual else []
        rewritten = place in diagnosis.code_changes.get(artifact_id, ())
        judged.append(
            (at, step.change if step else None, unusual, reasons, rewritten, place in accepted)
        )
    schema = {
        "at": INSTANT,
        "step": TEXT,
        "unusual": pl.Boolean(),
        "reasons": pl.List(TEXT),
        "code_changed": pl.Boolean(),
        "accepted": pl.Boolean(),
    }
    rows = history(artifact_id, diagnosis.seen).hstack(pl.DataFrame(judged, schema, orient="row"))
    return rows.with_columns(
        change=pl.coalesce("step", "change"), status=pl.col("status").fill_null("not_read")
    ).drop("step")
