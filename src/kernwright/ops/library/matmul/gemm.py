"""Gemm and FusedGemm: activation(alpha * a @ b + beta * c)."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from kernwright.dtypes import HostArray
from kernwright.errors import ArgumentError
from kernwright.ops.definition import Cost, Op, TensorSpec
from kernwright.ops.library.attributes import check_choice, check_number
from kernwright.ops.library.elementwise.activations import ACTIVATIONS, STEEPEST, Activation
from kernwright.ops.library.matmul import configs, peers
from kernwright.ops.library.matmul.functions import ACTIVATION_OPS
from kernwright.ops.library.matmul.kernels import multiply
from kernwright.ops.library.matmul.matmul import check_floats, product_cost
from kernwright.ops.library.matmul.references import product_and_error, true_product
from kernwright.ops.library.matmul.views import Extras, check_broadcasts, product_shape

_ACTIVATIONS = {op: ACTIVATIONS[name] for name, op in ACTIVATION_OPS.items()}


class _Terms(NamedTuple):
    """A call's inputs and attributes, as `multiply` takes them."""

    a: HostArray
    b: HostArray
    extras: Extras
    alpha: float
    beta: float
    activation: Activation | None

    def scaled_bias(self) -> HostArray | float:
        return 0.0 if self.extras.bias is None else self.beta * self.extras.bias.astype(np.float64)


def _terms(
    a: HostArray,
    b: HostArray,
    c: HostArray | None = None,
    alpha: float = 1.0,
    beta: float = 1.0,
    transA: int = 0,
    transB: int = 0,
    activation: str = "",
) -> _Terms:
    a, b = a.mT if transA and a.ndim > 1 else a, b.T if transB else b
    extras = Extras(bias=c if beta else None)  # Or a NaN in `c` would be passed on.
    return _Terms(a, b, extras, float(alpha), float(beta), _ACTIVATIONS.get(activation))


def launch(
    a: HostArray,
    b: HostArray,
    c: HostArray | None = None,
    *,
    alpha: float = 1.0,
    beta: float = 1.0,
    transA: int = 0,
    transB: int = 0,
    activation: str = "",
    **out_and_config: Any,
) -> None:
    multiply(*_terms(a, b, c, alpha, beta, transA, transB, activation), **out_and_config)


def outputs(
    a: HostArray,
    b: HostArray,
    c: HostArray | None = None,
    *,
    alpha: float = 1.0,
    beta: float = 1.0,
    transA: int = 0,
    transB: int = 0,
) -> list[TensorSpec]:
    check_number("Gemm", "alpha", alpha)
    check_number("Gemm", "beta", beta)
    check_choice("Gemm", "transA", transA, 0, 1)
    check_choice("Gemm", "transB", transB, 0, 1)
    if b.ndim != 2:
        raise ArgumentError(f"Gemm: the weight B must be a matrix, not of shape {b.shape}")
    check_floats("Gemm's inputs", a, b, c)
    terms = _terms(a, b, transA=transA, transB=transB)
    shape = product_shape("Gemm", terms.a.shape, terms.b.shape)
    check_broadcasts("Gemm", "the bias C", c, shape)
    return [TensorSpec(shape, a.dtype)]


def fused_outputs(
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
    check_choice("FusedGemm", "activation", activation, *_ACTIVATIONS)
    return outputs(a, b, c, alpha=alpha, beta=beta, transA=transA, transB=transB)


def cost(*inputs: Any, **attributes: Any) -> Cost:
    a, b, extras, *_ = _terms(*inputs, **attributes)
    return product_cost(outputs(a, b)[0], a, b, extras.bias)


def reference(*inputs: Any, **attributes: Any) -> list[HostArray]:
    terms = _terms(*inputs, **attributes)
    result = terms.alpha * true_product(terms.a, terms.b) + terms.scaled_bias()
    return [terms.activation.reference(result) if terms.activation else result]


def bound(*inputs: Any, **attributes: Any) -> list[HostArray]:
    """The product's error, and a rounding for each of alpha, beta, their products and the sum."""
    terms = _terms(*inputs, **attributes)
    product, error = product_and_error(terms.a, terms.b)
    product, bias = terms.alpha * product, terms.scaled_bias()
    error = abs(terms.alpha) * error + (np.abs(product) + np.abs(bias)) * 2.0**-22
    if terms.activation:
        error = STEEPEST * error + terms.activation.bound(product + bias)
    return [error]


def summed_axes(
    a: HostArray, *_: HostArray, transA: int = 0, transB: int = 0, **factors: float
) -> tuple[int, int]:
    return max(a.ndim - 1 - transA, 0), int(transB)


GEMM = Op(
    name="ai.onnx.Gemm",
    inputs=("A", "B", "C"),
    launch=launch,
    outputs=outputs,
    cost=cost,
    reference=reference,
    space=lambda *inputs, **attributes: configs.space(*_terms(*inputs, **attributes)[:3]),
    default=lambda *inputs, **attributes: configs.default(*_terms(*inputs, **attributes)[:3]),
    bound=bound,
    summed_axes=summed_axes,
    peers={"torch": peers.gemm},
    onnx_graph=peers.gemm_graph,
    family="gemm",
)
FUSED_GEMM = replace(GEMM, name="com.microsoft.FusedGemm", outputs=fused_outputs, summed_axes=None)
