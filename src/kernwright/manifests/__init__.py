"""Manifests: an op and its cases, the inputs that they describe and their metrics."""
