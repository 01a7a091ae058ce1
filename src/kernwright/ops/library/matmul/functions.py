"""The functions of `kw.ops` for this family."""

from typing import Any

from kernwright.ops.interop import any_arrays
from kernwright.ops.registry import call_built_in

__all__ = ["matmul"]


@any_arrays
def matmul(a: Any, b: Any, out: Any = None, device: str | None = None) -> Any:
    """The matrix product, as `np.matmul` defines it."""
    return call_built_in("ai.onnx.MatMul", (a, b), {}, out, device)
