"""The nodes of the tile IR.

The IR is structured SSA. A value is the node that computes it, and nodes compare by identity.
Broadcasting and conversion are explicit, and a tile has no padding: its axes have true extents.
"""

from __future__ import annotations

import functools
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal, TypeAlias

from kernwright import dtypes
from kernwright.dtypes import DType
from kernwright.errors import Location

Number: TypeAlias = int | float | bool
AxisLayout: TypeAlias = Literal["single", "unit", "zero", "any"]
"""A tensor's axis has one element, or a stride of one element, of zero, or of anything else."""


@dataclass(frozen=True, slots=True)
class TensorType:
    dtype: DType
    layout: tuple[AxisLayout, ...]


@dataclass(frozen=True, slots=True, eq=False)
class Tensor:
    """A tensor parameter. Each tensor of a tuple is one."""

    name: str
    type: TensorType


@dataclass(frozen=True, slots=True, eq=False)
class Axis:
    """One axis of a tile."""

    name: str
    kind: Literal["static", "tile", "slice"]
    extent: Value
    """Its true length, an int64 scalar."""
    bound: Value
    """An upper bound on the extent that is known at launch."""
    capacity: int | None
    """An upper bound that is known at compile time; None for a long axis."""


Shape: TypeAlias = tuple[Axis, ...]


@dataclass(frozen=True, slots=True, eq=False)
class Value:
    dtype: DType
    shape: Shape


@dataclass(frozen=True, slots=True, eq=False)
class Constant(Value):
    value: Number


@dataclass(frozen=True, slots=True, eq=False)
class Scalar(Value):
    """A scalar parameter."""

    name: str


@dataclass(frozen=True, slots=True, eq=False)
class Size(Value):
    tensor: Tensor
    axis: int


@dataclass(frozen=True, slots=True, eq=False)
class Variable(Value):
    """A value that a loop, a grid or a branch defines."""

    name: str


@dataclass(frozen=True, slots=True, eq=False)
class Iota(Value):
    """0, 1, 2, ... along its one axis."""


@dataclass(frozen=True, slots=True, eq=False)
class Elementwise(Value):
    """Each operand is a scalar or has this node's shape."""

    op: str
    operands: tuple[Value, ...]


@dataclass(frozen=True, slots=True)
class Index:
    """The positions along one axis of a source: `start + step * (position along result axis)`.

    With no `axis` the position is `start` alone, which is an int64 scalar or, in a gather, an
    integer tile of the result's shape. A `checked` position may be out of range.
    """

    start: Value
    axis: int | None = None
    step: int = 0
    checked: bool = False


@dataclass(frozen=True, slots=True, eq=False)
class View(Value):
    """A broadcast, transpose, slice or reshape of a value, or a scalar spread over a shape."""

    source: Value
    indices: tuple[Index, ...]


@dataclass(frozen=True, slots=True, eq=False)
class Load(Value):
    """A copy of part of a tensor; zero where the mask is off or a position is out of range."""

    tensor: Tensor
    indices: tuple[Index, ...]
    mask: Value | None


@dataclass(frozen=True, slots=True, eq=False)
class Reduce(Value):
    op: Literal["sum", "max", "min", "argmax"]
    source: Value
    axis: int


@dataclass(frozen=True, slots=True, eq=False)
class Scan(Value):
    """The running sum along an axis."""

    source: Value
    axis: int


@dataclass(frozen=True, slots=True, eq=False)
class Dot(Value):
    left: Value
    right: Value


@dataclass(frozen=True, slots=True, eq=False)
class Store:
    tensor: Tensor
    shape: Shape
    indices: tuple[Index, ...]
    value: Value
    mask: Value | None
    atomic_add: bool


@dataclass(frozen=True, slots=True, eq=False)
class Require:
    """Ends the launch with an error unless the condition holds."""

    condition: Value
    problem: str
    remedy: str
    location: Location | None
    details: tuple[tuple[str, Value], ...] = ()
    """Labelled values that the message shows, where they are known at launch."""


@dataclass(frozen=True, slots=True, eq=False)
class Carry:
    """`current` starts as `initial` and becomes `following`; its last value is `result`."""

    initial: Value
    current: Variable
    following: Value
    result: Variable


@dataclass(frozen=True, slots=True, eq=False)
class Loop:
    variable: Variable
    start: Value
    stop: Value
    step: Value
    body: Block
    carries: tuple[Carry, ...]


@dataclass(frozen=True, slots=True, eq=False)
class Merge:
    result: Variable
    if_true: Value
    if_false: Value


@dataclass(frozen=True, slots=True, eq=False)
class If:
    condition: Value
    if_true: Block
    if_false: Block
    merges: tuple[Merge, ...]


@dataclass(frozen=True, slots=True, eq=False)
class Grid:
    """Runs its body in parallel, with each variable at 0, block, 2 * block, ... below its size."""

    variables: tuple[Variable, ...]
    sizes: tuple[Value, ...]
    blocks: tuple[Value, ...]
    body: Block


Node: TypeAlias = Value | Store | Require | Loop | If | Grid
Block: TypeAlias = tuple[Node, ...]


@dataclass(frozen=True, slots=True, eq=False)
class Function:
    """One specialisation of a kernel.

    Constants, parameters, sizes and arithmetic on them alone are known at launch. They stand in
    no block, and may be used anywhere.
    """

    name: str
    parameters: tuple[Tensor | Scalar, ...]
    assumptions: tuple[Value, ...]
    """Conditions, known at launch, without which this specialisation must not run."""
    body: Block
    location: Location | None = None
    aliases: tuple[tuple[Tensor, Tensor], ...] = ()
    """Pairs of an input and an output that must be one array. The body names only the output."""
    names: Mapping[Value, str] = field(default_factory=dict)
    """What the kernel's source calls some of the values, for code that people read."""


def integer(value: int) -> Constant:
    return Constant(dtypes.int64, (), value)


@functools.cache
def static_axis(length: int) -> Axis:
    """The one axis of each constant length."""
    extent = integer(length)
    return Axis(str(length), "static", extent, extent, length)


ZERO = integer(0)
UNIT = static_axis(1)

FLOAT_FUNCTIONS = frozenset(
    ("exp", "log", "sqrt", "rsqrt", "tanh", "erf", "sin", "cos", "floor", "round")
)
COMPARISONS = frozenset(("lt", "le", "gt", "ge", "eq", "ne"))
ARITHMETIC = frozenset(("add", "sub", "mul", "div", "floordiv", "mod", "pow", "min", "max"))
BITWISE = frozenset(("and", "or", "xor", "shl", "shr"))
ARITY = {
    **dict.fromkeys((*FLOAT_FUNCTIONS, "neg", "abs", "not", "isnan", "cast", "bitcast", "copy"), 1),
    **dict.fromkeys((*COMPARISONS, *ARITHMETIC, *BITWISE), 2),
    "where": 3,
}
