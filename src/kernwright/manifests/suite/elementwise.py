"""The suite's cases for the elementwise family."""

from kernwright.dtypes import float16, float32
from kernwright.manifests.records import Case
from kernwright.manifests.suite.building import case, normal, sizes

_GELU = (
    (float32, (1048576,), "smoke*"),
    (float32, (2304000,), "model"),
    (float32, (8388608,), "stress"),
    (float16, (8388608,), "smoke"),
    (float32, (10092544,), "stress"),
    (float32, (12582912,), "stress"),
)

CASES: tuple[Case, ...] = tuple(
    case(f"gelu-{sizes(dtype, shape)}", "com.microsoft.Gelu", preset, normal("x", shape, dtype))
    for dtype, shape, preset in _GELU
)
