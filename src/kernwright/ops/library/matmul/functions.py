"""The functions of `kw.ops` for this family."""

from typing import Any

from kernwright.ops.interop import any_arrays
from kernwright.ops.registry import call_built_in

__all__ = ["addmm", "linear", "matmul"]


@any_arrays
def matmul(a: Any, b: Any, out: Any = None, device: str | None = None) -> Any:
    """The matrix product, as `np.matmul` defines it."""
    return call_built_in("ai.onnx.MatMul", (a, b), {}, out, device)


@any_arrays
def addmm(
    input: Any,
    mat1: Any,
    mat2: Any,
    *,
    beta: float = 1,
    alpha: float = 1,
    out: Any = None,
    device: str | None = None,
) -> Any:
    """`beta * input + alpha * mat1 @ mat2`, where `input` broadcasts."""
    attributes = {"alpha": alpha, "beta": beta}
    return call_built_in("ai.onnx.Gemm", (mat1, mat2, input), attributes, out, device)


@any_arrays
def linear(
    input: Any,
    weight: Any,
    bias: Any = None,
    activation: str | None = None,
    out: Any = None,
    device: str | None = None,
) -> Any:
    """`input @ weight.T + bias`, then "relu", "gelu", "gelu_tanh", "silu", "sigmoid" or "tanh"."""
    inputs = (input, weight) if bias is None else (input, weight, bias)
    attributes = {} if activation is None else {"activation": activation}
    return call_built_in("kernwright.Linear", inputs, attributes, out, device)
