"""Reductions and running sums."""

import math
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import replace

import numpy as np

from kernwright import dtypes
from kernwright.backends.cpu import conversions, elementwise, flow, memory, sweeps
from kernwright.backends.cpu.emitter import Reg
from kernwright.backends.cpu.evaluation import CHEAP, Evaluator, Point
from kernwright.backends.cpu.memory import Memory, Position
from kernwright.backends.cpu.sweeps import Range, placed
from kernwright.ir import nodes as ir

# A long float sum is added up in blocks of this many terms, which keeps its error small.
_BLOCK = 8192
_ROWS_PER_PASS = 8
_SHORT = 8


class _Combiner:
    """The state of a reduction in each lane: a value, and for argmax its position too."""

    def __init__(self, evaluator: Evaluator, node: ir.Reduce) -> None:
        self.emitter, self.op, self.dtype = evaluator.emitter, node.op, node.source.dtype

    def identity(self, lanes: int) -> list[Reg]:
        low, high = -math.inf, math.inf
        if self.dtype != dtypes.float32:
            low, high = np.iinfo(self.dtype).min, np.iinfo(self.dtype).max
        value = {"sum": 0, "min": high}.get(self.op, low)
        state = [self.emitter.constant(value, conversions.element_of(self.dtype), lanes)]
        return state + [self.emitter.constant(2**31 - 1, "i32", lanes)] * (self.op == "argmax")

    def combine(self, a: Sequence[Reg], b: Sequence[Reg], active: Reg | None = None) -> list[Reg]:
        emitter = self.emitter
        if self.op != "argmax":
            op = "add" if self.op == "sum" else self.op
            result = elementwise.binary(op, self.dtype, b[0], a[0])
            return [result if active is None else emitter.select(active, result, a[0])]
        larger = emitter.compare("gt", b[0], a[0], unsigned=self.dtype.kind == "u")
        tied = b[0].equals(a[0])
        if self.dtype == dtypes.float32:
            ours, theirs = (emitter.compare("uno", x[0], x[0]) for x in (a, b))
            larger, tied = larger | (theirs & ~ours), tied | (theirs & ours)
        wins = larger | (tied & (b[1] < a[1]))
        wins = wins if active is None else wins & active
        return [emitter.select(wins, new, old) for old, new in zip(a, b, strict=True)]

    def across_lanes(self, state: Sequence[Reg]) -> Reg:
        while (half := state[0].lanes // 2) > 0:
            low, high = (
                [self.emitter.shuffle(x, x, range(start, start + half)) for x in state]
                for start in (0, half)
            )
            state = self.combine(low, high)
        return self.emitter.extract(state[-1], 0)


def reduce(evaluator: Evaluator, node: ir.Reduce) -> None:
    """Fill the node's buffer, or set its scalar."""
    ranges = sweeps.whole_ranges(evaluator, node.source.shape)
    vector_axis = node.axis if node.op == "argmax" else evaluator.best_axis(node.source)
    if not node.shape:
        (evaluator.scalars[node],) = _along_rows(
            evaluator, node, ranges[0], [(Position(ranges[0].start),)]
        )
        return
    kept = [axis for axis in range(len(ranges)) if axis != node.axis]
    order = sorted(range(len(kept)), key=lambda axis: kept[axis] == vector_axis)
    bounds = [evaluator.scalar(axis.bound) for axis in node.shape]
    result = evaluator.scratch.allocate(node.dtype, bounds, order)
    if vector_axis == node.axis:
        _many_rows(evaluator, node, ranges, kept, result)
    else:
        _down_columns(evaluator, node, ranges, vector_axis, result)
    evaluator.buffers[node] = result


def _many_rows(
    evaluator: Evaluator, node: ir.Reduce, ranges: list[Range], kept: list[int], result: Memory
) -> None:
    """Several rows at once: they share operands, hide latency, and keep more loads in flight."""
    emitter = evaluator.emitter
    budget = 1
    if evaluator.cost(node.source) <= CHEAP and node.op != "argmax":
        budget = evaluator.target.registers * 3 // 4
    # The shortest axes first, since they can be taken whole.
    together: dict[int, int] = {}
    for axis in sorted(kept, key=lambda axis: (ranges[axis].capacity or math.inf, -axis))[-2:]:
        capacity = ranges[axis].capacity or math.inf
        wanted = capacity if capacity <= _SHORT else evaluator.options.register_rows or 4
        together[axis] = int(max(1, min(wanted, capacity, budget)))
        budget //= together[axis]
    with ExitStack() as loops:
        rows = [tuple(loops.enter_context(sweeps.nest(emitter, ranges, (*together, node.axis))))]
        for axis, count in reversed(together.items()):
            last = ranges[axis].count - 1
            first = loops.enter_context(flow.loop(emitter, 0, ranges[axis].count, count)).index
            # A short last group repeats its last row.
            numbers = [first, *(emitter.minimum(first + r, last) for r in range(1, count))]
            rows = [placed(row, axis, Position(number)) for row in rows for number in numbers]
        values = _along_rows(evaluator, node, ranges[node.axis], rows)
        for row, value in zip(rows, values, strict=True):
            memory.store(result, [row[axis] for axis in kept], value, 0, None)


def _along_rows(
    evaluator: Evaluator, node: ir.Reduce, span: Range, rows: list[tuple[Position, ...]]
) -> list[Reg]:
    emitter, lanes = evaluator.emitter, evaluator.target.lanes
    combiner = _Combiner(evaluator, node)
    identity = combiner.identity(lanes)
    width = len(identity)
    long = span.exceeds(8 * lanes)
    chains = max(1, 4 // len(rows)) if long and evaluator.cost(node.source) <= CHEAP else 1
    prefetch = (evaluator.options.prefetch or 0) if long else 0

    def accumulate(state: Sequence[Reg], row: int, offset: Reg, active: Reg | None) -> list[Reg]:
        point = Point(placed(rows[row], node.axis, Position(offset, 1)), lanes, active)
        term = [evaluator.read(node.source, replace(point, prefetch=prefetch * (active is None)))]
        if node.op == "argmax":
            term.append(
                emitter.convert("trunc", offset, "i32") + emitter.vector(range(lanes), "i32")
            )
        return combiner.combine(state, term, active)

    def run(
        states: list[list[Reg]], first: Reg, last: Reg, count: int, masked: bool
    ) -> list[list[Reg]]:
        """Add `count` vectors of each row in each turn, each to a chain of its own."""
        fresh = [x for state in states for x in (*state, *identity * (count - 1))]
        with flow.loop(emitter, first, last, count * lanes, fresh) as turn:
            active = memory.first_lanes(last - turn.index, lanes) if masked else None
            turn.values = [
                x
                for chain, state in enumerate(_grouped(turn.values, width))
                for x in accumulate(
                    state, chain // count, turn.index + chain % count * lanes, active
                )
            ]
        return [
            _fold(combiner.combine, _grouped(row, width))
            for row in _grouped(turn.values, width * count)
        ]

    states, done = [identity] * len(rows), emitter.constant(0)
    if span.exceeds(chains * lanes - 1):
        end = span.count // (chains * lanes) * (chains * lanes)
        if node.op == "sum" and node.dtype == dtypes.float32 and span.exceeds(4 * _BLOCK):
            size = _BLOCK // (chains * lanes) * (chains * lanes)
            with flow.loop(emitter, 0, end, size, identity * len(rows)) as block:
                sums = run(
                    states, block.index, emitter.minimum(block.index + size, end), chains, False
                )
                block.values = [
                    total + part for total, (part,) in zip(block.values, sums, strict=True)
                ]
            states = _grouped(block.values, 1)
        else:
            states = run(states, done, end, chains, False)
        done = end
    if (done < span.count).constant != 0:
        states = run(states, done, span.count, 1, True)
    return [combiner.across_lanes(state) for state in states]


def _grouped(items: Sequence[Reg], size: int) -> list[list[Reg]]:
    return [list(items[start : start + size]) for start in range(0, len(items), size)]


def _fold(
    combine: Callable[[Sequence[Reg], Sequence[Reg]], list[Reg]], states: list[list[Reg]]
) -> list[Reg]:
    half = len(states) // 2
    return (
        combine(_fold(combine, states[:half]), _fold(combine, states[half:])) if half else states[0]
    )


def _down_columns(
    evaluator: Evaluator, node: ir.Reduce, ranges: list[Range], vector_axis: int, result: Memory
) -> None:
    """A few rows in each pass over the result, so that memory is read in nearly its own order."""
    emitter, span, combiner = evaluator.emitter, ranges[node.axis], _Combiner(evaluator, node)
    others = placed(ranges, node.axis, Range(span.start, emitter.constant(1), 1))
    with flow.loop(emitter, 0, emitter.maximum(span.count, 1), _ROWS_PER_PASS) as group:
        emitter.fence()

        def visit(point: Point) -> None:
            place = point.positions[: node.axis] + point.positions[node.axis + 1 :]
            identity = combiner.identity(point.lanes)
            last = emitter.minimum(group.index + _ROWS_PER_PASS, span.count)
            with flow.loop(emitter, group.index, last, 1, identity) as row:
                at = replace(
                    point, positions=placed(point.positions, node.axis, Position(row.index))
                )
                row.values = combiner.combine(row.values, [evaluator.read(node.source, at)])
            before = memory.load(result, place, point.lanes, point.active, None, evaluator.target)
            before = emitter.select(group.index.equals(0), identity[0], before)
            (total,) = combiner.combine([before], row.values)
            memory.store(result, place, total, point.lanes, point.active)

        sweeps.sweep(evaluator, others, vector_axis, visit)


def scan(evaluator: Evaluator, node: ir.Scan) -> None:
    emitter, lanes = evaluator.emitter, evaluator.target.lanes
    ranges, vector_axis = (
        sweeps.whole_ranges(evaluator, node.shape),
        evaluator.best_axis(node.source),
    )
    order = sorted(range(len(ranges)), key=lambda axis: axis == vector_axis)
    result = evaluator.scratch.allocate(
        node.dtype, [evaluator.scalar(a.bound) for a in node.shape], order
    )
    count = ranges[node.axis].count
    if vector_axis != node.axis:
        with flow.loop(emitter, 0, count) as row:
            emitter.fence()

            def visit(point: Point) -> None:
                above = placed(point.positions, node.axis, Position(row.index - 1))
                before = memory.load(
                    result, above, point.lanes, point.active, row.index > 0, evaluator.target
                )
                total = before + evaluator.read(node.source, point)
                memory.store(result, point.positions, total, point.lanes, point.active)

            one_row = placed(ranges, node.axis, Range(row.index, emitter.constant(1), 1))
            sweeps.sweep(evaluator, one_row, vector_axis, visit)
    else:
        zero = emitter.constant(0, conversions.element_of(node.dtype), lanes)
        with (
            sweeps.nest(emitter, ranges, (node.axis,)) as positions,
            flow.loop(emitter, 0, count, lanes, [zero]) as part,
        ):
            active = memory.first_lanes(count - part.index, lanes)
            point = Point(placed(positions, node.axis, Position(part.index, 1)), lanes, active)
            total = emitter.splat(evaluator.read(node.source, point), lanes)
            for shift in (1 << bit for bit in range(lanes.bit_length() - 1)):
                total += emitter.shuffle(
                    total, zero, [i - shift if i >= shift else lanes for i in range(lanes)]
                )
            total += part.values[0]
            memory.store(result, point.positions, total, lanes, active)
            part.values = [emitter.shuffle(total, total, [lanes - 1] * lanes)]
    evaluator.buffers[node] = result
