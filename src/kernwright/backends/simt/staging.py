"""Copying a slab of a product's operand to workgroup memory, with all threads at once."""

from dataclasses import dataclass, replace

from kernwright.backends.simt import assignments
from kernwright.backends.simt import nodes as simt
from kernwright.backends.simt.evaluation import Evaluator
from kernwright.backends.simt.homes import Memory
from kernwright.backends.simt.spreads import deal
from kernwright.backends.simt.sweeps import Point, Position, Range
from kernwright.backends.simt.target import VECTOR
from kernwright.ir import nodes as ir

_SLOTS = 16


@dataclass(frozen=True, slots=True)
class Slab:
    """It lies as its source does, so that vectors are both loaded and stored."""

    memory: Memory
    contiguous: int
    in_vectors: bool

    def element(self, evaluator: Evaluator, point: Point) -> simt.Value:
        """At a point that counts from the slab's corner."""
        position = point[self.contiguous]
        lane = position.lane if self.in_vectors else None
        start = list(point)
        start[self.contiguous] = position._replace(offset=position.offset - (lane or 0))
        index = self.memory.index(evaluator.builder, tuple(start))
        return evaluator.builder.load(self.memory.buffer, index, lane)


def stage(
    evaluator: Evaluator,
    name: str,
    operand: ir.Value,
    corner: tuple[simt.Value, ...],
    sizes: tuple[int, ...],
    contiguous: int,
    padded: bool,
) -> Slab:
    """Rows are `padded` if threads read down the columns, which would else share a bank."""
    builder, sweeper = evaluator.builder, evaluator.sweeper
    axes = [evaluator.range(axis) for axis in operand.shape]
    in_vectors = axes[contiguous].facts.aligned and sizes[contiguous] % VECTOR == 0
    pitch = sizes[contiguous] + padded * (VECTOR if in_vectors else 1)
    buffer = evaluator.resources.passing(name, operand.dtype, pitch * sizes[1 - contiguous])
    strides = [builder.constant(1 if axis == contiguous else pitch) for axis in range(2)]
    memory = Memory(buffer, builder.constant(0), strides)

    local = [sweeper.whole(axis.name, size) for axis, size in zip(axes, sizes, strict=True)]
    facts = [replace(axis.facts, aligned=in_vectors) for axis in local]
    spreads = deal(facts, sweeper.threads, [contiguous], _SLOTS)

    def value_at(point: Point) -> simt.Value:
        moved = (_moved(evaluator, *x) for x in zip(axes, corner, sizes, point, strict=True))
        return evaluator.element(operand, tuple(moved))

    with sweeper.chunks(local, spreads) as chunk:
        for point in chunk.points():
            if not point[contiguous].lane:
                points = assignments.vector_at(chunk, point, contiguous) if in_vectors else [point]
                store = simt.Store(buffer, memory.index(builder, point), (*map(value_at, points),))
                builder.emit_if(assignments.is_real(evaluator, point, spreads), store)
    return Slab(memory, contiguous, in_vectors)


def _moved(
    evaluator: Evaluator, axis: Range, first: simt.Value, size: int, position: Position
) -> Position:
    """A position in the slab as one in the operand."""
    builder, lane = evaluator.builder, position.lane
    base = builder.total((first, position.base), axis.name)
    if axis.facts.exact and (axis.facts.capacity or 1) % size == 0:
        return Position(base, position.offset, lane)
    meant = builder.compute("add", base, position.offset - (lane or 0), name=axis.name)
    inside, _ = evaluator.sweeper.clamp(axis, meant, 1 if lane is None else VECTOR)
    return Position(inside, lane or 0, lane)
