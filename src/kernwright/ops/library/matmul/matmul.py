"""MatMul, with NumPy's semantics."""

import itertools
import math
from collections.abc import Callable
from typing import Any

import numpy as np

from kernwright import dtypes
from kernwright import language as kw
from kernwright.dtypes import HostArray
from kernwright.errors import ArgumentError
from kernwright.ops.definition import Cost, Op, TensorSpec
from kernwright.ops.library.matmul import configs
from kernwright.ops.library.matmul.views import as_matrices
from kernwright.runtime.kernel import kernel

_REFERENCE_BLOCK = 1 << 22


@kernel
def matmul(a: kw.Tensor, b: kw.Tensor, out: kw.Tensor, bm: int, bn: int) -> None:
    for *batch, m, n in kw.grid(out.shape, (None,) * (out.ndim - 2) + (bm, bn)):
        out[*batch, m, n] = kw.dot(a[*batch, m, :], b[*batch, :, n])


@kernel
def matvec(a: kw.Tensor, b: kw.Tensor, out: kw.Tensor, bm: int, bn: int) -> None:
    """For one column or a few, which would leave most lanes of a `dot` idle."""
    for *batch, m, n in kw.grid(out.shape, (None,) * (out.ndim - 2) + (bm, kw.static(bn))):
        out[*batch, m, n] = kw.sum(a[*batch, m, None, :] * b[*batch, :, n].T, axis=2)


