"""Sparing a peer the cost of fresh pages.

Many of torch's functions take no `out`, and so allocate their result. glibc gives a large block
back to the system when it is freed, and the next call then spends most of its time on page faults.
That would flatter our kernels, whose outputs are allocated once.
"""

import contextlib
import ctypes
import platform
from collections.abc import Iterator

_TRIM_THRESHOLD, _MMAP_THRESHOLD, _MMAP_MAX = -1, -3, -4
_REUSING = {_MMAP_MAX: 0, _TRIM_THRESHOLD: 2**31 - 1}
# Setting any option stops glibc from adapting its thresholds. These are where it would end up.
_USUAL = {_MMAP_MAX: 65536, _TRIM_THRESHOLD: 64 << 20, _MMAP_THRESHOLD: 32 << 20}


@contextlib.contextmanager
def reusing_memory() -> Iterator[None]:
    if platform.libc_ver()[0] != "glibc":
        yield
        return
    libc = ctypes.CDLL(None)
    for option in _REUSING.items():
        libc.mallopt(*option)
    try:
        yield
    finally:
        for option in _USUAL.items():
            libc.mallopt(*option)
        libc.malloc_trim(0)
