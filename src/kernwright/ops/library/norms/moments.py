"""Means and variances that stay accurate when the mean dwarfs the spread, and their true values.

A mean is held in two floats: a `shift` that lies close to it, and the `offset` that remains.
Subtracting the shift from an element is then nearly exact, and nothing cancels in the variance.
"""

from typing import Any, NamedTuple

import numpy as np

from kernwright import dtypes
from kernwright import language as kw
from kernwright.dtypes import HostArray
from kernwright.ops.library.reductions.layout import Shape
from kernwright.ops.library.reductions.sums import ROUNDING
from kernwright.ops.library.reductions.tiles import beside, within

_SLOTS = 4
PARTIALS = (dtypes.float32, (_SLOTS,))
"""What `record_part` keeps of each part: its count, shift, offset and variance."""


@kw.func
def row_length(v: Any) -> Any:
    return v.size // v.shape[0]


@kw.func
def moments(x: Any, rows: Any, k: Any) -> Any:
    """The shift, offset and variance of each row of the tile `x[*rows, k]`."""
    v = x[*rows, k]
    count = row_length(v)
    first = x[*rows, k.start, *(0,) * (v.ndim - 2)]
    shift = first + kw.sum(v - beside(first, v), axis=within(v)) / count
    centred = v - beside(shift, v)
    offset = kw.sum(centred, axis=within(v)) / count
    squares = kw.sum(centred * centred, axis=within(v)) / count
    return shift, offset, kw.maximum(squares - offset * offset, 0)


@kw.func
def record_part(partials: Any, x: Any, rows: Any, k: Any, block: int) -> None:
    for slot, value in enumerate((row_length(x[*rows, k]), *moments(x, rows, k))):
        partials[slot, *rows, k.start // block] = value


@kw.func
def merged_parts(partials: Any, index: Any, axes: Any) -> Any:
    """The moments of wholes, from those of their parts, which run along `axes` of a slot's tile."""
    counts, shifts, offsets, variances = [partials[slot, *index] for slot in range(_SLOTS)]
    shares = counts / kw.sum(counts, axis=axes, keepdims=True)
    first = kw.max(shifts, axis=axes, keepdims=True)
    shift = first + kw.sum(shares * (shifts - first), axis=axes, keepdims=True)
    means = (shifts - shift) + offsets
    offset = kw.sum(shares * means, axis=axes, keepdims=True)
    variance = kw.sum(shares * (variances + (means - offset) ** 2), axis=axes)
    return kw.sum(shift, axis=axes), kw.sum(offset, axis=axes), variance


class Standardised(NamedTuple):
    values: HostArray
    mean: HostArray
    inverse_deviation: HostArray


def standardised(x: HostArray, axes: Shape, epsilon: float, centre: bool = True) -> Standardised:
    """In float64. Without `centre` the mean is taken as zero."""
    values = x.astype(np.float64)
    count = np.prod([x.shape[axis] for axis in axes], dtype=np.float64)
    mean = np.zeros(())
    for _ in range(2 if centre else 0):  # The second turn takes out what the first one rounded.
        rest = values.sum(axis=axes, keepdims=True) / count
        values -= rest
        mean = mean + rest
    variance = np.square(values).sum(axis=axes, keepdims=True) / count
    inverse_deviation = 1 / np.sqrt(variance + np.float32(epsilon))
    values *= inverse_deviation
    return Standardised(values, mean, inverse_deviation)


def tolerance(x: HostArray, axes: Shape) -> float:
    """Of a row's statistics, relative to its deviation. The size of the mean plays no part.

    After one huge square, the roundings of all later ones in its chain may lean the same way.
    """
    count = int(np.prod([x.shape[axis] for axis in axes]))
    return ROUNDING * (16 + min(count, 4096) / 4)


def scaled(values: HostArray, scale: HostArray | None, bias: HostArray | None) -> HostArray:
    """Overwrites `values`."""
    if scale is not None:
        values *= scale.astype(np.float32, copy=False)
    if bias is not None:
        values += bias.astype(np.float32, copy=False)
    return values


def scaled_bound(
    values: HostArray, scale: HostArray | None, bias: HostArray | None, error: float
) -> HostArray:
    """For `scaled`, where each value is off by `error * (1 + |value|)`. Overwrites `values`."""
    bound = np.abs(values, out=values)
    bound += 1
    bound *= error
    rounding = None if bias is None else 2 * ROUNDING * np.abs(bias.astype(np.float32))
    return scaled(bound, None if scale is None else np.abs(scale), rounding)
