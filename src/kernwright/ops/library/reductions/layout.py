"""Viewing arrays of any rank and strides as rows: `(*batch, row, *within)`, with few axes.

The axes `within` a row are those that an op works along. There is at least one of each kind.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, TypeAlias

import numpy as np

from kernwright import dtypes
from kernwright.dtypes import HostArray
from kernwright.errors import ArgumentError

Shape: TypeAlias = tuple[int, ...]
Geometry: TypeAlias = tuple[Shape, Shape]
"""An array's shape and strides."""


class View(NamedTuple):
    """The steps to one array's view. None stands for a step that would change nothing."""

    order: Shape | None
    merged: Shape
    spread: Shape | None

    def of(self, array: HostArray) -> HostArray:
        order, merged, spread = self
        array = (array if order is None else array.transpose(order)).reshape(merged)
        return array if spread is None else np.broadcast_to(array, spread)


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


def lay_out(axes: Shape, arrays: Sequence[Geometry | None], statistics: int = 0) -> Layout:
    """The first array gives the shape and the order of the axes. The others broadcast to it.

    They lose the leading axes along which they do not vary. The last `statistics` of them hold
    one element for each row instead, and keep only the axes that tell rows apart.
    """
    assert arrays[0] is not None
    shape, strides = arrays[0]
    steps = [_steps(array, len(shape)) for array in arrays if array]
    # An axis of stride zero goes outermost, since vectors along it would hold one value.
    order = sorted(
        (axis for axis, size in enumerate(shape) if size != 1),
        key=lambda axis: -abs(strides[axis] or math.inf),
    )
    kept = _runs([axis for axis in order if axis not in axes], shape, steps)
    runs = kept + _runs([axis for axis in order if axis in axes], shape, steps)
    if len(runs) > dtypes.MAX_RANK:
        raise ArgumentError(
            f"the strides of {dtypes.MAX_RANK} axes let no two be merged; pass contiguous arrays"
        )
    merged = tuple(math.prod(shape[axis] for axis in run) for run in runs)
    views = tuple(
        array and _view(array[0], len(shape), runs, merged, len(kept), number >= -statistics)
        for number, array in enumerate(arrays, -len(arrays))
    )
    return Layout(merged, len(kept), bool(order) and order[-1] not in axes, views)


def _steps(array: Geometry, rank: int) -> list[int | None]:
    """The stride along each axis of the whole shape; None where the array is broadcast."""
    own = [stride if size != 1 else None for size, stride in zip(*array, strict=True)]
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


def _view(
    own: Shape, rank: int, runs: list[list[int]], whole: Shape, kept: int, per_row: bool
) -> View | None:
    missing = rank - len(own)
    runs = [[a - missing for a in run if a >= missing and own[a - missing] != 1] for run in runs]
    merged = spread = tuple(math.prod(own[axis] for axis in run) for run in runs)
    if per_row:
        merged = spread = merged[:kept]
    else:
        first = 0
        if missing or merged != whole:
            first = next((place for place, run in enumerate(runs) if run), len(runs))
        # Kernels take `:` of the axes past the first within a row, and that broadcasts itself.
        merged, spread = merged[first:], (whole[: kept + 1] + merged[kept + 1 :])[first:]
    moved = [axis for run in runs for axis in run]
    order = None
    if moved != sorted(moved):
        order = (*moved, *(axis for axis in range(len(own)) if axis not in moved))
    if order is None and own == merged == spread:
        return None
    return View(order, merged, None if spread == merged else spread)
