"""wgpu's C library, and the lifetime of its objects.

wgpu's Python classes only log a lost device and then submit to it, which aborts the process. They
also cost tens of microseconds a dispatch. So the driver calls the library below them.
"""

import atexit
import os
from collections.abc import Callable
from typing import Any, TypeAlias

from wgpu.backends import wgpu_native

from kernwright.errors import DeviceError

ffi: Any = wgpu_native.ffi
lib: Any = wgpu_native.lib
Handle: TypeAlias = Any
"""A pointer to one of the library's objects."""


class Process:
    """Whether the library may still be called. Its threads do not survive a fork."""

    opened = False
    forked = False
    exiting = False


def claim_process() -> None:
    """Raises where a parent had already started the graphics driver."""
    if Process.forked:
        raise DeviceError(
            "WebGPU cannot be used in a process that was forked after its parent had opened it. "
            "Start such processes with multiprocessing's 'spawn' or 'forkserver' method."
        )
    Process.opened = True


def owned(handle: Handle, release: Callable[[Handle], None]) -> Handle:
    """The handle, released with its last reference. Work that is under way keeps its own."""

    def release_if_possible(handle: Handle, process: type[Process] = Process) -> None:
        if not (process.forked or process.exiting):
            release(handle)

    return ffi.gc(handle, release_if_possible)


def new(kind: str, **fields: Any) -> Any:
    """A struct. It does not keep alive what its pointers point to: the caller must."""
    return ffi.new(f"WGPU{kind} *", fields)


def string_view(encoded: bytes) -> tuple[Any, int]:
    """The fields of a `WGPUStringView`, valid for as long as `encoded` lives."""
    return ffi.from_buffer(encoded), len(encoded)


def text_of(view: Any) -> str:
    return str(ffi.string(view.data, view.length).decode(errors="replace")) if view.length else ""


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=lambda: setattr(Process, "forked", Process.opened))
atexit.register(setattr, Process, "exiting", True)
