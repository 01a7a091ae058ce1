"""Tile indices, and the values that `kw.grid` and `kw.tiles` step through."""

import math
import operator
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from kernwright.backends.interpreter.axes import Axis, Loop
from kernwright.backends.interpreter.scalar import Scalar
from kernwright.backends.interpreter.tile import Tile
from kernwright.errors import KernelError


@dataclass(frozen=True, slots=True)
class TileIndex:
    first: int
    axis: Axis

    @property
    def start(self) -> Scalar:
        return Scalar(self.first)

    @property
    def stop(self) -> Scalar:
        return Scalar(self.first + self.axis.length)

    @property
    def index(self) -> Tile:
        return Tile((self.first + np.arange(self.axis.length)).astype(np.int32), (self.axis,))

    def __add__(self, shift: Any) -> "TileIndex":
        return TileIndex(self.first + operator.index(shift), self.axis)

    __radd__ = __add__

    def __sub__(self, shift: Any) -> "TileIndex":
        return self + -operator.index(shift)

    def __repr__(self) -> str:
        return f"{self.start}:{self.stop}"


class Tiling:
    """The tiles of `range(start, stop)`, or with no block its integers."""

    def __init__(self, start: Any, stop: Any, block: Any) -> None:
        if block is not None and operator.index(block) <= 0:
            raise KernelError(f"a block cannot be {block}", "Use a positive size.")
        self._firsts = range(start, stop, block or 1)
        self._loop = None if block is None else Loop()

    def __len__(self) -> int:
        return len(self._firsts)

    def __getitem__(self, position: int) -> TileIndex | Scalar:
        first = self._firsts[position]
        if self._loop is None:
            return Scalar(first)
        return TileIndex(first, Axis(min(self._firsts.step, self._firsts.stop - first), self._loop))

    def __iter__(self) -> Iterator[TileIndex | Scalar]:
        return map(self.__getitem__, range(len(self)))


class Grid:
    """The steps of a grid, numbered in row-major order."""

    def __init__(self, size: Any, block: Any) -> None:
        self._yields_tuples = isinstance(size, tuple | list)
        sizes = size if self._yields_tuples else (size,)
        blocks = block if isinstance(block, tuple | list) else (block,) * len(sizes)
        if len(blocks) != len(sizes):
            raise KernelError(
                f"the grid has {len(sizes)} sizes but {len(blocks)} blocks",
                "Give one block for each size, or a single one for all.",
            )
        self._tilings = [Tiling(0, *pair) for pair in zip(sizes, blocks, strict=True)]

    def __len__(self) -> int:
        return math.prod(map(len, self._tilings))

    def __getitem__(self, step: int) -> Any:
        indices: list[TileIndex | Scalar] = []
        for tiling in reversed(self._tilings):
            step, position = divmod(step, len(tiling))
            indices.insert(0, tiling[position])
        return tuple(indices) if self._yields_tuples else indices[0]
