"""Vector loads and stores on strided memory: tensors and scratch buffers alike."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TypeAlias

from kernwright import dtypes
from kernwright.backends.cpu import flow
from kernwright.backends.cpu.conversions import element_of
from kernwright.backends.cpu.emitter import Emitter, Reg, suffix
from kernwright.backends.cpu.target import Target
from kernwright.dtypes import DType

CACHE_LINE = 64
_ZEROS_SIZE = 4096


@dataclass(frozen=True, slots=True)
class Position:
    """Where a vector lies along one axis: lane i is at `first + step * i`."""

    first: Reg
    step: int = 0


Place: TypeAlias = Sequence[Position | Reg]
"""A position for each axis; a register holds each lane's own, as in a gather."""


@dataclass(frozen=True, slots=True)
class Memory:
    base: Reg
    strides: tuple[Reg, ...]
    """In bytes."""
    dtype: DType

    def is_contiguous(self, axis: int) -> bool:
        return bool(self.strides[axis].constant == self.dtype.itemsize)

    def lane_stride(self, place: Place) -> int | None:
        """The bytes from one lane to the next, where that is a constant."""
        total = 0
        for position, stride in zip(place, self.strides, strict=True):
            if stride.constant != 0 and (isinstance(position, Reg) or position.step):
                if isinstance(position, Reg) or stride.constant is None:
                    return None
                total += position.step * stride.constant
        return total

    def address(self, place: Place) -> Reg:
        """Of the first lane, leaving out gathered axes."""
        emitter, literal = self.base.emitter, 0
        offsets = []
        for position, stride in zip(place, self.strides, strict=True):
            pending = [] if isinstance(position, Reg) else [position.first]
            while pending:
                term = pending.pop()
                if term.terms and term.depth >= emitter.scopes[-1].root:
                    pending += term.terms
                elif (offset := term * stride).constant is None:
                    offsets.append(offset)
                else:
                    literal += offset.constant
        # Outer terms first, so that their sum leaves the inner loops; a constant last, where it
        # becomes part of the instruction.
        pointer = self.base
        for offset in sorted(offsets, key=lambda offset: offset.depth):
            if pointer is not self.base and offset.depth > pointer.depth:
                # Hidden from LLVM's strength reduction, which would take the outer sum apart,
                # slowly, and may then compute it again inside the loop.
                pointer = emitter.pure("ptr", 0, f"freeze {pointer}", pointer)
            pointer = emitter.offset(pointer, offset)
        return emitter.offset(pointer, literal)

    def addresses(self, place: Place, lanes: int) -> Reg:
        emitter = self.base.emitter
        offsets = emitter.constant(0, "i64", lanes)
        for position, stride in zip(place, self.strides, strict=True):
            if isinstance(position, Reg):
                offsets += position * stride
            elif position.step:
                offsets += emitter.vector([position.step * i for i in range(lanes)], "i64") * stride
        return emitter.offset(self.address(place), offsets)


def zeros(emitter: Emitter) -> Reg:
    """Read-only memory that stands in for what must not be read."""
    text = f"@zeros = internal constant [{_ZEROS_SIZE} x i8] zeroinitializer, align {CACHE_LINE}"
    emitter.definitions.setdefault("zeros", text)
    return emitter.literal("@zeros", "ptr")


def both(first: Reg | None, second: Reg | None) -> Reg | None:
    if first is None or second is None:
        return second if first is None else first
    return first & second


def first_lanes(count: Reg, lanes: int) -> Reg | None:
    """The mask of the lanes below `count`; None where that is all of them."""
    emitter = count.emitter
    if count.constant is not None and count.constant >= lanes:
        return None
    clipped = emitter.convert("trunc", emitter.maximum(emitter.minimum(count, lanes), 0), "i32")
    return emitter.vector(range(lanes), "i32") < clipped


def prefetch(pointer: Reg, level: int) -> None:
    """Ask for a line in cache `level`. Any address is harmless."""
    text = f"call void @llvm.prefetch.p0({pointer}, i32 0, i32 {4 - level}, i32 1)"
    if text not in (shared := pointer.emitter.scopes[-1].shared):
        shared[text] = pointer
        pointer.emitter.statement(text, pointer)


def _all_lanes(mask: Reg) -> Reg:
    text = f"call i1 @llvm.vector.reduce.and.{suffix(mask)}({mask})"
    return mask.emitter.pure("i1", 0, text, mask)


