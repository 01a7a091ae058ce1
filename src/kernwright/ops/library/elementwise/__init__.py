"""Ops that compute each element from the same element of their inputs, with broadcasting."""

OPS: dict[str, str] = {
    "com.microsoft.Gelu": "gelu.GELU",
}
