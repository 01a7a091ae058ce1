"""Attention's inputs and attributes: their checks, and the outputs that they give."""

import functools
import math
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from kernwright import dtypes
from kernwright.dtypes import HostArray
from kernwright.errors import ArgumentError
from kernwright.ops.definition import TensorSpec
from kernwright.ops.library.attention.heads import check_integer, shape_by_heads
from kernwright.ops.signatures import check_call

# Positions are int32 in the kernels, and a window is added to them.
LONGEST = 2**30 - 1
_SOFTMAX_PRECISIONS = (None, 1, 10, 11, 16)


class Inputs(NamedTuple):
    q: HostArray
    k: HostArray
    v: HostArray
    mask: HostArray | None = None
    past_key: HostArray | None = None
    past_value: HostArray | None = None
    lengths: HostArray | None = None


@dataclass(frozen=True, slots=True)
class Attributes:
    is_causal: int = 0
    scale: float | None = None
    softcap: float = 0.0
    q_num_heads: int = 0
    kv_num_heads: int = 0
    left_window_size: int = -1
    right_window_size: int = -1
    qk_matmul_output_mode: int = 0
    softmax_precision: int | None = None
    num_outputs: int | None = None

    def __post_init__(self) -> None:
        check_integer("Attention", "is_causal", self.is_causal, 0, 1)
        check_integer("Attention", "qk_matmul_output_mode", self.qk_matmul_output_mode, 0, 3)
        for name in ("q_num_heads", "kv_num_heads"):
            check_integer("Attention", name, getattr(self, name), 0)
        for name in ("left_window_size", "right_window_size"):
            check_integer("Attention", name, getattr(self, name), -1)
        if self.num_outputs is not None:
            check_integer("Attention", "num_outputs", self.num_outputs, 1, 4)
        if self.scale is not None and not _is_float32(self.scale):
            raise ArgumentError(f"Attention: scale must be a finite number, not {self.scale!r}")
        if not _is_float32(self.softcap) or self.softcap < 0 or 0 < self.softcap < 1e-30:
            raise ArgumentError(
                f"Attention: softcap must be 0 or a positive number, not {self.softcap!r}"
            )
        if self.softmax_precision not in _SOFTMAX_PRECISIONS:
            raise ArgumentError(
                "Attention: softmax_precision must be 1, 10, 11 or 16, ONNX's floats, "
                f"not {self.softmax_precision!r}"
            )

    def scale_for(self, head_size: int) -> float:
        return 1 / math.sqrt(head_size or 1) if self.scale is None else float(self.scale)

    @property
    def window(self) -> tuple[int, int]:
        """How many keys before and after its own position a query sees."""
        left, right = self.left_window_size, 0 if self.is_causal else self.right_window_size
        return left if 0 <= left < LONGEST else LONGEST, right if 0 <= right < LONGEST else LONGEST


parse = functools.lru_cache(maxsize=256)(Attributes)
"""For launches, whose attributes have been checked and so can be hashed."""


def _is_float32(value: object) -> bool:
    return isinstance(value, int | float | np.integer | np.floating) and bool(-3e38 < value < 3e38)


@dataclass(frozen=True, slots=True)
class Sizes:
    batch: int
    heads: int
    key_heads: int
    queries: int
    keys: int
    """With the past ones."""
    key_size: int
    value_size: int


def outputs(*arrays: Any, **attributes: Any) -> list[TensorSpec]:
    check_call("Attention", Inputs, arrays, {})
    check_call("Attention", Attributes, (), attributes)
    inputs, given = Inputs(*arrays), Attributes(**attributes)
    sizes = measure(inputs, given)
    rows, cache = (
        (sizes.batch, sizes.heads, sizes.queries),
        (sizes.batch, sizes.key_heads, sizes.keys),
    )
    joined = (sizes.batch, sizes.queries, sizes.heads * sizes.value_size)
    specs = [
        TensorSpec(
            joined if len(inputs.q.shape) == 3 else (*rows, sizes.value_size), inputs.q.dtype
        ),
        TensorSpec((*cache, sizes.key_size), inputs.k.dtype),
        TensorSpec((*cache, sizes.value_size), inputs.v.dtype),
        TensorSpec((*rows, sizes.keys), inputs.q.dtype),
    ]
    return specs[: given.num_outputs or (1 if inputs.past_key is None else 3)]


