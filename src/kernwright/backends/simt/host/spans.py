"""Where in its allocation a tensor lies."""

from kernwright.backends.memory import Resident


def byte_span(array: Resident) -> tuple[int, int]:
    """Its first byte, and the one after its last. An empty array has none."""
    if 0 in array.shape:
        return 0, 0
    reaches = [(size - 1) * x for size, x in zip(array.shape, array.strides, strict=True)]
    low = array.offset + sum(reach for reach in reaches if reach < 0)
    return low, low + sum(map(abs, reaches)) + array.dtype.itemsize
