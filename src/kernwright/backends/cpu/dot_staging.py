"""The two operands of a `dot`: read in place, or first copied to a buffer that suits the loop.

Staging also runs whatever computes the operand, such as widening from 16 bits, once per element.
"""

from dataclasses import dataclass
from typing import Literal, TypeAlias

from kernwright.backends.cpu import conversions, flow, memory, sweeps
from kernwright.backends.cpu.dot_schedule import Schedule
from kernwright.backends.cpu.emitter import Reg
from kernwright.backends.cpu.evaluation import CHEAP, Evaluator, Point
from kernwright.backends.cpu.memory import CACHE_LINE, Memory, Position
from kernwright.backends.cpu.scratch import ceiling_divide, round_up
from kernwright.backends.cpu.sweeps import Range
from kernwright.ir import nodes as ir

Reading: TypeAlias = Literal["in place", "masked", "staging", "staged"]
"""How the micro-kernel gets the right operand; "staging" reads in place and keeps a copy."""

_ROWS_AHEAD = 4
_STAGED_AHEAD = 1024


@dataclass(frozen=True, slots=True)
class Pass:
    """The terms `start` to `start + count` of every sum."""

    start: Reg
    count: Reg


def _starts_line(column: Reg | int, itemsize: int) -> bool:
    return isinstance(column, int) and column * itemsize % CACHE_LINE == 0


def _streams(
    evaluator: Evaluator, value: ir.Value, positions: tuple[Position, Position]
) -> list[tuple[Memory, memory.Place]]:
    """Where a vector of an operand comes from, in the tensors in which it is contiguous."""
    return [
        (source, place)
        for source, place, is_tensor in evaluator.sources(value, positions)
        if is_tensor and source.lane_stride(place) == source.dtype.itemsize
    ]


class Left:
    """Staged, it is row-major with a constant stride: one register addresses a whole strip."""

    def __init__(self, evaluator: Evaluator, value: ir.Value, schedule: Schedule) -> None:
        self.evaluator, self.value, self.schedule = evaluator, value, schedule
        self.height = evaluator.scalar(value.shape[0].extent)
        # Turning a transposed operand takes blocks taller than a strip.
        self.whole = schedule.by_columns or evaluator.gathers(value, 1) > 0
        self.buffer: Memory | None = None
        if schedule.stage_left:
            bound = evaluator.scalar(value.shape[0].bound)
            with flow.outermost(evaluator.emitter):
                rows = round_up(bound, schedule.rows) if self.whole else schedule.rows
            self.buffer = evaluator.scratch.allocate(value.dtype, (rows, schedule.depth))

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

        sweeps.copy(self.evaluator, self.value, (Range(first, count, capacity), across), 1, write)
        # Padding must not hold leftovers: subnormals among them would slow every product.
        padding = Range(first + count, round_up(count, rows) - count, rows)
        nothing = conversions.constant(emitter, 0, self.value.dtype)
        if rows > 1:
            sweeps.sweep(self.evaluator, (padding, across), 1, lambda point: write(point, nothing))

    def prefetch(self, terms: Pass, strip: Reg, panel: Reg) -> None:
        """Touch the start of each row of the strip at `strip`, a little more with each panel.

        The processor's own prefetcher then fetches the rest.
        """
        if not self.schedule.prefetch or (self.whole and self.buffer):
            return
        emitter = self.evaluator.emitter
        for row in range(self.schedule.rows):
            positions = (Position(strip + row), Position(terms.start, 1))
            for source, place in _streams(self.evaluator, self.value, positions):
                start = emitter.offset(source.address(place), panel * (2 * CACHE_LINE))
                for line in range(2):
                    memory.prefetch(emitter.offset(start, line * CACHE_LINE), 2)

    def element(self, strip: Reg, row: int, terms: Pass, term: Reg) -> Reg:
        emitter = self.evaluator.emitter
        if self.buffer is None:
            number = emitter.minimum(strip + row, self.height - 1) if row else strip
            return self.evaluator.read(
                self.value, Point((Position(number), Position(terms.start + term)))
            )
        number = (strip if self.whole else emitter.constant(0)) + row
        pointer = self.buffer.address((Position(number), Position(term)))
        return emitter.load(conversions.element_of(self.value.dtype), pointer)


