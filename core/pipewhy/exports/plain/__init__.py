"""Plain exports: edges, artifacts and observations as tables that any tool can write."""
