"""The loops of a pass of reductions: along rows that lie in vectors, or down columns."""

import math
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import replace

from kernwright import dtypes
from kernwright.backends.cpu import flow, memory, sweeps
from kernwright.backends.cpu.combiners import Combiner, State
from kernwright.backends.cpu.emitter import Reg
from kernwright.backends.cpu.evaluation import CHEAP, Evaluator, Point
from kernwright.backends.cpu.memory import Memory, Position
from kernwright.backends.cpu.passes import Pass
from kernwright.backends.cpu.scratch import round_up
from kernwright.backends.cpu.sweeps import Range, placed
from kernwright.dtypes import DType
from kernwright.ir import nodes as ir

# A long float sum is added up in blocks of this many turns, which keeps its error small.
_BLOCK = 256
_SHORT = 8

_Row = tuple[Position, ...]


def reduce(evaluator: Evaluator, work: Pass) -> None:
    """Fill the buffers of the pass's tiles and results, or set the results' scalars."""
    _Reducer(evaluator, work).emit()


def allocate(
    evaluator: Evaluator, dtype: DType, shape: ir.Shape, inner: int, multiple: int
) -> Memory:
    """A buffer with room along its contiguous axis to store `multiple` elements with no mask."""
    bounds = [evaluator.scalar(axis.bound) for axis in shape]
    with flow.outermost(evaluator.emitter):
        bounds[inner] = round_up(bounds[inner], multiple)
    order = sorted(range(len(shape)), key=lambda axis: axis == inner)
    return evaluator.scratch.allocate(dtype, bounds, order)


def store_at(evaluator: Evaluator, store: ir.Store, point: Point) -> None:
    value, (place, valid) = evaluator.read(store.value, point), evaluator.locate(store, point)
    mask = memory.both(point.active, valid)
    memory.store(evaluator.tensors[store.tensor], place, value, point.lanes, mask)


