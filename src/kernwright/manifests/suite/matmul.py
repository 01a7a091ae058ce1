"""The suite's cases for the matmul family."""

from collections.abc import Sequence

from kernwright.dtypes import DType, bfloat16, float16, float32
from kernwright.manifests.records import Case
from kernwright.manifests.suite.building import case, normal, sizes

# Kind, dtype, the inputs' shapes, preset.
_MATMUL: Sequence[tuple[str, DType, Sequence[tuple[int, ...]], str]] = (
    ("small", float32, [(64, 128), (128, 128)], "smoke*"),
    ("small", float32, [(256, 256), (256, 256)], "model"),
    ("prefill", float32, [(512, 1536), (1536, 1024)], "smoke*"),
    ("prefill", float32, [(512, 1536), (1536, 1000)], "smoke"),
    ("prefill", float16, [(512, 1536), (1536, 1024)], "smoke*"),
    ("prefill", float16, [(512, 1536), (1536, 1000)], "model"),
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

# Kind, dtype, the shape of A, the output features, transB, preset.
_GEMM: Sequence[tuple[str, DType, tuple[int, int], int, int, str]] = (
    ("gpt2-qkv", float32, (128, 768), 2304, 0, "smoke*"),
    ("gpt2-qkv", float32, (1, 768), 2304, 0, "model"),
    ("gpt2-down", float32, (8, 3072), 768, 0, "model"),
    ("resnet-head", float32, (32, 2048), 1000, 1, "model"),
    ("resnet-head", float32, (1, 2048), 1000, 1, "model"),
)
# Kind, dtype, the input's shape, the output features, the activation, preset.
_LINEAR: Sequence[tuple[str, DType, tuple[int, ...], int, str | None, str]] = (
    ("minilm-up", float32, (2, 128, 384), 1536, "gelu", "smoke"),
    ("bert-out", float32, (512, 768), 768, None, "model"),
    ("vit-up", float32, (197, 768), 3072, "gelu", "model"),
    ("vit-up", float16, (197, 768), 3072, "gelu", "model"),
    ("diffusion-time", float32, (2, 1280), 1280, "silu", "model"),
    ("qwen-qkv", bfloat16, (256, 1536), 2048, None, "model"),
    ("qwen-gate", float32, (1, 1536), 8960, "silu", "model"),
    ("qwen-gate", bfloat16, (1, 1536), 8960, "silu", "model"),
    ("llama-down", float32, (4, 8192), 2048, None, "model"),
    ("llama-down", float16, (8, 8192), 2048, None, "model"),
    ("llama-down", float32, (16, 8192), 2048, None, "model"),
)


def _matmul(kind: str, dtype: DType, shapes: Sequence[tuple[int, ...]], preset: str) -> Case:
    a, b = shapes
    inputs = normal("a", a, dtype, 0.125), normal("b", b, dtype, 0.125)
    return case(f"matmul-{kind}-{sizes(dtype, a, b)}", "ai.onnx.MatMul", preset, *inputs)


def _gemm(kind: str, dtype: DType, a: tuple[int, int], n: int, turned: int, preset: str) -> Case:
    b = (n, a[1]) if turned else (a[1], n)
    inputs = normal("A", a, dtype), normal("B", b, dtype, 0.03), normal("C", (n,), dtype)
    return case(f"gemm-{kind}-{sizes(dtype, a, b)}", "ai.onnx.Gemm", preset, *inputs, transB=turned)


def _linear(
    kind: str, dtype: DType, x: tuple[int, ...], n: int, activation: str | None, preset: str
) -> Case:
    weight, attributes = (n, x[-1]), {"activation": activation} if activation else {}
    inputs = normal("X", x, dtype), normal("W", weight, dtype, 0.03), normal("B", (n,), dtype)
    name = f"linear-{kind}-{sizes(dtype, x, weight)}"
    return case(name, "kernwright.Linear", preset, *inputs, **attributes)


CASES: tuple[Case, ...] = (
    *(_matmul(*row) for row in _MATMUL),
    *(_gemm(*row) for row in _GEMM),
    *(_linear(*row) for row in _LINEAR),
    case(
        "fusedgemm-relu-f32-256x1024-1024x1024",
        "com.microsoft.FusedGemm",
        "model",
        normal("A", (256, 1024), float32),
        normal("B", (1024, 1024), float32, 0.03),
        normal("C", (1024,), float32),
        transB=1,
        activation="Relu",
    ),
)
