"""Cutting a call into slabs of its output, so that a reference never needs much memory."""

import hashlib
import itertools
import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import TypeAlias

import numpy as np

from kernwright.dtypes import HostArray
from kernwright.ops.call import Call

Index: TypeAlias = tuple[slice, ...]

SLAB_ELEMENTS = 1 << 20


def slab_indices(shape: Sequence[int]) -> Iterator[Index]:
    """Runs of at most `SLAB_ELEMENTS` that cover the shape in row-major order."""
    cuts = []
    for axis, size in enumerate(shape):
        step = max(1, SLAB_ELEMENTS // max(1, math.prod(shape[axis + 1 :])))
        cuts.append([slice(start, start + step) for start in range(0, size, step)])
    return itertools.product(*cuts)


def slabs_of(call: Call) -> Iterator[tuple[Index, Call]]:
    """Calls on views, that together do the work of this call with one output."""
    (output,) = call.outputs
    if call.op.slab is None or output.size <= SLAB_ELEMENTS:
        yield (slice(0, None),) * output.ndim, call
        return
    for index in slab_indices(output.shape):
        inputs = call.op.slab(*call.inputs, index=index, **call.attributes)
        yield index, replace(call, inputs=tuple(inputs), outputs=(output[index],))


def digest(*arrays: HostArray | None) -> bytes:
    """The same for arrays with the same bits."""
    state = hashlib.sha256()
    for array in arrays:
        if array is not None:
            for index in slab_indices(array.shape):
                state.update(np.ascontiguousarray(array[index]).view(np.uint8).data)
    return state.digest()
