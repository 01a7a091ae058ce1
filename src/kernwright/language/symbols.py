"""What a kernel's variables hold while it is translated.

Anything that is not one of these classes is a plain Python object, known at compile time.
"""

from dataclasses import dataclass
from typing import Any

from kernwright import dtypes
from kernwright.errors import KernelError
from kernwright.ir import nodes as ir


class Symbol:
    __slots__ = ()


@dataclass(frozen=True, slots=True)
class Span:
    """`low <= x < high`, in values that are known at launch."""

    low: ir.Value
    high: ir.Value


@dataclass(frozen=True, slots=True, eq=False)
class Dynamic(Symbol):
    """A tile or scalar that is computed at run time."""

    value: ir.Value
    weak: bool = False
    """Whether it stands for a Python number, which adopts the dtype of what it meets."""
    span: Span | None = None
    axis: ir.Axis | None = None
    """The axis whose extent this is, when it comes from a tile's `.shape`."""


@dataclass(frozen=True, slots=True, eq=False)
class TileIndex(Symbol):
    axis: ir.Axis
    start: ir.Value
    span: Span | None
    """What holds all the positions that it takes over its whole loop."""
    may_overrun: bool = False
    """Whether a span past a tensor's end is no mistake: it is shifted, or only an estimate."""


@dataclass(frozen=True, slots=True, eq=False)
class TensorRef(Symbol):
    tensor: ir.Tensor
    sizes: tuple[ir.Value, ...]


@dataclass(frozen=True, slots=True, eq=False)
class Method(Symbol):
    owner: Dynamic
    name: str


@dataclass(frozen=True, slots=True, eq=False)
class GridLoop(Symbol):
    sizes: tuple[ir.Value, ...]
    blocks: tuple[ir.Value | None, ...]
    yields_tuple: bool


@dataclass(frozen=True, slots=True, eq=False)
class SequentialLoop(Symbol):
    """`range`, or `kw.tiles` where it has a block."""

    start: Any
    stop: Any
    step: Any
    block: ir.Value | None = None


@dataclass(frozen=True, slots=True, eq=False)
class Unavailable(Symbol):
    """A variable that must not be read, and the error to raise if it is."""

    error: KernelError


class NeedsConstantError(KernelError):
    """A run-time value stands where only a compile-time one will do."""


def is_static(thing: object) -> bool:
    if isinstance(thing, tuple):
        return all(map(is_static, thing))
    if isinstance(thing, slice):
        return is_static((thing.start, thing.stop, thing.step))
    return not isinstance(thing, Symbol)


def describe_shape(shape: ir.Shape) -> str:
    return f"({', '.join(axis.name for axis in shape)})" if shape else "a scalar"


def describe(thing: object) -> str:
    """A thing in words, for an error message."""
    match thing:
        case Dynamic(value=value):
            name = dtypes.NAMES[value.dtype]
            if value.shape:
                return f"a tile of {name} over {describe_shape(value.shape)}"
            return f"a run-time {name} scalar"
        case TileIndex():
            return f"the tile index {thing.axis.name}"
        case TensorRef():
            return f"the whole tensor {thing.tensor.name}"
        case Method():
            return f"the method {thing.name}"
        case Symbol():
            return "a loop"
        case tuple():
            return f"a tuple of {len(thing)}"
        case None | bool() | int() | float() | str():
            return repr(thing)
    return f"a {type(thing).__name__}"
