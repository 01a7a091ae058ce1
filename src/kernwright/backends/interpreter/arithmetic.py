"""The language's elementwise operations, on bare arrays and weak scalars."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from kernwright import dtypes
from kernwright.backends.interpreter.conversion import Operand, convert, dtype_of, promote
from kernwright.dtypes import HostArray
from kernwright.errors import KernelError


def _power(base: HostArray, exponent: HostArray) -> Any:
    if base.dtype == dtypes.float32:
        return np.power(base, exponent, dtype=np.float64).astype(np.float32)
    negative = exponent < 0
    # 1 and -1 are the only bases whose reciprocal is whole, and for them only parity matters.
    result = np.power(base, np.where(negative, exponent & True, exponent))
    return np.where(negative & (np.abs(base) != 1), np.zeros_like(result), result)


def _zero_for_zero_divisor(divide: np.ufunc) -> Callable[[HostArray, HostArray], Any]:
    def guarded(dividend: HostArray, divisor: HostArray) -> Any:
        result = divide(dividend, divisor)
        return np.where(divisor == 0, np.zeros_like(result), result)

    return guarded


def _erf(x: HostArray) -> HostArray:
    return np.fromiter(map(math.erf, x.flat), np.float64, x.size).reshape(x.shape)


_COMPARISONS = {
    "<": np.less,
    "<=": np.less_equal,
    ">": np.greater,
    ">=": np.greater_equal,
    "==": np.equal,
    "!=": np.not_equal,
}
_BITWISE = {
    "&": np.bitwise_and,
    "|": np.bitwise_or,
    "^": np.bitwise_xor,
    "<<": np.left_shift,
    ">>": np.right_shift,
}
_BINARY: dict[str, Callable[[HostArray, HostArray], Any]] = {
    "+": np.add,
    "-": np.subtract,
    "*": np.multiply,
    "/": np.divide,
    "//": _zero_for_zero_divisor(np.floor_divide),
    "%": _zero_for_zero_divisor(np.remainder),
    "**": _power,
    "maximum": np.maximum,
    "minimum": np.minimum,
    **_COMPARISONS,
    **_BITWISE,
}
_MATHS: dict[str, Callable[[HostArray], Any]] = {
    "exp": np.exp,
    "log": np.log,
    "sqrt": np.sqrt,
    "rsqrt": lambda x: 1 / np.sqrt(x),
    "tanh": np.tanh,
    "erf": _erf,
    "sin": np.sin,
    "cos": np.cos,
}
_UNARY: dict[str, Callable[[HostArray], Any]] = {
    "+": np.asarray,
    "-": np.negative,
    "~": np.invert,
    "abs": np.abs,
    "floor": np.floor,
    "round": np.rint,
    "isnan": np.isnan,
}


def binary(name: str, left: Operand, right: Operand) -> HostArray:
    dtype = dtypes.float32 if name == "/" else promote(left, right)
    if name in _COMPARISONS and dtype != dtypes.float32:
        dtype = dtypes.int64  # It holds every integer, so that no operand wraps.
    _check_operand_type(name, dtype)
    return np.asarray(_BINARY[name](convert(left, dtype), convert(right, dtype)))


def unary(name: str, value: Operand) -> HostArray:
    if name in _MATHS:
        # Working in float64 gives the correctly rounded float32, which the compilers aim at.
        exact = _MATHS[name](convert(value, dtypes.float32).astype(np.float64))
        return np.asarray(exact, np.float32)
    dtype = promote(value)
    _check_operand_type(name, dtype)
    if name in ("floor", "round") and dtype != dtypes.float32:
        return convert(value, dtype_of(value))
    return np.asarray(_UNARY[name](convert(value, dtype)))


def _check_operand_type(name: str, dtype: dtypes.DType) -> None:
    if name == "-" and dtype == dtypes.bool_:
        raise KernelError(
            "`-` does not work on bool tiles", "Use `^` or `~`, or convert with .astype(kw.int32)."
        )
    if (name in _BITWISE or name == "~") and dtype == dtypes.float32:
        raise KernelError(
            f"`{name}` does not work on floats",
            "Convert with .astype(kw.int32), or take the bits with kw.bitcast.",
        )
