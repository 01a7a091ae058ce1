"""Where in its allocation a tensor lies."""

import math
from collections.abc import Callable
from dataclasses import dataclass

from kernwright.backends.memory import Allocation, Resident
from kernwright.dtypes import DType


@dataclass(frozen=True, slots=True)
class Placed:
    """The plainest `Resident`."""

    allocation: Allocation
    offset: int
    shape: tuple[int, ...]
    strides: tuple[int, ...]
    dtype: DType


def contiguous(
    shape: tuple[int, ...], dtype: DType, allocate: Callable[[int], Allocation]
) -> Placed:
    size, *strides = (math.prod(shape[axis:]) * dtype.itemsize for axis in range(len(shape) + 1))
    return Placed(allocate(size), 0, shape, tuple(strides), dtype)


def byte_span(array: Resident) -> tuple[int, int]:
    """Its first byte, and the one after its last. An empty array has none."""
    if 0 in array.shape:
        return 0, 0
    reaches = [(size - 1) * x for size, x in zip(array.shape, array.strides, strict=True)]
    low = array.offset + sum(reach for reach in reaches if reach < 0)
    return low, low + sum(map(abs, reaches)) + array.dtype.itemsize
