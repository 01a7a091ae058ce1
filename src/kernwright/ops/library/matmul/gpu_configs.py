"""The default config and tuning space of a product on a GPU."""

from kernwright.hardware.resources import SOFTWARE_THREADS, VECTOR, Workgroups
from kernwright.ops.library.matmul.gpu_schedule import FEW_ROWS
from kernwright.ops.library.matmul.problem import Problem
from kernwright.ops.library.workgroups import FILLING_STEPS, workgroup_sizes
from kernwright.tuner.space import Config, Space

_BRIEF_WORK = 1 << 23
"""Fewer multiply-adds get a smaller tile, which is nearly as fast and compiles much sooner."""
_MANY_RESULTS = 256 * 128 * 64
"""Enough to fill a large GPU with blocks of the larger tile."""


def default(problem: Problem, workgroups: Workgroups) -> Config:
    staged = problem.m > FEW_ROWS and not workgroups.software
    # A software adapter loads `a` cheaply only where its threads lie along the columns.
    shares_rows = workgroups.software and problem.m > 2 and problem.n >= SOFTWARE_THREADS
    variant = "staged" if staged else "direct"
    if problem.along_sums and not shares_rows:
        variant = "matrix-vector"
    results = problem.batch * problem.m * problem.n
    if workgroups.software:
        brief = problem.m > VECTOR and results * problem.k < _BRIEF_WORK
        tile, threads = 4 if brief else 8, SOFTWARE_THREADS
    elif variant == "staged" and results >= _MANY_RESULTS:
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
    """Keys that cannot affect this product keep their default."""
    values = {name: [value] for name, value in default(problem, workgroups).items()}
    values["VARIANT"] = ["direct", "matrix-vector" if problem.along_sums else "staged"]
    values["TILE"], values["WORKGROUP_SIZE"] = [4, 8, 16], workgroup_sizes(workgroups)
    if problem.m == 1 or problem.along_sums:
        values["GEMV_TARGET_BLOCKS"] = [256, 512, 1024]
    if problem.m > 1:
        values["SUBGROUP_MATRIX_SPLIT_K"] = [1, 2, 4, 8, 16]
        values["SUBGROUP_MATRIX_SPLITK_TARGET_WGS"] = [256, 512, 1024]
    return Space(values)
