"""Arrays that a kernel cannot use as they are: read-only, overlapping or misaligned ones."""

import itertools
from collections.abc import Hashable, Mapping, Sequence
from typing import Any

import numpy as np

from kernwright.dtypes import HostArray
from kernwright.errors import ArgumentError
from kernwright.ir import nodes as ir
from kernwright.ir.effects import Effects
from kernwright.ir.in_place import reads_before_writing
from kernwright.runtime.resident import ResidentArray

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
        and same_view(array, other)
        and reads_before_writing(function, source, target)
    )


def make_safe(function: ir.Function, effects: Effects, arguments: Sequence[Any]) -> list[Any]:
    """The arguments, with a copy for each one that is misaligned or that a store would change.

    So a kernel reads its inputs as they were at launch, as NumPy's own functions do.
    """
    copied = find_unsafe(function, effects, arguments)
    return [
        x.copy("K") if p in copied else x
        for p, x in zip(function.parameters, arguments, strict=True)
    ]


def find_unsafe(
    function: ir.Function, effects: Effects, arguments: Sequence[Any]
) -> set[ir.Tensor]:
    """Raises for outputs that no copy can mend."""
    arrays = {
        p: x
        for p, x in zip(function.parameters, arguments, strict=True)
        if isinstance(p, ir.Tensor)
    }
    written = {p.name: x for p, x in arrays.items() if p in effects.written}
    check_outputs(function.name, written)
    copied = {tensor for tensor, array in arrays.items() if not array.flags.aligned}
    for tensor, array in arrays.items():
        if tensor not in effects.written:
            continue
        for other in effects.read - effects.written:
            in_place = (tensor, other) in effects.in_place and same_view(array, arrays[other])
            if not in_place and overlap(array, arrays[other]):
                copied.add(other)
    return copied


def check_outputs(owner: str, outputs: Mapping[str, HostArray]) -> None:
    for name, array in outputs.items():
        if not array.flags.writeable:
            raise ArgumentError(f"{owner}: {name} is read-only, but the kernel stores to it")
        if _repeats_elements(array):
            raise ArgumentError(
                f"{owner}: {name} is stored to, but its strides make elements share memory; "
                "pass a copy"
            )
    for (name, array), (other, second) in itertools.combinations(outputs.items(), 2):
        if overlap(array, second):
            raise ArgumentError(f"{owner}: {name} and {other} are both stored to, but share memory")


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


def view_key(x: Any) -> Hashable:
    """Equal for arrays with the same elements in the same places, while the arrays live."""
    start = (id(x.allocation), x.offset) if type(x) is ResidentArray else x.ctypes.data
    return start, x.itemsize, x.shape, x.strides


def same_view(first: HostArray, second: HostArray) -> bool:
    return first is second or view_key(first) == view_key(second)


def overlap(first: HostArray, second: HostArray) -> bool:
    return bool(np.may_share_memory(first, second, max_work=_OVERLAP_EFFORT))  # type: ignore[arg-type]
