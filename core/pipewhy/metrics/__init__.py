"""Small statistics of a table by calendar day, each defined once for polars and for SQL."""

from pipewhy.metrics.frames import MetricHistory, Metrics

__all__ = ["MetricHistory", "Metrics"]
