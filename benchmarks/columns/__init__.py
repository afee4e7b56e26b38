"""How right and how complete the column edges are."""
