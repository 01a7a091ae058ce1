"""Attention and rotary embeddings."""

OPS: dict[str, str] = {}
