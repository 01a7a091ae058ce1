"""Finds the kernel's own frames among those of the interpreter and of NumPy."""

import itertools
import sys
import traceback
from collections.abc import Callable
from types import CodeType, FrameType, TracebackType
from typing import NamedTuple

from kernwright.errors import Location

KERNEL_MARK = "__kernwright_kernel__"
"""The key in the builtins of the kernels and helpers that are being interpreted."""


class Site(NamedTuple):
    """One instruction of a kernel: cheap to take, and turned into a location only for an error."""

    code: CodeType
    offset: int

    def location(self) -> Location:
        # There is one position for every two bytes of code.
        positions = itertools.islice(self.code.co_positions(), self.offset // 2, None)
        line, end_line, column, end_column = next(positions)
        return Location(
            self.code.co_filename,
            line or self.code.co_firstlineno,
            column,
            end_column if end_line == line else None,
        )


def _kernel_frame() -> FrameType:
    frame = sys._getframe(1)
    while KERNEL_MARK not in frame.f_builtins and frame.f_back is not None:
        frame = frame.f_back
    return frame


def current_site() -> Site:
    frame = _kernel_frame()
    return Site(frame.f_code, frame.f_lasti)


def variable_name(matches: Callable[[object], bool]) -> str | None:
    """The first variable of the running kernel whose value matches."""
    for frame, _ in traceback.walk_stack(_kernel_frame()):
        if KERNEL_MARK in frame.f_builtins:
            for name, value in frame.f_locals.items():
                if matches(value):
                    return name
    return None


def failing_location(trace: TracebackType | None) -> Location | None:
    """The innermost place in a kernel or helper that an exception passed through."""
    site = None
    while trace is not None:
        if KERNEL_MARK in trace.tb_frame.f_builtins:
            site = Site(trace.tb_frame.f_code, trace.tb_lasti)
        trace = trace.tb_next
    return site.location() if site else None