class _Reducer:
    def __init__(self, evaluator: Evaluator, work: Pass) -> None:
        self.evaluator, self.emitter, self.work = evaluator, evaluator.emitter, work
        self.lanes, self.axis = evaluator.target.lanes, work.reductions[0].axis
        shape = work.shape
        self.ranges = sweeps.whole_ranges(evaluator, shape)
        self.span = self.ranges[self.axis]
        self.kept = [axis for axis in range(len(shape)) if axis != self.axis]
        self.vector_axis = evaluator.best_axis(max(work.tiles, key=evaluator.cost))
        self.combiners = [Combiner(self.emitter, node) for node in work.reductions]
        self.cheap = evaluator.cost(*work.tiles) <= CHEAP
        self.registers = sum(len(combiner.dtypes) for combiner in self.combiners)
        """Those that hold the states of one vector."""
        self.fills = {
            tile: allocate(evaluator, tile.dtype, shape, self.vector_axis, self.lanes)
            for tile in work.writes
            if isinstance(tile, ir.Value)
        }

    def emit(self) -> None:
        evaluator, nodes = self.evaluator, self.work.reductions
        if not self.kept:
            totals = self.along_rows([(Position(self.span.start),)], [0])
            for node, (vector,) in zip(nodes, totals, strict=True):
                evaluator.scalars[node] = self.emitter.extract(vector, 0)
        else:
            results = self.many_rows() if self.vector_axis == self.axis else self.down_columns()
            evaluator.buffers.update(zip(nodes, results, strict=True))
        evaluator.buffers.update(self.fills)

    def identities(self, lanes: int) -> list[Reg]:
        return [x for combiner in self.combiners for x in combiner.identity(lanes)]

    def states(self, registers: Sequence[Reg]) -> list[tuple[Combiner, State]]:
        """Those of each reduction, for as many rows as there are."""
        rest, rows = iter(registers), len(registers) // self.registers
        return [(c, [next(rest) for _ in c.dtypes]) for c in self.combiners * rows]

    def combined(self, first: Sequence[Reg], second: Sequence[Reg]) -> list[Reg]:
        pairs = zip(self.states(first), self.states(second), strict=True)
        return [x for (combiner, a), (_, b) in pairs for x in combiner.combine(a, b)]

    def absorb(self, registers: Sequence[Reg], point: Point, active: Reg | None) -> list[Reg]:
        """The states of one row, after the terms at a point."""
        emitter, along = self.emitter, point.positions[self.axis]
        for node in self.work.writes:
            tile = node.value if isinstance(node, ir.Store) else node
            point = replace(point, given={**point.given, tile: self.evaluator.read(tile, point)})
            if isinstance(node, ir.Store):
                store_at(self.evaluator, node, point)
            else:
                memory.store(
                    self.fills[node], point.positions, point.given[node], point.lanes, None
                )
        if point.prefetch:
            self.prefetch_outputs(point)
        position = emitter.convert("trunc", along.first, "i32")
        if along.step and any(combiner.op == "argmax" for combiner in self.combiners):
            position += emitter.vector(range(point.lanes), "i32")
        return [
            x
            for (combiner, state), node in zip(
                self.states(registers), self.work.reductions, strict=True
            )
            for x in combiner.absorb(
                state, self.evaluator.read(node.source, point), position, active
            )
        ]

    def prefetch_outputs(self, point: Point) -> None:
        """Their lines then arrive while this pass computes, rather than while the stores wait."""
        evaluator = self.evaluator
        for store in self.work.next_stores:
            if all(x.start is ir.ZERO or x.start in evaluator.scalars for x in store.indices):
                tensor = evaluator.tensors[store.tensor]
                place = [evaluator.follow(index, point.positions) for index in store.indices]
                if tensor.lane_stride(place) == tensor.dtype.itemsize:
                    for line in range(0, point.lanes * tensor.dtype.itemsize, memory.CACHE_LINE):
                        memory.prefetch(self.emitter.offset(tensor.address(place), line), 1)

    def rows_together(self) -> dict[int, int]:
        """How many rows to take at once along up to two axes; the shortest first, to go whole."""
        budget = self.evaluator.target.registers * 3 // 4 // self.registers if self.cheap else 1
        capacities = {axis: self.ranges[axis].capacity or math.inf for axis in self.kept}
        together: dict[int, int] = {}
        for axis in sorted(self.kept, key=lambda axis: (capacities[axis], -axis))[-2:]:
            wanted = capacities[axis]
            if wanted > min(_SHORT, budget):
                wanted = min(self.evaluator.options.register_rows or _SHORT, wanted, budget)
                wanted = 1 << int(max(wanted, 1)).bit_length() - 1
            together[axis] = int(max(wanted, 1))
            budget //= together[axis]
        return together

    def many_rows(self) -> list[Memory]:
        """Several rows at once: they share operands, hide latency, and are folded as one."""
        emitter, ranges, together = self.emitter, self.ranges, self.rows_together()
        inner = self.kept[-1]
        run = together.get(inner, 1)
        results = [
            allocate(self.evaluator, node.dtype, node.shape, len(self.kept) - 1, run)
            for node in self.work.reductions
        ]
        with ExitStack() as loops:
            rows = [
                tuple(loops.enter_context(sweeps.nest(emitter, ranges, (*together, self.axis))))
            ]
            firsts = {
                axis: loops.enter_context(flow.loop(emitter, 0, ranges[axis].count, count)).index
                for axis, count in reversed(together.items())
            }
            for axis, first in sorted(firsts.items()):
                # A short last group repeats its last row.
                last = ranges[axis].count - 1
                numbers = [
                    first,
                    *(emitter.minimum(first + r, last) for r in range(1, together[axis])),
                ]
                rows = [placed(row, axis, Position(number)) for row in rows for number in numbers]
            # The fewest rows vary fastest, since what they read is held in registers meanwhile.
            order = sorted(range(len(rows)), key=lambda n: n % run if run * run > len(rows) else n)
            for result, vectors in zip(results, self.along_rows(rows, order), strict=True):
                for start in range(0, len(rows), run):
                    *outer, first_row = (rows[start][axis] for axis in self.kept)
                    number, lane = divmod(start, self.lanes)
                    sources = vectors[number], vectors[min(number + 1, len(vectors) - 1)]
                    values = emitter.shuffle(*sources, range(lane, lane + run))
                    memory.store(result, (*outer, Position(first_row.first, 1)), values, run, None)
        return results

    def along_rows(self, rows: list[_Row], order: Sequence[int]) -> list[list[Reg]]:
        """For each reduction, vectors whose lanes are the results of the rows."""
        emitter, lanes, span = self.emitter, self.lanes, self.span
        # Vectors of a row in each turn. LLVM splits a wide one into instructions that alternate.
        chains = max(min(8 // (len(rows) * self.registers), 4), 1)
        if not span.exceeds(8 * lanes):
            chains = 1
        elif not self.cheap:
            chains = min(self.evaluator.options.unroll or 4, 4)
        width = lanes << chains.bit_length() - 1
        paired = span.exceeds(4 * lanes - 1) and all(c.likes_pairs for c in self.combiners)
        if paired and width > lanes:
            width //= 2
        step = 2 * width if paired else width
        prefetch = (self.evaluator.options.prefetch or 0) * span.exceeds(4 * lanes)

        def turn(
            registers: Sequence[Reg], offset: Reg, lanes: int, active: Reg | None
        ) -> list[Reg]:
            ahead, size = prefetch * (active is None), self.registers
            result = list(registers)
            for number in order:
                at = placed(rows[number], self.axis, Position(offset, 1))
                own = slice(number * size, (number + 1) * size)
                result[own] = self.absorb(result[own], Point(at, lanes, active, {}, ahead), active)
            return result

        def whole(first: Reg, last: Reg) -> list[Reg]:
            with flow.loop(emitter, first, last, step, self.identities(width) * len(rows)) as loop:
                loop.values = turn(loop.values, loop.index, step, None)
            return [x for c, state in self.states(loop.values) for x in c.narrowed(state, lanes)]

        registers, done = self.identities(lanes) * len(rows), emitter.constant(0)
        if span.exceeds(step - 1):
            done = span.count // step * step
            sums = any(c.op == "sum" and c.dtype == dtypes.float32 for c in self.combiners)
            if sums and span.exceeds(1 << 14):
                with flow.loop(emitter, 0, done, _BLOCK * step, registers) as block:
                    last = emitter.minimum(block.index + _BLOCK * step, done)
                    block.values = self.combined(block.values, whole(block.index, last))
                registers = block.values
            else:
                registers = whole(emitter.constant(0), done)
        if (done < span.count).constant != 0:
            with flow.loop(emitter, done, span.count, lanes, registers) as rest:
                active = memory.first_lanes(span.count - rest.index, lanes)
                rest.values = turn(rest.values, rest.index, lanes, active)
            registers = rest.values
        states = self.states(registers)
        return [
            combiner.across_lanes([state for owner, state in states if owner is combiner])
            for combiner in self.combiners
        ]

    def down_columns(self) -> list[Memory]:
        """A few rows in each go over the results, so memory is read in nearly its own order."""
        evaluator, emitter, span = self.evaluator, self.emitter, self.span
        inner, shape = self.kept.index(self.vector_axis), self.work.reductions[0].shape
        buffers = [
            allocate(evaluator, dtype, shape, inner, self.lanes)
            for combiner in self.combiners
            for dtype in combiner.dtypes
        ]
        others = placed(self.ranges, self.axis, Range(span.start, emitter.constant(1), 1))
        height = 8 if self.ranges[self.vector_axis].exceeds(128) else 64
        with flow.loop(emitter, 0, emitter.maximum(span.count, 1), height) as group:
            emitter.fence()

            def visit(point: Point) -> None:
                place = [point.positions[axis] for axis in self.kept]
                last = emitter.minimum(group.index + height, span.count)
                with flow.loop(emitter, group.index, last, 1, self.identities(point.lanes)) as row:
                    at = placed(point.positions, self.axis, Position(row.index))
                    row.values = self.absorb(row.values, replace(point, positions=at), None)

                def with_earlier() -> list[Reg]:
                    earlier = [x.vector(place, point.lanes, storing=False).load() for x in buffers]
                    return self.combined(earlier, row.values)

                totals = flow.choose(emitter, group.index > 0, with_earlier, lambda: row.values)
                for buffer, total in zip(buffers, totals, strict=True):
                    memory.store(buffer, place, total, point.lanes, None)

            sweeps.sweep(evaluator, others, self.vector_axis, visit, 4 if self.registers < 3 else 2)
        rest = iter(buffers)
        return [[next(rest) for _ in combiner.dtypes][-1] for combiner in self.combiners]
