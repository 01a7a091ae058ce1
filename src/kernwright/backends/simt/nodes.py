"""The thread-level IR: what one thread of a workgroup does, on scalars.

Values have the language's dtypes, and operations the meaning that they have in the tile IR. Nodes
compare by identity. Names are hints, which may repeat and hold any text.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal, TypeAlias

from kernwright.backends.simt.interface import Binding, Field, Interface
from kernwright.dtypes import DType
from kernwright.ir.nodes import Number


@dataclass(frozen=True, slots=True, eq=False)
class Buffer:
    """An array in the device's memory if it has a binding, and else in the workgroup's.

    A workgroup's holds `length` of float32, int32, uint32 or int64.
    """

    name: str
    dtype: DType
    binding: Binding | None = None
    length: int = 0
    memory: int | None = None
    """The same for buffers that may overlap."""


@dataclass(frozen=True, slots=True, eq=False)
class Value:
    dtype: DType


@dataclass(frozen=True, slots=True, eq=False)
class Constant(Value):
    value: Number


@dataclass(frozen=True, slots=True, eq=False)
class Builtin(Value):
    """The number of the thread in its workgroup, or of the workgroup in its dispatch, as int32."""

    name: Literal["thread", "group"]


@dataclass(frozen=True, slots=True, eq=False)
class Uniform(Value):
    field: Field


@dataclass(frozen=True, slots=True, eq=False)
class Variable(Value):
    """Defined by a `Declare` or a `Loop`."""

    name: str


@dataclass(frozen=True, slots=True, eq=False)
class Operation(Value):
    """Computed where it stands. `op` is one of the tile IR's elementwise operations, or:

    - fma: `a * b + c` in float32, fused or not.
    - quotient, remainder: of int32, where `a >= 0` and `b > 0`.
    - shuffle_xor: `a` of the thread whose number differs in the bits of the constant `b`, which is
      less than `Target.subgroup`. It stands in uniform control flow, and takes any dtype.
    """

    op: str
    operands: tuple[Value, ...]


@dataclass(frozen=True, slots=True, eq=False)
class Let(Value):
    """A statement that names a value, and that value from then on."""

    name: str
    value: Value


@dataclass(frozen=True, slots=True, eq=False)
class Load(Value):
    """A statement that reads `width` elements, and with a width of 1 their value.

    `index` is an int32 that counts elements, and is a multiple of the width: 1 or `VECTOR`.
    """

    name: str
    buffer: Buffer
    index: Value
    width: int = 1
    uniform: bool = False
    """Whether the whole workgroup reads it at once, so that a barrier may depend on the value."""


@dataclass(frozen=True, slots=True, eq=False)
class Lane(Value):
    load: Load
    lane: int


@dataclass(frozen=True, slots=True, eq=False)
class Store:
    """Of 1 or `VECTOR` elements, indexed as a load is. Other threads may store beside it."""

    buffer: Buffer
    index: Value
    values: tuple[Value, ...]
    atomic_add: bool = False
    scattered: bool = False
    """Whether other threads may store other values to the same element, of which one must stay."""


@dataclass(frozen=True, slots=True, eq=False)
class Declare:
    variable: Variable
    value: Value


@dataclass(frozen=True, slots=True, eq=False)
class Assign:
    variable: Variable
    value: Value


@dataclass(frozen=True, slots=True, eq=False)
class Loop:
    """Counts up while `variable < stop`, in int32 or int64. The body changes neither bound."""

    variable: Variable
    start: Value
    stop: Value
    step: Value
    body: Block


@dataclass(frozen=True, slots=True, eq=False)
class If:
    condition: Value
    if_true: Block
    if_false: Block = ()


@dataclass(frozen=True, slots=True, eq=False)
class Barrier:
    """Waits for the workgroup, and orders accesses to its memory and perhaps the device's."""

    device_memory: bool = False


@dataclass(frozen=True, slots=True, eq=False)
class Return:
    pass


@dataclass(frozen=True, slots=True, eq=False)
class Comment:
    text: str


Statement: TypeAlias = (
    Let | Load | Store | Declare | Assign | Loop | If | Barrier | Return | Comment
)
Block: TypeAlias = tuple[Statement, ...]


@dataclass(frozen=True, slots=True, eq=False)
class Shader:
    interface: Interface
    buffers: tuple[Buffer, ...]
    """Those with a binding come first, in the order of the interface's."""
    body: Block
