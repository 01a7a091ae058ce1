"""The two operands of a `dot`: read in place, or first copied to a buffer that suits the loop.

Staging also runs whatever computes the operand, such as widening from 16 bits, once per element.
"""

import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Literal, TypeAlias

from kernwright.backends.cpu import flow, memory, sweeps
from kernwright.backends.cpu.dot_arithmetic import Arithmetic, sum_lanes
from kernwright.backends.cpu.dot_schedule import Schedule
from kernwright.backends.cpu.emitter import Reg
from kernwright.backends.cpu.evaluation import CHEAP, Point
from kernwright.backends.cpu.memory import CACHE_LINE, Memory, Position
from kernwright.backends.cpu.scratch import ceiling_divide, round_up
from kernwright.backends.cpu.sweeps import Range

Reading: TypeAlias = Literal["in place", "masked", "staging", "staged"]
"""How the micro-kernel gets the right operand; "staging" reads in place and keeps a copy."""

_DEPTH_MULTIPLE = 32
_ROWS_AHEAD = 4
_STAGED_AHEAD = 1024


@dataclass(frozen=True, slots=True)
class Pass:
    """The words `start` to `start + count` of every sum."""

    start: Reg
    count: Reg
    first: Reg
    last: Reg


@contextmanager
def passes(arithmetic: Arithmetic, schedule: Schedule) -> Iterator[Pass]:
    """Of nearly equal depth. An empty sum still takes one, which gives zeros."""
    emitter, length = arithmetic.emitter, arithmetic.words
    if schedule.one_pass:
        always = emitter.constant(1, "i1")
        yield Pass(emitter.constant(0), length, always, always)
        return
    some = emitter.maximum(length, 1)
    even = ceiling_divide(some, ceiling_divide(some, schedule.depth))
    depth = emitter.minimum(round_up(even, _DEPTH_MULTIPLE), schedule.depth)
    with flow.loop(emitter, 0, some, depth) as current:
        start = current.index
        count = emitter.minimum(length - start, depth)
        yield Pass(start, count, start.equals(0), start + depth >= length)


def _starts_line(column: Reg | int, itemsize: int) -> bool:
    return isinstance(column, int) and column * itemsize % CACHE_LINE == 0


