"""Reductions, running sums and softmax, along any axes."""

OPS: dict[str, str] = {}
