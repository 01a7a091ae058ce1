"""NumPy's arithmetic of views, on shapes and strides alone, for memory that is not the host's."""

import functools
import math
import operator
from collections.abc import Sequence
from typing import Any, TypeAlias

Sizes: TypeAlias = tuple[int, ...]


@functools.lru_cache(maxsize=4096)
def row_major(shape: Sizes, itemsize: int) -> Sizes:
    return tuple(itemsize * math.prod(x or 1 for x in shape[at + 1 :]) for at in range(len(shape)))


def is_row_major(shape: Sizes, strides: Sizes, itemsize: int) -> bool:
    dense = row_major(shape, itemsize)
    if strides == dense or 0 in shape:
        return True
    return all(size == 1 or a == b for size, a, b in zip(shape, strides, dense, strict=True))


def packed(shape: Sizes, strides: Sizes, itemsize: int) -> Sizes:
    """Strides in the same order, all positive and with no gaps."""
    order = sorted(range(len(shape)), key=lambda axis: -abs(strides[axis]))
    steps = row_major(tuple(shape[axis] for axis in order), itemsize)
    return tuple(steps[order.index(axis)] for axis in range(len(shape)))


def is_basic(item: object) -> bool:
    """Whether an index of this kind gives a view."""
    if item is None or item is ... or type(item) in (int, slice):
        return True
    return (
        hasattr(item, "__index__") and not isinstance(item, bool) and not hasattr(item, "__len__")
    )


def indexed(shape: Sizes, strides: Sizes, items: Sequence[Any]) -> tuple[int, Sizes, Sizes]:
    """The offset, shape and strides that basic indices select."""
    named = sum(item is not None and item is not ... for item in items)
    if named > len(shape):
        raise IndexError(f"too many indices: there are {len(shape)} axes, but {named} were indexed")
    if sum(item is ... for item in items) > 1:
        raise IndexError("an index can only have a single ellipsis ('...')")
    offset = axis = 0
    sizes: list[int] = []
    steps: list[int] = []
    for item in items:
        if item is None:
            sizes.append(1)
            steps.append(0)
        elif item is ...:
            first, axis = axis, axis + len(shape) - named
            sizes += shape[first:axis]
            steps += strides[first:axis]
        elif type(item) is slice:
            chosen = range(shape[axis])[item] or range(0)
            offset += chosen.start * strides[axis]
            sizes.append(len(chosen))
            steps.append(strides[axis] * (chosen.step if len(chosen) > 1 else 1))
            axis += 1
        else:
            if not -shape[axis] <= (at := operator.index(item)) < shape[axis]:
                raise IndexError(
                    f"index {at} is out of bounds for axis {axis} with size {shape[axis]}"
                )
            offset += at % shape[axis] * strides[axis]
            axis += 1
    return offset, (*sizes, *shape[axis:]), (*steps, *strides[axis:])


@functools.lru_cache(maxsize=4096)
def reshaped(
    shape: Sizes, strides: Sizes, itemsize: int, wanted: Sizes
) -> tuple[Sizes, Sizes | None]:
    """The shape with any -1 worked out, and its strides: None where it takes a copy."""
    count, known = math.prod(shape), math.prod(x for x in wanted if x >= 0)
    unknown = sum(x < 0 for x in wanted)
    if unknown > 1 or (not known or count % known if unknown else known != count):
        raise ValueError(f"cannot reshape array of size {count} into shape {wanted}")
    wanted = tuple(count // known if x < 0 else x for x in wanted)
    if wanted == shape:
        return shape, strides
    if is_row_major(shape, strides, itemsize):
        return wanted, row_major(wanted, itemsize)
    # From the innermost axis out, each new axis takes its elements from a run of old ones.
    old = [(size, stride) for size, stride in zip(shape, strides, strict=True) if size != 1]
    (left, step), steps = old.pop(), []
    for size in reversed(wanted):
        while left % size:
            more, stride = old.pop()
            if left == 1:
                step = stride
            elif stride != step * left:
                return wanted, None
            left *= more
        steps.append(step)
        left, step = left // size, step * size
    return wanted, tuple(reversed(steps))


def broadcast(shape: Sizes, strides: Sizes, wanted: Sizes) -> Sizes:
    added = len(wanted) - len(shape)
    fits = added >= 0 and all(a in (1, b) for a, b in zip(shape, wanted[added:], strict=True))
    if not fits or min(wanted, default=0) < 0:
        raise ValueError(f"shape {shape} does not broadcast to {wanted}")
    return (0,) * added + tuple(0 if n == 1 else x for n, x in zip(shape, strides, strict=True))


def as_sizes(given: Any) -> Sizes:
    """One integer, or any sequence of them."""
    try:
        return tuple(map(operator.index, given))
    except TypeError:
        return (operator.index(given),)
