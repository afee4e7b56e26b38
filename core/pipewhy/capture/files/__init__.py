"""Tables in local files, which are read in batches and measured by polars."""
