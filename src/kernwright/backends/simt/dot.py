"""Products. Each thread adds outer products to its own tile of accumulators."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import TypeAlias

from kernwright import dtypes
from kernwright.backends.simt import nodes as simt
from kernwright.backends.simt.combiners import Combiner
from kernwright.backends.simt.evaluation import Evaluator
from kernwright.backends.simt.exchange import across
from kernwright.backends.simt.homes import Registers
from kernwright.backends.simt.layout import product_shape
from kernwright.backends.simt.plan import Plan, Product
from kernwright.backends.simt.product_layout import COLUMNS, INNER, ROWS
from kernwright.backends.simt.spreads import Spread, capacity, divide_up
from kernwright.backends.simt.staging import stage
from kernwright.backends.simt.sweeps import Chunk, Position, Range, slots_of
from kernwright.backends.simt.target import VECTOR
from kernwright.backends.simt.tracing import reach
from kernwright.ir import nodes as ir

Reader: TypeAlias = Callable[[Position], list[simt.Value]]
"""Gives an operand's values for one term: one for each of this thread's rows, or columns."""
_DEFAULT_DEPTH = 16
_MOST_UNROLLED = 4096
"""Multiply-adds in a product whose operand stays in registers."""


@contextmanager
def multiplied(
    evaluator: Evaluator, plan: Plan, product: Product, shape: ir.Shape, spreads: Sequence[Spread]
) -> Iterator[Chunk]:
    """The body runs for each chunk, with the product in registers."""
    builder, dot, addend = evaluator.builder, product.dot, product.addend
    with evaluator.sweeper.chunks([evaluator.range(x) for x in shape], spreads[:2]) as chunk:
        points, split = list(chunk.points()), spreads[INNER].threads > 1
        zeros = [builder.constant(0, dot.dtype)] * len(points)
        addends = [evaluator.element(addend, point) for point in points] if addend else zeros
        sums = _Sums(evaluator, plan, dot, chunk, spreads, zeros if split else addends)
        sums.add_all()
        values = [builder.read(variable) for variable in sums.variables]
        if split:
            adders = [Combiner(builder, "sum", dot.dtype)] * len(values)
            totals, _ = across(evaluator, spreads[INNER].bits, adders, [(x,) for x in values])
            values = [total for (total,) in totals]
            if addend:
                values = [builder.compute("add", *x) for x in zip(addends, values, strict=True)]
        held = dict(zip(map(slots_of, points), values, strict=True))
        evaluator.homes[product.result] = Registers(product.result, tuple(spreads[:2]), held)
        yield chunk


class _Sums:
    def __init__(
        self,
        evaluator: Evaluator,
        plan: Plan,
        dot: ir.Dot,
        chunk: Chunk,
        spreads: Sequence[Spread],
        initial: Sequence[simt.Value],
    ) -> None:
        self.evaluator, self.builder, self.plan = evaluator, evaluator.builder, plan
        self.dot, self.chunk, self.spreads = dot, chunk, spreads
        self.operands = dot.left, dot.right
        self.inner = replace(evaluator.range(dot.left.shape[1]), name="k")
        names = ("acc_{}_{}".format(*slots_of(point)) for point in chunk.points())
        self.variables = [self.builder.declare(*x) for x in zip(names, initial, strict=True)]

    def in_place(self, side: int, first: simt.Value | None = None) -> Reader:
        def read(term: Position) -> list[simt.Value]:
            if first is not None:
                term = Position(self.builder.total((first, term.base), "k"), term.offset, term.lane)
            points = ((x, term) if side == ROWS else (term, x) for x in self.chunk.positions[side])
            return [self.evaluator.element(self.operands[side], point) for point in points]

        return read

    def add_all(self) -> None:
        if held := self.held_terms():
            with self.evaluator.sweeper.chunks([self.inner], [held]) as chunk:
                self.add(chunk.positions[0], self.in_place(ROWS), self.in_place(COLUMNS))
        elif staged := [side for side in (ROWS, COLUMNS) if self.is_staged(side)]:
            self.add_staged(staged)
        else:
            self.add_range(self.inner, self.in_place(ROWS), self.in_place(COLUMNS))

    def tiles_of(self, side: int) -> list[tuple[ir.Value, tuple[int | None, ...]]]:
        axes = (ROWS, INNER) if side == ROWS else (INNER, COLUMNS)
        return list(reach(self.plan, [(self.operands[side], axes)]).tiles)

    def held_terms(self) -> Spread | None:
        """Where each thread has all the terms of an operand in registers, their spread."""
        if self.spreads[INNER].threads > 1:
            return None
        for tile, axes in self.tiles_of(ROWS) + self.tiles_of(COLUMNS):
            home = self.evaluator.homes.get(tile)
            if isinstance(home, Registers) and INNER in axes:
                spread, facts = home.spreads[axes.index(INNER)], self.inner.facts
                fits = spread.span >= capacity(facts) and (spread.vector == 1 or facts.aligned)
                small = spread.slots * len(self.variables) <= _MOST_UNROLLED
                if spread.threads == 1 and fits and small:
                    return spread
        return None

    def is_staged(self, side: int) -> bool:
        options, target = self.evaluator.options, self.evaluator.target
        if self.tiles_of(side):
            return False
        if (chosen := options.stage_left if side == ROWS else options.stage_right) is not None:
            return chosen
        shared = self.spreads[1 - side].threads > 1 and self.spreads[INNER].threads == 1
        room = (
            self.spreads[side].span * VECTOR * self.dot.dtype.itemsize <= target.shared_bytes // 8
        )
        return shared and room and not target.software

    def depth(self, staged: Sequence[int]) -> int:
        turn, depth = self.spreads[INNER].span, self.evaluator.options.depth
        if depth is None:
            width = sum(self.spreads[side].span for side in staged) * self.dot.dtype.itemsize
            depth = min(_DEFAULT_DEPTH, self.evaluator.target.shared_bytes // 2 // width)
            depth = max(depth // VECTOR, 1) * VECTOR
        return divide_up(min(depth, capacity(self.inner.facts)), turn) * turn

    def add_staged(self, staged: Sequence[int]) -> None:
        builder, depth, facts = self.builder, self.depth(staged), self.inner.facts
        with builder.loop("slab", 0, self.inner.extent, depth) as first:
            builder.sync()
            left, right = (
                self.staged(side, first, depth) if side in staged else self.in_place(side, first)
                for side in (ROWS, COLUMNS)
            )
            builder.sync()
            exact = facts.exact and capacity(facts) % depth == 0
            rest = builder.compute("min", builder.compute("sub", self.inner.extent, first), depth)
            aligned = facts.aligned and depth % VECTOR == 0
            part = replace(facts, capacity=depth, exact=exact, aligned=aligned, may_be_empty=False)
            self.add_range(
                Range("k", builder.constant(depth) if exact else rest, part), left, right
            )

    def staged(self, side: int, first: simt.Value, depth: int) -> Reader:
        evaluator, spread = self.evaluator, self.spreads[side]
        shape = product_shape(self.plan, evaluator.facts, self.dot)
        along_sums = (shape.left if side == ROWS else shape.right) == INNER
        order = 1 if side == ROWS else -1
        slab = stage(
            evaluator,
            "left" if side == ROWS else "right",
            self.operands[side],
            (self.chunk.firsts[side], first)[::order],
            (spread.span, depth)[::order],
            contiguous=(1 - side) if along_sums else side,
            padded=along_sums and spread.stride == 1 < spread.threads,
        )
        whole = evaluator.sweeper.whole("i", spread.span)
        local = evaluator.sweeper.positions(whole, spread, self.builder.constant(0), spread.span)
        return lambda term: [slab.element(evaluator, (x, term)[::order]) for x in local]

    def add_range(self, inner: Range, left: Reader, right: Reader) -> None:
        """Whole turns, which need no masks, and then the rest."""
        builder, sweeper, spread = self.builder, self.evaluator.sweeper, self.spreads[INNER]
        facts, start = inner.facts, builder.constant(0)
        if spread.repeats > 1 or (spread.threads > 1 and capacity(facts) > 4 * spread.span):
            extra = builder.compute("remainder", inner.extent, spread.span)
            if facts.exact:
                extra = builder.constant(capacity(facts) % spread.span)
            whole = builder.compute("sub", inner.extent, extra, name="whole")
            with builder.loop("k", start, whole, spread.span) as first:
                self.add(sweeper.positions(inner, spread, first, spread.span), left, right)
            if isinstance(extra, simt.Constant) and not extra.value:
                return
            part = (0, whole, inner.extent)
        else:
            part = (0, start, inner.extent)
        with sweeper.chunks([inner], [replace(spread, repeats=1)], part) as chunk:
            self.add(chunk.positions[0], left, right)

    def add(self, terms: Sequence[Position], left: Reader, right: Reader) -> None:
        builder, dtype = self.builder, self.dot.dtype
        for term in terms:
            # Both sides are hidden, since 0 times an infinity is NaN.
            real = builder.all_of([term.inside])
            rows, columns = (
                [builder.compute("where", real, value, 0) for value in reader(term)]
                for reader in (left, right)
            )
            pairs = ((a, b) for a in rows for b in columns)
            for variable, (a, b) in zip(self.variables, pairs, strict=True):
                if dtypes.is_float(dtype):
                    total = simt.Operation(dtype, "fma", (a, b, variable))
                else:
                    total = simt.Operation(dtype, "add", (variable, builder.compute("mul", a, b)))
                builder.emit(simt.Assign(variable, total))
