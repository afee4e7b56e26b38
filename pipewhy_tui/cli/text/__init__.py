"""Each answer as lines for a person."""
