"""Ready-made ops. NumPy arrays in give NumPy arrays out, and `kw.Array`s likewise.

`out` must match the result in shape and dtype. It may be strided, and is overwritten and returned.
Each call uses the stored config for its shapes, if there is one; see `kw.tuning`.
"""

from collections.abc import Mapping, Sequence
from typing import Any

from kernwright.errors import ArgumentError
from kernwright.ops.dispatch import call_op
from kernwright.ops.registry import built_in_op, find_op

__all__ = ["gelu", "matmul", "run"]


def matmul(a: Any, b: Any, out: Any = None, device: str | None = None) -> Any:
    """The matrix product, as `np.matmul` defines it."""
    return call_op(built_in_op("ai.onnx.MatMul"), (a, b), {}, out, device)


def gelu(x: Any, out: Any = None, device: str | None = None) -> Any:
    """`x * (1 + erf(x / sqrt(2))) / 2`, element by element. `out` may be `x`."""
    return call_op(built_in_op("com.microsoft.Gelu"), (x,), {}, out, device)


def run(
    name: str,
    inputs: Sequence[Any],
    attributes: Mapping[str, Any] | None = None,
    device: str | None = None,
) -> list[Any]:
    """Run any op by its name, and list its outputs. None stands for an omitted input."""
    if not isinstance(inputs, list | tuple):
        raise ArgumentError(f"inputs must be a list of arrays, not {type(inputs).__name__}")
    if attributes is not None and not isinstance(attributes, Mapping):
        raise ArgumentError(f"attributes must be a dict, not {type(attributes).__name__}")
    count = len(inputs)
    while count and inputs[count - 1] is None:
        count -= 1
    result = call_op(find_op(name), inputs[:count], attributes or {}, None, device)
    return list(result) if isinstance(result, tuple) else [result]
