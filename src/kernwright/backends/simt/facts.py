"""What a shader takes for granted about a launch, beyond the assumptions of its IR.

Launches with equal facts share a shader. The facts are coarse, so that a changing size meets few.
"""

from collections.abc import Mapping
from dataclasses import dataclass

from kernwright.ir import nodes as ir


@dataclass(frozen=True, slots=True)
class AxisFacts:
    capacity: int | None
    """At least 1, and no less than the extent ever is; None for a long axis."""
    exact: bool = False
    """Whether the extent is always the capacity."""
    aligned: bool = False
    """Whether the extent is always a multiple of `VECTOR`."""
    may_be_empty: bool = True


@dataclass(frozen=True, slots=True)
class TensorFacts:
    memory: int
    """The number of the first parameter that lies in the same buffer."""
    writable: bool
    """Whether this phase writes to that buffer, through any parameter."""
    aligned: bool = False
    """Whether the offset, and the stride of each axis of layout "any", are multiples of `VECTOR`.

    No more than one axis then has the layout "unit".
    """
    whole: bool = False
    """Whether the size of the axis of layout "unit" is such a multiple too."""
    windows: int = 1
    """The bindings that it takes to reach all that one step may touch."""
    window_bytes: int = 0


@dataclass(frozen=True, slots=True)
class Facts:
    axes: Mapping[ir.Axis, AxisFacts]
    """For each axis of each value and store."""
    tensors: Mapping[ir.Tensor, TensorFacts]
    wide: frozenset[ir.Value]
    """The int64 scalars that may not fit in int32, constants apart. All others are computed in it.

    A loop's variable is wide also if its bounds or step are, or if its distance or the step past
    its end may not fit. A carry's two variables are both wide or neither.
    """
    aligned: frozenset[ir.Value]
    """The scalar starts of indices that are always multiples of `VECTOR`, constants apart."""
    met: frozenset[ir.Require]
    """The requirements that are sure to hold."""