class Left:
    """Staged, it is row-major with a constant stride: one register addresses a whole strip."""

    def __init__(self, arithmetic: Arithmetic, schedule: Schedule) -> None:
        evaluator, value = arithmetic.evaluator, arithmetic.left.value
        self.evaluator, self.value, self.schedule = evaluator, value, schedule
        self.arithmetic, self.factor = arithmetic, arithmetic.left
        self.height = evaluator.scalar(value.shape[0].extent)
        # Turning a transposed operand takes blocks taller than a strip.
        self.whole = schedule.by_columns or evaluator.gathers(value, 1) > 0
        self.buffer: Memory | None = None
        if schedule.stage_left:
            bound = evaluator.scalar(value.shape[0].bound)
            with flow.outermost(evaluator.emitter):
                rows = round_up(bound, schedule.rows) if self.whole else schedule.rows
            depth = -(-schedule.depth // evaluator.target.lanes) * evaluator.target.lanes
            self.buffer = evaluator.scratch.allocate(arithmetic.dot.dtype, (rows, depth))

    def stage(self, terms: Pass, strip: Reg | None = None) -> None:
        """Copy all rows, or with `strip` those from there on, whichever this operand does."""
        buffer, emitter, rows = self.buffer, self.evaluator.emitter, self.schedule.rows
        if buffer is None or self.whole != (strip is None):
            return
        zero = emitter.constant(0)
        first = zero if strip is None else strip
        count = self.height if strip is None else emitter.minimum(self.height - strip, rows)
        capacity = self.value.shape[0].capacity if strip is None else rows
        across = Range(terms.start, terms.count, self.schedule.depth)

        def write(point: Point, vector: Reg) -> None:
            row, term = point.positions
            place = (
                Position(row.first + first * -1),
                Position(term.first + terms.start * -1, term.step),
            )
            memory.store(buffer, place, vector, point.lanes, point.active)

        self.factor.copy((Range(first, count, capacity), across), write)
        # Padding must not hold leftovers: subnormals among them would slow every product.
        padding = Range(first + count, round_up(count, rows) - count, rows)
        nothing = emitter.constant(0, self.arithmetic.element)
        if rows > 1:
            sweeps.sweep(self.evaluator, (padding, across), 1, lambda point: write(point, nothing))
        if self.arithmetic.row_sums:
            self._tally(self.arithmetic.row_sums, terms, first, count)

    def _tally(self, sums: Memory, terms: Pass, first: Reg, count: Reg) -> None:
        arithmetic, emitter, lanes = (
            self.arithmetic,
            self.evaluator.emitter,
            self.evaluator.target.lanes,
        )
        zero = emitter.constant(0, "i32", lanes)
        with flow.loop(emitter, 0, count) as row:
            with flow.loop(emitter, 0, terms.count, lanes, [zero]) as part:
                active = memory.first_lanes(terms.count - part.index, lanes)
                assert active is not None
                ones = emitter.select(active, arithmetic.ones(), zero)
                words = self.staged(row.index, part.index, lanes)
                part.values = [part.values[0] + arithmetic.multiply_add(zero, words, ones)]
            arithmetic.tally(sums, Position(first + row.index), sum_lanes(part.values[0]))

    def prefetch(self, terms: Pass, strip: Reg, panel: Reg) -> None:
        """Touch the start of each row of the strip at `strip`, a little more with each panel.

        The processor's own prefetcher then fetches the rest.
        """
        if not self.schedule.prefetch or (self.whole and self.buffer):
            return
        emitter = self.evaluator.emitter
        for row in range(self.schedule.rows):
            for source, place in self.factor.streams(strip + row, terms.start):
                start = emitter.offset(source.address(place), panel * (2 * CACHE_LINE))
                for line in range(2):
                    memory.prefetch(emitter.offset(start, line * CACHE_LINE), 2)

    def element(self, strip: Reg, row: int, terms: Pass, term: Reg) -> Reg:
        emitter = self.evaluator.emitter
        if self.buffer is None:
            number = emitter.minimum(strip + row, self.height - 1) if row else strip
            return self.factor.read(Point((Position(number), Position(terms.start + term))))
        return self.staged((strip if self.whole else emitter.constant(0)) + row, term)

    def staged(self, row: Reg, term: Reg, lanes: int = 0) -> Reg:
        assert self.buffer
        pointer = self.buffer.address((Position(row), Position(term)))
        return self.evaluator.emitter.load(self.arithmetic.element, pointer, lanes)


class Right:
    """Staged, it is a row of panels, each as wide as the register tile and contiguous."""

    def __init__(self, arithmetic: Arithmetic, schedule: Schedule) -> None:
        self.arithmetic, self.factor = arithmetic, arithmetic.right
        evaluator, value = arithmetic.evaluator, arithmetic.right.value
        self.evaluator, self.value, self.schedule = evaluator, value, schedule
        self.width = evaluator.scalar(value.shape[1].extent)
        self.staged_in_passing = (
            schedule.by_columns
            and not evaluator.gathers(value, 1)
            and evaluator.cost(value) <= CHEAP
            and not arithmetic.column_sums
        )
        """Whether the first strip stages each whole panel, in the shadow of its own arithmetic."""
        self.buffer: Memory | None = None
        if schedule.stage_right:
            bound = evaluator.scalar(value.shape[1].bound)
            with flow.outermost(evaluator.emitter):
                panels = 1 if schedule.by_columns else ceiling_divide(bound, schedule.columns)
            flat = evaluator.scratch.allocate(
                arithmetic.dot.dtype, (panels, schedule.depth * schedule.columns)
            )
            size = flat.strides[1]
            self.buffer = Memory(
                flat.base, (flat.strides[0], size * schedule.columns, size), flat.dtype
            )

    def _place(self, panel: Reg, term: Reg, column: Reg | int) -> memory.Place:
        zero = self.evaluator.emitter.constant(0)
        return (
            Position(zero if self.schedule.by_columns else panel),
            Position(term),
            Position(zero + column, 1),
        )

    def _read(
        self, term: Reg, panel: Reg, columns: Sequence[Reg | int], masked: bool, ahead: int = 0
    ) -> list[Reg]:
        """Vectors side by side. Four rows of bytes interleave best a whole register at a time."""
        emitter, lanes = self.evaluator.emitter, self.evaluator.target.lanes
        together = math.gcd(len(columns), 4) if self.arithmetic.group == 4 and not masked else 1
        vectors = []
        for column in columns[::together]:
            start = panel * self.schedule.columns + column
            point = Point(
                (Position(term), Position(start, 1)),
                together * lanes,
                memory.first_lanes(self.width - start, lanes) if masked else None,
                prefetch=ahead
                if not masked and _starts_line(column, self.factor.itemsize())
                else 0,
            )
            wide = emitter.splat(self.factor.read(point), point.lanes)
            parts = (range(first, first + lanes) for first in range(0, wide.lanes, lanes))
            vectors += [emitter.shuffle(wide, wide, x) for x in parts] if together > 1 else [wide]
        return vectors

    def stage(self, terms: Pass, first: Reg, last: Reg) -> None:
        """Copy the panels from `first` up to `last`."""
        if self.buffer is None:
            return
        emitter = self.evaluator.emitter
        whole = emitter.maximum(emitter.minimum(last, self.width // self.schedule.columns), first)
        if self.evaluator.gathers(self.value, 1):
            self._stage_turned(self.buffer, terms, first, whole, last)
        else:
            self._stage_by_rows(terms, first, whole, last)
        if self.arithmetic.column_sums:
            with flow.loop(emitter, first, last) as panel:
                self._tally(self.arithmetic.column_sums, terms, panel.index)

    def _stage_by_rows(self, terms: Pass, first: Reg, whole: Reg, last: Reg) -> None:
        """Row by row, which is the operand's own order in memory."""
        emitter, schedule, lanes = (
            self.evaluator.emitter,
            self.schedule,
            self.evaluator.target.lanes,
        )
        if not self.staged_in_passing:
            with (
                flow.loop(emitter, 0, terms.count) as term,
                flow.loop(emitter, first, whole) as panel,
            ):
                if schedule.prefetch and not schedule.by_columns:
                    self._prefetch(terms.start + term.index + _ROWS_AHEAD, panel.index)
                if self.evaluator.cost(self.value) > CHEAP:
                    with flow.loop(emitter, 0, schedule.columns, lanes) as vector:
                        self.vectors(panel.index, [vector.index], terms, term.index, "staging")
                else:
                    columns = range(0, schedule.columns, lanes)
                    self.vectors(panel.index, columns, terms, term.index, "staging")
        with (
            flow.when(emitter, whole < last),
            flow.loop(emitter, 0, terms.count) as term,
            flow.loop(emitter, 0, schedule.columns, lanes) as vector,
        ):
            self.vectors(whole, [vector.index], terms, term.index, "masked")

    def _tally(self, sums: Memory, terms: Pass, panel: Reg) -> None:
        arithmetic, emitter, lanes = (
            self.arithmetic,
            self.evaluator.emitter,
            self.evaluator.target.lanes,
        )
        columns = range(0, self.schedule.columns, lanes)
        zeros = [emitter.constant(0, "i32", lanes)] * len(columns)
        with flow.loop(emitter, 0, terms.count, 1, zeros) as term:
            words = self.vectors(panel, columns, terms, term.index, "staged")
            term.values = [
                arithmetic.multiply_add(total, arithmetic.ones(), word)
                for total, word in zip(term.values, words, strict=True)
            ]
        for column, total in zip(columns, term.values, strict=True):
            start = panel * self.schedule.columns + column
            with flow.when(emitter, start < self.width):
                arithmetic.tally(sums, Position(start), total)

    def _stage_turned(self, buffer: Memory, terms: Pass, first: Reg, whole: Reg, last: Reg) -> None:
        emitter, columns, lanes = (
            self.evaluator.emitter,
            self.schedule.columns,
            self.evaluator.target.lanes,
        )
        nothing = emitter.constant(0, self.arithmetic.element)
        with (
            flow.when(emitter, whole < last),
            flow.loop(emitter, 0, terms.count) as term,
            flow.loop(emitter, 0, columns, lanes) as vector,
        ):
            memory.store(buffer, self._place(whole, term.index, vector.index), nothing, lanes, None)
        with flow.loop(emitter, first, last) as panel:
            start = panel.index * columns

            def write(point: Point, vector: Reg) -> None:
                row, column = (position.first for position in point.positions)
                place = self._place(panel.index, row - terms.start, column - start)
                memory.store(buffer, place, vector, point.lanes, point.active)

            down = Range(terms.start, terms.count, self.schedule.depth)
            across = Range(start, emitter.minimum(self.width - start, columns), columns)
            self.factor.copy((down, across), write)

    def vectors(
        self, panel: Reg, columns: Sequence[Reg | int], terms: Pass, term: Reg, read: Reading
    ) -> list[Reg]:
        emitter, schedule, lanes = (
            self.evaluator.emitter,
            self.schedule,
            self.evaluator.target.lanes,
        )
        buffer = self.buffer
        pointers = [buffer.address(self._place(panel, term, x)) for x in columns] if buffer else []
        if read == "staged":
            # By rows, the staged panels come from the second-level cache.
            for column, pointer in zip(columns, pointers, strict=True):
                if schedule.prefetch and not schedule.by_columns and _starts_line(column, 4):
                    memory.prefetch(emitter.offset(pointer, _STAGED_AHEAD), 1)
            return [emitter.load(self.arithmetic.element, x, lanes) for x in pointers]
        ahead = schedule.prefetch if schedule.by_columns or not buffer else 0
        vectors = self._read(terms.start + term, panel, columns, read == "masked", ahead)
        for vector, pointer in zip(vectors, pointers, strict=False):
            emitter.store(vector, pointer)
        return vectors

    def _prefetch(self, term: Reg, panel: Reg) -> None:
        emitter, columns = self.evaluator.emitter, self.schedule.columns
        for source, place in self.factor.streams(term, panel * columns):
            for line in range(0, columns * source.dtype.itemsize, CACHE_LINE):
                memory.prefetch(emitter.offset(source.address(place), line), 2)
