"""Weak scalars whose value is known only at run time. Plain Python numbers are the constants."""

import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from kernwright import dtypes
from kernwright.backends.interpreter import arithmetic
from kernwright.backends.interpreter.conversion import Number, convert, wrap_to_int64
from kernwright.backends.interpreter.operators import Operators
from kernwright.errors import KernelError

# On integers these mean what they mean in Python, which is far quicker than going through NumPy.
_PYTHON_OPERATIONS: dict[str, Callable[[Any, Any], Any]] = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "//": lambda a, b: a // b if b else 0,
    "%": lambda a, b: a % b if b else 0,
    "&": operator.and_,
    "|": operator.or_,
    "^": operator.xor,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
    "==": operator.eq,
    "!=": operator.ne,
}


class Scalar(Operators):
    """A bool, an int of 64 bits or a float of 32.

    It is no subclass of `int`: `float` would take that for its own, and `1.0 / n` would never
    reach these rules.
    """

    __slots__ = ("value",)

    def __init__(self, value: Number) -> None:
        if isinstance(value, float):
            value = float(np.float32(value))
        elif not isinstance(value, bool):
            value = wrap_to_int64(value)
        self.value: Number = value

    @staticmethod
    def combine(name: str, left: object, right: object) -> Any:
        a, b = weak_value(left), weak_value(right)
        if a is None or b is None:
            return NotImplemented
        if isinstance(a, float) or isinstance(b, float):
            dtype = dtypes.float32
        elif name in _PYTHON_OPERATIONS:
            return Scalar(_PYTHON_OPERATIONS[name](a, b))
        elif name in ("maximum", "minimum") and isinstance(a, bool) and isinstance(b, bool):
            dtype = dtypes.bool_
        else:
            dtype = dtypes.int64
        return Scalar(arithmetic.binary(name, convert(a, dtype), convert(b, dtype)).item())

    def apply(self, name: str) -> "Scalar":
        dtype = dtypes.float32 if isinstance(self.value, float) else dtypes.int64
        return Scalar(arithmetic.unary(name, convert(self.value, dtype)).item())

    def __index__(self) -> int:
        if isinstance(self.value, float):
            raise KernelError("an integer is needed here, not a float", "Use `//` or int(...).")
        return int(self.value)

    def __float__(self) -> float:
        return float(self.value)

    def __bool__(self) -> bool:
        return bool(self.value)

    def __hash__(self) -> int:
        return hash(self.value)

    def __repr__(self) -> str:
        return repr(self.value)

    def __format__(self, specification: str) -> str:
        return format(self.value, specification)


def weak_value(value: object) -> Number | None:
    """The number in a weak scalar, constant or not; None for anything else."""
    if isinstance(value, Scalar):
        return value.value
    if isinstance(value, np.bool_ | np.integer | np.floating):
        return value.item()
    return value if isinstance(value, int | float) else None


def is_constant(value: object) -> bool:
    return not isinstance(value, Scalar) and weak_value(value) is not None
