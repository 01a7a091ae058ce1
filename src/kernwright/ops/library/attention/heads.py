"""ONNX's two layouts of attention heads, and checks that both ops share."""

from typing import Any

import numpy as np

from kernwright import dtypes
from kernwright.dtypes import HostArray
from kernwright.errors import ArgumentError


def by_heads(x: HostArray, heads: int) -> HostArray:
    """A view as (batch, head, position, channel), of that or of (batch, position, channels)."""
    if x.ndim == 4:
        return x
    batch, positions, channels = x.shape
    return x.reshape(batch, positions, heads, channels // heads).swapaxes(1, 2)


def shape_by_heads(
    op: str, name: str, x: HostArray, attribute: str, heads: int
) -> tuple[int, int, int, int]:
    """The shape that `by_heads` gives. `heads` is 0 where the attribute is not given."""
    shape = tuple(x.shape)
    if not dtypes.is_float(x.dtype):
        raise ArgumentError(f"{op}: {name} must be float32, float16 or bfloat16, not {x.dtype}")
    if len(shape) == 4:
        if heads not in (0, shape[1]):
            raise ArgumentError(f"{op}: {attribute} is {heads}, but {name} has {shape[1]} heads")
        return shape
    if len(shape) != 3:
        raise ArgumentError(f"{op}: {name} must have 3 or 4 axes, but its shape is {shape}")
    if not heads or shape[2] % heads:
        raise ArgumentError(
            f"{op}: {name} has 3 axes, so {attribute} must be given and divide {shape[2]}"
        )
    return shape[0], heads, shape[1], shape[2] // heads


def check_integer(op: str, name: str, value: Any, low: int, high: int = 2**63 - 1) -> None:
    if not isinstance(value, int | np.integer) or not low <= value <= high:
        wanted = f"from {low} to {high}" if high < 2**63 - 1 else f"of at least {low}"
        raise ArgumentError(f"{op}: {name} must be an integer {wanted}, not {value!r}")
