"""A made-up coffee shop's pipeline, run for two weeks and captured like any other."""

from pipewhy_tui.demo.story import NOW, OPENS_AT, run

__all__ = ["NOW", "OPENS_AT", "run"]
