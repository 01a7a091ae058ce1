"""The suite's cases for the elementwise family."""

from typing import Any

from kernwright.dtypes import DType, bfloat16, bool_, float16, float32, int64, uint8
from kernwright.manifests.records import Case, Cycle, Tensor, Uniform
from kernwright.manifests.suite.building import case, integers, normal, sizes

_GELU = (
    (float32, (1048576,), "smoke*"),
    (float32, (2304000,), "model"),
    (float32, (8388608,), "stress"),
    (float16, (8388608,), "smoke"),
    (float32, (10092544,), "stress"),
    (float32, (12582912,), "stress"),
)


def _normal(
    name: str, op: str, preset: str, dtype: DType, *shapes: tuple[int, ...], **attributes: Any
) -> Case:
    inputs = (normal(f"x{number}", shape, dtype) for number, shape in enumerate(shapes))
    return _named(name, op, preset, *inputs, **attributes)


def _named(name: str, op: str, preset: str, *inputs: Tensor, **attributes: Any) -> Case:
    """After the dtype of its last input, and the shapes of those that have axes."""
    ending = sizes(inputs[-1].dtype, *(x.shape for x in inputs if x.shape))
    return case(
        f"{name}-{ending}", op if "." in op else f"ai.onnx.{op}", preset, *inputs, **attributes
    )


def _scalar(value: float, dtype: DType = float32) -> Tensor:
    return Tensor("scalar", (), dtype, Cycle((value,)))


def _positive(name: str, shape: tuple[int, ...]) -> Tensor:
    return Tensor(name, shape, float32, Uniform(seed=1, scale=4.0, offset=0.25, signed=False))


def _mask(*shape: int) -> Tensor:
    return integers("mask", shape, bool_, 0, 1)


_SCORES = normal("scores", (1, 12, 512, 512), float32)

CASES: tuple[Case, ...] = (
    *(
        _normal("gelu", "com.microsoft.Gelu", preset, dtype, shape)
        for dtype, shape, preset in _GELU
    ),
    _normal("gelu-tanh", "Gelu", "model", float32, (1, 512, 3072), approximate="tanh"),
    _normal("fastgelu-bias", "com.microsoft.FastGelu", "model", float32, (8, 128, 3072), (3072,)),
    _normal("add-residual", "Add", "smoke", float32, (8, 128, 768), (8, 128, 768)),
    _normal("add-decode", "Add", "model", float32, (1, 1, 4096), (1, 1, 4096)),
    _normal("add-bias", "Add", "model", bfloat16, (512, 4096), (4096,)),
    _normal("add-channels", "Add", "model", float32, (2, 320, 64, 64), (2, 320, 1, 1)),
    _normal("sub-mean", "Sub", "model", float32, (8, 128, 384), (8, 128, 1)),
    _normal("mul-rotary", "Mul", "model", float16, (1, 32, 512, 128), (1, 1, 512, 128)),
    _named("div-scalar", "Div", "model", _SCORES, _scalar(8.0)),
    _named("pow-cube", "Pow", "model", normal("x", (1, 128, 3072), float32), _scalar(3.0)),
    _normal("neg", "Neg", "model", float32, (1, 32, 128, 64)),
    _normal("exp", "Exp", "model", float32, (1, 12, 197, 197)),
    _named("sqrt", "Sqrt", "model", _positive("x", (768, 768))),
    _normal("erf", "Erf", "model", float32, (8, 128, 1536)),
    _normal("tanh", "Tanh", "model", float32, (1, 256000)),
    _normal("sigmoid", "Sigmoid", "model", float32, (2, 320, 64, 64)),
    _normal("relu", "Relu", "model", float32, (1, 256, 56, 56)),
    _normal("silu", "Swish", "model", float32, (2, 640, 32, 32)),
    _named("where-causal", "Where", "model", _mask(1, 1, 512, 512), _SCORES, _scalar(-1e9)),
    _named(
        "maskedfill", "kernwright.MaskedFill", "model", _SCORES, _mask(1, 1, 1, 512), _scalar(-1e9)
    ),
    _named(
        "fill", "kernwright.Fill", "model", normal("x", (1, 8, 2048, 128), float32), _scalar(0.0)
    ),
    _normal("cast-to-f16", "Cast", "model", float32, (512, 4096), to=10),
    _normal("cast-to-f32", "Cast", "model", bfloat16, (512, 4096), to=1),
    _normal("biasgelu", "com.microsoft.BiasGelu", "model", float32, (8, 128, 3072), (3072,)),
    _normal("siluandmul", "kernwright.SiluAndMul", "model", float32, (128, 11008), (128, 11008)),
    _normal("siluandmul", "kernwright.SiluAndMul", "model", bfloat16, (512, 4864), (512, 4864)),
    _normal("siluandmul-decode", "kernwright.SiluAndMul", "model", float32, (1, 14336), (1, 14336)),
    _normal("add-large", "Add", "stress", float32, (16777216,), (16777216,)),
    _normal("add-odd", "Add", "edge", float32, (4096, 127), (127,)),
    _normal("add-outer", "Add", "edge", float32, (1024, 1), (1, 1024)),
    _normal("sub-rgb", "Sub", "edge", float32, (512, 512, 3), (3,)),
    _normal("mul-small-planes", "Mul", "edge", float32, (8, 2048, 7, 7), (2048, 1, 1)),
    _named("pow-any", "Pow", "edge", _positive("x", (512, 512)), normal("y", (512, 512), float32)),
    _named("div", "Div", "edge", *(integers(x, (512, 512), int64, 1, 1 << 20) for x in "ab")),
    _named("cast-image", "Cast", "edge", integers("x", (1024, 1024, 3), uint8, 0, 255), to=1),
    _normal("cast-to-i8", "Cast", "edge", float32, (512, 4096), to=3),
)
