"""A queue that runs nothing, and notes what it is asked to do."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeAlias

import numpy as np

from kernwright.backends.simt.host.windows import SMALLEST_BINDING
from kernwright.backends.simt.interface import Interface, each_binding
from kernwright.backends.simt.target import Target
from kernwright.dtypes import HostArray
from kernwright.errors import DeviceError


@dataclass(slots=True, eq=False)
class Buffer:
    """An allocation that takes no memory."""

    size: int
    kind: str = "tensor"
    """That of the bindings that it has stood in."""
    contents: Callable[[], HostArray] | None = None
    """For an input: makes its values, should the host ask for them."""
    was_read: bool = False
    is_computed: bool = False
    writes: list[tuple[int, bytes]] = field(default_factory=list)
    """All that the host has written, since a constant may serve several recordings."""

    def write(self, offset: int, source: HostArray) -> None:
        self.writes.append((offset, source.tobytes()))

    def read(self, offset: int, target: HostArray) -> None:
        if self.is_computed and self.kind != "status":
            raise DeviceError(
                "what the host launches next depends on a result, and nothing is run here"
            )
        held = np.zeros(self.size, np.uint8)
        for start, data in [(0, self.contents().tobytes())] if self.contents else self.writes:
            held[start : start + len(data)] = np.frombuffer(data, np.uint8)
        target.reshape(-1).view(np.uint8)[:] = held[offset : offset + target.nbytes]
        self.was_read = True


@dataclass(frozen=True, slots=True)
class Write:
    target: Buffer
    offset: int
    data: bytes


@dataclass(frozen=True, slots=True)
class Copy:
    source: Buffer
    source_offset: int
    target: Buffer
    offset: int
    size: int


@dataclass(frozen=True, slots=True)
class Dispatch:
    text: str
    interface: Interface
    uniforms: bytes
    buffers: tuple[tuple[Buffer, int, int], ...]
    groups: tuple[int, int]


Command: TypeAlias = Write | Copy | Dispatch


class Recorder:
    def __init__(self, target: Target) -> None:
        self.target = target
        self._commands: list[Command] = []
        self._noted: dict[Buffer, int] = {}
        """How many of each buffer's writes are among the commands."""

    def allocate(self, size: int) -> Buffer:
        return Buffer(max(size + -size % SMALLEST_BINDING, SMALLEST_BINDING))

    def pipeline(self, text: str, interface: Interface) -> tuple[str, Interface]:
        return text, interface

    def dispatch(
        self,
        pipeline: tuple[str, Interface],
        uniforms: bytes,
        buffers: Sequence[tuple[Buffer, int, int]],
        groups: tuple[int, int],
    ) -> None:
        for binding, (buffer, _, _) in zip(each_binding(pipeline[1]), buffers, strict=True):
            self._note_writes(buffer)
            buffer.kind = binding.kind
            buffer.is_computed |= binding.writable
        self._commands.append(Dispatch(*pipeline, uniforms, tuple(buffers), groups))

    def copy(self, source: Any, source_offset: int, target: Any, offset: int, size: int) -> None:
        self._note_writes(source, target)
        target.is_computed = True
        self._commands.append(Copy(source, source_offset, target, offset, size))

    def take(self, outputs: Sequence[Buffer] = ()) -> list[Command]:
        """End the recording, and begin another."""
        self._note_writes(*outputs)
        commands, self._commands, self._noted = self._commands, [], {}
        return commands

    def _note_writes(self, *buffers: Buffer) -> None:
        for buffer in buffers:
            self._commands += (
                Write(buffer, *x) for x in buffer.writes[self._noted.get(buffer, 0) :]
            )
            self._noted[buffer] = len(buffer.writes)
