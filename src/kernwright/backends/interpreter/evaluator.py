"""What the functions of the language do under the interpreter."""

import functools
import operator
from collections.abc import Callable, Iterator
from types import FunctionType
from typing import Any

import numpy as np

from kernwright import dtypes
from kernwright.backends.interpreter import arithmetic
from kernwright.backends.interpreter.axes import (
    Axis,
    Length,
    broadcast,
    check_broadcasts_to,
    describe,
)
from kernwright.backends.interpreter.conversion import convert, dtype_of, promote
from kernwright.backends.interpreter.indexing import spread
from kernwright.backends.interpreter.kernel_builtins import extremum, kernel_builtins
from kernwright.backends.interpreter.loops import Grid, Tiling
from kernwright.backends.interpreter.races import RaceDetector
from kernwright.backends.interpreter.rearranging import axes_of_shape
from kernwright.backends.interpreter.scalar import is_constant, weak_value
from kernwright.backends.interpreter.tensor import LaunchState, Tensor
from kernwright.backends.interpreter.tile import Tile, as_tile, element_type, operand
from kernwright.errors import KernelError


def _elementwise(name: str) -> Callable[["Evaluator", object], object]:
    def evaluate(_: "Evaluator", x: object) -> object:
        if name in ("floor", "round") and isinstance(weak_value(x), int):
            return x
        data, axes = operand(x)
        return Tile(arithmetic.unary(name, data), axes)

    return evaluate


def _method(name: str) -> Callable[..., Any]:
    return lambda _, x, *arguments: getattr(as_tile(x), name)(*arguments)


def _tensor(x: object) -> Tensor:
    if not isinstance(x, Tensor):
        raise KernelError(
            f"a tensor is needed here, not {type(x).__name__}",
            "Pass the kernel's parameter itself, and its indices as the next argument.",
        )
    return x


class Evaluator:
    """One launch. Each function in `language.primitives` calls the method of its name."""

    def __init__(self, state: LaunchState) -> None:
        self._state = state
        self._builtins = kernel_builtins()
        self._adopted: dict[object, FunctionType] = {}

    def adopt(self, function: Any) -> FunctionType:
        """A copy of a kernel or helper that sees the kernels' builtins. The code is the same."""
        if function not in self._adopted:
            names = {**function.__globals__, "__builtins__": self._builtins}
            copy = FunctionType(
                function.__code__, names, None, function.__defaults__, function.__closure__
            )
            copy.__kwdefaults__ = function.__kwdefaults__
            self._adopted[function] = copy
        return self._adopted[function]

    def grid(self, size: Any, block: Any) -> Iterator[Any]:
        if self._state.detector is not None:
            raise KernelError(
                "a kw.grid cannot stand inside another",
                "Give one grid a tuple of sizes, or make the inner loop a kw.tiles.",
            )
        return self._steps(Grid(size, block))

    def _steps(self, grid: Grid) -> Iterator[Any]:
        detector = self._state.detector = RaceDetector(grid, self._state.arrays)
        try:
            for step in range(len(grid)):
                detector.begin_step(step)
                yield grid[step]
        finally:
            self._state.detector = None

    def tiles(self, *bounds: Any) -> Tiling:
        if len(bounds) not in (2, 3):
            raise KernelError(
                f"kw.tiles takes 2 or 3 arguments, not {len(bounds)}",
                "Write kw.tiles(stop, block) or kw.tiles(start, stop, block).",
            )
        return Tiling(*(0, *bounds)[-3:])

    def static(self, size: Any) -> Any:
        if isinstance(size, tuple):
            return tuple(map(self.static, size))
        if weak_value(size) is None:
            raise KernelError(
                "kw.static needs a size that is known at launch",
                "Pass an entry of a tensor's .shape, or an int parameter.",
            )
        return weak_value(size)

    def zeros(self, shape: Any, dtype: Any) -> Tile:
        return self.full(shape, 0, dtype)

    def full(self, shape: Any, value: Any, dtype: Any) -> Tile:
        axes, (fill, fill_axes) = axes_of_shape(shape), operand(value)
        if any(axis.length < 0 for axis in axes):
            raise KernelError(f"a shape cannot be {describe(axes)}", "Sizes are zero or more.")
        check_broadcasts_to(fill_axes, axes, "the value")
        element = convert(fill, dtype_of(fill) if dtype is None else element_type(dtype))
        return Tile(spread(element, axes), axes)

    def arange(self, start: Any, stop: Any, step: Any) -> Tile:
        bounds = (0, start, step) if stop is None else (start, stop, step)
        first, last, stride = map(operator.index, bounds)
        count = len(range(first, last, stride))
        axis = Axis(count, "static" if all(map(is_constant, bounds)) else "run-time")
        if stop is None and isinstance(start, Length) and stride == 1:
            axis = start.axis
        return Tile((first + stride * np.arange(count)).astype(np.int32), (axis,))

    def load(self, x: object, indices: object, mask: object, other: object) -> Tile:
        return _tensor(x).load(indices, mask, other)

    def store(self, x: object, indices: object, value: object, mask: object) -> None:
        _tensor(x).store(indices, value, mask)

    def atomic_add(self, x: object, indices: object, value: object, mask: object) -> None:
        _tensor(x).atomic_add(indices, value, mask)

    def bitcast(self, x: object, dtype: Any) -> Tile:
        tile, target = as_tile(x), element_type(dtype)
        if target.itemsize != tile.dtype.itemsize or target == dtypes.bool_:
            raise KernelError(
                f"cannot bitcast {tile.dtype} to {target}",
                "Choose a number type of the same size, or convert with .astype.",
            )
        return Tile(tile.data.view(target), tile.axes)

    def where(self, condition: object, x: object, y: object) -> Tile:
        (test, a, b), axes = zip(*map(operand, (condition, x, y)), strict=True)
        result_axes, dtype = broadcast(axes), promote(a, b)
        data = np.where(convert(test, dtypes.bool_), convert(a, dtype), convert(b, dtype))
        return Tile(data, result_axes)

    def abs(self, x: Any) -> Any:
        return abs(x)

    maximum = staticmethod(functools.partial(extremum, "maximum"))
    minimum = staticmethod(functools.partial(extremum, "minimum"))
    isnan, floor, round = map(_elementwise, ("isnan", "floor", "round"))
    exp, log, sqrt, rsqrt = map(_elementwise, ("exp", "log", "sqrt", "rsqrt"))
    tanh, erf, sin, cos = map(_elementwise, ("tanh", "erf", "sin", "cos"))
    sum, max, min, argmax = map(_method, ("sum", "max", "min", "argmax"))
    cumsum, dot = map(_method, ("cumsum", "__matmul__"))
