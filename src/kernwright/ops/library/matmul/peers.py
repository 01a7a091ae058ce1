"""The fused and 8-bit products as torch and ONNX Runtime are best asked for them."""

import math
from typing import Any

import numpy as np

from kernwright.ops.definition import Graph, GraphValue

_ONNX_ACTIVATIONS = {
    "relu": ("Relu", {}),
    "tanh": ("Tanh", {}),
    "sigmoid": ("Sigmoid", {}),
    "silu": ("com.microsoft.QuickGelu", {"alpha": 1.0}),
    "gelu": ("com.microsoft.Gelu", {}),
    "gelu_tanh": ("com.microsoft.FastGelu", {}),
}


def _activate(torch: Any, x: Any, activation: str | None) -> None:
    if activation in ("gelu", "gelu_tanh"):
        torch.nn.functional.gelu(x, approximate="none" if activation == "gelu" else "tanh", out=x)
    elif activation == "silu":
        torch.nn.functional.silu(x, inplace=True)
    elif activation:
        getattr(x, f"{activation.lower()}_")()


def gemm(
    torch: Any,
    a: Any,
    b: Any,
    c: Any = None,
    *,
    out: Any,
    alpha: float = 1.0,
    beta: float = 1.0,
    transA: int = 0,
    transB: int = 0,
    activation: str | None = None,
) -> None:
    a, b = a.T if transA else a, b.T if transB else b
    c, beta = (out, 0) if c is None else (c, beta)
    torch.addmm(c, a, b, alpha=alpha, beta=beta, out=out)
    _activate(torch, out, activation)


def linear(
    torch: Any, x: Any, weight: Any, bias: Any = None, *, out: Any, activation: str | None = None
) -> None:
    if x.ndim != 2:
        x, out = x.reshape(-1, x.shape[-1]), out.view(-1, out.shape[-1])
    gemm(torch, x, weight, bias, out=out, transB=1, activation=activation)


def linear_graph(
    graph: Graph,
    x: GraphValue,
    weight: GraphValue,
    bias: GraphValue | None = None,
    *,
    activation: str | None = None,
) -> str:
    *batch, features = x.shape
    flat = len(batch) == 1
    rows = x if flat else graph("Reshape", x, np.array([math.prod(batch), features]))
    y = graph("Gemm", rows, weight, bias, transB=1)
    if activation:
        name, attributes = _ONNX_ACTIVATIONS[activation]
        y = graph(name, y, **attributes)
    return y if flat else graph("Reshape", y, np.array([*batch, weight.shape[0]]))
