"""Ops that move elements without computing on them."""

OPS: dict[str, str] = {}
