"""The suite's cases for the norms family."""

from kernwright.dtypes import DType, bfloat16, float16, float32
from kernwright.manifests.records import Case, Tensor
from kernwright.manifests.suite.building import case, normal, sizes

_Shape = tuple[int, ...]


def _scale(length: int, dtype: DType) -> Tensor:
    return normal("scale", (length,), dtype, 0.1, 1.0)


def _layer(variant: str, preset: str, dtype: DType, shape: _Shape, mean: float = 0.0) -> Case:
    x, bias = normal("x", shape, dtype, 1.0, mean), normal("b", shape[-1:], dtype, 0.1)
    name, op = f"layernorm-{variant}-{sizes(dtype, shape)}", "ai.onnx.LayerNormalization"
    return case(name, op, preset, x, _scale(shape[-1], dtype), bias, num_outputs=1)


def _rms(variant: str, preset: str, dtype: DType, shape: _Shape, add: bool = False) -> Case:
    inputs = [normal(name, shape, dtype) for name in ("x", "residual")[: 1 + add]]
    name = f"{'add' * add}rmsnorm-{variant}-{sizes(dtype, shape)}"
    op = "kernwright.AddRMSNorm" if add else "ai.onnx.RMSNormalization"
    return case(name, op, preset, *inputs, _scale(shape[-1], dtype), epsilon=1e-6)


def _group(layout: str, preset: str, dtype: DType, shape: _Shape, silu: bool = False) -> Case:
    last = {"channels_last": 1} if layout == "nhwc" else {}
    channels = shape[-1 if last else 1]
    x, bias = normal("x", shape, dtype), normal("bias", (channels,), dtype, 0.1)
    name = f"groupnorm{'silu' * silu}-{layout}-{sizes(dtype, shape)}"
    op = "kernwright.GroupNormSilu" if silu else "ai.onnx.GroupNormalization"
    return case(name, op, preset, x, _scale(channels, dtype), bias, num_groups=32, **last)


CASES: tuple[Case, ...] = (
    _layer("gpt2", "smoke*", float32, (1024, 768)),
    _layer("decode", "model", float32, (1, 768)),
    _layer("minilm", "model", float32, (32, 128, 384)),
    _layer("vit", "model", float32, (197, 768)),
    _layer("whisper", "model", float16, (1500, 1280)),
    _layer("swin", "model", float32, (8, 3136, 96)),
    _rms("llama", "smoke", float32, (512, 4096)),
    _rms("llama", "model", bfloat16, (2048, 4096)),
    _rms("decode", "model", float32, (1, 4096)),
    _rms("heads", "model", float32, (512, 16, 128)),
    _rms("llama", "model", float32, (512, 4096), add=True),
    _rms("qwen", "model", bfloat16, (1024, 2048), add=True),
    _rms("decode", "model", float32, (1, 4096), add=True),
    # Stable Diffusion's U-Net and decoder.
    _group("nchw", "model", float32, (2, 320, 64, 64)),
    _group("nchw", "model", float32, (2, 1280, 8, 8)),
    _group("nhwc", "model", float32, (2, 64, 64, 320)),
    _group("nchw", "smoke", float32, (2, 640, 32, 32), silu=True),
    _group("nchw", "model", float32, (1, 128, 256, 256), silu=True),
    _group("nhwc", "model", float16, (2, 64, 64, 320), silu=True),
    _layer("large", "stress", float32, (4096, 4096)),
    _layer("long", "stress", float32, (1, 4194304)),
    _layer("narrow", "stress", float32, (65536, 64)),
    _layer("offset", "edge", float32, (67, 4099), mean=1e6),
)
