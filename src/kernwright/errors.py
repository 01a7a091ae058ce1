"""The errors that Kernwright raises."""

import linecache
import os
from dataclasses import dataclass


class Error(Exception):
    """The base of every error that Kernwright raises."""


class InputError(Error):
    """A user's file cannot be read, or does not say what it must."""


class ArgumentError(Error):
    """A call was given arguments that it cannot work on."""


class DeviceError(Error):
    """A device is unknown, missing or out of memory."""


class DeviceLostError(DeviceError):
    """A device stopped working. Every later use of it fails too."""


@dataclass(frozen=True, slots=True)
class Location:
    """A span of one source line. Columns count UTF-8 bytes from 0, as Python's `ast` does."""

    file: str
    line: int
    column: int | None = None
    end_column: int | None = None

    def __str__(self) -> str:
        return f"{os.path.basename(self.file)}:{self.line}"

    def excerpt(self) -> str:
        """The source line with carets under the span, or "" where the source is gone."""
        text = linecache.getline(self.file, self.line).rstrip()
        if not text:
            return ""
        raw = text.encode()
        indent = len(text) - len(text.lstrip())
        start = max(indent, len(raw[: self.column or 0].decode(errors="ignore")))
        stop = len(raw[: self.end_column].decode(errors="ignore"))
        return f"    {text[indent:]}\n    {' ' * (start - indent)}{'^' * max(1, stop - start)}"


class KernelError(Error):
    """A mistake in a kernel, shown with its source line, a caret and a remedy."""

    def __init__(self, problem: str, remedy: str = "", location: Location | None = None) -> None:
        super().__init__(problem, remedy, location)
        self.problem = problem
        self.remedy = remedy
        self.location = location

    def __str__(self) -> str:
        if self.location is None:
            parts = [self.problem, self.remedy]
        else:
            parts = [f"{self.location}: {self.problem}", self.location.excerpt(), self.remedy]
        return "\n".join(part for part in parts if part)


class LimitError(KernelError):
    """A kernel or config needs more of something than the device has."""
