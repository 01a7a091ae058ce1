"""Telling an image from its padding."""

from typing import Any

from kernwright import language as kw


@kw.func
def within(position: Any, size: int) -> Any:
    """`0 <= position < size` in one comparison, as a negative int32 is a large uint32."""
    return kw.bitcast(position, kw.uint32) < kw.full((), size, kw.uint32)