def load(
    memory: Memory, place: Place, lanes: int, active: Reg | None, valid: Reg | None, target: Target
) -> Reg:
    """Lanes that are not `valid` give zero, and those that are not `active` give anything.

    Where all lanes lie at one address the result may be a scalar.
    """
    emitter, size = memory.base.emitter, memory.dtype.itemsize
    element = "i8" if memory.dtype == dtypes.bool_ else element_of(memory.dtype)
    stride = memory.lane_stride(place)
    if stride == 0:
        pointer = memory.address(place)
        if valid is not None and valid.lanes:
            text = f"call i1 @llvm.vector.reduce.or.{suffix(valid)}({valid})"
            pointer = emitter.select(emitter.pure("i1", 0, text, valid), pointer, zeros(emitter))
        elif valid is not None:
            pointer = emitter.select(valid, pointer, zeros(emitter))
        value = emitter.reading(element, 0, f"load {element}, {pointer}, align {size}", pointer)
        if valid is not None and valid.lanes:
            value = emitter.select(valid, value, 0)
        return value.differs(0) if memory.dtype == dtypes.bool_ else value

    mask, nothing = both(active, valid), emitter.constant(0, element, lanes)
    pointer = memory.address(place) if stride == size else memory.addresses(place, lanes)

    def whole() -> list[Reg]:
        return [
            emitter.reading(
                element, lanes, f"load {nothing.type}, {pointer}, align {size}", pointer
            )
        ]

    def masked() -> list[Reg]:
        on = emitter.constant(1, "i1", lanes) if mask is None else emitter.splat(mask, lanes)
        name = f"{'gather' if pointer.lanes else 'load'}.{suffix(nothing)}.{suffix(pointer)}"
        operands = f"{pointer.type} align {size} {pointer.text}, {on}, {nothing}"
        text = f"call {nothing.type} @llvm.masked.{name}({operands})"
        return [emitter.reading(element, lanes, text, pointer, on)]

    if pointer.lanes or (mask is not None and (valid is None or 0 < target.masks <= size)):
        (value,) = masked()
    elif mask is None:
        (value,) = whole()
    else:
        # This target masks lane by lane, and most checked vectors are wholly in range.
        (value,) = flow.choose(emitter, _all_lanes(mask) if mask.lanes else mask, whole, masked)
    return value.differs(0) if memory.dtype == dtypes.bool_ else value


def store(
    memory: Memory, place: Place, value: Reg, lanes: int, mask: Reg | None, streaming: bool = False
) -> None:
    """A streaming store must be aligned to the size of its vector, or to a cache line."""
    emitter, size = value.emitter, memory.dtype.itemsize
    if memory.dtype == dtypes.bool_:
        value = emitter.convert("zext", value, "i8")
    value = emitter.splat(value, lanes)
    contiguous = not lanes or memory.lane_stride(place) == size
    pointer = memory.address(place) if contiguous else memory.addresses(place, lanes)
    if contiguous and (mask is None or not mask.lanes):
        alignment = (
            f"{math.gcd(size * lanes, CACHE_LINE)}, !nontemporal !{{i32 1}}"
            if streaming and lanes
            else size
        )
        text = f"store {value}, {pointer}, align {alignment}"
        if mask is None:
            emitter.statement(text, value, pointer)
        else:
            with flow.when(emitter, mask):
                emitter.statement(text, value, pointer)
        return
    on = emitter.constant(1, "i1", lanes) if mask is None else emitter.splat(mask, lanes)
    name = f"{'store' if contiguous else 'scatter'}.{suffix(value)}.{suffix(pointer)}"
    operands = f"{value}, {pointer.type} align {size} {pointer.text}, {on}"
    emitter.statement(f"call void @llvm.masked.{name}({operands})", value, pointer, on)


def atomic_add(memory: Memory, place: Place, value: Reg, valid: Reg | None) -> None:
    emitter, pointer = value.emitter, memory.address(place)
    op = "fadd" if memory.dtype == dtypes.float32 else "add"
    with flow.when(emitter, emitter.constant(1, "i1") if valid is None else valid):
        emitter.effect(
            value.element, 0, f"atomicrmw {op} {pointer}, {value} monotonic", pointer, value
        )
