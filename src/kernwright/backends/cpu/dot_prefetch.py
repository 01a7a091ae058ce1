"""Fetching what a `dot` needs next while its micro-kernel keeps the arithmetic units busy."""

from collections.abc import Sequence

from kernwright.backends.cpu import memory
from kernwright.backends.cpu.dot_schedule import Schedule
from kernwright.backends.cpu.dot_staging import Left, Pass, Right
from kernwright.backends.cpu.emitter import Reg
from kernwright.backends.cpu.evaluation import Evaluator
from kernwright.backends.cpu.memory import CACHE_LINE, Position
from kernwright.backends.cpu.scratch import ceiling_divide


class Lookahead:
    """A cursor that walks the right operand's next pass in the order in which it lies in memory.

    That order sets off the processor's own prefetcher. Walking down a panel's columns instead
    leaves each line a whole trip to memory, and gave half the bandwidth on a Skylake Xeon.
    """

    def __init__(self, evaluator: Evaluator, schedule: Schedule, left: Left, right: Right) -> None:
        self.evaluator, self.schedule, self.left, self.right = evaluator, schedule, left, right
        self.emitter = emitter = evaluator.emitter
        zero = emitter.constant(0)
        self.enabled = bool(schedule.prefetch and schedule.by_columns and right.tensors(zero, zero))
        self.slots = [emitter.stack(8), emitter.stack(8)]

    def _address(self, term: Reg, column: Reg) -> Reg:
        source, place = self.right.tensors(term, column)[0]
        return source.address(place)

    def begin_pass(self, terms: Pass, last: Reg) -> None:
        """After the last pass comes the first one of the next turn of the loop around the dot."""
        if self.enabled:
            zero = self.emitter.constant(0)
            with self.evaluator.next_turn():
                afterwards = self._address(zero, zero)
            following = self._address(terms.start + terms.count, zero)
            self.save([self.emitter.select(last, afterwards, following), zero])

    def restore(self) -> list[Reg]:
        """The start of the cursor's row, and its offset in that."""
        kinds = ("ptr", "i64") if self.enabled else ()
        return [
            self.emitter.load(kind, slot) for kind, slot in zip(kinds, self.slots, strict=False)
        ]

    def save(self, cursor: Sequence[Reg]) -> None:
        for value, slot in zip(cursor, self.slots, strict=False):
            self.emitter.store(value, slot)

    def advance(self, cursor: Sequence[Reg]) -> list[Reg]:
        """One turn of the micro-kernel's loop. All the strips of a panel share the work."""
        if not cursor:
            return []
        emitter, schedule, size = self.emitter, self.schedule, self.right.itemsize
        strips = emitter.maximum(ceiling_divide(self.left.height, schedule.rows), 1)
        step = ceiling_divide(emitter.constant(schedule.columns * size), strips)
        row, offset = cursor
        for _ in range(schedule.unroll):
            memory.prefetch(emitter.offset(row, offset), 2)
            offset += step
        zero = emitter.constant(0)
        below, here = (
            emitter.convert("ptrtoint", self._address(zero + term, zero), "i64") for term in (1, 0)
        )
        ended = offset >= self.right.width * size
        return [
            emitter.select(ended, emitter.offset(row, below - here), row),
            emitter.select(ended, 0, offset),
        ]


def next_strip(
    evaluator: Evaluator, schedule: Schedule, left: Left, strip: Reg, panel: Reg, term: Reg
) -> None:
    """Touch the start of each row of the left operand's next strip, a little more with each panel.

    The processor's prefetcher then fetches the rest.
    """
    if not schedule.prefetch or (left.whole and schedule.stage_left):
        return
    for row in range(schedule.rows):
        positions = (Position((strip + 1) * schedule.rows + row), Position(term, 1))
        for source, place, is_tensor in evaluator.sources(left.value, positions):
            if is_tensor and source.lane_stride(place) == source.dtype.itemsize:
                start = evaluator.emitter.offset(source.address(place), panel * (2 * CACHE_LINE))
                for line in range(2):
                    memory.prefetch(evaluator.emitter.offset(start, line * CACHE_LINE), 2)
