"""Spaces, timing, search and the store. It is handed launch and check as arguments."""
