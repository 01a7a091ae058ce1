"""The errors that end a launch, which read the same on every compiled device."""

from collections.abc import Mapping
from typing import Any

from kernwright.errors import KernelError, LimitError
from kernwright.ir import nodes as ir
from kernwright.ir.scalars import evaluate

MOST_STEPS = 1 << 62


def unmet(requirement: ir.Require, arguments: Mapping[ir.Tensor | ir.Scalar, Any]) -> KernelError:
    known = [(label, evaluate(value, arguments)) for label, value in requirement.details]
    shown = ", ".join(f"{label} is {x}" for label, x in known if x is not None and label != str(x))
    problem = requirement.problem + (f": {shown}" if shown else "")
    return KernelError(problem, requirement.remedy, requirement.location)


def too_many_steps(function: ir.Function) -> LimitError:
    problem = f"a grid of {function.name} has more than 2^62 steps"
    return LimitError(problem, "Use larger blocks.", function.location)
