"""MatMul's operands as the matrices that its kernels multiply. Nothing here copies."""

import contextlib

import numpy as np

from kernwright.dtypes import HostArray

_FEW = 48


def as_matrices(
    a: HostArray, b: HostArray, out: HostArray
) -> tuple[HostArray, HostArray, HostArray]:
    """Views with at least two axes and the same batch axes, whose product is the same."""
    if not a.ndim == b.ndim == 2:
        if not out.ndim:
            return a[None], b[:, None], out[None, None]
        if b.ndim == 1:
            b, out = b[:, None], out[..., None]
        if a.ndim == 1:
            a, out = a[None], out[..., None, :]
        if out.ndim > 2:
            a, b, out = _with_few_batch_axes(a, b, out)
    if b.strides[-1] == a.strides[-1] == a.itemsize:
        return a, b, out
    rows, columns = out.shape[-2:]
    # A large operand is best read as it lies. So with few rows, a transposed `b` becomes a plain
    # left operand; and with few columns, a transposed `a` becomes a plain right one.
    if (rows <= _FEW and rows < columns and _is_transposed(b)) or (
        columns <= _FEW and columns < rows and _is_transposed(a)
    ):
        return b.mT, a.mT, out.mT
    return a, b, out


def _is_transposed(x: HostArray) -> bool:
    return bool(x.strides[-2] == x.itemsize != x.strides[-1])


def _with_few_batch_axes(
    a: HostArray, b: HostArray, out: HostArray
) -> tuple[HostArray, HostArray, HostArray]:
    batch = out.shape[:-2]
    if batch == a.shape[:-2] == b.shape[:-2] and batch[-1] != 1:
        return a, b, out
    # Batch axes along which `b` stays the same are just more rows, where the strides agree.
    kept = len(batch)
    while kept and (kept - len(batch) - 3 < -b.ndim or b.shape[kept - len(batch) - 3] == 1):
        kept -= 1
    if kept < len(batch) and out.size and a.size:
        with contextlib.suppress(ValueError):
            folded = len(batch) - kept + 2
            rows = a.reshape((*a.shape[:-folded], -1, a.shape[-1]), copy=False)
            a, out = rows, out.reshape((*batch[:kept], -1, out.shape[-1]), copy=False)
            b, batch = b.reshape(b.shape[:-folded] + b.shape[-2:]), batch[:kept]
    if a.shape[:-2] != batch:
        a = np.broadcast_to(a, batch + a.shape[-2:])
    if b.shape[:-2] != batch:
        b = np.broadcast_to(b, batch + b.shape[-2:])
    return a, b, out
