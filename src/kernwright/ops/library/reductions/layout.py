"""Viewing arrays of any rank and strides as rows: `(*batch, row, *within)`, with few axes.

The axes `within` a row are those that an op works along. There is at least one of each kind.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, TypeAlias

from kernwright import dtypes
from kernwright.dtypes import HostArray
from kernwright.errors import ArgumentError

Shape: TypeAlias = tuple[int, ...]


class View(NamedTuple):
    """The steps to one array's view, none of which copies."""

    shape: Shape
    order: Shape | None
    merged: Shape

    def of(self, array: HostArray) -> HostArray:
        shape, order, merged = self
        return (array if order is None else array.reshape(shape).transpose(order)).reshape(merged)


@dataclass(frozen=True, slots=True)
class Layout:
    shape: Shape
    kept: int
    """The number of axes that tell rows apart."""
    side_by_side: bool
    """Whether neighbours in memory belong to different rows, as in a sum down columns."""
    views: tuple[View | None, ...]
    """For each array; None where it serves as it is."""

    @property
    def rows(self) -> int:
        return math.prod(self.shape[: self.kept])

    @property
    def length(self) -> int:
        return math.prod(self.shape[self.kept :])


def shape_after(shape: Shape, axes: Shape, keepdims: int = 1) -> Shape:
    """Of a reduction's result."""
    return tuple(
        1 if axis in axes else size
        for axis, size in enumerate(shape)
        if keepdims or axis not in axes
    )


def lay_out(
    axes: Shape,
    arrays: Sequence[HostArray | None],
    statistics: Sequence[HostArray | None] = (),
    shapes: Sequence[Shape] | None = None,
) -> Layout:
    """The first array gives the shape and the order of the axes. The others broadcast to it.

    `statistics` hold one element for each row, and keep only the axes that tell rows apart.
    `shapes` are those to see the arrays in, which may only split their axes.
    """
    given = [*arrays, *statistics]
    shapes = shapes or [() if x is None else x.shape for x in arrays]
    shape = shapes[0]
    shapes = [*shapes, *[shape_after(shape, axes)] * len(statistics)]
    steps = [
        _steps(x.reshape(own), len(shape))
        for x, own in zip(given, shapes, strict=True)
        if x is not None
    ]
    # An axis of stride zero goes outermost, since vectors along it would hold one value.
    order = sorted(
        (axis for axis, size in enumerate(shape) if size != 1),
        key=lambda axis: -abs(steps[0][axis] or math.inf),
    )
    kept = _runs([axis for axis in order if axis not in axes], shape, steps)
    runs = kept + _runs([axis for axis in order if axis in axes], shape, steps)
    if len(runs) > dtypes.MAX_RANK:
        raise ArgumentError(
            f"the strides of {dtypes.MAX_RANK} axes let no two be merged; pass contiguous arrays"
        )
    merged = tuple(math.prod(shape[axis] for axis in run) for run in runs)
    views = [
        None if x is None else _view(x.shape, own, runs if n < len(arrays) else kept, len(shape))
        for n, (x, own) in enumerate(zip(given, shapes, strict=True))
    ]
    return Layout(merged, len(kept), bool(order) and order[-1] not in axes, tuple(views))


def _steps(array: HostArray, rank: int) -> list[int | None]:
    """The stride along each axis of the whole shape; None where the array is broadcast."""
    own = [
        step if size != 1 else None for size, step in zip(array.shape, array.strides, strict=True)
    ]
    return [None] * (rank - len(own)) + own


def _runs(axes: list[int], shape: Shape, steps: list[list[int | None]]) -> list[list[int]]:
    """Groups of neighbouring axes that every array can view as one."""

    def follows(outer: int | None, inner: int | None, size: int) -> bool:
        return outer == (None if inner is None else inner * size)

    runs: list[list[int]] = [axes[:1]]
    for axis in axes[1:]:
        if all(follows(step[runs[-1][-1]], step[axis], shape[axis]) for step in steps):
            runs[-1].append(axis)
        else:
            runs.append([axis])
    return runs


def _view(given: Shape, shape: Shape, runs: list[list[int]], rank: int) -> View | None:
    """For an array of the `given` shape, which is to be seen in `shape`."""
    missing = rank - len(shape)
    runs = [[a - missing for a in run if a >= missing and shape[a - missing] != 1] for run in runs]
    while missing and runs and not runs[0]:  # A scale or a bias then seldom needs a view.
        del runs[0]
    merged = tuple(math.prod(shape[axis] for axis in run) for run in runs)
    moved = [axis for run in runs for axis in run]
    if moved == sorted(moved):
        return None if given == merged else View(shape, None, merged)
    return View(shape, (*moved, *(axis for axis in range(len(shape)) if axis not in moved)), merged)
