"""Planning a sweep over arrays that broadcast: ordering and merging axes, and cutting tiles."""

import functools
import math
from dataclasses import dataclass
from typing import NamedTuple, TypeAlias

from kernwright.hardware.resources import SHORT_AXIS

Sizes: TypeAlias = tuple[int, ...]

# The side of a tile that is read along one axis and written along another.
_TURNED_SIDE = 64
# Rows up to this length are compiled in, since each is no more than one vector.
_NARROW = 8


class View(NamedTuple):
    """`x.transpose(order).reshape(shape)`, which never copies. None stands for no change."""

    order: Sizes | None
    shape: Sizes | None


@dataclass(frozen=True, slots=True)
class Layout:
    views: tuple[View, ...]
    """They have one rank, and a size of 1 where an array is broadcast."""
    blocks: tuple[int, int, int]
    """For the last three axes."""
    width: int
    """The length of the last axis if it is short, and else 0."""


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


@functools.lru_cache(maxsize=1024)
def plan(elements: int, *shapes_and_strides: Sizes) -> Layout:
    """For tiles of about so many elements. The output comes first, and is not empty."""
    shapes, strides = shapes_and_strides[::2], shapes_and_strides[1::2]
    axes = _merged_axes(shapes, strides)
    turned = _turn(axes)
    views = tuple(_view(axes, number, shape) for number, shape in enumerate(shapes))
    *_, height, width = 1, 1, *(axis.size for axis in axes)
    block = max(_TURNED_SIDE, elements // height // 16 * 16) if turned else elements
    narrow = len(axes) > 1 and width <= _NARROW
    return Layout(views, blocks(height, width, block, elements), width if narrow else 0)


def blocks(height: int, width: int, block: int, elements: int) -> tuple[int, int, int]:
    """For three axes that end in these sizes, given the last one's block."""
    rows = max(elements // min(block, width), 1)
    return min(max(rows // height, 1), SHORT_AXIS), min(rows, SHORT_AXIS), block


def _merged_axes(shapes: tuple[Sizes, ...], strides: tuple[Sizes, ...]) -> list[_Axis]:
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
        if abs(own.strides[number]) < abs(stride):
            axes.remove(own)
            axes.insert(-1, own)
            return True
    return False


def _view(axes: list[_Axis], number: int, shape: Sizes) -> View:
    long = [x + len(shape) for axis in axes if axis.present[number] for x in axis.origins]
    order = (*long, *(axis for axis, size in enumerate(shape) if size == 1))
    merged = tuple(axis.size if axis.present[number] else 1 for axis in axes)
    if long == sorted(long):
        return View(None, None if merged == shape or not shape else merged)
    return View(order, merged)
