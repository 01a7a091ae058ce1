"""Arrays in the shapes that the kernels take: views where the strides allow, and else copies."""

import contextlib
from collections.abc import Iterator

from kernwright.dtypes import HostArray
from kernwright.ir.options import Options
from kernwright.ops.library.movement import copying
from kernwright.runtime.array import temporary

_COPYING = 16384, Options()


def contiguous(x: HostArray) -> HostArray:
    return x if x.flags.c_contiguous else copying.copied(x, *_COPYING)


def reshaped(x: HostArray, shape: tuple[int, ...]) -> HostArray:
    return copying.merged(x, shape, *_COPYING)


@contextlib.contextmanager
def write_through(out: HostArray, shape: tuple[int, ...]) -> Iterator[HostArray]:
    """An array of this shape whose elements end up in `out`."""
    view = copying.reshaped(out, *shape)
    target = temporary(out, shape, out.dtype) if view is None else view
    yield target
    if view is None:
        copying.copy(target.reshape(out.shape), out, *_COPYING)
