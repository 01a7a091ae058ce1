"""The suite's cases for the matmul family."""

from collections.abc import Sequence

from kernwright.dtypes import DType, float16, float32
from kernwright.manifests.records import Case
from kernwright.manifests.suite.building import case, normal, sizes

# Kind, dtype, the inputs' shapes, preset.
_MATMUL: Sequence[tuple[str, DType, Sequence[tuple[int, ...]], str]] = (
    ("small", float32, [(64, 128), (128, 128)], "smoke*"),
    ("small", float32, [(256, 256), (256, 256)], "smoke"),
    ("prefill", float32, [(512, 1536), (1536, 1024)], "smoke*"),
    ("prefill", float32, [(512, 1536), (1536, 1000)], "smoke"),
    ("prefill", float16, [(512, 1536), (1536, 1024)], "smoke*"),
    ("prefill", float16, [(512, 1536), (1536, 1000)], "smoke"),
    ("prefill", float32, [(512, 2048), (2048, 512)], "model"),
    ("prefill", float16, [(512, 2048), (2048, 512)], "stress"),
    ("prefill", float32, [(512, 512), (512, 4096)], "model"),
    ("prefill", float32, [(512, 2048), (2048, 2048)], "stress"),
    ("prefill", float32, [(512, 1536), (1536, 12288)], "stress"),
    ("prefill", float16, [(512, 2560), (2560, 4096)], "stress"),
    ("decode", float32, [(1, 1536), (1536, 12288)], "model*"),
    ("decode", float16, [(1, 1536), (1536, 12288)], "model"),
    ("decode", float32, [(1, 8192), (8192, 2048)], "stress"),
    ("decode", float32, [(1, 1024), (1024, 32001)], "stress"),
    ("decode", float16, [(1, 2048), (2048, 50257)], "stress"),
    ("skinny", float16, [(2, 2560), (2560, 4096)], "stress"),
    ("skinny", float16, [(4, 2560), (2560, 4096)], "stress"),
    ("skinny", float16, [(8, 2560), (2560, 4096)], "stress"),
    ("skinny", float16, [(16, 2560), (2560, 4096)], "model*"),
    ("skinny", float32, [(16, 2560), (2560, 4096)], "model"),
    ("skinny", float16, [(32, 2560), (2560, 4096)], "stress"),
    ("skinny", float16, [(16, 8192), (8192, 2560)], "stress"),
    ("skinny", float16, [(16, 8192), (8192, 256)], "model"),
    ("vector", float32, [(8192, 2048), (2048,)], "model"),
    ("vector", float32, [(2048,), (2048, 8192)], "stress"),
    ("vector", float32, [(131072, 2048), (2048,)], "stress"),
    ("vector", float32, [(131072, 2050), (2050,)], "stress"),
    ("dot", float32, [(16777216,), (16777216,)], "edge"),
    ("dot", float16, [(32768,), (32768,)], "edge"),
    ("batched", float32, [(8, 256, 256), (8, 256, 256)], "model*"),
    ("batched", float16, [(8, 256, 256), (8, 256, 256)], "model"),
    ("batched", float16, [(2, 8, 128, 128), (2, 8, 128, 128)], "stress"),
    ("batched", float32, [(8, 64, 256), (8, 256, 256)], "stress"),
    ("batched", float16, [(8, 64, 256), (8, 256, 256)], "stress"),
    ("batched", float16, [(32, 16, 256), (32, 256, 256)], "model"),
    ("batched", float16, [(4, 16, 512), (4, 512, 512)], "stress"),
    ("batched", float16, [(32, 64, 64), (32, 64, 128)], "stress"),
    ("batched", float32, [(8, 32, 2592), (8, 2592, 4096)], "stress"),
    ("broadcast", float32, [(2, 8, 128, 64), (1, 8, 64, 128)], "edge"),
    ("shared", float32, [(2, 8, 128, 64), (64, 128)], "edge"),
    ("shared", float32, [(512, 1, 1024), (1024, 1024)], "edge"),
    ("shared", float32, [(8, 128, 1024), (1024, 768)], "stress"),
    ("shared", float16, [(8, 16, 1024), (1024, 768)], "model"),
    ("shared", float16, [(1, 16, 2560), (2560, 4096)], "stress"),
)

CASES: tuple[Case, ...] = tuple(
    case(
        f"matmul-{kind}-{sizes(dtype, a, b)}",
        "ai.onnx.MatMul",
        preset,
        normal("a", a, dtype, 0.125),
        normal("b", b, dtype, 0.125),
    )
    for kind, dtype, (a, b), preset in _MATMUL
)
