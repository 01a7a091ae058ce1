"""Attention's default config, tuning space and options on a GPU.

The blocks are compiled in, so they take few values as the lengths change.
"""

import functools
from dataclasses import replace

from kernwright.hardware.resources import SOFTWARE_THREADS, VECTOR, Workgroups
from kernwright.hardware.sizes import divide, power_of_two
from kernwright.ir.options import Options
from kernwright.ops.library.attention.problem import Problem
from kernwright.ops.library.workgroups import FILLING_STEPS, product_options, workgroup_sizes
from kernwright.tuner.space import Config, Space

_MOST_DECODED_ROWS = 8
_MOST_ROWS_IN_THREAD = 16
_PREFETCH = 8192
_SPLITS = (1, 4, 16, 64, 256)
_SHORTEST_SPLIT = 64
_MOST_SUMS = 256
"""The weighted values that stay in one thread's registers."""
_FEW_SCORES = 1 << 16
"""For fewer, a tall block would not earn back the second that it takes to compile."""
_WIDEST_STAGED = 256
_SLAB = 1024
"""The values staged at once: with the scores and the other slabs, they fit in 16 KiB."""


@functools.lru_cache(maxsize=256, typed=True)
def options(
    variant: str,
    rows: int,
    keys: int,
    threads: int,
    across: int,
    stage: bool,
    prefetch: int,
    width: int,
) -> Options:
    depth = min(max(_SLAB // power_of_two(width), VECTOR), 16)
    chosen = replace(product_options(rows, keys, threads, across, stage, depth), prefetch=prefetch)
    # With all rows in each thread, those that are not along the keys share the sums of a score.
    return replace(chosen, register_rows=rows) if variant == "decode" else chosen


def _splits(problem: Problem, rows: int, most_steps: int) -> list[int]:
    steps = problem.heads * divide(problem.rows, rows)
    # The parts are written and read again, which a grid that is nearly full does not earn back.
    most = min(problem.keys // _SHORTEST_SPLIT, most_steps // steps) * (4 * steps < most_steps)
    return [splits for splits in _SPLITS if splits <= max(most, 1)]


def _streams(problem: Problem) -> bool:
    """Whether there are many keys, and no earlier step has brought them into the caches."""
    return problem.rows <= _MOST_ROWS_IN_THREAD and problem.keys >= 256


def default(problem: Problem, workgroups: Workgroups) -> Config:
    decodes, width = problem.rows <= _MOST_DECODED_ROWS, problem.value_size
    if workgroups.software:
        # Each thread holds every row, so that queries and weights are loaded once for all.
        threads = across = SOFTWARE_THREADS
        rows = min(
            max(_MOST_SUMS // divide(max(width, 1), threads) // 4 * 4, 4), _MOST_ROWS_IN_THREAD
        )
        if problem.heads * problem.rows * problem.keys < _FEW_SCORES:
            rows = 4
        steps = 8 * problem.threads
    else:
        threads, across = (64, 8) if decodes or width <= 64 else (128, 16)
        rows, steps = 32, FILLING_STEPS * (4 if decodes else 1)
    rows = power_of_two(problem.rows) if decodes else rows
    return {
        "VARIANT": "decode" if decodes else "prefill",
        "BM": rows,
        "BN": 32,
        "SPLITS": _splits(problem, rows, steps)[-1],
        "WORKGROUP_SIZE": min(threads, workgroup_sizes(workgroups)[-1]),
        "COLUMN_THREADS": across,
        "STAGE": not (workgroups.software or decodes) and width <= _WIDEST_STAGED,
        "PREFETCH": _PREFETCH if workgroups.software and _streams(problem) else 0,
    }


def space(problem: Problem, workgroups: Workgroups) -> Space:
    base = default(problem, workgroups)
    decodes = base["VARIANT"] == "decode"

    def fits(config: Config) -> bool:
        """Without threads that have nothing to do, or registers that take long to compile."""
        chosen = {**base, **config}
        threads, across = chosen["WORKGROUP_SIZE"], chosen["COLUMN_THREADS"]
        sums = chosen["BM"] * max(chosen["BN"], problem.value_size) // threads
        busy = across <= min(threads, chosen["BN"])
        busy &= decodes or threads <= across * chosen["BM"]
        return chosen == base or (busy and sums <= _MOST_SUMS)

    return Space(
        {
            "VARIANT": [base["VARIANT"]],
            "BM": [base["BM"]] if decodes else [4, 8, 12, 16, 32, 64],
            "BN": [16, 32, 64],
            "SPLITS": sorted({base["SPLITS"], *_splits(problem, 32, 4 * FILLING_STEPS)}),
            "WORKGROUP_SIZE": workgroup_sizes(workgroups),
            "COLUMN_THREADS": [4, 8, 16, 32],
            "STAGE": [False, True] if problem.value_size <= _WIDEST_STAGED else [False],
            "PREFETCH": [0, _PREFETCH] if _streams(problem) else [0],
        },
        fits,
    )
