"""Reads live tables into observations, and never writes to them. One module is one engine."""

from pipewhy.capture.run import Captured, Progress, capture

__all__ = ["Captured", "Progress", "capture"]
