"""The configs, on a GPU, of the kernels that work along rows."""

from typing import NamedTuple

from kernwright.hardware.resources import Workgroups
from kernwright.ops.library.blocks import divide
from kernwright.ops.library.reductions.layout import Layout
from kernwright.ops.library.workgroups import (
    FILLING_STEPS,
    SOFTWARE_THREADS,
    VECTOR,
    power_of_two,
    workgroup_sizes,
)
from kernwright.tuner.space import Config, Space

_SOFTWARE_STEPS = 32
"""Enough for a CPU's cores to share evenly."""
_SHORTEST_PART = 4096
"""A step of fewer elements is not worth a second grid."""
_LONGEST_PART = 1 << 16


class _Step(NamedTuple):
    rows: int
    threads: int
    row_threads: int
    unroll: int


def default(layout: Layout, workgroups: Workgroups, revisits: bool) -> Config:
    length, count = max(layout.length, 1), max(layout.shape[layout.kept - 1], 1)
    if workgroups.software:
        step = _in_software(length, count, layout.side_by_side)
    elif layout.side_by_side:
        step = _down_columns(length, count, min(workgroups.threads, 256))
    else:
        step = _along_rows(length, count, min(workgroups.threads, 256))
    steps = max(layout.rows // count, 1) * divide(count, step.rows)
    wanted = divide(_SOFTWARE_STEPS if workgroups.software else FILLING_STEPS, steps)
    worthwhile = min(length * min(step.rows, count) // _SHORTEST_PART, length // 32)
    return {
        "ROWS": step.rows,
        "SPLITS": max(min(wanted, worthwhile), divide(length, _LONGEST_PART)),
        "WORKGROUP_SIZE": step.threads,
        "ROW_THREADS": step.row_threads,
        "UNROLL": step.unroll,
    }


def _in_software(length: int, count: int, side_by_side: bool) -> _Step:
    if side_by_side:
        return _Step(min(power_of_two(count), 256), SOFTWARE_THREADS, SOFTWARE_THREADS, 8)
    if length < 32:
        return _Step(min(power_of_two(count), 64), SOFTWARE_THREADS, 1, 8)
    return _Step(1, SOFTWARE_THREADS, SOFTWARE_THREADS, 8)


def _along_rows(length: int, count: int, threads: int) -> _Step:
    """A vector for each thread, and from 32 threads on up to four."""
    vectors = power_of_two(divide(length, VECTOR))
    row_threads = min(max(min(vectors, 32), vectors // 4), threads)
    rows = min(threads // row_threads, power_of_two(count))
    return _Step(rows, min(max(rows * row_threads, 32), threads), row_threads, 8)


def _down_columns(length: int, count: int, threads: int) -> _Step:
    """Each thread has short columns to itself, and shares long ones."""
    row_threads = threads if length <= 32 else 16
    return _Step(min(row_threads * VECTOR, power_of_two(count)), threads, row_threads, 4)


def space(layout: Layout, workgroups: Workgroups, chosen: Config) -> Space:
    counts = (16, 64, 256, 1024) if layout.side_by_side else (1, 2, 4, 8, 16, 64, 256)
    most, splits = power_of_two(layout.shape[layout.kept - 1]), chosen["SPLITS"]
    others = (1, splits // 4, splits // 2, 2 * splits, 4 * splits)
    sizes = workgroup_sizes(workgroups)
    return Space(
        {
            "ROWS": sorted({chosen["ROWS"], *(count for count in counts if count <= most)}),
            "SPLITS": sorted({splits, *(n for n in others if 0 < n <= layout.length)}),
            "WORKGROUP_SIZE": sorted({chosen["WORKGROUP_SIZE"], *sizes}),
            "ROW_THREADS": sorted({1, chosen["ROW_THREADS"], *sizes}),
            "UNROLL": [1, 2, 4, 8, 16],
        }
    )
