"""What the host does to run a kernel, in order. Each value here is one that it can work out."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TypeAlias

from kernwright.ir import nodes as ir


@dataclass(frozen=True, slots=True)
class Run:
    phase: int


@dataclass(frozen=True, slots=True)
class Check:
    condition: ir.Value
    requirement: ir.Require


@dataclass(frozen=True, slots=True)
class Read:
    """Waits for the one element of a temporary, which is the scalar's value from then on."""

    temporary: ir.Tensor
    scalar: ir.Scalar


@dataclass(frozen=True, slots=True)
class Repeat:
    variable: ir.Scalar
    bounds: tuple[ir.Value, ...]
    """The start, stop and step."""
    body: Steps


@dataclass(frozen=True, slots=True)
class Branch:
    condition: ir.Value
    if_true: Steps
    if_false: Steps


Step: TypeAlias = Run | Check | Read | Repeat | Branch
Steps: TypeAlias = tuple[Step, ...]


@dataclass(frozen=True, slots=True)
class Schedule:
    """The parameters of each phase are the kernel's, then the temporaries, then the scalars."""

    steps: Steps
    phases: dict[int, ir.Function]
    """A `Run` of a phase that is not here has nothing to do."""
    temporaries: dict[ir.Tensor, tuple[ir.Value, ...]]
    """Each is contiguous, with these sizes."""
    scalars: tuple[ir.Scalar, ...]
    """Those that the host sets as it goes."""
