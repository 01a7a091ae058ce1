"""The functions of `kw.ops` for this family. Operands broadcast, and `out` may be one of them."""

from typing import Any

from kernwright import dtypes
from kernwright.errors import ArgumentError
from kernwright.ops.interop import any_arrays
from kernwright.ops.library.attributes import check_choice
from kernwright.ops.library.elementwise.promotion import as_operand, result_dtype
from kernwright.ops.registry import call_built_in
from kernwright.runtime.resident import ARRAYS

__all__ = [
    "add",
    "bias_gelu",
    "cast",
    "div",
    "erf",
    "exp",
    "fill",
    "gelu",
    "masked_fill",
    "mul",
    "neg",
    "pow",
    "relu",
    "sigmoid",
    "silu",
    "silu_and_mul",
    "sqrt",
    "sub",
    "tanh",
    "where",
]


def _arithmetic(
    op: str, a: Any, b: Any, attributes: dict[str, Any], out: Any, device: str | None
) -> Any:
    if type(a) not in ARRAYS or type(b) not in ARRAYS or a.dtype != b.dtype:
        dtype = result_dtype(op, a, b)
        # A number is not rounded to a 16-bit float, since the arithmetic is in float32.
        wide = dtypes.float32 if dtype.itemsize == 2 else dtype
        a, b = as_operand(op, a, wide), as_operand(op, b, wide)
        if a.dtype != b.dtype:
            attributes = {"dtype": dtypes.NAMES[dtype], **attributes}
    return call_built_in(f"ai.onnx.{op}", (a, b), attributes, out, device)


def _real(name: str, x: Any, out: Any, device: str | None) -> Any:
    """Integers and bools give float32, as in torch."""
    if isinstance(x, ARRAYS) and x.dtype.kind in "iub" and x.dtype in dtypes.NAMES:
        x = cast(x, dtypes.float32, device=device)
    return call_built_in(name, (x,), {}, out, device)


@any_arrays
def add(
    input: Any, other: Any, out: Any = None, device: str | None = None, *, alpha: float = 1
) -> Any:
    """`input + alpha * other`."""
    return _arithmetic("Add", input, other, {} if alpha == 1 else {"alpha": alpha}, out, device)


@any_arrays
def sub(
    input: Any, other: Any, out: Any = None, device: str | None = None, *, alpha: float = 1
) -> Any:
    """`input - alpha * other`."""
    return _arithmetic("Sub", input, other, {} if alpha == 1 else {"alpha": alpha}, out, device)


@any_arrays
def mul(input: Any, other: Any, out: Any = None, device: str | None = None) -> Any:
    """`input * other`."""
    return _arithmetic("Mul", input, other, {}, out, device)


@any_arrays
def div(
    input: Any,
    other: Any,
    out: Any = None,
    device: str | None = None,
    *,
    rounding_mode: str | None = None,
) -> Any:
    """`input / other`. Integers give float32, unless `rounding_mode` is "trunc" or "floor"."""
    attributes = {} if rounding_mode is None else {"rounding_mode": rounding_mode}
    if not attributes and not dtypes.is_float(result_dtype("Div", input, other)):
        input, other = (as_operand("Div", x, dtypes.float32) for x in (input, other))
        return call_built_in("ai.onnx.Div", (input, other), {"dtype": "float32"}, out, device)
    return _arithmetic("Div", input, other, attributes, out, device)


@any_arrays
def pow(input: Any, exponent: Any, out: Any = None, device: str | None = None) -> Any:
    """`input ** exponent`."""
    return _arithmetic("Pow", input, exponent, {}, out, device)


@any_arrays
def neg(input: Any, out: Any = None, device: str | None = None) -> Any:
    """`-input`."""
    return call_built_in("ai.onnx.Neg", (input,), {}, out, device)


@any_arrays
def exp(input: Any, out: Any = None, device: str | None = None) -> Any:
    """e to the power of each element."""
    return _real("ai.onnx.Exp", input, out, device)


@any_arrays
def sqrt(input: Any, out: Any = None, device: str | None = None) -> Any:
    """The square root of each element."""
    return _real("ai.onnx.Sqrt", input, out, device)


