"""RMSNormalization: x / sqrt(mean(x * x) + epsilon) * scale, alone or after a residual add."""

from typing import Any

import numpy as np

from kernwright import dtypes
from kernwright import language as kw
from kernwright.dtypes import HostArray
from kernwright.errors import ArgumentError
from kernwright.ops.definition import Graph, GraphValue, Op, TensorSpec
from kernwright.ops.library.norms.attributes import (
    EPSILON,
    check_broadcast,
    check_precision,
    moved_once,
    trailing_axes,
)
from kernwright.ops.library.norms.layer_norm import HABITS
from kernwright.ops.library.norms.moments import scaled, standardised, tolerance
from kernwright.ops.library.reductions.attributes import check_axis, check_floats
from kernwright.ops.library.reductions.sums import summed_dtype
from kernwright.ops.library.reductions.tiling import as_rows, beside, blocks, broadcast, within
from kernwright.runtime.kernel import kernel


@kw.func
def added(x: Any, residual: Any, index: Any) -> Any:
    """Rounded as the unfused sum would be."""
    return x[index] if residual is None else (x[index] + residual[index]).astype(x.dtype)


@kernel
def rms_norm(
    x: kw.Tensor,
    residual: kw.Tensor,
    scale: kw.Tensor,
    y: kw.Tensor,
    total: kw.Tensor,
    partials: kw.Tensor,
    epsilon: float,
    length: int,
    block: int,
    KEPT: kw.Const[int],
    ROWS: kw.Const[int],
) -> None:
    if partials is not None:
        for *rows, k in kw.grid(x.shape[: KEPT + 1], blocks(KEPT, ROWS, block)):
            v = added(x, residual, (*rows, k))
            partials[*rows, k.start // block] = kw.sum(v * v, axis=within(v))
    for *rows, k in kw.grid(x.shape[: KEPT + 1], blocks(KEPT, ROWS, block)):
        v = added(x, residual, (*rows, k))
        terms = v * v if partials is None else partials[*rows]
        inverse_root = kw.rsqrt(kw.sum(terms, axis=within(terms)) / length + epsilon)
        if total is not None:
            total[*rows, k] = v
        v = v * beside(inverse_root, v)
        y[*rows, k] = v if scale is None else v * broadcast(scale, x, (*rows, k))


def _launch(
    arrays: tuple[Any, ...],
    axis: int = -1,
    epsilon: float = EPSILON,
    stash_type: int = 1,
    dtype: Any = None,
    **config: Any,
) -> None:
    if arrays[0].size:
        tiling, views = as_rows(trailing_axes(arrays[0], axis), arrays, config)
        sizes = tiling.length, tiling.block
        rms_norm(*views, tiling.partials(dtypes.float32), float(epsilon), *sizes, **tiling.keywords)


def outputs(
    X: HostArray,
    scale: HostArray | None = None,
    *,
    axis: int = -1,
    epsilon: float = EPSILON,
    stash_type: int = 1,
    dtype: Any = None,
) -> list[TensorSpec]:
    """As ONNX has it, the result takes the dtype of the scale, unless `dtype` names another."""
    _check("RMSNormalization", X, scale, axis, epsilon, stash_type)
    result = summed_dtype("RMSNormalization", X if scale is None else scale, dtype)
    return [TensorSpec(tuple(X.shape), result)]


def fused_outputs(
    X: HostArray,
    residual: HostArray,
    scale: HostArray | None = None,
    *,
    axis: int = -1,
    epsilon: float = EPSILON,
) -> list[TensorSpec]:
    _check("AddRMSNorm", X, scale, axis, epsilon, 1)
    if (residual.shape, residual.dtype) != (X.shape, X.dtype):
        raise ArgumentError(
            f"AddRMSNorm: the residual is {residual.dtype}{list(residual.shape)}, "
            f"but the input is {X.dtype}{list(X.shape)}"
        )
    return [TensorSpec(tuple(X.shape), X.dtype)] * 2


def _check(op: str, x: HostArray, scale: Any, axis: Any, epsilon: Any, stash_type: Any) -> None:
    check_floats(op, X=x, scale=scale)
    check_broadcast(op, x, scale=scale)
    check_axis(op, axis, x.ndim)
    check_precision(op, epsilon, stash_type)


def reference(
    x: HostArray, scale: HostArray | None = None, *, epsilon: float = EPSILON, **attributes: Any
) -> list[HostArray]:
    values = standardised(x, trailing_axes(x, **attributes), epsilon, centre=False).values
    return [scaled(values, scale, None)]


def bound(x: HostArray, scale: HostArray | None = None, **attributes: Any) -> list[HostArray]:
    (y,) = reference(x, scale, **attributes)
    return [np.abs(y) * tolerance(x, trailing_axes(x, **attributes)) + 2.0**-126]


def _true_sum(x: HostArray, residual: HostArray) -> HostArray:
    return np.add(x, residual, dtype=np.float32).astype(x.dtype, copy=False)


def fused_reference(x: HostArray, residual: HostArray, *scale: Any, **attributes: Any) -> Any:
    total = _true_sum(x, residual)
    return [*reference(total, *scale, **attributes), total.astype(np.float64)]


def _with_torch(
    torch: Any, x: Any, scale: Any = None, *, axis: int = -1, epsilon: float = EPSILON, **_: Any
) -> Any:
    if scale is None or scale.shape == x.shape[axis:]:
        return torch.rms_norm(x, x.shape[axis:], scale, epsilon)
    return torch.rms_norm(x, x.shape[axis:], None, epsilon).mul_(scale)


def _fused_with_torch(torch: Any, x: Any, residual: Any, *scale: Any, out: Any, **rest: Any) -> Any:
    total = torch.add(x, residual, out=out[1])
    return _with_torch(torch, total, *scale, **rest), total


def _fused_graph(graph: Graph, x: GraphValue, *others: GraphValue, **attributes: Any) -> list[str]:
    total = graph("Add", x, others[0])
    return [graph("RMSNormalization", total, *others[1:], **attributes), total]


RMS_NORM = Op(
    name="ai.onnx.RMSNormalization",
    inputs=("X", "scale"),
    launch=lambda x, scale=None, *, out, **rest: _launch((x, None, scale, out, None), **rest),
    outputs=outputs,
    cost=lambda *inputs, **attributes: moved_once(inputs, outputs(*inputs, **attributes)),
    reference=reference,
    space=lambda x, *_, **attributes: HABITS.space(x, trailing_axes(x, **attributes)),
    default=lambda x, *_, **attributes: HABITS.default(x, trailing_axes(x, **attributes)),
    bound=bound,
    peers={"torch": _with_torch},
    family="norm",
)

ADD_RMS_NORM = Op(
    name="kernwright.AddRMSNorm",
    inputs=("X", "residual", "scale"),
    launch=lambda x, other, scale=None, *, out, **rest: _launch((x, other, scale, *out), **rest),
    outputs=fused_outputs,
    cost=lambda *inputs, **attributes: moved_once(inputs, fused_outputs(*inputs, **attributes)),
    reference=fused_reference,
    space=RMS_NORM.space,
    default=RMS_NORM.default,
    bound=lambda x, other, *scale, **rest: [*bound(_true_sum(x, other), *scale, **rest), 0.0],
    peers={"torch": _fused_with_torch},
    onnx_graph=_fused_graph,
    family="fused",
)
