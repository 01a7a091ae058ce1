"""The built-in suite: shapes from language, vision, speech and diffusion models, and known cliffs.

The `smoke` cases are a short tour of every family. The others run only when asked for.
"""

from kernwright.manifests.records import Manifest
from kernwright.manifests.suite import (
    attention,
    convolution,
    elementwise,
    matmul,
    movement,
    norms,
    reductions,
)
from kernwright.manifests.suite.building import FILE

_FAMILIES = (matmul, elementwise, reductions, norms, attention, convolution, movement)


def builtin_suite() -> list[Manifest]:
    return [
        Manifest(FILE, family.CASES, opt_in_presets=("model", "stress", "edge"))
        for family in _FAMILIES
    ]
