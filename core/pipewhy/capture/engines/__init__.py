"""Tables that are measured inside the engine that holds them, so that only sums travel.

`queries` says what is computed, once for all engines, and `dialects` how each spells its values.
"""
