"""The default config and tuning space of a product on a GPU."""

from kernwright.hardware.resources import Workgroups
from kernwright.ops.library.matmul.gpu_schedule import FEW_ROWS
from kernwright.ops.library.matmul.problem import Problem
from kernwright.ops.library.workgroups import FILLING_STEPS, SOFTWARE_THREADS, workgroup_sizes
from kernwright.tuner.space import Config, Space


def default(problem: Problem, workgroups: Workgroups) -> Config:
    staged = problem.m > FEW_ROWS and not workgroups.software
    variant = "matrix-vector" if problem.along_sums else "staged" if staged else "direct"
    if workgroups.software:
        tile, threads = 8, SOFTWARE_THREADS
    elif variant == "staged" and problem.batch * problem.m * problem.n >= FILLING_STEPS << 12:
        tile, threads = 8, 128
    else:
        tile, threads = 4, 256 if variant == "staged" else 128
    return {
        "VARIANT": variant,
        "TILE": tile,
        "WORKGROUP_SIZE": min(threads, workgroup_sizes(workgroups)[-1]),
        "GEMV_TARGET_BLOCKS": 256 if workgroups.software else FILLING_STEPS,
        "SUBGROUP_MATRIX_SPLIT_K": 16,
        "SUBGROUP_MATRIX_SPLITK_TARGET_WGS": 256,
    }


def space(problem: Problem, workgroups: Workgroups) -> Space:
    variants = ["matrix-vector"] if problem.along_sums else ["direct", "staged"]
    return Space(
        {
            "VARIANT": variants,
            "TILE": [4, 8, 16],
            "WORKGROUP_SIZE": workgroup_sizes(workgroups),
            "GEMV_TARGET_BLOCKS": [256, 512, 1024],
            "SUBGROUP_MATRIX_SPLIT_K": [1, 2, 4, 8, 16],
            "SUBGROUP_MATRIX_SPLITK_TARGET_WGS": [256, 512, 1024],
        }
    )
