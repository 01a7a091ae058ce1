"""The suite's cases for the attention family."""

from typing import Any

from kernwright.dtypes import DType, bfloat16, bool_, float16, float32, int64
from kernwright.manifests.records import Case, Cycle, LinearMod, Tensor
from kernwright.manifests.suite.building import case, normal, sizes

Shape = tuple[int, ...]


def _attention(
    variant: str,
    preset: str,
    dtype: DType,
    q: Shape,
    kv: Shape = (),
    *others: Tensor,
    **attributes: Any,
) -> Case:
    name = f"attention-{variant}-{sizes(dtype, q, kv) if kv else sizes(dtype, q)}"
    inputs = (normal("Q", q, dtype), normal("K", kv or q, dtype), normal("V", kv or q, dtype))
    return case(name, "ai.onnx.Attention", preset, *inputs, *others, **attributes)


def _padding(batch: int, keys: int) -> Tensor:
    """Sequences that fill from half of the keys to all of them."""
    lengths = (keys - keys * item // (2 * batch) for item in range(batch))
    kept = tuple(int(key < length) for length in lengths for key in range(keys))
    return Tensor("attn_mask", (batch, 1, 1, keys), bool_, Cycle(kept))


def _rotary(
    variant: str, preset: str, dtype: DType, x: Shape, half: int, **attributes: Any
) -> Case:
    inputs = (
        normal("X", x, dtype),
        normal("cos_cache", (4096, half), dtype),
        normal("sin_cache", (4096, half), dtype),
        Tensor("position_ids", (x[0], x[-2]), int64, LinearMod(4096)),
    )
    name = f"rotary-{variant}-{sizes(dtype, x)}"
    return case(name, "ai.onnx.RotaryEmbedding", preset, *inputs, **attributes)


CASES: tuple[Case, ...] = (
    _attention("bert", "smoke*", float32, (1, 12, 512, 64)),
    _attention("padded", "model", float32, (8, 12, 128, 64), (), _padding(8, 128)),
    _attention(
        "biased",
        "model",
        float32,
        (1, 8, 512, 64),
        (),
        normal("attn_mask", (1, 8, 512, 512), float32),
    ),
    _attention(
        "gpt2", "model", float32, (1, 1024, 768), is_causal=1, q_num_heads=12, kv_num_heads=12
    ),
    _attention("llama", "model", float32, (1, 32, 512, 128), (1, 8, 512, 128), is_causal=1),
    _attention("qwen", "model", bfloat16, (1, 14, 1024, 64), (1, 2, 1024, 64), is_causal=1),
    _attention("vit", "model", float32, (4, 12, 197, 64)),
    _attention("whisper", "model", float32, (1, 8, 64, 64), (1, 8, 1500, 64)),
    _attention("diffusion", "model", float16, (2, 8, 1024, 80)),
    _attention("diffusion", "model", float32, (2, 8, 256, 160)),
    _attention("diffusion", "model", float32, (2, 8, 4096, 40), (2, 8, 77, 40)),
    _attention("decode", "model", float32, (1, 12, 1, 64), (1, 12, 1024, 64)),
    _attention("decode", "smoke", float32, (1, 32, 1, 128), (1, 8, 4096, 128)),
    _attention("decode", "model", float16, (1, 32, 1, 128), (1, 8, 16384, 128)),
    _attention("decode", "model", bfloat16, (1, 14, 1, 64), (1, 2, 32768, 64)),
    _attention("decode", "model", float32, (1, 8, 1, 256), (1, 1, 8192, 256)),
    _rotary("llama", "smoke", float32, (1, 32, 512, 128), 64),
    _rotary("qwen", "model", float16, (1, 1024, 896), 32, num_heads=14),
    _rotary(
        "gptj", "model", float32, (1, 16, 512, 256), 32, interleaved=1, rotary_embedding_dim=64
    ),
    _rotary("decode", "model", float32, (8, 32, 1, 128), 64),
    _attention("diffusion", "stress", float32, (2, 8, 4096, 40)),
    _attention("long", "stress", float32, (1, 1, 20000, 64), is_causal=1),
    _attention("window", "stress", float32, (1, 8, 4096, 64), is_causal=1, left_window_size=255),
    _attention(
        "capped", "stress", float32, (1, 8, 512, 256), (1, 4, 512, 256), is_causal=1, softcap=50.0
    ),
    _attention("draft", "stress", float32, (1, 32, 4, 128), (1, 8, 4096, 128)),
    _attention("decode", "stress", float32, (1, 32, 1, 128), (1, 32, 4096, 128)),
    _attention(
        "past",
        "stress",
        float32,
        (1, 12, 1, 64),
        (),
        normal("past_key", (1, 12, 1023, 64), float32),
        normal("past_value", (1, 12, 1023, 64), float32),
        is_causal=1,
    ),
    _attention("decode", "edge", float32, (1, 12, 1, 64), (1, 12, 32, 64)),
    _attention("minilm", "edge", float32, (1, 12, 16, 32)),
    _rotary("interleaved", "stress", float32, (1, 32, 512, 128), 64, interleaved=1),
)
