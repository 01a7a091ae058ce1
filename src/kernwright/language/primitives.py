"""The functions that kernels call.

The compiler recognises these by identity and never runs them. Under the interpreter each one
forwards, with every argument in positional order, to the evaluator's method of the same name.
"""

from collections.abc import Iterator
from contextvars import ContextVar
from typing import Any

from kernwright import dtypes
from kernwright.errors import KernelError

evaluator: ContextVar[Any] = ContextVar("evaluator", default=None)


def _run(name: str, *args: Any) -> Any:
    active = evaluator.get()
    if active is None:
        raise KernelError(
            f"kw.{name} was called outside a kernel",
            "Call it from a function decorated with @kw.kernel or @kw.func.",
        )
    return getattr(active, name)(*args)


def _steps(name: str, *args: Any) -> Iterator[Any]:
    steps: Iterator[Any] = iter(_run(name, *args))
    return steps


def grid(size: Any, block: Any = None) -> Iterator[Any]:
    """The parallel loop over `size` in tiles of `block`; a block of None yields plain integers."""
    return _steps("grid", size, block)


def tiles(*bounds: Any) -> Iterator[Any]:
    """`tiles([start,] stop, block)`: the sequential loop over tiles of `block`."""
    return _steps("tiles", *bounds)


def static(size: Any) -> Any:
    """Fix a size at compile time. Each new value compiles the kernel again."""
    return _run("static", size)


def zeros(shape: Any, dtype: Any = dtypes.float32) -> Any:
    """A tile of zeros. `shape` holds tile indices and sizes."""
    return _run("zeros", shape, dtype)


def full(shape: Any, value: Any, dtype: Any = None) -> Any:
    """A tile filled with a scalar; by default float32, int32 or bool, after the scalar."""
    return _run("full", shape, value, dtype)


def arange(start: Any, stop: Any = None, step: Any = 1) -> Any:
    """The int32 tile of `range(start, stop, step)`."""
    return _run("arange", start, stop, step)


def load(x: Any, indices: Any, mask: Any = None, other: Any = 0) -> Any:
    """`x[indices]` where `mask` holds, and `other` elsewhere."""
    return _run("load", x, indices, mask, other)


def store(x: Any, indices: Any, value: Any, mask: Any = None) -> None:
    """`x[indices] = value` where `mask` holds."""
    _run("store", x, indices, value, mask)


def atomic_add(x: Any, indices: Any, value: Any, mask: Any = None) -> None:
    """Add `value` to `x[indices]`; repeated indices and other grid steps all count."""
    _run("atomic_add", x, indices, value, mask)


def bitcast(x: Any, dtype: Any) -> Any:
    """The same bits read as another dtype of the same size."""
    return _run("bitcast", x, dtype)


def where(condition: Any, x: Any, y: Any) -> Any:
    """`x` where `condition` holds, and `y` elsewhere."""
    return _run("where", condition, x, y)


def dot(a: Any, b: Any) -> Any:
    """The product of two 2-D tiles, accumulated in float32 or int32."""
    return _run("dot", a, b)


def maximum(x: Any, y: Any) -> Any:
    """The larger of two values; NaN wins."""
    return _run("maximum", x, y)


def minimum(x: Any, y: Any) -> Any:
    """The smaller of two values; NaN wins."""
    return _run("minimum", x, y)


def isnan(x: Any) -> Any:
    """Whether each element is NaN."""
    return _run("isnan", x)


def abs(x: Any) -> Any:
    """The absolute value."""
    return _run("abs", x)


def floor(x: Any) -> Any:
    """The largest whole number that is no larger."""
    return _run("floor", x)


def round(x: Any) -> Any:
    """The nearest whole number; ties go to the even one."""
    return _run("round", x)


def exp(x: Any) -> Any:
    """e to the power of `x`."""
    return _run("exp", x)


def log(x: Any) -> Any:
    """The natural logarithm."""
    return _run("log", x)


def sqrt(x: Any) -> Any:
    """The square root."""
    return _run("sqrt", x)


def rsqrt(x: Any) -> Any:
    """One over the square root."""
    return _run("rsqrt", x)


def tanh(x: Any) -> Any:
    """The hyperbolic tangent."""
    return _run("tanh", x)


def erf(x: Any) -> Any:
    """The error function."""
    return _run("erf", x)


def sin(x: Any) -> Any:
    """The sine of radians."""
    return _run("sin", x)


def cos(x: Any) -> Any:
    """The cosine of radians."""
    return _run("cos", x)


def sum(x: Any, axis: Any = None, keepdims: bool = False) -> Any:
    """The sum, accumulated in float32 or int32 (uint32 and int64 keep their type)."""
    return _run("sum", x, axis, keepdims)


def max(x: Any, axis: Any = None, keepdims: bool = False) -> Any:
    """The largest element; NaN wins."""
    return _run("max", x, axis, keepdims)


def min(x: Any, axis: Any = None, keepdims: bool = False) -> Any:
    """The smallest element; NaN wins."""
    return _run("min", x, axis, keepdims)


def argmax(x: Any, axis: Any = None, keepdims: bool = False) -> Any:
    """The int32 position in the tile of the first largest element; NaN wins."""
    return _run("argmax", x, axis, keepdims)


def cumsum(x: Any, axis: Any = None) -> Any:
    """The running sum along `axis`, which only a 1-D tile may leave out."""
    return _run("cumsum", x, axis)
