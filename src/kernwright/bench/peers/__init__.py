"""The libraries that an op is timed against."""
