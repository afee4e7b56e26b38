"""Delta and Iceberg tables, which keep their own history and can be read as they once were."""