@any_arrays
def erf(input: Any, out: Any = None, device: str | None = None) -> Any:
    """The error function of each element."""
    return _real("ai.onnx.Erf", input, out, device)


@any_arrays
def tanh(input: Any, out: Any = None, device: str | None = None) -> Any:
    """The hyperbolic tangent of each element."""
    return _real("ai.onnx.Tanh", input, out, device)


@any_arrays
def sigmoid(input: Any, out: Any = None, device: str | None = None) -> Any:
    """`1 / (1 + exp(-input))`."""
    return _real("ai.onnx.Sigmoid", input, out, device)


@any_arrays
def relu(input: Any, out: Any = None, device: str | None = None) -> Any:
    """`max(input, 0)`, in which NaN stays NaN."""
    return call_built_in("ai.onnx.Relu", (input,), {}, out, device)


@any_arrays
def silu(input: Any, out: Any = None, device: str | None = None) -> Any:
    """`input * sigmoid(input)`."""
    return call_built_in("ai.onnx.Swish", (input,), {}, out, device)


@any_arrays
def silu_and_mul(input: Any, other: Any = None, out: Any = None, device: str | None = None) -> Any:
    """`silu(input) * other`. Without `other`, the two are the halves of `input`'s last axis."""
    if other is None:
        if not input.ndim or input.shape[-1] % 2:
            raise ArgumentError(f"SiluAndMul cannot halve the last axis of {list(input.shape)}")
        half = input.shape[-1] // 2
        input, other = input[..., :half], input[..., half:]
    return call_built_in("kernwright.SiluAndMul", (input, other), {}, out, device)


@any_arrays
def gelu(x: Any, out: Any = None, device: str | None = None, *, approximate: str = "none") -> Any:
    """`x * (1 + erf(x / sqrt(2))) / 2`, or with `approximate="tanh"` the form that uses tanh."""
    if approximate == "none":
        return call_built_in("com.microsoft.Gelu", (x,), {}, out, device)
    return call_built_in("ai.onnx.Gelu", (x,), {"approximate": approximate}, out, device)


@any_arrays
def bias_gelu(
    input: Any, bias: Any, out: Any = None, device: str | None = None, *, approximate: str = "none"
) -> Any:
    """`gelu(input + bias)`, for a bias along the last axis."""
    check_choice("BiasGelu", "approximate", approximate, "none", "tanh")
    name = "com.microsoft.BiasGelu" if approximate == "none" else "com.microsoft.FastGelu"
    return call_built_in(name, (input, bias), {}, out, device)


@any_arrays
def where(
    condition: Any, input: Any, other: Any, out: Any = None, device: str | None = None
) -> Any:
    """`input` where `condition` holds, and `other` elsewhere."""
    dtype = result_dtype("Where", input, other)
    input, other = (_converted("Where", x, dtype, device) for x in (input, other))
    return call_built_in("ai.onnx.Where", (condition, input, other), {}, out, device)


@any_arrays
def masked_fill(
    input: Any, mask: Any, value: Any, out: Any = None, device: str | None = None
) -> Any:
    """`value` where `mask` holds, and `input` elsewhere."""
    value = _converted("MaskedFill", value, result_dtype("MaskedFill", input), device)
    return call_built_in("kernwright.MaskedFill", (input, mask, value), {}, out, device)


@any_arrays
def fill(input: Any, value: Any, out: Any = None, device: str | None = None) -> Any:
    """`value` in the shape and dtype of `input`."""
    value = _converted("Fill", value, result_dtype("Fill", input), device)
    return call_built_in("kernwright.Fill", (input, value), {}, out, device)


@any_arrays
def cast(input: Any, dtype: Any, out: Any = None, device: str | None = None) -> Any:
    """`input` in another dtype. Floats become integers by truncating and saturating."""
    to = dtypes.NAMES[dtypes.as_dtype(dtype)]
    return call_built_in("ai.onnx.Cast", (input,), {"to": to}, out, device)


def _converted(op: str, value: Any, dtype: dtypes.DType, device: str | None) -> Any:
    operand = as_operand(op, value, dtype)
    return operand if operand.dtype == dtype else cast(operand, dtype, device=device)
