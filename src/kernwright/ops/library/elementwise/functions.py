"""The functions of `kw.ops` for this family."""

from typing import Any

from kernwright.ops.interop import any_arrays
from kernwright.ops.registry import call_built_in

__all__ = ["gelu"]


@any_arrays
def gelu(x: Any, out: Any = None, device: str | None = None) -> Any:
    """`x * (1 + erf(x / sqrt(2))) / 2`, element by element. `out` may be `x`."""
    return call_built_in("com.microsoft.Gelu", (x,), {}, out, device)
