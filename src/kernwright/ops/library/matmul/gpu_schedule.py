"""What a GPU's config means for one product: its blocks, its split and its options."""

import functools
import math
from typing import NamedTuple

from kernwright.errors import ArgumentError
from kernwright.hardware.resources import Workgroups
from kernwright.ir.options import Options
from kernwright.ops.library.blocks import divide
from kernwright.ops.library.workgroups import VECTOR, power_of_two

VARIANTS = ("direct", "staged", "matrix-vector")
_MOST_ROWS = 32
_LONGEST_REACH = 64 << 20
"""Bytes of `b` that a step spans. Beyond a binding, each load would have to choose a window."""


class Schedule(NamedTuple):
    rows: int
    columns: int
    splits: int
    sum_blocks: tuple[int, int]
    """The rows and columns of a step that adds up the parts."""
    options: Options


@functools.lru_cache(maxsize=1024, typed=True)
def schedule(
    shape: tuple[int, ...],
    terms: int,
    term_bytes: int,
    workgroups: Workgroups,
    *,
    VARIANT: str,
    TILE: int,
    WORKGROUP_SIZE: int,
    GEMV_TARGET_BLOCKS: int,
    SUBGROUP_MATRIX_SPLIT_K: int,
    SUBGROUP_MATRIX_SPLITK_TARGET_WGS: int,
) -> Schedule:
    """`shape` is the result's, and `term_bytes` the distance between two terms of a sum."""
    if VARIANT not in VARIANTS:
        raise ArgumentError(f"VARIANT must be one of {', '.join(VARIANTS)}, not {VARIANT!r}")
    *batch, m, n = shape
    threads, software = WORKGROUP_SIZE, workgroups.software
    height, width = power_of_two(m), power_of_two(n)
    if VARIANT == "staged":
        rows = columns = TILE
        down = 1 << (threads.bit_length() - 1) // 2
        across = threads // down
    elif VARIANT == "direct":
        rows = min(4 * TILE, _MOST_ROWS, height)
        columns = min(TILE * max(8 // rows, 1), 64) if software else TILE
        down, across = 1, threads if software else min(threads, 32)
    else:
        rows, columns = min(height, _MOST_ROWS), min(TILE, width)
        down, across = 1, 1
    bm, bn = rows * down, columns * across
    steps = max(math.prod(batch) * divide(m, bm) * divide(n, bn), 1)
    sharing = threads // (down * across)
    if m == 1 or VARIANT == "matrix-vector":
        splits = GEMV_TARGET_BLOCKS // steps
    else:
        splits = min(SUBGROUP_MATRIX_SPLITK_TARGET_WGS // steps, SUBGROUP_MATRIX_SPLIT_K)
    splits = min(splits, terms // max(32 * rows, 64 * sharing))
    splits = max(splits, divide(terms * term_bytes, _LONGEST_REACH), 1)
    options = Options(
        register_rows=rows,
        register_columns=columns,
        stage_left=VARIANT == "staged",
        stage_right=VARIANT == "staged",
        grid_order="columns" if software else "rows",
        unroll=1 if software and rows <= 4 and VARIANT == "direct" else VECTOR,
        workgroup_size=threads,
    )
    return Schedule(bm, bn, splits, (1, threads * VECTOR * (4 if software else 1)), options)
