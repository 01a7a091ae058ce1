"""LayerNormalization: (x - mean) / sqrt(variance + epsilon) * scale + bias, over trailing axes."""

import math
from typing import Any

import numpy as np

from kernwright import dtypes
from kernwright import language as kw
from kernwright.dtypes import HostArray
from kernwright.errors import ArgumentError
from kernwright.ops.definition import Op, TensorSpec
from kernwright.ops.library.norms.attributes import (
    EPSILON,
    check_broadcast,
    check_precision,
    moved_once,
    trailing_axes,
)
from kernwright.ops.library.norms.moments import (
    SLOTS,
    merged_parts,
    moments,
    record_part,
    scaled,
    scaled_bound,
    standardised,
    tolerance,
)
from kernwright.ops.library.reductions.attributes import check_axis, check_floats, is_integer
from kernwright.ops.library.reductions.reduce import reduce_nothing, shape_after
from kernwright.ops.library.reductions.tiling import Habits, as_rows, beside, blocks, broadcast
from kernwright.runtime.kernel import kernel

HABITS = Habits(revisits=True, writes_rows=True)
_NAME = "LayerNormalization"


@kernel
def layer_norm(
    x: kw.Tensor,
    scale: kw.Tensor,
    bias: kw.Tensor,
    y: kw.Tensor,
    means: kw.Tensor,
    inverse_deviations: kw.Tensor,
    partials: kw.Tensor,
    epsilon: float,
    block: int,
    KEPT: kw.Const[int],
    ROWS: kw.Const[int],
    ACTIVATION: kw.Const[Any] = None,
) -> None:
    if partials is not None:
        for *rows, k in kw.grid(x.shape[: KEPT + 1], blocks(KEPT, ROWS, block)):
            record_part(partials, x, rows, k, block)
    for *rows, k in kw.grid(x.shape[: KEPT + 1], blocks(KEPT, ROWS, block)):
        if partials is None:
            shift, offset, variance = moments(x, rows, k)
        else:
            shift, offset, variance = merged_parts(partials, rows, 1)
        inverse_deviation = kw.rsqrt(variance + epsilon)
        v = x[*rows, k]
        v = (v - beside(shift, v) - beside(offset, v)) * beside(inverse_deviation, v)
        if scale is not None:
            v *= broadcast(scale, x, (*rows, k))
        if bias is not None:
            v += broadcast(bias, x, (*rows, k))
        y[*rows, k] = v if ACTIVATION is None else ACTIVATION(v)
        if means is not None and k.start == 0:
            means[*rows] = shift + offset
        if inverse_deviations is not None and k.start == 0:
            inverse_deviations[*rows] = inverse_deviation


def launch(
    x: HostArray,
    scale: HostArray | None = None,
    bias: HostArray | None = None,
    *,
    out: Any,
    axis: int = -1,
    epsilon: float = EPSILON,
    stash_type: int = 1,
    num_outputs: int = 3,
    **config: Any,
) -> None:
    results = (out, None, None) if num_outputs == 1 else (*out, None)[:3]
    if not x.size:
        for statistic in results[1:num_outputs]:
            reduce_nothing(statistic, 0, math.nan)
        return
    tiling, views = as_rows(trailing_axes(x, axis), (x, scale, bias, *results), config, 2)
    partials = tiling.partials(dtypes.float32, SLOTS)
    layer_norm(*views, partials, float(epsilon), tiling.block, **tiling.keywords)


def outputs(
    X: HostArray,
    Scale: HostArray | None = None,
    B: HostArray | None = None,
    *,
    axis: int = -1,
    epsilon: float = EPSILON,
    stash_type: int = 1,
    num_outputs: int = 3,
) -> list[TensorSpec]:
    check_floats(_NAME, X=X, Scale=Scale, B=B)
    check_broadcast(_NAME, X, Scale=Scale, B=B)
    check_axis(_NAME, axis, X.ndim)
    check_precision(_NAME, epsilon, stash_type)
    if not is_integer(num_outputs) or not 1 <= num_outputs <= 3:
        raise ArgumentError(f"{_NAME} has from 1 to 3 outputs, not {num_outputs!r}")
    statistic = TensorSpec(shape_after(X.shape, trailing_axes(X, axis), 1), dtypes.float32)
    return [TensorSpec(tuple(X.shape), X.dtype), statistic, statistic][:num_outputs]


def reference(
    x: HostArray,
    scale: HostArray | None = None,
    bias: HostArray | None = None,
    *,
    epsilon: float = EPSILON,
    num_outputs: int = 3,
    **attributes: Any,
) -> list[HostArray]:
    values, *statistics = standardised(x, trailing_axes(x, **attributes), epsilon)
    return [scaled(values, scale, bias), *statistics][:num_outputs]


def bound(
    x: HostArray,
    scale: HostArray | None = None,
    bias: HostArray | None = None,
    *,
    epsilon: float = EPSILON,
    num_outputs: int = 3,
    **attributes: Any,
) -> list[HostArray]:
    axes = trailing_axes(x, **attributes)
    (values, mean, inverse_deviation), error = standardised(x, axes, epsilon), tolerance(x, axes)
    return [
        scaled_bound(values, scale, bias, error),
        error / inverse_deviation + np.abs(mean) * 2.0**-24,
        error * inverse_deviation,
    ][:num_outputs]


def _with_torch(
    torch: Any,
    x: Any,
    scale: Any = None,
    bias: Any = None,
    *,
    axis: int = -1,
    epsilon: float = EPSILON,
    num_outputs: int = 3,
    **_: Any,
) -> Any:
    shape = x.shape[axis:]
    if (scale is None or scale.shape == shape) and (bias is None or bias.shape == shape):
        y, *statistics = torch.native_layer_norm(x, shape, scale, bias, epsilon)
    else:  # torch does not broadcast them.
        y, *statistics = torch.native_layer_norm(x, shape, None, None, epsilon)
        y = y if scale is None else y.mul_(scale)
        y = y if bias is None else y.add_(bias)
    return y if num_outputs == 1 else (y, *statistics)[:num_outputs]


LAYER_NORM = Op(
    name=f"ai.onnx.{_NAME}",
    inputs=("X", "Scale", "B"),
    launch=launch,
    outputs=outputs,
    cost=lambda *inputs, **attributes: moved_once(inputs, outputs(*inputs, **attributes)),
    reference=reference,
    space=lambda x, *_, **attributes: HABITS.space(x, trailing_axes(x, **attributes)),
    default=lambda x, *_, **attributes: HABITS.default(x, trailing_axes(x, **attributes)),
    bound=bound,
    peers={"torch": _with_torch},
    family="norm",
    optional_outputs=True,
)
