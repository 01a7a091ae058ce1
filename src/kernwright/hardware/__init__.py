"""Facts about processors."""
