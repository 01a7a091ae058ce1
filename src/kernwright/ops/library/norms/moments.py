"""Means and variances that stay accurate when the mean dwarfs the spread.

A mean is held in two floats: a `shift` that lies close to it, and the `offset` that remains.
Subtracting the shift from an element is then nearly exact, and nothing cancels in the variance.
"""

from typing import Any

from kernwright import dtypes
from kernwright import language as kw
from kernwright.ops.library.reductions.tiles import beside, within

_SLOTS = 4
PARTIALS = (dtypes.float32, (_SLOTS,))
"""What `record_part` keeps of each part: its count, shift, offset and variance."""


@kw.func
def row_length(v: Any) -> Any:
    length = 1
    for size in v.shape[1:]:
        length *= size
    return length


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
