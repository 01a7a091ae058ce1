"""Products with a bias and an activation: Gemm, FusedGemm and Linear.

Each is activation(alpha * a @ b + beta * bias), and they differ only in how they spell it.
"""

from collections.abc import Callable, Collection
from typing import Any, NamedTuple

import numpy as np

from kernwright.dtypes import HostArray
from kernwright.errors import ArgumentError
from kernwright.ops.definition import Cost, Op, TensorSpec
from kernwright.ops.library.elementwise.activations import ACTIVATIONS, STEEPEST
from kernwright.ops.library.matmul import configs, peers
from kernwright.ops.library.matmul.kernels import multiply
from kernwright.ops.library.matmul.matmul import check_floats, product_cost
from kernwright.ops.library.matmul.references import product_and_error, true_product
from kernwright.ops.library.matmul.views import Extras, broadcasts_to, product_shape

_FUSED_ACTIVATIONS = {"Relu": "relu", "Sigmoid": "sigmoid", "Tanh": "tanh"}


class Affine(NamedTuple):
    """What the three ops have in common: the leading arguments of `multiply`."""

    a: HostArray
    b: HostArray
    extras: Extras
    alpha: float
    beta: float
    activation: str | None


def _gemm(
    a: HostArray,
    b: HostArray,
    c: HostArray | None = None,
    alpha: float = 1.0,
    beta: float = 1.0,
    transA: int = 0,
    transB: int = 0,
    activation: str = "",
) -> Affine:
    extras = Extras(bias=c if beta else None)  # As in BLAS, a NaN in `c` is then not passed on.
    a, b = a.T if transA else a, b.T if transB else b
    return Affine(a, b, extras, alpha, beta, _FUSED_ACTIVATIONS.get(activation))


def _linear(
    x: HostArray, weight: HostArray, bias: HostArray | None = None, activation: str | None = None
) -> Affine:
    return Affine(x, weight.T, Extras(bias=bias), 1.0, 1.0, activation)


def _result(op: str, a: HostArray, b: HostArray, bias: HostArray | None) -> list[TensorSpec]:
    check_floats(op, a, b, bias)
    shape = product_shape(op, a.shape, b.shape)
    if bias is not None and not broadcasts_to(bias.shape, shape):
        raise ArgumentError(f"{op}: a bias of shape {bias.shape} does not broadcast to {shape}")
    return [TensorSpec(shape, a.dtype)]


def _check_activation(op: str, activation: object, known: Collection[str]) -> None:
    if not isinstance(activation, str) or activation not in known:
        raise ArgumentError(
            f"{op}: activation must be one of {', '.join(known)}, not {activation!r}"
        )


def gemm_outputs(
    a: HostArray,
    b: HostArray,
    c: HostArray | None = None,
    *,
    alpha: float = 1.0,
    beta: float = 1.0,
    transA: int = 0,
    transB: int = 0,
) -> list[TensorSpec]:
    for name, factor in (("alpha", alpha), ("beta", beta)):
        if not isinstance(factor, int | float) or not abs(factor) < 2.0**128:
            raise ArgumentError(f"Gemm: {name} must be a finite float32, not {factor!r}")
    for name, flag in (("transA", transA), ("transB", transB)):
        if not isinstance(flag, int) or flag not in (0, 1):
            raise ArgumentError(f"Gemm: {name} must be 0 or 1, not {flag!r}")
    if not a.ndim == b.ndim == 2:
        raise ArgumentError(f"Gemm takes two matrices, not shapes {a.shape} and {b.shape}")
    return _result("Gemm", a.T if transA else a, b.T if transB else b, c)


def fused_gemm_outputs(
    a: HostArray,
    b: HostArray,
    c: HostArray | None = None,
    *,
    activation: str,
    alpha: float = 1.0,
    beta: float = 1.0,
    transA: int = 0,
    transB: int = 0,
) -> list[TensorSpec]:
    _check_activation("FusedGemm", activation, _FUSED_ACTIVATIONS)
    return gemm_outputs(a, b, c, alpha=alpha, beta=beta, transA=transA, transB=transB)


