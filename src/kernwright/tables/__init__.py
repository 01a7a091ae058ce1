"""The kernel table: one row per measured kernel."""
