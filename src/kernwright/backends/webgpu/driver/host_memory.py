"""A software adapter's buffers lie in the host's memory.

Its driver grants any request, and the process is killed later, when the pages are first touched.
"""

import mmap

from kernwright.hardware.host import available_memory

_DRIVERS_BLOCK = 256 << 20
"""Small buffers are cut from blocks of up to this size."""
_LARGE = 16 << 20


class HostMemory:
    def __init__(self) -> None:
        self._at_first = available_memory()

    def has_room(self, size: int, held: int) -> bool:
        """For so many bytes beyond those held, whose pages may not have been touched yet."""
        try:
            mmap.mmap(-1, max(size, _DRIVERS_BLOCK)).close()
        except (OSError, OverflowError):
            return False
        if self._at_first is None or (size < _LARGE and held + size <= self._at_first):
            return True
        now = available_memory() or 0
        return size <= now and held + size <= max(now, self._at_first)
