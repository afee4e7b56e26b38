"""Tables that are measured inside the engine that holds them, so that only sums travel.

`measurement` runs the queries of `table_sql`, and `dialects` says how each engine spells values.
"""
