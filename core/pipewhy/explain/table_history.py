"""One artifact at each recent checkpoint, with how each step was judged."""

import numpy as np
import polars as pl

from pipewhy.compare.artifact_details import history
from pipewhy.errors import PipewhyError, suggestion
from pipewhy.explain.diagnosis import Diagnosis
from pipewhy.explain.explanation import telling
from pipewhy.graph.names import match_case
from pipewhy.lineage.frames import INSTANT, TEXT
from pipewhy.triage.sentences import as_date


def table_history(diagnosis: Diagnosis, artifact_id: str) -> pl.DataFrame:
    """`change` describes the step where there are metrics, and else compares fingerprints."""
    steps, judged = diagnosis.assessment(artifact_id).steps, []
    accepted = diagnosis.muted.accepted.get(artifact_id, ())
    for place in diagnosis.shown:
        step = steps.get(place)
        unusual = step is not None and step.since is not None
        reasons = [each.sentence for each in telling(step.findings)] if step and unusual else []
        rewritten = place in diagnosis.code_changes.get(artifact_id, ())
        change, at = step.change if step else None, diagnosis.times[place]
        judged.append((at, change, unusual, reasons, rewritten, place in accepted))
    schema = {
        "at": INSTANT,
        "step": TEXT,
        "unusual": pl.Boolean(),
        "reasons": pl.List(TEXT),
        "code_changed": pl.Boolean(),
        "accepted": pl.Boolean(),
    }
    rows = history(artifact_id, list(map(diagnosis.observed_at, diagnosis.shown))).hstack(
        pl.DataFrame(judged, schema, orient="row")
    )
    return rows.with_columns(
        change=pl.coalesce("step", "change"), status=pl.col("status").fill_null("not_read")
    ).drop("step")


def column_history(diagnosis: Diagnosis, artifact_id: str, column: str) -> pl.DataFrame:
    places = diagnosis.places_read(artifact_id)
    profile = diagnosis.profile(artifact_id, places[-1]) if places else None
    known = list(profile.columns) if profile else []
    (column,) = match_case([column], known)
    if column not in known:
        cause = f"{diagnosis.lineage.label(artifact_id)} has no measured column {column!r}"
        raise PipewhyError("missing_column", cause + suggestion(column, known))
    rows = []
    for series in diagnosis.series(artifact_id, column):
        *_, metric, segment = series.subject
        limit = np.maximum(series.width, series.measure.floor)
        figures = (series.values, series.expected - limit, series.expected + limit)
        steps = zip(
            *map(series.field, ("day", "place", "rows")),
            *map(series.real, figures),
            series.onset >= 0,
            strict=True,
        )
        is_dated = series.samples.view == "periods" or diagnosis.is_timed
        rows += [
            (
                metric,
                segment,
                as_date(day) if is_dated else None,
                diagnosis.path[int(place)],
                int(count),
                *map(float, values),
                bool(odd),
            )
            for day, place, count, *values, odd in steps
            if not np.isnan(values[0])
        ]
    texts = dict.fromkeys(("metric", "segment", "date", "checkpoint"), TEXT)
    numbers = dict.fromkeys(("observed", "low", "high"), pl.Float64())
    schema = {**texts, "rows": pl.Int64(), **numbers, "unusual": pl.Boolean()}
    return pl.DataFrame(rows, schema, orient="row").fill_nan(None)
