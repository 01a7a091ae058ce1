"""Foreseeing a call that would take too long.

NumPy multiplies float16 matrices in plain loops, for minutes, and a call cannot be interrupted.
"""

import dataclasses
import math

import numpy as np

from kernwright.bench.peers.library import Library
from kernwright.dtypes import HostArray
from kernwright.ops.call import Call
from kernwright.tuner.timing import time_batch

_FIRST_PROBE_PRODUCTS = 1 << 20
_GROWTH = 4
# A probe this long is no longer mostly noise and overhead.
_TELLING_SECONDS = 0.01


def would_exceed(library: Library, call: Call, seconds: float) -> bool:
    """Whether a sum of products would take longer than this, judging by shorter sums."""
    first, second, *rest = (*call.inputs, None)
    if call.op.summed_axes is None or first is None or second is None:
        return False
    axes = call.op.summed_axes(*call.inputs, **call.attributes)
    full_length = first.shape[axes[0]]
    length = math.ceil(_FIRST_PROBE_PRODUCTS / max(1, call.outputs[0].size))
    previous = None
    while length < full_length:
        shortened = (_head(first, axes[0], length), _head(second, axes[1], length), *rest[:-1])
        run = library.prepare(dataclasses.replace(call, inputs=shortened), False)
        taken = time_batch(run, 1)
        if taken * full_length / length > seconds:
            taken = min(taken, time_batch(run, 1))  # The first call may have set things up.
        if taken * full_length / length <= seconds:
            return False
        if previous is not None and taken > _TELLING_SECONDS:
            # The slope between two probes leaves out the cost of writing the output.
            per_term = (taken - previous) / (length - length / _GROWTH)
            if taken + per_term * (full_length - length) > seconds:
                return True
        previous, length = taken, length * _GROWTH
    return False


def _head(array: HostArray, axis: int, length: int) -> HostArray:
    return np.ascontiguousarray(np.take(array, np.arange(length), axis))
