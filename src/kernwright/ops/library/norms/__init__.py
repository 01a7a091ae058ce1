"""Layer, RMS and group normalisation."""

OPS: dict[str, str] = {}
