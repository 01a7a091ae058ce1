"""Reductions, running sums and `dot`, on bare arrays and their axes."""

import operator
from typing import Any

import numpy as np

from kernwright import dtypes
from kernwright.backends.interpreter.axes import UNIT, Axes, describe, identify, lengths, mismatch
from kernwright.backends.interpreter.conversion import accumulator, convert, promote
from kernwright.dtypes import HostArray
from kernwright.errors import KernelError


def reduce(
    name: str, data: HostArray, axes: Axes, axis: Any, keepdims: bool
) -> tuple[HostArray, Axes]:
    """`name` is sum, max, min or argmax."""
    reduced = _positions(axis, data.ndim)
    if name != "sum" and any(data.shape[position] == 0 for position in reduced):
        raise KernelError(
            f"cannot take the {name} of an empty axis", "Guard it with an `if` on the length."
        )
    data = convert(data, promote(data))
    if name == "sum":
        result = np.sum(data, reduced, _exact_type(data)).astype(accumulator(data.dtype))
    elif name == "argmax":
        result = np.argmax(data, _only(reduced, name)).astype(np.int32)
    else:
        result = np.max(data, reduced) if name == "max" else np.min(data, reduced)
    kept = tuple(
        UNIT if position in reduced else axis
        for position, axis in enumerate(axes)
        if keepdims or position not in reduced
    )
    return np.asarray(result).reshape(lengths(kept)), kept


def cumsum(data: HostArray, axis: Any) -> HostArray:
    position = _only(_positions(axis, data.ndim), "cumsum")
    data = convert(data, promote(data))
    return np.cumsum(data, position, _exact_type(data)).astype(accumulator(data.dtype))


def dot(a: HostArray, a_axes: Axes, b: HostArray, b_axes: Axes) -> tuple[HostArray, Axes]:
    if a.ndim != 2 or b.ndim != 2:
        raise KernelError(
            f"kw.dot needs two 2-D tiles, not {describe(a_axes)} and {describe(b_axes)}",
            "Add an axis with v[None, :] or v[:, None], or use kw.sum(a * b).",
        )
    if identify(a_axes[1], b_axes[0]) is None:
        problem = f"the inner axes of {describe(a_axes)} and {describe(b_axes)} differ"
        raise mismatch(problem, a_axes[1], b_axes[0])
    dtype = accumulator(promote(a, b))
    return convert(a, dtype) @ convert(b, dtype), (a_axes[0], b_axes[1])


def _exact_type(data: HostArray) -> Any:
    # A sum may be taken in any order. Rounding only once favours none of them.
    return np.float64 if data.dtype == dtypes.float32 else np.int64


def _positions(axis: Any, rank: int) -> tuple[int, ...]:
    if axis is None:
        return tuple(range(rank))
    given = [operator.index(entry) for entry in (axis if isinstance(axis, tuple) else (axis,))]
    positions = {entry % rank for entry in given if -rank <= entry < rank}
    if len(positions) != len(given):
        raise KernelError(
            f"axis={axis} does not fit a tile of rank {rank}",
            "Name each axis once, counting from 0, or back from -1.",
        )
    return tuple(positions)


def _only(positions: tuple[int, ...], name: str) -> int:
    if len(positions) != 1:
        raise KernelError(f"{name} works along one axis", "Say which, with axis=.")
    return positions[0]
