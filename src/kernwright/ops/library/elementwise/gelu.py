"""Gelu, in its exact form: x * (1 + erf(x / sqrt(2))) / 2."""

import functools
import math
from typing import Any

import numpy as np

from kernwright import dtypes
from kernwright import language as kw
from kernwright.dtypes import HostArray
from kernwright.errors import ArgumentError
from kernwright.ir.options import Options
from kernwright.ops.definition import Cost, Op, TensorSpec
from kernwright.runtime.devices import get_device
from kernwright.runtime.kernel import kernel
from kernwright.tuner.space import Config, Space

_CHUNK = 1 << 16


@kernel
def gelu(x: kw.Tensor, out: kw.Tensor, rows: int, block: int) -> None:
    for index in kw.grid(x.shape, ((None,) * x.ndim + (rows, block))[2:]):
        v = x[index].astype(kw.float32)
        half = 0.5 * v
        out[index] = half + half * kw.erf(v * math.sqrt(0.5))


@functools.lru_cache(maxsize=256, typed=True)
def _options(prefetch: int, streaming: bool, unroll: int) -> Options:
    return Options(prefetch=prefetch, streaming=streaming, unroll=unroll)


def launch(
    x: HostArray, *, out: HostArray, BLOCK: int, PREFETCH: int, STREAMING: bool, UNROLL: int
) -> None:
    rows = 1
    if x.ndim != 1:
        # In the output's own order, and as one axis where the strides allow it.
        order = sorted(range(out.ndim), key=lambda axis: -abs(out.strides[axis]))
        x, out = x.transpose(order), out.transpose(order)
        if x.flags.c_contiguous and out.flags.c_contiguous:
            x, out = x.reshape(-1), out.reshape(-1)
        else:
            x, out = x.squeeze(), out.squeeze()
            rows = max(16, BLOCK // max(x.shape[-1], 1))
    gelu(x, out, rows, BLOCK, options=_options(PREFETCH, STREAMING, UNROLL))


def outputs(x: HostArray) -> list[TensorSpec]:
    if not dtypes.is_float(x.dtype):
        raise ArgumentError(f"Gelu takes float32, float16 or bfloat16, not {x.dtype}")
    return [TensorSpec(tuple(x.shape), x.dtype)]


def cost(x: HostArray) -> Cost:
    """No FLOP count: that of erf is a matter of how it is approximated."""
    return Cost(flops=None, bytes=2 * math.prod(x.shape) * x.dtype.itemsize)


def reference(x: HostArray) -> list[HostArray]:
    if x.itemsize == 2 and x.size > 1 << 16:  # There are fewer values than elements.
        (table,) = reference(np.arange(1 << 16, dtype=np.uint16).view(x.dtype))
        return [table[x.view(np.uint16)]]
    flat, result = x.reshape(-1), np.empty(x.size)
    with np.errstate(invalid="ignore"):
        for start in range(0, x.size, _CHUNK):
            v = flat[start : start + _CHUNK].astype(np.float64)
            tails = map(math.erfc, (v * -math.sqrt(0.5)).data)
            result[start : start + _CHUNK] = 0.5 * v * np.fromiter(tails, np.float64, v.size)
    return [result.reshape(x.shape)]


def bound(x: HostArray) -> list[HostArray]:
    """1 + erf is known to a few units of 2^-24, however small it is, and x scales that."""
    size = np.asarray(np.abs(x.astype(np.float32)))
    size *= np.float32(2.0**-21)
    return [size]


def default(x: HostArray) -> Config:
    block = min(max(x.size // (4 * get_device().threads), 4096), 16384)
    return {"BLOCK": block // 4096 * 4096, "PREFETCH": 1024, "STREAMING": False, "UNROLL": 4}


def space(x: HostArray) -> Space:
    return Space(
        {
            "BLOCK": [4096, 16384, 65536],
            "PREFETCH": [0, 1024, 2048, 4096],
            "STREAMING": [False, True],
            "UNROLL": [1, 2, 4, 8],
        }
    )


def _with_torch(torch: Any, x: Any, *, out: Any) -> None:
    torch.nn.functional.gelu(x, out=out)


GELU = Op(
    name="com.microsoft.Gelu",
    inputs=("X",),
    launch=launch,
    outputs=outputs,
    cost=cost,
    reference=reference,
    space=space,
    default=default,
    bound=bound,
    slab=lambda x, index: [x[index]],
    peers={"torch": _with_torch},
    family="elementwise",
)
