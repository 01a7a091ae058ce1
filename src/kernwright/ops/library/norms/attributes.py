"""Checks of what the norms' inputs and attributes have in common."""

from typing import Any

import numpy as np

from kernwright.dtypes import HostArray
from kernwright.errors import ArgumentError
from kernwright.ops.definition import Cost, TensorSpec
from kernwright.ops.library.reductions.attributes import is_integer
from kernwright.ops.library.reductions.layout import Shape

EPSILON = 1e-5
_LARGEST = float(np.finfo(np.float32).max)


def check_precision(op: str, epsilon: Any, stash_type: Any = 1) -> None:
    number = is_integer(epsilon) or isinstance(epsilon, float | np.floating)
    if not number or not 0 <= epsilon <= _LARGEST:
        raise ArgumentError(f"{op}: epsilon must be a finite number from 0 up, not {epsilon!r}")
    if not is_integer(stash_type) or stash_type != 1:
        raise ArgumentError(
            f"{op}: stash_type {stash_type!r} is not supported; statistics are float32, which is 1"
        )


def check_broadcast(op: str, x: HostArray, **arrays: HostArray | None) -> None:
    for name, array in arrays.items():
        if array is None:
            continue
        pairs = zip(array.shape[::-1], x.shape[::-1], strict=False)
        if array.ndim > x.ndim or any(size not in (1, whole) for size, whole in pairs):
            raise ArgumentError(
                f"{op}: {name} has shape {list(array.shape)}, "
                f"which does not broadcast to the input's {list(x.shape)}"
            )


def trailing_axes(x: HostArray, axis: int = -1, **_: Any) -> Shape:
    return tuple(range(axis % x.ndim, x.ndim))


def moved_once(inputs: tuple[HostArray | None, ...], outputs: list[TensorSpec]) -> Cost:
    read = sum(array.size * array.itemsize for array in inputs if array is not None)
    written = sum(int(np.prod(shape)) * dtype.itemsize for shape, dtype in outputs)
    return Cost(flops=None, bytes=read + written)
