"""Loops that visit every vector of a tile."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from typing import TypeVar

from kernwright.backends.cpu import flow, memory
from kernwright.backends.cpu.emitter import Emitter, Reg
from kernwright.backends.cpu.evaluation import CHEAP, Evaluator, Point
from kernwright.backends.cpu.memory import Position
from kernwright.ir import nodes as ir

_Item = TypeVar("_Item")
_LONG = 256


@dataclass(frozen=True, slots=True)
class Range:
    """The part of an axis to visit."""

    start: Reg
    count: Reg
    capacity: int | None

    def exceeds(self, length: int) -> bool:
        return self.capacity is None or self.capacity > length


@contextmanager
def nest(
    emitter: Emitter, ranges: Sequence[Range], skip: Sequence[int]
) -> Iterator[list[Position]]:
    """Scalar loops over all axes but those to skip, which stay at their starts."""
    positions = [Position(span.start) for span in ranges]
    with ExitStack() as stack:
        for axis, span in enumerate(ranges):
            if axis not in skip:
                index = stack.enter_context(flow.loop(emitter, 0, span.count)).index
                positions[axis] = Position(span.start + index)
        yield positions


def placed(items: Sequence[_Item], axis: int, item: _Item) -> tuple[_Item, ...]:
    return (*items[:axis], item, *items[axis + 1 :])


def default_unroll(evaluator: Evaluator, span: Range, cost: int) -> int:
    # Costly code is one long chain of results, so it gains from taking turns on short axes too.
    if not span.exceeds(_LONG if cost <= CHEAP else _LONG // 4):
        return 1
    wanted = evaluator.options.unroll or (2 if cost <= CHEAP else 1)
    return 1 << wanted.bit_length() - 1


def sweep(
    evaluator: Evaluator,
    ranges: Sequence[Range],
    axis: int | None,
    visit: Callable[[Point], None],
    unroll: int = 1,
    alignment: Callable[[tuple[Position, ...]], Reg] | None = None,
) -> None:
    """Visit vectors along `axis`, or single elements.

    `alignment` gives the elements from a position to where the destination is aligned.
    """
    emitter, lanes = evaluator.emitter, evaluator.target.lanes
    if axis is None or not ranges[axis].exceeds(1):
        with nest(emitter, ranges, ()) as positions:
            visit(Point(tuple(positions)))
        return
    span = ranges[axis]
    prefetch = (evaluator.options.prefetch or 0) if span.exceeds(_LONG) else 0
    with nest(emitter, ranges, (axis,)) as positions:

        def at(offset: Reg) -> Point:
            return Point(placed(positions, axis, Position(span.start + offset, 1)), lanes)

        def masked(first: Reg, last: Reg) -> None:
            visit(replace(at(first), active=memory.first_lanes(last - first, lanes)))

        def partial(first: Reg, last: Reg) -> None:
            if (first < last).constant != 0:
                with flow.loop(emitter, first, last, lanes) as rest:
                    masked(rest.index, last)

        done = emitter.constant(0)
        if alignment:
            done = emitter.minimum(alignment(at(done).positions), span.count)
            partial(emitter.constant(0), done)
        # Where masks are slow, single whole vectors come between the unrolled ones and the rest.
        for count in dict.fromkeys((unroll, unroll if evaluator.target.masks == 1 else 1)):
            if span.exceeds(count * lanes - 1):
                end = done + (span.count - done) // (count * lanes) * (count * lanes)
                with flow.loop(emitter, done, end, count * lanes) as whole:
                    # One wide vector, which LLVM splits into instructions that take turns. Copies
                    # in a row would each wait on their own chain of results.
                    point = replace(at(whole.index), lanes=count * lanes, prefetch=prefetch)
                    visit(replace(point, aligned=alignment is not None))
                done = end
        if count == 1:  # With no loop, the mask is worked out once for all rows.
            flow.choose(emitter, done < span.count, lambda: masked(done, span.count), lambda: None)
        else:
            partial(done, span.count)


def masked_sweep(
    evaluator: Evaluator, ranges: Sequence[Range], axis: int, visit: Callable[[Point], None]
) -> None:
    """Visit vectors along `axis` with one copy of the code, for what seldom runs."""
    emitter, lanes, span = evaluator.emitter, evaluator.target.lanes, ranges[axis]
    with (
        nest(emitter, ranges, (axis,)) as positions,
        flow.loop(emitter, 0, span.count, lanes) as part,
    ):
        active = memory.first_lanes(span.count - part.index, lanes)
        visit(Point(placed(positions, axis, Position(span.start + part.index, 1)), lanes, active))


def transposing_sweep(
    evaluator: Evaluator,
    ranges: Sequence[Range],
    read_axis: int,
    write_axis: int,
    read: Callable[[Point], Reg],
    write: Callable[[Point, Reg], None],
) -> None:
    """Read vectors along one axis and write them along another, turning square blocks."""
    emitter, lanes = evaluator.emitter, evaluator.target.lanes
    along, across = ranges[read_axis], ranges[write_axis]
    with (
        nest(emitter, ranges, (read_axis, write_axis)) as positions,
        flow.loop(emitter, 0, across.count, lanes) as outer,
        flow.loop(emitter, 0, along.count, lanes) as inner,
    ):

        def at(read_at: Reg, write_at: Reg, axis: int, active: Reg | None) -> Point:
            first = placed(
                positions, read_axis, Position(along.start + read_at, int(axis == read_axis))
            )
            both = placed(
                first, write_axis, Position(across.start + write_at, int(axis == write_axis))
            )
            return Point(both, lanes, active)

        i, j = inner.index, outer.index

        def whole() -> None:
            rows = [emitter.splat(read(at(i, j + r, read_axis, None)), lanes) for r in range(lanes)]
            for r, row in enumerate(_transpose(rows)):
                write(at(i + r, j, write_axis, None), row)

        def edge() -> None:
            active = memory.first_lanes(across.count - j, lanes)
            with flow.loop(emitter, i, emitter.minimum(i + lanes, along.count)) as rest:
                point = at(rest.index, j, write_axis, active)
                write(point, read(point))

        flow.choose(emitter, (i + lanes <= along.count) & (j + lanes <= across.count), whole, edge)


def _transpose(rows: list[Reg]) -> list[Reg]:
    """Each round swaps the off-diagonal blocks of one size, in one shuffle for each row."""
    emitter, lanes = rows[0].emitter, len(rows)
    size = 1
    while size < lanes:
        low = [lanes + i - size if i & size else i for i in range(lanes)]
        high = [lanes + i if i & size else i + size for i in range(lanes)]
        for r in range(lanes):
            if not r & size:
                a, b = rows[r], rows[r + size]
                rows[r], rows[r + size] = emitter.shuffle(a, b, low), emitter.shuffle(a, b, high)
        size *= 2
    return rows


def whole_ranges(evaluator: Evaluator, shape: ir.Shape) -> list[Range]:
    zero = evaluator.emitter.constant(0)
    return [Range(zero, evaluator.scalar(axis.extent), axis.capacity) for axis in shape]


def copy(
    evaluator: Evaluator,
    value: ir.Value,
    ranges: Sequence[Range],
    axis: int,
    write: Callable[[Point, Reg], None],
) -> None:
    """Hand a tile's vectors along `axis` to `write`, turning blocks if it lies the other way."""

    def read(point: Point) -> Reg:
        return evaluator.read(value, point)

    cost = evaluator.cost(value)
    other = turning_axis(evaluator, value, ranges, axis) if cost <= CHEAP else None
    if other is not None:
        transposing_sweep(evaluator, ranges, other, axis, read, write)
    else:
        unroll = default_unroll(evaluator, ranges[axis], cost)
        sweep(evaluator, ranges, axis, lambda point: write(point, read(point)), unroll)


def turning_axis(
    evaluator: Evaluator, value: ir.Value, ranges: Sequence[Range], axis: int
) -> int | None:
    """The axis to read a tile along, if `axis` would take gathers and turning blocks would not."""
    if len(value.shape) < 2 or not evaluator.gathers(value, axis):
        return None
    other, enough = evaluator.best_axis(value), evaluator.target.lanes - 1
    fits = ranges[axis].exceeds(enough) and ranges[other].exceeds(enough)
    return other if fits and not evaluator.gathers(value, other) else None
