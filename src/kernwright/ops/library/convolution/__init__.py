"""Convolution."""

OPS: dict[str, str] = {}