@kernel
def matmul_split_k(
    a: kw.Tensor,
    b: kw.Tensor,
    parts: kw.Tensor,
    out: kw.Tensor,
    bm: int,
    bn: int,
    bk: int,
    VECTORS: kw.Const[bool],
) -> None:
    for k, m, n in kw.grid((a.shape[1], *out.shape), (bk, bm, kw.static(bn) if VECTORS else bn)):
        if VECTORS:
            parts[k.start // bk, m, n] = kw.sum(a[m, None, k] * b[k, n].T, axis=2)
        else:
            parts[k.start // bk, m, n] = kw.dot(a[m, k], b[k, n])
    for m, n in kw.grid(out.shape, (16, 4096)):
        out[m, n] = kw.sum(parts[:, m, n], axis=0)


def launch(
    a: HostArray,
    b: HostArray,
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
    a, b, out = as_matrices(a, b, out)
    options = configs.options(VARIANT, REGISTERS, DEPTH, STAGE_A, PREFETCH)
    vectors = VARIANT == "matrix-vector"
    if SPLIT_K > 1 and out.ndim == 2:
        length = a.shape[1]
        bk = max(1, -(-length // (SPLIT_K * 64))) * 64
        parts = np.empty((-(-length // bk), *out.shape), np.float32)
        matmul_split_k(a, b, parts, out, BM, BN, bk, VECTORS=vectors, options=options)
    else:
        (matvec if vectors else matmul)(a, b, out, BM, BN, options=options)


def outputs(a: HostArray, b: HostArray) -> list[TensorSpec]:
    if a.dtype != b.dtype or not dtypes.is_float(a.dtype):
        raise ArgumentError(
            f"MatMul takes two operands of the same float dtype, not {a.dtype} and {b.dtype}"
        )
    problem = f"cannot multiply shapes {tuple(a.shape)} and {tuple(b.shape)}"
    if not a.shape or not b.shape:
        raise ArgumentError(f"{problem}: a scalar is no operand of MatMul")
    inner = b.shape[-2:][0]
    if a.shape[-1] != inner:
        raise ArgumentError(f"{problem}: the inner sizes are {a.shape[-1]} and {inner}")
    batch = []
    for x, y in itertools.zip_longest(a.shape[-3::-1], b.shape[-3::-1], fillvalue=1):
        if x != y and 1 not in (x, y):
            raise ArgumentError(f"{problem}: the batch sizes {x} and {y} do not broadcast")
        batch.append(y if x == 1 else x)
    columns = b.shape[-1:] if len(b.shape) > 1 else ()
    return [TensorSpec((*batch[::-1], *a.shape[-2:-1], *columns), a.dtype)]


def cost(a: HostArray, b: HostArray) -> Cost:
    results = math.prod(outputs(a, b)[0].shape)
    elements = math.prod(a.shape) + math.prod(b.shape) + results
    return Cost(flops=2 * results * a.shape[-1], bytes=elements * a.dtype.itemsize)


def _in_float64(a: HostArray, b: HostArray, each: Callable[[HostArray], HostArray]) -> HostArray:
    """`each(a) @ each(b)`, widening a block at a time: an operand may fill much of the memory."""
    result = np.zeros(outputs(a, b)[0].shape)
    with np.errstate(all="ignore"):
        if max(a.size, b.size) <= _REFERENCE_BLOCK:
            return np.matmul(each(a.astype(np.float64)), each(b.astype(np.float64)), out=result)
        a, b = (a if a.ndim > 1 else a[None]), (b if b.ndim > 1 else b[:, None])
        out = result.reshape(
            *np.broadcast_shapes(a.shape[:-2], b.shape[:-2]), a.shape[-2], b.shape[-1]
        )
        a, b = (np.broadcast_to(x, out.shape[:-2] + x.shape[-2:]) for x in (a, b))
        rows, depth = a.shape[-2:]
        height = max(1, min(rows, 1024))
        step = max(1, _REFERENCE_BLOCK // max(height, b.shape[-1]))
        for batch in np.ndindex(out.shape[:-2]):
            for m, k in itertools.product(range(0, rows, height), range(0, depth, step)):
                left = each(a[batch][m : m + height, k : k + step].astype(np.float64))
                out[batch][m : m + height] += left @ each(b[batch][k : k + step].astype(np.float64))
    return result


def reference(a: HostArray, b: HostArray) -> list[HostArray]:
    return [_in_float64(a, b, np.asarray)]


def bound(a: HostArray, b: HostArray) -> list[HostArray]:
    """For float32 sums in any order.

    Roundings of either sign add up as the square root of their number, on the scale of the terms'
    sizes. Like terms can round alike, so the error also grows in step with the sum itself.
    """
    terms = a.shape[-1]
    result = _in_float64(a, b, np.abs)
    result *= 4 + math.sqrt(min(terms, 1 << 20))
    result += np.abs(_in_float64(a, b, np.asarray)) * (min(terms, 1 << 14) / 2)
    result *= 2.0**-24
    result += terms * 2.0**-149
    return [result]


def slab(a: HostArray, b: HostArray, *, index: tuple[slice, ...]) -> list[HostArray]:
    batch, whole = list(index), slice(None)
    of_b = (whole, batch.pop()) if b.ndim > 1 else ()
    of_a = (batch.pop(), whole) if a.ndim > 1 else ()

    def cut(x: HostArray, matrix: tuple[slice, ...]) -> HostArray:
        sizes = x.shape[:-2]
        parts = zip(batch[len(batch) - len(sizes) :], sizes, strict=True)
        return x[(*(part if size > 1 else whole for part, size in parts), *matrix)]

    return [cut(a, of_a), cut(b, of_b)]


def _with_numpy(numpy: Any, a: Any, b: Any, *, out: Any) -> None:
    numpy.matmul(a, b, out=out)


def _with_torch(torch: Any, a: Any, b: Any, *, out: Any) -> None:
    if a.ndim == 1 < b.ndim:  # Or torch resizes `out` to one row, and back, with a warning.
        a, out = a.unsqueeze(0), out.unsqueeze(-2)
    torch.matmul(a, b, out=out)


MATMUL = Op(
    name="ai.onnx.MatMul",
    inputs=("A", "B"),
    launch=launch,
    outputs=outputs,
    cost=cost,
    reference=reference,
    space=configs.space,
    default=configs.default,
    bound=bound,
    summed_axes=lambda a, b: (len(a.shape) - 1, max(len(b.shape) - 2, 0)),
    slab=slab,
    peers={"numpy": _with_numpy, "torch": _with_torch},
    family="matmul",
)
