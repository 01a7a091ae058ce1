"""Reductions and running sums: within each thread, then across the threads along the axis."""

import itertools
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from kernwright.backends.simt import assignments
from kernwright.backends.simt import nodes as simt
from kernwright.backends.simt.combiners import Combiner, State, Totals, turns
from kernwright.backends.simt.evaluation import Evaluator
from kernwright.backends.simt.exchange import across
from kernwright.backends.simt.homes import Registers
from kernwright.backends.simt.plan import Task
from kernwright.backends.simt.spreads import Spread, used_bits
from kernwright.backends.simt.sweeps import Chunk, Point, slots_of
from kernwright.ir import nodes as ir


def _in_order(order: Sequence[int], point: Point) -> Point:
    return tuple(point[order.index(axis)] for axis in range(len(order)))


def reduce(evaluator: Evaluator, task: Task, spreads: Sequence[Spread]) -> None:
    builder, sweeper = evaluator.builder, evaluator.sweeper
    kept = [axis for axis in range(len(task.shape)) if axis not in task.reduced]
    order = [*kept, *task.reduced]
    axes = [evaluator.range(task.shape[axis]) for axis in order]
    outer, inner = [spreads[x] for x in kept], [spreads[x] for x in task.reduced]
    results = [x for x in task.results if isinstance(x, ir.Reduce)]
    memories = [assignments.memory_for(evaluator, x, outer) if x.shape else None for x in results]
    kinds = [Combiner(builder, x.op, x.source.dtype) for x in results]

    with sweeper.chunks(axes[: len(kept)], outer) as rows:
        points = list(rows.points())
        combiners = kinds * len(points)

        def of_chunk(chunk: Chunk) -> list[State]:
            states = []
            for row, (source, kind) in itertools.product(
                points, zip(task.values, kinds, strict=True)
            ):
                terms = []
                for along in chunk.points():
                    value = evaluator.element(source, _in_order(order, row + along))
                    state = (value, evaluator.number(along[0]))[: len(kind.identity())]
                    terms.append(kind.only_if(builder.all_of(x.inside for x in along), state))
                states.append(kind.tree(terms))
            return states

        if any(spread.looped for spread in inner):
            totals = Totals(builder, combiners)
            with turns(sweeper, axes[len(kept) :], inner, combiners, totals) as (chunk, levels):
                levels[-1].add(of_chunk(chunk))
            states = totals.read()
        else:
            with sweeper.chunks(axes[len(kept) :], inner) as chunk:
                states = of_chunk(chunk)
        states, _ = across(evaluator, used_bits(inner), combiners, states)

        for number, (result, memory) in enumerate(zip(results, memories, strict=True)):
            values = dict(zip(points, (x[-1] for x in states[number :: len(kinds)]), strict=True))
            if result.shape:
                home = assignments.fill(evaluator, result, memory, rows, outer, values.__getitem__)
                evaluator.homes[result] = home
            else:
                evaluator.scalars[result] = builder.cast(values[()], evaluator.held_as(result))


@contextmanager
def scanned(
    evaluator: Evaluator, scan: ir.Scan, shape: ir.Shape, spreads: Sequence[Spread]
) -> Iterator[Chunk]:
    """The body runs for each chunk, with the running sums in registers."""
    builder, sweeper, along = evaluator.builder, evaluator.sweeper, spreads[scan.axis]
    others = [axis for axis in range(len(shape)) if axis != scan.axis]
    order, adder = [*others, scan.axis], Combiner(builder, "sum", scan.dtype)
    axes = [evaluator.range(shape[axis]) for axis in order]
    with sweeper.chunks(axes[:-1], [spreads[axis] for axis in others]) as rows:
        points = list(rows.points())
        adders = [adder] * len(points)
        with turns(sweeper, axes[-1:], [along], adders, Totals(builder, adders)) as (chunk, levels):
            (positions,) = chunk.positions
            vectors = [positions[x : x + along.vector] for x in range(0, along.slots, along.vector)]
            runs: list[list[tuple[Point, State]]] = []
            for row, vector in itertools.product(points, vectors):
                runs.append(run := list[tuple[Point, State]]())
                for position in vector:
                    point = _in_order(order, (*row, position))
                    term: State = (evaluator.element(scan.source, point),)
                    term = adder.only_if(builder.all_of([position.inside]), term)
                    run.append((point, adder.combine(run[-1][1], term) if run else term))
            ends = [run[-1][1] for run in runs]
            totals, prefixes = across(evaluator, along.bits, [adder] * len(runs), ends, True)

            earlier = [adder.tree(x) for x in zip(*(level.read() for level in levels), strict=True)]
            within = [adder.identity()] * len(points)
            values: dict[tuple[int, ...], simt.Value] = {}
            for at, run in enumerate(runs):
                number = at // len(vectors)
                before = adder.combine(earlier[number], adder.combine(within[number], prefixes[at]))
                values |= {slots_of(x): adder.combine(before, state)[0] for x, state in run}
                within[number] = adder.combine(within[number], totals[at])
            levels[-1].add(within)
            evaluator.homes[scan] = Registers(scan, tuple(spreads), values)
            yield (rows + chunk).permuted(order)
