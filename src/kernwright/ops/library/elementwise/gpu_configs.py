"""The configs of elementwise ops and copies on a GPU."""

from kernwright.hardware.resources import Workgroups
from kernwright.ops.library.workgroups import FILLING_STEPS, VECTOR, workgroup_sizes
from kernwright.tuner.space import Config, Space


def default(elements: int, workgroups: Workgroups) -> Config:
    if workgroups.software:
        return {"BLOCK": 4096, "WORKGROUP_SIZE": 8, "UNROLL": 4}
    threads = min(256, workgroups.threads)
    unroll = 4 if elements >= FILLING_STEPS * threads * VECTOR * 4 else 1
    return {"BLOCK": threads * VECTOR * unroll, "WORKGROUP_SIZE": threads, "UNROLL": 4}


def space(workgroups: Workgroups) -> Space:
    return Space(
        {
            "BLOCK": [256, 1024, 4096, 16384],
            "WORKGROUP_SIZE": workgroup_sizes(workgroups),
            "UNROLL": [1, 2, 4, 8],
        }
    )
