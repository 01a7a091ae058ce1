"""The one kernel behind every product, and its launch.

out = activation(alpha * a_scale * b_scale * (a - a_zero) @ (b - b_zero) + beta * bias)

Each op leaves out what it does not need, and that part is not compiled.
"""

from typing import Any

import numpy as np

from kernwright import dtypes
from kernwright import language as kw
from kernwright.dtypes import HostArray
from kernwright.ops.library.elementwise.activations import Activation
from kernwright.ops.library.matmul import configs, views
from kernwright.runtime.kernel import kernel


@kw.func
def broadcast(x: Any, index: Any) -> Any:
    """The part of `x` that meets `out[index]`, as NumPy broadcasts."""
    varies = [kw.static(size != 1) for size in x.shape]
    tile = x[*[i if varies[axis] else 0 for axis, i in enumerate(index[len(index) - x.ndim :])]]
    return tile[:, None] if x.ndim > 1 and varies[-2] and not varies[-1] else tile


@kw.func
def centred(tile: Any, zero_point: Any, index: Any) -> Any:
    return tile if zero_point is None else tile.astype(kw.int32) - broadcast(zero_point, index)


@kw.func
def expand(values: Any, positions: Any, start: Any, count: Any, index: Any) -> Any:
    """`count` rows of a 2:4 sparse matrix, from a multiple of 8 on."""
    *batch, _, n = index
    k = kw.arange(count)
    pair, row = start // 2 + 2 * (k >> 2), (k & 3)[:, None]
    bits = positions[start // 8 + (k >> 3), n].astype(kw.int32) >> (k & 4)[:, None]
    # The two stand in order, so neither is looked for in the row at the other's end.
    second = kw.where((row > 0) & (bits & 12 == 4 * row), values[*batch, pair + 1, n], 0)
    return kw.where((row < 3) & (bits & 3 == row), values[*batch, pair, n], second)


@kw.func
def finish(total: Any, index: Any, epilogue: Any) -> Any:
    alpha, a_scale, b_scale, beta, bias, activation = epilogue
    if alpha is not None:
        total *= alpha
    if a_scale is not None:
        total *= broadcast(a_scale, index) * broadcast(b_scale, index)
    if bias is not None:
        total += broadcast(bias, index) if beta is None else beta * broadcast(bias, index)
    return total if activation is None else activation(total)


@kernel
def product(
    a: kw.Tensor,
    b: kw.Tensor,
    a_zero: kw.Tensor,
    b_zero: kw.Tensor,
    a_scale: kw.Tensor,
    b_scale: kw.Tensor,
    bias: kw.Tensor,
    positions: kw.Tensor,
    parts: kw.Tensor,
    out: kw.Tensor,
    alpha: float,
    beta: float,
    bm: int,
    bn: int,
    bk: int,
    WEIGHTED: kw.Const[bool],
    ACTIVATION: kw.Const[Any],
) -> None:
    """With `parts`, threads share each sum, `bk` terms at a time."""
    epilogue = (
        *(alpha if WEIGHTED else None, a_scale, b_scale),
        *(beta if WEIGHTED else None, bias, ACTIVATION),
    )
    if parts is None:
        for index in kw.grid(out.shape, (None,) * (out.ndim - 2) + (bm, bn)):
            *batch, m, n = index
            left = centred(a[*batch, m, :], a_zero, index)
            if positions is None:
                right = centred(b[*batch, :, n], b_zero, index)
            else:
                right = expand(b, positions, 0, left.shape[1], index)
            out[index] = finish(kw.dot(left, right), index, epilogue)
    else:
        for k, m, n in kw.grid((a.shape[1], *out.shape), (bk, bm, bn)):
            left = centred(a[m, k], a_zero, (m, n))
            if positions is None:
                right = centred(b[k, n], b_zero, (m, n))
            else:
                right = expand(b, positions, k.start, left.shape[1], (m, n))
            parts[k.start // bk, m, n] = kw.dot(left, right)
        for index in kw.grid(out.shape, (16, 4096)):
            out[index] = finish(kw.sum(parts[:, *index], axis=0), index, epilogue)


def multiply(
    a: HostArray,
    b: HostArray,
    extras: views.Extras = views.NO_EXTRAS,
    alpha: float = 1.0,
    beta: float = 1.0,
    activation: Activation | None = None,
    *,
    out: HostArray,
    VARIANT: str,
    BM: int,
    BN: int,
    SPLIT_K: int,
    REGISTERS: str,
    DEPTH: int,
    STAGE_A: bool,
    PREFETCH: int,
) -> None:
    a, b, out, extras = views.as_matrices(a, b, out, extras)
    parts, bk = None, 1
    if SPLIT_K > 1 and out.ndim == 2:
        length = a.shape[1]
        bk = max(1, -(-length // (SPLIT_K * 64))) * 64
        dtype = dtypes.int32 if a.itemsize == 1 else dtypes.float32
        parts = np.empty((-(-length // bk), *out.shape), dtype)
    product(
        *(a, b, *extras, parts, out, alpha, beta, BM, BN, bk),
        WEIGHTED=alpha != 1 or beta != 1,
        ACTIVATION=activation and activation.function,
        options=configs.options(VARIANT, REGISTERS, DEPTH, STAGE_A, PREFETCH),
    )