class Right:
    """Staged, it is a row of panels, each as wide as the register tile and contiguous."""

    def __init__(self, evaluator: Evaluator, value: ir.Value, schedule: Schedule) -> None:
        self.evaluator, self.value, self.schedule = evaluator, value, schedule
        self.width = evaluator.scalar(value.shape[1].extent)
        self.staged_in_passing = (
            schedule.by_columns
            and not evaluator.gathers(value, 1)
            and evaluator.cost(value) <= CHEAP
        )
        """Whether the first strip stages each whole panel, in the shadow of its own arithmetic."""
        self.buffer: Memory | None = None
        if schedule.stage_right:
            bound = evaluator.scalar(value.shape[1].bound)
            with flow.outermost(evaluator.emitter):
                panels = 1 if schedule.by_columns else ceiling_divide(bound, schedule.columns)
            flat = evaluator.scratch.allocate(
                value.dtype, (panels, schedule.depth * schedule.columns)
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

    def _read(self, term: Reg, column: Reg, masked: bool, ahead: int = 0) -> Reg:
        lanes = self.evaluator.target.lanes
        active = memory.first_lanes(self.width - column, lanes) if masked else None
        point = Point((Position(term), Position(column, 1)), lanes, active, prefetch=ahead)
        return self.evaluator.emitter.splat(self.evaluator.read(self.value, point), lanes)

    def stage(self, terms: Pass, first: Reg, last: Reg) -> None:
        """Copy the panels from `first` up to `last`."""
        buffer, emitter, schedule = self.buffer, self.evaluator.emitter, self.schedule
        if buffer is None:
            return
        lanes, columns = self.evaluator.target.lanes, schedule.columns
        whole = emitter.maximum(emitter.minimum(last, self.width // columns), first)
        if self.evaluator.gathers(self.value, 1):
            self._stage_turned(buffer, terms, first, whole, last)
            return

        def copy(panel: Reg, term: Reg, column: Reg | int, masked: bool) -> None:
            vector = self._read(terms.start + term, panel * columns + column, masked)
            memory.store(buffer, self._place(panel, term, column), vector, lanes, None)

        def copy_row(panel: Reg, term: Reg) -> None:
            if self.evaluator.cost(self.value) > CHEAP:
                with flow.loop(emitter, 0, columns, lanes) as vector:
                    copy(panel, term, vector.index, False)
            else:
                for column in range(0, columns, lanes):
                    copy(panel, term, column, False)

        if not self.staged_in_passing:
            # Row by row, which is the operand's own order in memory.
            with (
                flow.loop(emitter, 0, terms.count) as term,
                flow.loop(emitter, first, whole) as panel,
            ):
                for line in range(self.lines if schedule.prefetch else 0):
                    ahead = terms.start + term.index + _ROWS_AHEAD
                    self.prefetch(ahead, panel.index * columns, line * CACHE_LINE)
                copy_row(panel.index, term.index)
        with (
            flow.when(emitter, whole < last),
            flow.loop(emitter, 0, terms.count) as term,
            flow.loop(emitter, 0, columns, lanes) as vector,
        ):
            copy(whole, term.index, vector.index, True)

    def _stage_turned(self, buffer: Memory, terms: Pass, first: Reg, whole: Reg, last: Reg) -> None:
        emitter, columns, lanes = (
            self.evaluator.emitter,
            self.schedule.columns,
            self.evaluator.target.lanes,
        )
        nothing = conversions.constant(emitter, 0, self.value.dtype)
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
            sweeps.copy(self.evaluator, self.value, (down, across), 1, write)

    def vector(self, panel: Reg, column: Reg | int, terms: Pass, term: Reg, read: Reading) -> Reg:
        lanes, place = self.evaluator.target.lanes, self._place(panel, term, column)
        if self.buffer and read == "staged":
            emitter, pointer = self.evaluator.emitter, self.buffer.address(place)
            # By rows, the staged panels come from the second-level cache.
            by_rows = self.schedule.prefetch and not self.schedule.by_columns
            if by_rows and _starts_line(column, self.value.dtype.itemsize):
                memory.prefetch(emitter.offset(pointer, _STAGED_AHEAD), 1)
            return emitter.load(conversions.element_of(self.value.dtype), pointer, lanes)
        start = panel * self.schedule.columns + column
        fetches = read != "masked" and _starts_line(column, self.itemsize)
        ahead = self.schedule.prefetch if fetches else 0
        vector = self._read(terms.start + term, start, read == "masked", ahead)
        if self.buffer:
            memory.store(self.buffer, place, vector, lanes, None)
        return vector

    def _tensors(self, term: Reg, column: Reg) -> list[tuple[Memory, memory.Place]]:
        return _streams(self.evaluator, self.value, (Position(term), Position(column, 1)))

    @property
    def itemsize(self) -> int:
        """Of the tensor that the operand streams from; 0 if there is none."""
        zero = self.evaluator.emitter.constant(0)
        return max((source.dtype.itemsize for source, _ in self._tensors(zero, zero)), default=0)

    @property
    def lines(self) -> int:
        """The cache lines that one row of a panel comes from."""
        return -(-self.schedule.columns * self.itemsize // CACHE_LINE)

    def prefetch(self, term: Reg, column: Reg, offset: Reg | int) -> None:
        for source, place in self._tensors(term, column):
            memory.prefetch(self.evaluator.emitter.offset(source.address(place), offset), 2)
