"""The suite's cases for the reductions family."""

from typing import Any

from kernwright.dtypes import DType, bfloat16, float16, float32, int64
from kernwright.manifests.records import Case
from kernwright.manifests.suite.building import case, integers, normal, sizes


def _case(
    name: str, op: str, preset: str, dtype: DType, shape: tuple[int, ...], **attributes: Any
) -> Case:
    x = integers("x", shape, dtype, 0, 1) if dtype == int64 else normal("x", shape, dtype)
    return case(f"{name}-{sizes(dtype, shape)}", f"ai.onnx.{op}", preset, x, **attributes)


CASES: tuple[Case, ...] = (
    # Attention scores of BERT, ViT and GPT-2, and of one Llama token; logits of Qwen and GPT-2.
    _case("softmax-scores", "Softmax", "smoke*", float32, (12, 512, 512)),
    _case("softmax-scores", "Softmax", "model", float32, (12, 197, 197)),
    _case("softmax-scores", "Softmax", "model", float16, (12, 1024, 1024)),
    _case("softmax-decode", "Softmax", "model", float32, (32, 1, 2048)),
    _case("softmax-logits", "Softmax", "model", float32, (1, 151936)),
    _case("softmax-logits", "Softmax", "model", float32, (64, 50257)),
    _case("softmax-channels", "Softmax", "model", float32, (1, 21, 256, 256), axis=1),
    _case("reducesum-rows", "ReduceSum", "smoke", float32, (2048, 4096), axes=[-1]),
    _case("reducesum-columns", "ReduceSum", "model", float32, (4096, 768), axes=[0]),
    _case("reducesum-all", "ReduceSum", "model", bfloat16, (2048, 4096)),
    # Pooling in MiniLM and ResNet, and the statistics of a batch norm.
    _case("reducemean-tokens", "ReduceMean", "model", float32, (32, 128, 384), axes=[1]),
    _case("reducemean-pool", "ReduceMean", "model", float32, (8, 2048, 7, 7), axes=[2, 3]),
    _case("reducemean-batch", "ReduceMean", "model", float32, (8, 64, 56, 56), axes=[0, 2, 3]),
    _case("reducemax-rows", "ReduceMax", "model", float32, (512, 4096), axes=[-1]),
    _case("reducemin-all", "ReduceMin", "model", float32, (512, 3072)),
    _case("argmax-logits", "ArgMax", "smoke", float32, (1, 151936), axis=-1),
    _case("argmax-classes", "ArgMax", "model", float32, (256, 1000), axis=-1),
    _case("argmax-channels", "ArgMax", "model", float32, (1, 21, 512, 512), axis=1),
    # Nucleus sampling, and positions from an attention mask.
    _case("cumsum-logits", "CumSum", "model", float32, (8, 128256), axis=-1),
    _case("cumsum-positions", "CumSum", "model", int64, (32, 512), axis=1),
    _case("softmax-experts", "Softmax", "stress", float32, (65536, 8)),
    _case("softmax-columns", "Softmax", "stress", float32, (2048, 2048), axis=0),
    _case("reducesum-narrow", "ReduceSum", "stress", float32, (1048576, 3), axes=[1]),
    _case("reducesum-tall", "ReduceSum", "stress", float32, (1048576, 3), axes=[0]),
    _case("cumsum-long", "CumSum", "stress", float32, (8388608,), axis=0),
    _case("cumsum-columns", "CumSum", "stress", float32, (2048, 2048), axis=0),
    _case("cumsum-reverse", "CumSum", "edge", float32, (67, 4099), axis=1, reverse=1, exclusive=1),
    _case("argmax-last", "ArgMax", "edge", float16, (67, 4099), axis=1, select_last_index=1),
)
