"""`dot` as a register-blocked micro-kernel.

The result is cut into strips of rows and panels of columns; where they cross is a register tile.
The sums are added up in passes over the inner axis. Between passes they rest in scratch memory,
and after the last they go from registers straight to the statement that uses them.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace

from kernwright import dtypes
from kernwright.backends.cpu import conversions, flow, memory, sweeps
from kernwright.backends.cpu.dot_prefetch import Lookahead, next_strip
from kernwright.backends.cpu.dot_schedule import choose_schedule
from kernwright.backends.cpu.dot_staging import Left, Pass, Reading, Right
from kernwright.backends.cpu.emitter import Reg
from kernwright.backends.cpu.evaluation import Evaluator, Point
from kernwright.backends.cpu.memory import Memory, Position
from kernwright.backends.cpu.scratch import ceiling_divide, round_up
from kernwright.backends.cpu.sweeps import Range
from kernwright.ir import nodes as ir


def multiply(
    evaluator: Evaluator, dot: ir.Dot, visit: Callable[[Point], None], cheap: bool
) -> None:
    """Call `visit` with each vector of the product. A cheap one is repeated for each register."""
    _Product(evaluator, dot, visit, cheap).emit()


class _Product:
    def __init__(
        self, evaluator: Evaluator, dot: ir.Dot, visit: Callable[[Point], None], cheap: bool
    ) -> None:
        self.evaluator, self.dot, self.visit, self.cheap = evaluator, dot, visit, cheap
        self.emitter, self.lanes = evaluator.emitter, evaluator.target.lanes
        self.schedule = schedule = choose_schedule(evaluator, dot)
        self.left, self.right = (
            Left(evaluator, dot.left, schedule),
            Right(evaluator, dot.right, schedule),
        )
        self.element = conversions.element_of(dot.dtype)
        inner = dot.left.shape[1]
        self.length = evaluator.scalar(inner.extent)
        self.one_pass = inner.capacity is not None and inner.capacity <= schedule.depth
        height, width = (evaluator.scalar(axis.bound) for axis in dot.shape)
        with flow.outermost(self.emitter):
            tiles = ceiling_divide(height, schedule.rows) * ceiling_divide(width, schedule.columns)
        tile = schedule.rows * schedule.columns
        self.lookahead = Lookahead(evaluator, schedule, self.left, self.right)
        self.sums = evaluator.scratch.allocate(dot.dtype, (1 if self.one_pass else tiles, tile))

    def emit(self) -> None:
        emitter, schedule, length = self.emitter, self.schedule, self.length
        if self.one_pass:
            self._pass(
                Pass(emitter.constant(0), length),
                emitter.constant(1, "i1"),
                emitter.constant(1, "i1"),
            )
            return
        # Passes of nearly equal depth; an empty sum still takes one, which gives zeros.
        some = emitter.maximum(length, 1)
        even = ceiling_divide(some, ceiling_divide(some, schedule.depth))
        depth = emitter.minimum(round_up(even, self.lanes), schedule.depth)
        with flow.loop(emitter, 0, some, depth) as current:
            start = current.index
            terms = Pass(start, emitter.minimum(length - start, depth))
            self._pass(terms, start.equals(0), start + depth >= length)

    def _pass(self, terms: Pass, first: Reg, last: Reg) -> None:
        emitter, schedule, left, right = self.emitter, self.schedule, self.left, self.right
        strips = ceiling_divide(left.height, schedule.rows)
        panels = ceiling_divide(right.width, schedule.columns)
        left.stage(terms)
        self.lookahead.begin_pass(terms, last)
        if schedule.by_columns:
            with flow.loop(emitter, 0, panels) as panel:
                right.stage(terms, panel.index, panel.index + 1)
                with flow.loop(emitter, 0, strips) as strip:
                    number = panel.index * strips + strip.index
                    self._tile(terms, strip.index, panel.index, number, first, last)
        else:
            right.stage(terms, emitter.constant(0), panels)
            with flow.loop(emitter, 0, strips) as strip:
                left.stage(terms, strip.index * schedule.rows)
                with flow.loop(emitter, 0, panels) as panel:
                    number = strip.index * panels + panel.index
                    next_strip(
                        self.evaluator, schedule, left, strip.index, panel.index, terms.start
                    )
                    self._tile(terms, strip.index, panel.index, number, first, last)

    def _tile(
        self, terms: Pass, strip: Reg, panel: Reg, number: Reg, first: Reg, last: Reg
    ) -> None:
        emitter, schedule, lanes = self.emitter, self.schedule, self.lanes
        row, column = strip * schedule.rows, panel * schedule.columns
        slot = self.sums.address(
            (Position(emitter.select(first & last, 0, number)), Position(emitter.constant(0)))
        )
        offsets = [
            i * lanes * self.dot.dtype.itemsize for i in range(schedule.rows * schedule.vectors)
        ]
        if self.one_pass:
            start = [emitter.constant(0, self.element, lanes)] * len(offsets)
        else:
            source = emitter.select(first, memory.zeros(emitter), slot)
            start = [emitter.load(self.element, emitter.offset(source, x), lanes) for x in offsets]

        whole_panel = column + schedule.columns <= self.right.width

        def accumulate(read: Reading) -> Callable[[], list[Reg]]:
            return lambda: self._accumulate(start, terms, strip, panel, read)

        if not schedule.stage_right:
            sums = flow.choose(emitter, whole_panel, accumulate("in place"), accumulate("masked"))
        else:
            stages = whole_panel & strip.equals(0) & int(self.right.staged_in_passing)
            sums = flow.choose(emitter, stages, accumulate("staging"), accumulate("staged"))

        def from_registers() -> None:
            for index, value in enumerate(sums):
                down, across = divmod(index, schedule.vectors)
                positions = (Position(row + down), Position(column + across * lanes, 1))
                self.visit(Point(positions, lanes, given={self.dot: value}))

        def through_scratch() -> None:
            for offset, value in zip(offsets, sums, strict=True):
                emitter.store(value, emitter.offset(slot, offset))
            with flow.when(emitter, last):
                self._finish(slot, row, column)

        whole = whole_panel & (row + schedule.rows <= self.left.height)
        flow.choose(emitter, last & whole & int(self.cheap), from_registers, through_scratch)

    def _finish(self, slot: Reg, row: Reg, column: Reg) -> None:
        emitter, schedule, dtype = self.emitter, self.schedule, self.dot.dtype
        size = emitter.constant(dtype.itemsize)
        tile = Memory(slot, (size * schedule.columns, size), dtype)

        def visit(point: Point) -> None:
            down, across = point.positions
            pointer = tile.address((Position(down.first - row), Position(across.first - column)))
            self.visit(
                replace(point, given={self.dot: emitter.load(self.element, pointer, self.lanes)})
            )

        width = emitter.minimum(self.right.width - column, schedule.columns)
        height = emitter.minimum(self.left.height - row, schedule.rows)
        sweeps.masked_sweep(
            self.evaluator,
            (Range(row, height, schedule.rows), Range(column, width, schedule.columns)),
            1,
            visit,
        )

    def _accumulate(
        self, start: Sequence[Reg], terms: Pass, strip: Reg, panel: Reg, read: Reading
    ) -> list[Reg]:
        emitter, schedule = self.emitter, self.schedule
        sums, done = list(start), emitter.constant(0)
        for unroll in dict.fromkeys((1 if read == "masked" else schedule.unroll, 1)):
            end = terms.count // unroll * unroll
            fetches = read != "masked" and unroll == schedule.unroll
            cursor = self.lookahead.restore() if fetches else []
            with flow.loop(emitter, done, end, unroll, [*sums, *cursor]) as turn:
                sums, cursor = turn.values[: len(sums)], turn.values[len(sums) :]
                cursor = self.lookahead.advance(cursor)
                for term in range(unroll):
                    sums = self._add_term(sums, terms, strip, panel, turn.index + term, read)
                turn.values = [*sums, *cursor]
            sums, done = turn.values[: len(sums)], end
            self.lookahead.save(turn.values[len(sums) :])
        return sums

    def _add_term(
        self, sums: Sequence[Reg], terms: Pass, strip: Reg, panel: Reg, term: Reg, read: Reading
    ) -> list[Reg]:
        schedule = self.schedule
        columns = range(0, schedule.columns, self.lanes)
        vectors = [self.right.vector(panel, column, terms, term, read) for column in columns]
        result: list[Reg] = []
        for row in range(schedule.rows):
            element = self.left.element(strip * schedule.rows, row, terms, term)
            for vector in vectors:
                if self.dot.dtype == dtypes.float32:
                    result.append(
                        self.emitter.intrinsic("fmuladd", element, vector, sums[len(result)])
                    )
                else:
                    result.append(element * vector + sums[len(result)])
        return result
