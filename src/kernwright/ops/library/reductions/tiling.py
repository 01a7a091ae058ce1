"""How the kernels that work along rows cut them up, and the configs that say so.

A grid step takes `ROWS` rows. Where there are too few for the threads, each is also cut into
`SPLITS` parts: a first grid sums up each part, and a second one combines those in a fixed order.
"""

import functools
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from kernwright import dtypes
from kernwright import language as kw
from kernwright.dtypes import DType, HostArray
from kernwright.errors import ArgumentError
from kernwright.ir.options import Options
from kernwright.ops.library.reductions.layout import Geometry, Layout, Shape, View, lay_out
from kernwright.runtime.devices import get_device
from kernwright.tuner.space import Config, Space

_MOST_SPLITS = 1024
_LEAST_SHARED = 1 << 14
"""Fewer elements than this are not worth waking a thread for."""
_LONGEST_COLUMN = 4096
"""A column is summed term by term, so it is cut into parts to keep the error small."""
_LONGEST_ROW = 1 << 22
_ROW_COUNTS = (1, 2, 4, 8, 16, 32)
_COLUMN_COUNTS = (16, 64, 256, 1024, 4096)


@kw.func
def blocks(KEPT: int, ROWS: int, block: int) -> Any:
    """For a grid over `x.shape[: KEPT + 1]`, whose tiles have the rows as their first axis."""
    return (None,) * (KEPT - 1) + (ROWS, block)


@kw.func
def within(tile: Any) -> Any:
    """The axes within a tile's rows."""
    return tuple(range(1, tile.ndim))


@kw.func
def beside(statistic: Any, tile: Any) -> Any:
    """One value for each row, shaped to broadcast against the rows."""
    return statistic[(...,) + (None,) * (tile.ndim - 1)]


@kw.func
def broadcast(other: Any, x: Any, index: Any) -> Any:
    """The part of a tensor with fewer leading axes that goes with `x[index]`."""
    return other[index[x.ndim - other.ndim :]]


@dataclass(frozen=True, slots=True)
class Tiling:
    layout: Layout
    length: int
    block: int
    """The length of a part, along the first axis within a row."""
    parts: int
    keywords: Mapping[str, Any]
    """The constants and options that all these kernels take."""
    changes: tuple[tuple[int, View], ...]

    def partials(self, dtype: DType, *slots: int) -> HostArray | None:
        """Room for what each part comes to, as `(*slots, *batch, row, part)`, if rows are cut."""
        if self.parts == 1:
            return None
        *batch, rows = self.layout.shape[: self.layout.kept]
        if self.layout.side_by_side:
            return np.empty((*slots, *batch, self.parts, rows), dtype).swapaxes(-1, -2)
        return np.empty((*slots, *batch, rows, self.parts), dtype)


def as_rows(
    axes: Shape, arrays: Sequence[HostArray | None], config: Config, statistics: int = 0
) -> tuple[Tiling, list[Any]]:
    """The tiling, and the arrays' views. See `lay_out` for the arguments."""
    geometries = [None if array is None else (array.shape, array.strides) for array in arrays]
    tiling = _tiling(axes, statistics, *geometries, **config)
    views: list[Any] = list(arrays)
    for number, view in tiling.changes:
        views[number] = view.of(views[number])
    return tiling, views


@functools.lru_cache(maxsize=1024, typed=True)
def _tiling(
    axes: Shape,
    statistics: int,
    *arrays: Geometry | None,
    ROWS: int,
    SPLITS: int,
    PREFETCH: int,
    STREAMING: bool = False,
) -> Tiling:
    for name, value in (("ROWS", ROWS), ("SPLITS", SPLITS)):
        if type(value) is not int or value < 1:
            raise ArgumentError(f"{name} must be a positive integer, not {value!r}")
    layout = lay_out(axes, arrays, statistics)
    longest = _LONGEST_COLUMN if layout.side_by_side else _LONGEST_ROW
    wanted = min(max(SPLITS, -(-layout.length // longest)), _MOST_SPLITS)
    if layout.kept + 2 > dtypes.MAX_RANK:  # No room for the partial results' own axes.
        wanted = 1
    size = max(layout.shape[layout.kept], 1)
    block = -(-size // wanted)
    if block > 256:
        block += -block % 64  # Whole vectors, and no cache line shared between threads.
    alone = wanted == 1 and layout.rows * layout.length < 2 * _LEAST_SHARED
    options = Options(prefetch=PREFETCH, streaming=STREAMING, threads=1 if alone else None)
    keywords = {"KEPT": layout.kept, "ROWS": ROWS, "options": options}
    changes = tuple((number, view) for number, view in enumerate(layout.views) if view)
    return Tiling(layout, layout.length, block, -(-size // block), keywords, changes)


@dataclass(frozen=True, slots=True)
class Habits:
    """What decides a kernel's best tiles."""

    revisits: bool
    """Whether it passes over a tile several times, which should then stay in the cache."""
    writes_rows: bool
    """Whether its output is as large as its input."""

    def default(self, x: HostArray, axes: Shape) -> Config:
        layout, device = lay_out(axes, [(x.shape, x.strides)]), get_device()
        length, count = max(layout.length, 1), layout.shape[layout.kept - 1]
        if layout.side_by_side:
            fitting = device.resources.l2 // 8 // length if self.revisits else 1024
            rows = _largest(_COLUMN_COUNTS[1:], min(fitting, 4 * count))
        else:
            rows = _largest(_ROW_COUNTS, min(count, 2048 // length))
            if not self.revisits and count >= 16 * device.threads:
                rows = max(rows, 4)
        steps = max(layout.rows // max(count, 1) * -(-count // rows), 1)
        threads = min(device.threads, x.size // _LEAST_SHARED)
        splits = 1
        if threads > 1 and -steps % threads > steps // 4:
            splits = threads // math.gcd(steps, threads)
        cached = x.nbytes <= device.threads * device.resources.l2 // 2
        config = {"ROWS": rows, "SPLITS": splits, "PREFETCH": 0 if cached else 2048}
        return config | ({"STREAMING": False} if self.writes_rows else {})

    def space(self, x: HostArray, axes: Shape) -> Space:
        layout, default = lay_out(axes, [(x.shape, x.strides)]), self.default(x, axes)
        counts = _COLUMN_COUNTS if layout.side_by_side else _ROW_COUNTS
        most = max(4 * layout.shape[layout.kept - 1], counts[0])
        threads = get_device().threads
        splits = {1, default["SPLITS"], *(n for n in (threads, 4 * threads) if n <= layout.length)}
        values: dict[str, Sequence[Any]] = {
            "ROWS": [count for count in counts if count <= most],
            "SPLITS": sorted(splits),
            "PREFETCH": [0, 512, 2048, 8192],
        }
        return Space(values | ({"STREAMING": [False, True]} if self.writes_rows else {}))


def _largest(choices: Sequence[int], limit: int) -> int:
    return max((choice for choice in choices if choice <= limit), default=choices[0])
