"""What one thread of a device has to work with. Ops choose their default configs by it."""

from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class Resources:
    lanes: int
    """The float32 values in a vector."""
    registers: int
    """Vector registers."""
    l2: int
    """Bytes of second-level cache."""
