"""Arrays of marks that are laid out like tensors' memory, so that aliases share their marks."""

import math
from collections.abc import Sequence

import numpy as np
from numpy.lib.array_utils import byte_bounds

from kernwright.dtypes import HostArray


def overlapping_groups(arrays: dict[str, HostArray]) -> list[dict[str, HostArray]]:
    """The non-empty arrays, grouped so that no two groups span the same byte."""
    bounds = {name: byte_bounds(array) for name, array in arrays.items() if array.size}
    groups: list[dict[str, HostArray]] = []
    end = 0
    for name in sorted(bounds, key=bounds.__getitem__):
        low, high = bounds[name]
        if low >= end:
            groups.append({})
        groups[-1][name] = arrays[name]
        end = max(end, high)
    return groups


def make_shadows(group: dict[str, HostArray]) -> dict[str, HostArray]:
    """For each array, int32 zeros of its shape with a last axis over the cells of an element."""
    arrays = list(group.values())
    low = min(byte_bounds(array)[0] for array in arrays)
    high = max(byte_bounds(array)[1] for array in arrays)
    cell = _cell_bytes(arrays, low)
    # The system hands out zeroed pages on first touch, so untouched memory costs nothing.
    marks = np.zeros((high - low) // cell + 1, np.int32)
    return {
        name: np.ndarray(
            shape=(*array.shape, max(1, array.itemsize // cell)),
            dtype=marks.dtype,
            buffer=marks,
            offset=(array.ctypes.data - low) // cell * marks.itemsize,
            strides=[stride // cell * marks.itemsize for stride in (*array.strides, cell)],
        )
        for name, array in group.items()
    }


def _cell_bytes(arrays: Sequence[HostArray], low: int) -> int:
    """The widest span of memory for which one mark tells all the elements apart."""
    spacing = math.gcd(
        *(array.ctypes.data - low for array in arrays),
        *(s for array in arrays for s, n in zip(array.strides, array.shape, strict=True) if n > 1),
    )
    sizes = [array.itemsize for array in arrays]
    return spacing if spacing >= max(sizes) else math.gcd(spacing, *sizes)
