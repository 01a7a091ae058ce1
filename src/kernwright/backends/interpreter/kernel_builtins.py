"""The builtins that kernels see: Python's, but run-time arguments give run-time results."""

import builtins
import functools
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from kernwright import dtypes
from kernwright.backends.interpreter.conversion import convert
from kernwright.backends.interpreter.scalar import Scalar
from kernwright.backends.interpreter.source import KERNEL_MARK
from kernwright.backends.interpreter.tensor import Tensor
from kernwright.backends.interpreter.tile import Tile, scalar_data

# The language unrolls a constant range up to this length, which makes its variable a constant.
_LONGEST_CONSTANT_RANGE = 8


def kernel_builtins() -> dict[str, Any]:
    return {
        **vars(builtins),
        KERNEL_MARK: True,
        "range": _range,
        "len": lambda value: value.shape[0] if isinstance(value, Tensor | Tile) else len(value),
        "bool": _conversion(bool, dtypes.bool_),
        "int": _conversion(int, dtypes.int64),
        "float": _conversion(float, dtypes.float32),
        "max": _extreme(max, "maximum"),
        "min": _extreme(min, "minimum"),
    }


def extremum(name: str, x: Any, y: Any) -> Any:
    """`name` is maximum or minimum. Weak scalars stay weak, and constants stay constant."""
    if isinstance(x, Tile) or isinstance(y, Tile):
        return Tile.combine(name, x, y)
    a, b = scalar_data(x), scalar_data(y)
    if isinstance(x, Scalar) or isinstance(y, Scalar):
        return Scalar.combine(name, a, b)
    if a != a or b != b:
        return float("nan")
    result = max(x, y) if name == "maximum" else min(x, y)
    return float(result) if isinstance(x, float) or isinstance(y, float) else result


def _is_run_time(value: object) -> bool:
    return isinstance(value, Scalar | Tile)


@dataclass(frozen=True, slots=True)
class _RunTimeRange:
    integers: range

    def __len__(self) -> int:
        return len(self.integers)

    def __getitem__(self, position: int) -> Scalar:
        return Scalar(self.integers[position])


def _range(*bounds: Any) -> range | _RunTimeRange:
    integers = range(*bounds)
    if any(map(_is_run_time, bounds)) or integers[_LONGEST_CONSTANT_RANGE:]:
        return _RunTimeRange(integers)
    return integers


class _StandIn(type):
    """The type of a kernel's `int`, `float` and `bool`, which still serve in `isinstance`."""

    __wrapped__: type
    dtype: dtypes.DType

    def __call__(cls, *arguments: Any) -> Any:
        if len(arguments) == 1 and _is_run_time(arguments[0]):
            return Scalar(convert(scalar_data(arguments[0]), cls.dtype).item())
        return cls.__wrapped__(*arguments)

    def __instancecheck__(cls, value: object) -> bool:
        return isinstance(value, cls.__wrapped__)


def _conversion(python_type: type, dtype: dtypes.DType) -> type:
    return _StandIn(python_type.__name__, (), {"__wrapped__": python_type, "dtype": dtype})


def _extreme(builtin: Callable[..., Any], name: str) -> Callable[..., Any]:
    def extreme(*arguments: Any, **options: Any) -> Any:
        values = tuple(arguments[0]) if len(arguments) == 1 else arguments
        if options or not any(map(_is_run_time, values)):
            return builtin(values, **options)
        for value in values:
            scalar_data(value)
        return functools.reduce(functools.partial(extremum, name), values)

    return extreme
