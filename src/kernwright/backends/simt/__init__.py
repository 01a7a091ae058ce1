"""Tile IR to thread-level IR, and the host's side of launching it. GPU back ends print it."""
