"""The suite's cases for the matmul family."""

from collections.abc import Sequence

from kernwright.dtypes import DType, bfloat16, float16, float32, int8, uint8
from kernwright.manifests.records import Case, Cycle, Tensor
from kernwright.manifests.suite.building import case, integers, normal, sizes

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

# Kind, dtype, the shape of A, the output features, transB, the activation, preset.
_GEMM: Sequence[tuple[str, DType, tuple[int, ...], int, int, str, str]] = (
    ("gpt2-qkv", float32, (128, 768), 2304, 0, "", "smoke*"),
    ("gpt2-qkv", float32, (1, 768), 2304, 0, "", "model"),
    ("gpt2-down", float32, (8, 3072), 768, 0, "", "model"),
    ("resnet-head", float32, (32, 2048), 1000, 1, "", "model"),
    ("resnet-head", float32, (1, 2048), 1000, 1, "", "model"),
    ("mlp", float32, (256, 1024), 1024, 1, "Relu", "model"),
    ("minilm-up", float32, (2, 128, 384), 1536, 1, "Gelu", "smoke"),
    ("bert-out", float32, (512, 768), 768, 1, "", "model"),
    ("vit-up", float32, (197, 768), 3072, 1, "Gelu", "model"),
    ("vit-up", float16, (197, 768), 3072, 1, "Gelu", "model"),
    ("diffusion-time", float32, (2, 1280), 1280, 1, "Swish", "model"),
    ("qwen-qkv", bfloat16, (256, 1536), 2048, 1, "", "model"),
    ("qwen-gate", float32, (1, 1536), 8960, 1, "Swish", "model"),
    ("qwen-gate", bfloat16, (1, 1536), 8960, 1, "Swish", "model"),
    ("llama-down", float32, (4, 8192), 2048, 1, "", "model"),
    ("llama-down", float16, (8, 8192), 2048, 1, "", "model"),
    ("llama-down", float32, (16, 8192), 2048, 1, "", "model"),
)
# The op, kind, the dtypes of A and B, the shapes of A and B, preset.
_INT8: Sequence[tuple[str, str, DType, DType, tuple[int, ...], tuple[int, ...], str]] = (
    ("integer", "bert-out", uint8, int8, (128, 768), (768, 768), "smoke*"),
    ("integer", "bert-up", uint8, uint8, (512, 768), (768, 3072), "model"),
    ("integer", "square", int8, int8, (512, 512), (512, 512), "model"),
    ("integer", "scores", uint8, uint8, (12, 128, 64), (12, 64, 128), "model"),
    ("integer", "llama-up", uint8, int8, (1, 2048), (2048, 8192), "model"),
    ("scaled", "minilm-up", uint8, int8, (2, 128, 384), (384, 1536), "model"),
    ("scaled", "whisper-down", uint8, int8, (1500, 1536), (1536, 384), "model"),
    ("scaled", "llama-down", uint8, int8, (16, 8192), (8192, 2048), "model"),
    ("scaled", "llama-up", uint8, uint8, (4, 2048), (2048, 8192), "model"),
    ("dynamic", "bert-down", float32, int8, (128, 3072), (3072, 768), "smoke"),
    ("dynamic", "minilm-qkv", float32, uint8, (2, 128, 384), (384, 384), "model"),
    ("dynamic", "gpt2-up", float32, int8, (1, 768), (768, 3072), "model"),
    ("dynamic", "qwen-gate", float32, int8, (1, 1536), (1536, 8960), "model"),
)
# Kind, dtype, the shape of A, the output features.
_SPARSE: Sequence[tuple[str, DType, tuple[int, int], int]] = (
    ("llama-up", float32, (1, 2048), 8192),
    ("llama-up", float16, (1, 4096), 11008),
    ("llama-up", bfloat16, (4, 4096), 11008),
    ("llama-down", float32, (8, 8192), 2048),
    ("bert-up", float32, (256, 768), 3072),
    ("bert-up", float16, (256, 768), 3072),
)
# The bytes that hold two rising pairs of positions, and one more to make the period prime.
_PAIRS = (0b0100, 0b1000, 0b1100, 0b1001, 0b1101, 0b1110)
_POSITIONS = (*(16 * high + low for high in _PAIRS for low in _PAIRS), 0x44)


def _matmul(kind: str, dtype: DType, shapes: Sequence[tuple[int, ...]], preset: str) -> Case:
    a, b = shapes
    inputs = normal("a", a, dtype, 0.125), normal("b", b, dtype, 0.125)
    return case(f"matmul-{kind}-{sizes(dtype, a, b)}", "ai.onnx.MatMul", preset, *inputs)


def _gemm(
    kind: str, dtype: DType, a: tuple[int, ...], n: int, turned: int, activation: str, preset: str
) -> Case:
    b = (n, a[-1]) if turned else (a[-1], n)
    inputs = normal("A", a, dtype), normal("B", b, dtype, 0.03), normal("C", (n,), dtype)
    name = f"gemm-{kind}-{sizes(dtype, a, b)}"
    if activation:
        op = "com.microsoft.FusedGemm"
        return case(name, op, preset, *inputs, transB=turned, activation=activation)
    return case(name, "ai.onnx.Gemm", preset, *inputs, transB=turned)


def _int8(
    op: str,
    kind: str,
    left: DType,
    right: DType,
    a: tuple[int, ...],
    b: tuple[int, ...],
    preset: str,
) -> Case:
    """Signed weights have 7 bits, as ONNX Runtime advises: with more it saturates on AVX2."""
    ranges = {uint8: (0, 255), int8: (-64, 63)}
    inputs = [
        normal("A", a, left) if op == "dynamic" else integers("A", a, left, *ranges[left]),
        integers("B", b, right, *ranges[right]),
    ]
    if left == uint8:
        inputs.append(integers("a_zero_point", (), left, 100, 150))
    if right == uint8:
        inputs.append(integers("b_zero_point", (), right, 100, 150))
    if op == "scaled":
        inputs.append(normal("a_scale", (), float32, 0.001, 0.02))
    if op != "integer":
        inputs += normal("b_scale", b[-1:], float32, 1e-4, 1e-3), normal("bias", b[-1:], float32)
    name = {
        "integer": "ai.onnx.MatMulInteger",
        "scaled": "com.microsoft.MatMulIntegerToFloat",
        "dynamic": "com.microsoft.DynamicQuantizeMatMul",
    }[op]
    return case(f"int8-{op}-{kind}-{sizes(right, a, b)}", name, preset, *inputs)


def _sparse(kind: str, dtype: DType, a: tuple[int, int], n: int) -> Case:
    values = normal("values", (a[1] // 2, n), dtype, 0.03)
    inputs = (
        normal("A", a, dtype),
        values,
        Tensor("positions", (a[1] // 8, n), uint8, Cycle(_POSITIONS)),
    )
    name = f"sparse-{kind}-{sizes(dtype, a, (a[1], n))}"
    return case(name, "kernwright.SparseMatMul24", "model", *inputs)


CASES: tuple[Case, ...] = (
    *(_matmul(*row) for row in _MATMUL),
    *(_gemm(*row) for row in _GEMM),
    *(_int8(*row) for row in _INT8),
    *(_sparse(*row) for row in _SPARSE),
    case(
        "compress-f32-768x3072",
        "kernwright.Compress24",
        "model",
        normal("weight", (768, 3072), float32),
    ),
)
