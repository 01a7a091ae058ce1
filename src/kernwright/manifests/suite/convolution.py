"""The suite's cases for the convolution family."""

import math
from typing import Any

from kernwright.dtypes import DType, float16, float32
from kernwright.manifests.records import Case
from kernwright.manifests.suite.building import case, normal, sizes


def _conv(
    kind: str,
    preset: str,
    x: tuple[int, ...],
    filters: int,
    taps: int,
    dtype: DType = float32,
    *,
    stride: int = 1,
    pad: int | None = None,
    **attributes: Any,
) -> Case:
    """The channels come last if `kind` starts with "nhwc". The default padding keeps the size."""
    last, rank = kind.startswith("nhwc"), len(x) - 2
    channels, window = x[-1 if last else 1] // attributes.get("group", 1), (taps,) * rank
    w = (filters, *window, channels) if last else (filters, channels, *window)
    return case(
        f"conv-{kind}-{sizes(dtype, x, w)}",
        "com.microsoft.NhwcConv" if last else "ai.onnx.Conv",
        preset,
        normal("X", x, dtype),
        normal("W", w, dtype, 1 / math.sqrt(math.prod(w[1:]))),
        normal("B", (filters,), dtype),
        pads=[taps // 2 if pad is None else pad] * 2 * rank,
        strides=[stride] * rank,
        **attributes,
    )


CASES: tuple[Case, ...] = (
    _conv("resnet-stem", "model", (1, 3, 224, 224), 64, 7, stride=2),
    _conv("resnet", "smoke*", (1, 64, 56, 56), 64, 3),
    _conv("resnet", "model", (4, 256, 14, 14), 256, 3),
    _conv("resnet", "model", (1, 512, 7, 7), 512, 3),
    _conv("resnet-strided", "model", (1, 128, 56, 56), 128, 3, stride=2),
    _conv("resnet-pointwise", "model", (1, 64, 56, 56), 256, 1),
    _conv("unet", "model", (1, 320, 32, 32), 320, 3),
    _conv("unet", "model", (1, 640, 16, 16), 640, 3, float16),
    _conv("vit-patches", "model", (1, 3, 224, 224), 768, 16, stride=16, pad=0),
    _conv("deeplab-dilated", "model", (1, 256, 33, 33), 256, 3, pad=6, dilations=[6, 6]),
    _conv("resnext-grouped", "model", (1, 256, 28, 28), 256, 3, group=32),
    _conv("mobilenet-depthwise", "model", (1, 144, 56, 56), 144, 3, group=144),
    _conv("whisper", "model", (1, 80, 3000), 384, 3),
    _conv("whisper-strided", "model", (1, 384, 3000), 384, 3, stride=2),
    _conv("nhwc-resnet-stem", "model", (1, 224, 224, 3), 64, 7, stride=2),
    _conv("nhwc-resnet", "model", (1, 28, 28, 128), 128, 3),
    _conv("nhwc-resnet-pointwise", "model", (1, 14, 14, 1024), 256, 1),
    _conv("nhwc-unet", "smoke", (1, 32, 32, 320), 320, 3),
    _conv("nhwc-convnext-depthwise", "model", (1, 28, 28, 192), 192, 7, group=192),
    _conv("vae", "stress", (1, 128, 256, 256), 128, 3),
    _conv("vae-output", "edge", (1, 128, 128, 128), 3, 3),
    _conv("unpadded", "edge", (1, 64, 61, 61), 96, 5, pad=0),
    _conv("mobilenet-depthwise-strided", "edge", (1, 96, 112, 112), 96, 3, stride=2, group=96),
    _conv("mobilenet-depthwise", "edge", (1, 960, 7, 7), 960, 3, group=960),
    _conv("convnext-depthwise", "edge", (1, 192, 28, 28), 192, 7, group=192),
    _conv("conformer-depthwise", "edge", (1, 512, 500), 512, 31, group=512),
    _conv("mamba-depthwise", "edge", (1, 1536, 512), 1536, 4, pad=3, group=1536),
    _conv("nhwc-resnet", "edge", (1, 7, 7, 512), 512, 3),
    _conv("nhwc-mobilenet-depthwise", "edge", (1, 56, 56, 144), 144, 3, group=144),
    _conv("nhwc-resnext-grouped", "edge", (1, 28, 28, 256), 256, 3, group=32),
)
