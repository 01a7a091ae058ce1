"""Softmax along any axis."""

from typing import Any

import numpy as np

from kernwright import dtypes
from kernwright import language as kw
from kernwright.dtypes import HostArray
from kernwright.hardware.resources import SHORT_AXIS
from kernwright.ops.definition import Cost, Op, TensorSpec
from kernwright.ops.library.reductions.attributes import check_axis, check_floats
from kernwright.ops.library.reductions.sums import ROUNDING
from kernwright.ops.library.reductions.tiling import Habits, as_rows, blocks
from kernwright.runtime.kernel import kernel

_HABITS = Habits(revisits=True, writes_rows=True)
_LOWEST = float(np.finfo(np.float32).min)


@kernel
def softmax(
    x: kw.Tensor,
    out: kw.Tensor,
    partials: kw.Tensor,
    block: int,
    STAGED: kw.Const[bool],
    KEPT: kw.Const[int],
    ROWS: kw.Const[int],
) -> None:
    """If `STAGED`, the exponentials wait in `out` for their sum, so none is computed twice."""
    for *rows, k in kw.grid(x.shape, blocks(KEPT, ROWS, block)):
        v = x[*rows, k]
        # A part of a row that is all -inf must add up to 0, not NaN.
        top = kw.maximum(kw.max(v, axis=1), _LOWEST)
        weights = kw.exp(v - top[:, None])
        total = kw.sum(weights, axis=1)
        if STAGED:
            out[*rows, k] = weights
            weights = out[*rows, k]
        if partials is None:
            out[*rows, k] = weights * (1 / total)[:, None]
        else:
            partials[0, *rows, k.start // block] = top
            partials[1, *rows, k.start // block] = total
    if partials is not None:
        for *rows, k in kw.grid(x.shape, blocks(KEPT, ROWS, block)):
            tops, totals = partials[0, *rows], partials[1, *rows]
            top, own = kw.max(tops, axis=1), partials[0, *rows, k.start // block]
            total = kw.sum(totals * kw.exp(tops - top[:, None]), axis=1)
            weights = out[*rows, k] if STAGED else kw.exp(x[*rows, k] - own[:, None])
            out[*rows, k] = weights * (kw.exp(own - top) / total)[:, None]


def launch(x: HostArray, *, out: HostArray, axis: int = -1, **config: Any) -> None:
    if not out.size:
        return
    tiling, (x, out) = as_rows((axis % x.ndim,), (x, out), config)
    partials = tiling.partials(dtypes.float32, 2)
    staged = out.itemsize == 4 and (partials is not None or tiling.block > SHORT_AXIS)
    softmax(x, out, partials, tiling.block, STAGED=staged, **tiling.keywords)


def outputs(input: HostArray, *, axis: int = -1) -> list[TensorSpec]:
    check_floats("Softmax", input=input)
    check_axis("Softmax", axis, input.ndim)
    return [TensorSpec(tuple(input.shape), input.dtype)]


def reference(x: HostArray, *, axis: int = -1) -> list[HostArray]:
    weights = x.astype(np.float64)
    weights -= weights.max(axis=axis, keepdims=True, initial=-np.inf)
    np.exp(weights, out=weights)
    weights /= weights.sum(axis=axis, keepdims=True)
    return [weights]


def bound(x: HostArray, *, axis: int = -1) -> list[HostArray]:
    """Relative: that of the sum, of exp, and of rounding exp's argument, which is about log(y)."""
    (y,) = reference(x, axis=axis)
    units = 32 + min(x.shape[axis], 4096) / 4 - np.log(y + 2.0**-126)
    return [ROUNDING * units * y + 2.0**-125]


def _with_torch(torch: Any, x: Any, *, out: Any, axis: int = -1) -> None:
    torch.softmax(x, axis, out=out)


SOFTMAX = Op(
    name="ai.onnx.Softmax",
    inputs=("input",),
    launch=launch,
    outputs=outputs,
    cost=lambda x, **_: Cost(flops=None, bytes=2 * x.size * x.itemsize),
    reference=reference,
    space=lambda x, axis=-1: _HABITS.space(x, (axis % x.ndim,)),
    default=lambda x, axis=-1: _HABITS.default(x, (axis % x.ndim,)),
    bound=bound,
    peers={"torch": _with_torch},
    family="reduction",
)
