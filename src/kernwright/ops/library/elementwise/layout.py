"""Planning a sweep over arrays that broadcast: ordering and merging axes, and cutting tiles."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from operator import methodcaller
from typing import TypeAlias

from kernwright.dtypes import HostArray
from kernwright.hardware.resources import SHORT_AXIS

Sizes: TypeAlias = tuple[int, ...]
View: TypeAlias = Callable[[HostArray], HostArray]

# The rows of a tile that is read down its columns and written along its rows.
_TURNED_ROWS = 64


@dataclass(frozen=True, slots=True)
class Layout:
    views: tuple[View, ...] | None
    """For each array, unless all will do as they are. Their axes then line up with the output's."""
    blocks: tuple[int, int, int]
    """For the last three axes."""
    width: int | None
    """The length of a row, if there are several."""


@dataclass(frozen=True, slots=True)
class _Axis:
    size: int
    strides: Sizes
    """Of each array."""
    present: tuple[bool, ...]
    """Whether each array has the axis, or else is broadcast along it."""
    origins: Sizes
    """The axes that it is merged from, counted from the end."""

    def merges_with(self, inner: "_Axis") -> bool:
        spans = tuple(stride * inner.size for stride in inner.strides)
        return self.present == inner.present and self.strides == spans


def plan(shapes: Sequence[Sizes], strides: Sequence[Sizes], elements: int) -> Layout:
    """For tiles of about so many elements. The output comes first, and is not empty."""
    axes = _merged_axes(shapes, strides)
    turned = _turn(axes)
    *_, height, width = 1, 1, *(axis.size for axis in axes)
    block = max(elements // min(height, _TURNED_ROWS) // 32, 1) * 32 if turned else elements
    views = None
    if not _are_ready(axes, len(shapes[0])):
        views = tuple(_view(axes, number, shape) for number, shape in enumerate(shapes))
    return Layout(views, blocks(height, width, block, elements), width if height > 1 else None)


def blocks(height: int, width: int, block: int, elements: int) -> tuple[int, int, int]:
    """For three axes that end in these sizes, given the last one's block."""
    rows = max(elements // min(block, width), 1)
    return min(max(rows // height, 1), SHORT_AXIS), min(rows, SHORT_AXIS), block


def _merged_axes(shapes: Sequence[Sizes], strides: Sequence[Sizes]) -> list[_Axis]:
    """In the output's own order in memory."""
    axes: list[_Axis] = []
    for origin in sorted(range(-len(shapes[0]), 0), key=lambda axis: -abs(strides[0][axis])):
        present = tuple(len(shape) >= -origin and shape[origin] > 1 for shape in shapes)
        steps = tuple(x[origin] if has else 0 for x, has in zip(strides, present, strict=True))
        axis = _Axis(shapes[0][origin], steps, present, (origin,))
        if axes and axes[-1].merges_with(axis):
            outer = axes.pop()
            axis = _Axis(outer.size * axis.size, steps, present, outer.origins + axis.origins)
        if axis.size > 1:
            axes.append(axis)
    return axes


def _turn(axes: list[_Axis]) -> bool:
    """If an input lies along another axis than the output, bring that one next to the last."""
    for number, stride in enumerate(axes[-1].strides if axes else ()):
        own = min(axes, key=lambda axis: abs(axis.strides[number]) or math.inf)
        if 0 < abs(own.strides[number]) < abs(stride):
            axes.remove(own)
            axes.insert(-1, own)
            return True
    return False


def _are_ready(axes: list[_Axis], rank: int) -> bool:
    """A view takes as long as a thousand elements, so one row keeps the axes of 1 before it."""
    in_order = [axis.origins for axis in axes] == [(x,) for x in range(-len(axes), 0)]
    return in_order and (len(axes) == rank or (len(axes) == 1 and rank <= 3))


def _view(axes: list[_Axis], number: int, shape: Sizes) -> View:
    """It never copies, since axes merge only where the strides allow."""
    long = [x + len(shape) for axis in axes if axis.present[number] for x in axis.origins]
    order = (*long, *(axis for axis, size in enumerate(shape) if size == 1))
    merged = tuple(axis.size if axis.present[number] else 1 for axis in axes)
    if long == sorted(long):
        return methodcaller("reshape", merged)
    return lambda x: x.transpose(order).reshape(merged)
