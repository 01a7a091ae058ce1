"""What one thread of a device has to work with. Ops choose their default configs by it."""

from dataclasses import dataclass

SHORT_AXIS = 16384
"""On the CPU, a `:` axis up to this length may be buffered; a longer one is streamed."""


@dataclass(frozen=True, slots=True)
class Resources:
    lanes: int
    """The float32 values in a vector."""
    registers: int
    """Vector registers."""
    l2: int
    """Bytes of second-level cache."""
    byte_group: int = 1
    """The 8-bit terms that a `dot` packs into each lane."""
