"""The values that kernels compute with."""

import math
import operator
from typing import Any, NoReturn

import numpy as np

from kernwright import dtypes
from kernwright.backends.interpreter import arithmetic, rearranging, reductions
from kernwright.backends.interpreter.axes import Axes, Length, broadcast, describe
from kernwright.backends.interpreter.conversion import Operand, convert, dtype_of
from kernwright.backends.interpreter.operators import Operators
from kernwright.backends.interpreter.scalar import Scalar, weak_value
from kernwright.dtypes import DType, HostArray
from kernwright.errors import KernelError


class Tile(Operators):
    """An array that never changes, and what each of its axes runs over."""

    __slots__ = ("axes", "data")

    def __init__(self, data: HostArray, axes: Axes) -> None:
        self.data = data
        self.axes = axes

    @property
    def shape(self) -> tuple[int | Length, ...]:
        return tuple(axis.length if axis.origin == "static" else Length(axis) for axis in self.axes)

    @property
    def size(self) -> Any:
        return math.prod(self.shape)

    @property
    def ndim(self) -> int:
        return len(self.axes)

    @property
    def dtype(self) -> DType:
        return self.data.dtype

    @property
    def T(self) -> "Tile":
        return Tile(self.data.T, self.axes[::-1])

    def astype(self, dtype: Any) -> "Tile":
        return Tile(convert(self.data, element_type(dtype)), self.axes)

    def reshape(self, *shape: Any) -> "Tile":
        axes = rearranging.reshaped(self.axes, shape[0] if len(shape) == 1 else shape)
        return Tile(self.data.reshape([axis.length for axis in axes]), axes)

    def sum(self, axis: Any = None, keepdims: bool = False) -> "Tile":
        return Tile(*reductions.reduce("sum", self.data, self.axes, axis, keepdims))

    def max(self, axis: Any = None, keepdims: bool = False) -> "Tile":
        return Tile(*reductions.reduce("max", self.data, self.axes, axis, keepdims))

    def min(self, axis: Any = None, keepdims: bool = False) -> "Tile":
        return Tile(*reductions.reduce("min", self.data, self.axes, axis, keepdims))

    def argmax(self, axis: Any = None, keepdims: bool = False) -> "Tile":
        return Tile(*reductions.reduce("argmax", self.data, self.axes, axis, keepdims))

    def cumsum(self, axis: Any = None) -> "Tile":
        return Tile(reductions.cumsum(self.data, axis), self.axes)

    def __matmul__(self, other: object) -> "Tile":
        right = as_tile(other)
        return Tile(*reductions.dot(self.data, self.axes, right.data, right.axes))

    def __getitem__(self, index: object) -> "Tile":
        return Tile(*rearranging.select(self.data, self.axes, index))

    def __setitem__(self, index: object, value: object) -> NoReturn:
        raise KernelError("cannot assign into a tile", "Build the new tile with kw.where.")

    def __iter__(self) -> NoReturn:
        raise KernelError("cannot loop over a tile", "Loop over a range, and index the tensor.")

    @staticmethod
    def combine(name: str, left: object, right: object) -> "Tile":
        (a, a_axes), (b, b_axes) = operand(left), operand(right)
        axes = broadcast((a_axes, b_axes))
        return Tile(arithmetic.binary(name, a, b), axes)

    def apply(self, name: str) -> "Tile":
        return Tile(arithmetic.unary(name, self.data), self.axes)

    def __bool__(self) -> bool:
        return bool(scalar_data(self))

    def __index__(self) -> int:
        return operator.index(Scalar(convert(scalar_data(self), _widest(self.dtype)).item()))

    def __float__(self) -> float:
        return float(scalar_data(self))

    def __array__(self, dtype: Any = None, copy: Any = None) -> HostArray:
        """A copy, for looking at a tile with NumPy while debugging."""
        return np.array(self.data, dtype)

    def __str__(self) -> str:
        return str(self.data)

    def __format__(self, specification: str) -> str:
        return format(self.data, specification)

    def __repr__(self) -> str:
        return f"{self.dtype} tile {self.data.shape}\n{self.data}"


def _widest(dtype: DType) -> DType:
    return dtypes.float32 if dtypes.is_float(dtype) else dtypes.int64


def element_type(dtype: Any) -> DType:
    # A kernel's `float` is a stand-in, which wraps Python's.
    return dtypes.as_dtype(getattr(dtype, "__wrapped__", dtype))


def operand(value: object) -> tuple[Operand, Axes]:
    if isinstance(value, Tile):
        return value.data, value.axes
    if isinstance(value, np.generic) and value.dtype in dtypes.NAMES:
        return np.asarray(value), ()
    number = weak_value(value)
    if number is None:
        raise KernelError(
            f"a tile or a number is needed here, not {type(value).__name__}",
            "Load a tensor by indexing it, as in x[m]. A tile index's positions are m.index.",
        )
    return number, ()


def as_tile(value: object) -> Tile:
    data, axes = operand(value)
    return Tile(convert(data, dtype_of(data)), axes)


def scalar_data(value: object) -> Operand:
    data, axes = operand(value)
    if axes:
        raise KernelError(
            f"a scalar is needed here, not a tile over {describe(axes)}",
            "Choose between elements with kw.where, or reduce the tile first.",
        )
    return data