def measure(inputs: Inputs, given: Attributes) -> Sizes:
    """Raises `ArgumentError` unless the inputs and attributes fit each other."""
    q, k, v, attn_mask, past_key, past_value, nonpad_kv_seqlen = inputs
    of_q = shape_by_heads("Attention", "Q", q, "q_num_heads", given.q_num_heads)
    of_k = shape_by_heads("Attention", "K", k, "kv_num_heads", given.kv_num_heads)
    of_v = shape_by_heads("Attention", "V", v, "kv_num_heads", given.kv_num_heads)
    shapes = f"Q is {tuple(q.shape)}, K is {tuple(k.shape)} and V is {tuple(v.shape)}"
    for holds, problem in (
        (q.dtype == k.dtype, f"Q is {q.dtype} but K is {k.dtype}"),
        (len(q.shape) == len(k.shape) == len(v.shape), f"the ranks differ: {shapes}"),
        (of_q[0] == of_k[0], f"the batch sizes differ: {shapes}"),
        (of_q[3] == of_k[3], f"the head sizes of Q and K differ: {shapes}"),
        (of_k[:3] == of_v[:3], f"K and V differ in batch, heads or length: {shapes}"),
        (
            of_q[1] % of_k[1] == 0 if of_k[1] else of_q[1] == 0,
            f"Q has {of_q[1]} heads, which is no multiple of the {of_k[1]} of K",
        ),
        ((past_key is None) == (past_value is None), "past_key and past_value go together"),
        (past_key is None or nonpad_kv_seqlen is None, "nonpad_kv_seqlen cannot go with a past"),
    ):
        if not holds:
            raise ArgumentError(f"Attention: {problem}")

    past = 0
    if past_key is not None and past_value is not None:
        past = past_key.shape[2] if len(past_key.shape) == 4 else 0
        _check_like("past_key", past_key, TensorSpec((*of_k[:2], past, of_k[3]), k.dtype))
        _check_like("past_value", past_value, TensorSpec((*of_v[:2], past, of_v[3]), v.dtype))
    if nonpad_kv_seqlen is not None:
        _check_like("nonpad_kv_seqlen", nonpad_kv_seqlen, TensorSpec(of_q[:1], dtypes.int64))
    sizes = Sizes(*of_q[:2], of_k[1], of_q[2], past + of_k[2], *of_q[3:], of_v[3])
    if sizes.queries + sizes.keys > LONGEST:
        raise ArgumentError(f"Attention takes at most {LONGEST:,} queries and keys together")
    if attn_mask is not None:
        _check_mask(tuple(attn_mask.shape), (*of_q[:3], sizes.keys))
    return sizes


def _check_like(name: str, x: HostArray, wanted: TensorSpec) -> None:
    if (tuple(x.shape), x.dtype) != wanted:
        raise ArgumentError(
            f"Attention: {name} is {x.dtype}{list(x.shape)}, "
            f"but must be {wanted.dtype}{list(wanted.shape)}"
        )


def _check_mask(shape: tuple[int, ...], scores: tuple[int, ...]) -> None:
    leading = zip(shape[-2::-1], scores[-2::-1], strict=False)
    if (
        not 1 <= len(shape) <= 4
        or shape[-1] > scores[-1]
        or any(a != b and a != 1 for a, b in leading)
    ):
        raise ArgumentError(
            f"Attention: attn_mask is {shape}, which does not broadcast to the scores' {scores}"
        )


def check_lengths(lengths: HostArray, keys: int) -> None:
    for length in lengths.tolist():
        if not 0 <= length <= keys:
            raise ArgumentError(
                f"Attention: nonpad_kv_seqlen holds {length}, but there are {keys} keys"
            )
