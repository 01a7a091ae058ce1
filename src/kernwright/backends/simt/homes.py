"""Where a kept tile lives: in its threads' registers, or in memory that all of them reach."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from kernwright import dtypes
from kernwright.backends.simt import nodes as simt
from kernwright.backends.simt.builder import Builder
from kernwright.backends.simt.spreads import Spread
from kernwright.backends.simt.sweeps import Point, Position
from kernwright.dtypes import DType
from kernwright.ir import nodes as ir


@dataclass(slots=True)
class Evictions:
    """The tiles that an earlier attempt at the same shader found no room or no use for."""

    from_registers: set[ir.Value] = field(default_factory=set)
    from_workgroup: set[ir.Value] = field(default_factory=set)


@dataclass(frozen=True, slots=True)
class Registers:
    tile: ir.Value
    spreads: tuple[Spread, ...]
    values: Mapping[tuple[int, ...], simt.Value]

    def find(self, point: Point) -> simt.Value | None:
        """None if another thread may hold the element."""
        slots = tuple(map(_slot, self.spreads, point))
        return None if None in slots else self.values[tuple(x or 0 for x in slots)]


def _slot(spread: Spread, position: Position) -> int | None:
    if spread.span == 1 and not spread.looped:
        return 0
    if position.spread == spread:
        return position.slot
    if spread.threads > 1 or spread.looped:
        return None
    if position.spread and position.spread.threads == 1 and not position.spread.looped:
        return min(position.slot, spread.slots - 1)
    if isinstance(position.base, simt.Constant):
        return max(min(int(position.base.value) + position.offset, spread.slots - 1), 0)
    return None


def stored_as(dtype: DType) -> DType:
    """Narrow elements take whole words, so that threads can store them side by side."""
    if dtype.itemsize >= 4:
        return dtype
    return dtypes.float32 if dtypes.is_float(dtype) else dtypes.int32


@dataclass(frozen=True, slots=True)
class Memory:
    buffer: simt.Buffer
    start: simt.Value
    strides: Sequence[simt.Value]

    def index(self, builder: Builder, point: Point) -> simt.Value:
        terms = [self.start]
        for position, stride in zip(point, self.strides, strict=True):
            terms += (builder.compute("mul", x, stride) for x in (position.base, position.offset))
        return builder.total(terms)