def linear_outputs(
    x: HostArray, weight: HostArray, bias: HostArray | None = None, *, activation: str | None = None
) -> list[TensorSpec]:
    if activation is not None:
        _check_activation("Linear", activation, ACTIVATIONS)
    if weight.ndim != 2 or x.shape[-1:] != weight.shape[1:]:
        raise ArgumentError(
            "Linear takes an input of shape (..., in) and a weight of shape (out, in), "
            f"not {x.shape} and {weight.shape}"
        )
    return _result("Linear", x, weight.T, bias)


def _scaled_bias(affine: Affine) -> HostArray | float:
    bias = affine.extras.bias
    return 0.0 if bias is None else affine.beta * bias.astype(np.float64)


def reference(affine: Affine) -> list[HostArray]:
    result = affine.alpha * true_product(affine.a, affine.b) + _scaled_bias(affine)
    return [ACTIVATIONS[affine.activation].reference(result) if affine.activation else result]


def bound(affine: Affine) -> list[HostArray]:
    """The product's error, and a rounding for each of alpha, beta, their products and the sum."""
    product, error = product_and_error(affine.a, affine.b)
    product, bias = affine.alpha * product, _scaled_bias(affine)
    error = abs(affine.alpha) * error + (np.abs(product) + np.abs(bias)) * 2.0**-22
    if affine.activation:
        error = STEEPEST * error + ACTIVATIONS[affine.activation].bound(product + bias)
    return [error]


def cost(affine: Affine) -> Cost:
    a, b, bias = affine.a, affine.b, affine.extras.bias
    return product_cost(_result("Gemm", a, b, bias)[0], a.shape[-1], a, b, bias)


def launch_gemm(
    a: HostArray,
    b: HostArray,
    c: HostArray | None = None,
    *,
    alpha: float = 1.0,
    beta: float = 1.0,
    transA: int = 0,
    transB: int = 0,
    activation: str = "",
    **config: Any,
) -> None:
    multiply(*_gemm(a, b, c, float(alpha), float(beta), transA, transB, activation), **config)


def launch_linear(
    x: HostArray,
    weight: HostArray,
    bias: HostArray | None = None,
    *,
    activation: str | None = None,
    **config: Any,
) -> None:
    multiply(*_linear(x, weight, bias, activation), **config)


def _op(spelling: Callable[..., Affine], **fields: Any) -> Op:
    def spelled(function: Callable[[Affine], Any]) -> Callable[..., Any]:
        return lambda *inputs, **attributes: function(spelling(*inputs, **attributes))

    return Op(
        cost=spelled(cost),
        reference=spelled(reference),
        bound=spelled(bound),
        space=spelled(lambda affine: configs.space(affine.a, affine.b, affine.extras)),
        default=spelled(lambda affine: configs.default(affine.a, affine.b, affine.extras)),
        family="gemm",
        **fields,
    )


GEMM = _op(
    _gemm,
    name="ai.onnx.Gemm",
    inputs=("A", "B", "C"),
    launch=launch_gemm,
    outputs=gemm_outputs,
    summed_axes=lambda *_, transA=0, transB=0, **factors: (1 - transA, int(transB)),
    peers={"torch": peers.gemm},
)
FUSED_GEMM = _op(
    _gemm,
    name="com.microsoft.FusedGemm",
    inputs=("A", "B", "C"),
    launch=launch_gemm,
    outputs=fused_gemm_outputs,
    peers={"torch": peers.gemm},
)
LINEAR = _op(
    _linear,
    name="kernwright.Linear",
    inputs=("X", "W", "B"),
    launch=launch_linear,
    outputs=linear_outputs,
    peers={"torch": peers.linear},
    onnx_graph=peers.linear_graph,
)
