"""What the ops' configs for GPUs have in common."""

from kernwright.hardware.resources import Workgroups

VECTOR = 4
"""The elements that a thread moves at once, where they are aligned."""
SOFTWARE_THREADS = 8
"""A software adapter runs this many threads at once, and a larger workgroup's in turn."""
FILLING_STEPS = 512
"""A grid of this many steps keeps a large GPU busy."""


def power_of_two(size: int) -> int:
    """The least that is no less than `size`."""
    return 1 << (max(size, 1) - 1).bit_length()


def workgroup_sizes(workgroups: Workgroups) -> list[int]:
    return [size for size in (SOFTWARE_THREADS, 32, 64, 128, 256) if size <= workgroups.threads]
