"""The suite's cases for the movement family."""

from typing import Any

from kernwright.dtypes import DType, bfloat16, float16, float32, int64, uint8
from kernwright.manifests.records import Case
from kernwright.manifests.suite.building import case, integers, normal, sizes

Shape = tuple[int, ...]


def _moved(
    name: str, op: str, preset: str, dtype: DType, *shapes: Shape, **attributes: Any
) -> Case:
    inputs = (normal(f"x{number}", shape, dtype) for number, shape in enumerate(shapes))
    return case(f"{name}-{sizes(dtype, *dict.fromkeys(shapes))}", op, preset, *inputs, **attributes)


def _transpose(variant: str, preset: str, dtype: DType, shape: Shape, *perm: int) -> Case:
    return _moved(f"transpose-{variant}", "ai.onnx.Transpose", preset, dtype, shape, perm=[*perm])


def _slice(variant: str, preset: str, shape: Shape, start: int, end: int, step: int = 1) -> Case:
    """Along the last axis."""
    attributes = {"starts": [start], "ends": [end], "axes": [-1], "steps": [step]}
    return _moved(f"slice-{variant}", "ai.onnx.Slice", preset, float32, shape, **attributes)


def _concat(variant: str, preset: str, dtype: DType, axis: int, *shapes: Shape) -> Case:
    return _moved(f"concat-{variant}", "ai.onnx.Concat", preset, dtype, *shapes, axis=axis)


def _indexed(
    name: str, op: str, preset: str, dtype: DType, table: Shape, indices: Shape, **attributes: Any
) -> Case:
    positions = integers("indices", indices, int64, 0, table[attributes.get("axis", 0)] - 1)
    name = f"{name}-{sizes(dtype, table, indices)}"
    return case(name, op, preset, normal("table", table, dtype), positions, **attributes)


def _timesteps(count: int, width: int, preset: str) -> Case:
    return case(
        f"timestepembedding-{sizes(float32, (count, width))}",
        "kernwright.TimestepEmbedding",
        preset,
        integers("timesteps", (count,), int64, 0, 999),
        embedding_dim=width,
        flip_sin_to_cos=True,
        downscale_freq_shift=0,
    )


_GATHER, _BAG = "ai.onnx.Gather", "kernwright.EmbeddingBag"

CASES: tuple[Case, ...] = (
    _transpose("heads", "smoke*", float32, (8, 128, 12, 64), 0, 2, 1, 3),
    _transpose("keys", "model", float32, (1, 1500, 8, 64), 0, 2, 3, 1),
    _transpose("to-nhwc", "model", float32, (2, 320, 64, 64), 0, 2, 3, 1),
    _transpose("weight", "model", float32, (768, 3072), 1, 0),
    _transpose("weight", "model", bfloat16, (4864, 896), 1, 0),
    _slice("query", "model", (1, 512, 2304), 0, 768),
    _slice("rotary-half", "model", (1, 32, 512, 128), 64, 128),
    _slice("even", "model", (1, 16, 512, 64), 0, 64, 2),
    _concat("cache", "model", float16, 2, (1, 8, 1023, 128), (1, 8, 1, 128)),
    _concat("skip", "smoke", float32, 1, (2, 640, 32, 32), (2, 320, 32, 32)),
    _concat("rotary", "model", float32, -1, *[(1, 32, 128, 64)] * 2),
    _concat("320", "model", float32, 1, *[(2, 1, 64, 64)] * 320),
    _moved(
        "slicescatter",
        "kernwright.SliceScatter",
        "model",
        float32,
        (1, 8, 1024, 128),
        (1, 8, 128, 128),
        dim=2,
        start=512,
        end=640,
    ),
    _moved("contiguous", "kernwright.Contiguous", "model", float32, (8, 128, 768)),
    _indexed("gather-tokens", _GATHER, "model", float32, (30522, 768), (8, 128)),
    _indexed("gather-tokens", _GATHER, "model", float16, (32000, 2048), (1, 512)),
    _indexed("gather-decode", _GATHER, "model", float32, (30522, 384), (1, 1)),
    _indexed("gather-columns", _GATHER, "model", float32, (1024, 512), (128,), axis=1),
    _timesteps(2, 320, "model"),
    _indexed("embeddingbag", _BAG, "model", float32, (200000, 64), (2048, 32)),
    _indexed("embeddingbag", _BAG, "model", float32, (30522, 768), (32, 128), mode="mean"),
    _transpose("large", "stress", float32, (4096, 4096), 1, 0),
    _transpose("bytes", "edge", uint8, (2048, 2048), 1, 0),
    _transpose("odd", "edge", float32, (1023, 1021), 1, 0),
    _transpose("from-rgb", "edge", float32, (1, 512, 512, 3), 0, 3, 1, 2),
    _transpose("to-rgb", "edge", float32, (1, 3, 512, 512), 0, 2, 3, 1),
    _transpose("pixel-shuffle", "edge", float32, (1, 16, 2, 2, 128, 128), 0, 1, 4, 2, 5, 3),
    _slice("backwards", "edge", (1024, 1024), 1023, -1025, -1),
    _concat("pairs", "edge", float32, -1, *[(512, 512, 1)] * 2),
    _concat("small", "edge", float32, 0, *[(1, 384)] * 200),
    _indexed("gather-narrow", _GATHER, "edge", float32, (50000, 16), (2048,)),
    _indexed("gather-odd", _GATHER, "edge", float16, (4096, 127), (512,)),
    _timesteps(256, 1280, "edge"),
)
