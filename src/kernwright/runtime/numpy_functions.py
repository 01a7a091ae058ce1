"""The functions of NumPy that need no values, for resident arrays."""

from collections.abc import Callable, Sequence
from types import SimpleNamespace
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple

from kernwright import dtypes
from kernwright.runtime import strides
from kernwright.runtime.resident import ResidentArray, allocate, on_copies

_SOME_ADDRESS = 1 << 12


def call(function: Any, args: Sequence[Any], keywords: dict[str, Any]) -> Any:
    if function in _OURS:
        return _OURS[function](*args, **keywords)
    if function in _BY_METHODS:
        return function.__wrapped__(*args, **keywords)
    return on_copies(function, args, keywords)


def _broadcast_to(array: ResidentArray, shape: Any, subok: bool = False) -> ResidentArray:
    wanted = strides.as_sizes(shape)
    steps = strides.broadcast(array.shape, array.strides, wanted)
    return array.strided(wanted, steps, writeable=False)


def _reshape(a: ResidentArray, shape: Any, *, copy: bool | None = None) -> ResidentArray:
    return a.reshape(shape, copy=copy)


def _expand_dims(a: ResidentArray, axis: Any) -> Any:
    rank = a.ndim + len(strides.as_sizes(axis))
    new = normalize_axis_tuple(axis, rank)
    return a[tuple(None if at in new else slice(None) for at in range(rank))]


def _at_least(rank: int) -> Callable[[ResidentArray], Any]:
    return lambda a: a[(None,) * (rank - a.ndim) + (...,)]


def _empty_like(
    prototype: ResidentArray, dtype: Any = None, order: str = "K", shape: Any = None
) -> ResidentArray:
    element = prototype.dtype if dtype is None else dtypes.as_dtype(dtype)
    sizes = prototype.shape if shape is None else strides.as_sizes(shape)
    steps = None
    if order == "F":
        steps = strides.row_major(sizes[::-1], element.itemsize)[::-1]
    elif order == "K" and len(sizes) == prototype.ndim and not prototype.flags.c_contiguous:
        steps = strides.packed(sizes, prototype.strides, element.itemsize)
    return allocate(prototype.owner, sizes, element, steps)


def _full_like(a: ResidentArray, fill_value: Any, *args: Any, **keywords: Any) -> ResidentArray:
    result = _empty_like(a, *args, **keywords)
    result[...] = fill_value
    return result


def _copyto(dst: Any, src: Any, casting: str | None = None) -> None:
    dst[...] = src


def _sharing(function: Callable[..., Any]) -> Callable[..., bool]:
    def shares(a: Any, b: Any, *args: Any, **keywords: Any) -> bool:
        if not type(a) is type(b) is ResidentArray or a.allocation is not b.allocation:
            return False
        return bool(function(_shadow(a), _shadow(b), *args, **keywords))

    return shares


def _shadow(x: ResidentArray) -> Any:
    """The view at a made-up address. Its elements must never be touched, so nothing keeps it."""
    described = {"shape": x.shape, "strides": x.strides, "typestr": f"V{x.itemsize}", "version": 3}
    address = (_SOME_ADDRESS + x.offset, True)
    return np.asarray(SimpleNamespace(__array_interface__=described | {"data": address}))


_OURS: dict[Any, Callable[..., Any]] = {
    np.atleast_1d: _at_least(1),
    np.atleast_2d: _at_least(2),
    np.broadcast_to: _broadcast_to,
    np.copyto: _copyto,
    np.empty_like: _empty_like,
    np.expand_dims: _expand_dims,
    np.full_like: _full_like,
    np.matrix_transpose: lambda x: x.mT,
    np.may_share_memory: _sharing(np.may_share_memory),
    np.ones_like: lambda a, *args, **keywords: _full_like(a, 1, *args, **keywords),
    np.ravel: lambda a: a.ravel(),
    np.reshape: _reshape,
    np.shares_memory: _sharing(np.shares_memory),
    np.size: lambda a, axis=None: a.size if axis is None else a.shape[axis],
    np.zeros_like: lambda a, *args, **keywords: _full_like(a, 0, *args, **keywords),
}
_BY_METHODS = {np.flip, np.moveaxis, np.ndim, np.shape, np.squeeze, np.swapaxes, np.transpose}
"""NumPy writes these with nothing but an array's own methods."""
