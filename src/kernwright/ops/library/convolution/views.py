"""Arrays in the shapes that the kernels take: views where the strides allow, and else copies."""

import contextlib
from collections.abc import Iterator

from kernwright import language as kw
from kernwright.dtypes import HostArray
from kernwright.runtime.array import host_empty
from kernwright.runtime.kernel import kernel


@kernel
def _copy(x: kw.Tensor, out: kw.Tensor) -> None:
    for index in kw.grid(x.shape, 64):
        out[index] = x[index]


def contiguous(x: HostArray) -> HostArray:
    result = host_empty(x.shape, x.dtype)
    _copy(x, result)
    return result


def reshaped(x: HostArray, shape: tuple[int, ...]) -> HostArray:
    try:
        return x.reshape(shape, copy=False)
    except ValueError:
        return contiguous(x).reshape(shape)


@contextlib.contextmanager
def write_through(out: HostArray, shape: tuple[int, ...]) -> Iterator[HostArray]:
    """An array of this shape whose elements end up in `out`."""
    try:
        view = out.reshape(shape, copy=False)
    except ValueError:
        view = None
    if view is not None:
        yield view
        return
    aside = host_empty(shape, out.dtype)
    yield aside
    _copy(aside.reshape(out.shape), out)
