"""Arrays that a kernel cannot use as they are: read-only, overlapping or misaligned ones."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from kernwright.dtypes import HostArray
from kernwright.errors import ArgumentError
from kernwright.ir import nodes as ir
from kernwright.ir.effects import Effects
from kernwright.ir.in_place import reads_before_writing

_OVERLAP_EFFORT = 10_000


def find_aliases(
    function: ir.Function, effects: Effects, named: Mapping[str, Any]
) -> tuple[tuple[str, str], ...]:
    """The inputs, each with the output that it is, whose copies a variant of the kernel spares."""
    arrays = {
        p: named[p.name]
        for p in function.parameters
        if isinstance(p, ir.Tensor) and p.name in named
    }
    return tuple(
        (source.name, target.name)
        for target, array in arrays.items()
        if target in effects.written and array.size and array.flags.aligned
        for source, other in arrays.items()
        if source in effects.read - effects.written
        and (target, source) not in effects.in_place
        and array.dtype == other.dtype
        and _same_view(array, other)
        and reads_before_writing(function, source, target)
    )


def make_safe(function: ir.Function, effects: Effects, arguments: Sequence[Any]) -> list[Any]:
    """The arguments, with a copy for each one that is misaligned or that a store would change.

    So a kernel reads its inputs as they were at launch, as NumPy's own functions do.
    """
    arrays = {
        p: x
        for p, x in zip(function.parameters, arguments, strict=True)
        if isinstance(p, ir.Tensor)
    }
    copied = {tensor for tensor, array in arrays.items() if not array.flags.aligned}
    for tensor, array in arrays.items():
        if tensor not in effects.written:
            continue
        name = f"{function.name}: {tensor.name}"
        if not array.flags.writeable:
            raise ArgumentError(f"{name} is read-only, but the kernel stores to it")
        if _repeats_elements(array):
            raise ArgumentError(
                f"{name} is stored to, but its strides make elements share memory; pass a copy"
            )
        for other in (x for x in arrays if x is not tensor and x in effects.read | effects.written):
            in_place = (tensor, other) in effects.in_place and _same_view(array, arrays[other])
            if in_place or not _overlap(array, arrays[other]):
                continue
            if other in effects.written:
                raise ArgumentError(f"{name} and {other.name} are both stored to, but share memory")
            copied.add(other)
    return [
        x.copy("K") if p in copied else x
        for p, x in zip(function.parameters, arguments, strict=True)
    ]


def copy_back(
    function: ir.Function, effects: Effects, originals: Sequence[Any], used: Sequence[Any]
) -> None:
    for parameter, original, array in zip(function.parameters, originals, used, strict=True):
        if array is not original and parameter in effects.written:
            original[...] = array


def _repeats_elements(array: HostArray) -> bool:
    reach = array.itemsize
    for stride, size in sorted(zip(map(abs, array.strides), array.shape, strict=True)):
        if size > 1 and stride < reach:
            return array.size > 0
        reach += stride * (size - 1)
    return False


def _same_view(first: HostArray, second: HostArray) -> bool:
    def layout(x: HostArray) -> tuple[object, ...]:
        return x.ctypes.data, x.itemsize, x.shape, x.strides

    return first is second or layout(first) == layout(second)


def _overlap(first: HostArray, second: HostArray) -> bool:
    return bool(np.may_share_memory(first, second, max_work=_OVERLAP_EFFORT))  # type: ignore[arg-type]
