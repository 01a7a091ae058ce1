"""What each op takes, for people to look up."""

import inspect
from dataclasses import dataclass
from typing import get_args

from kernwright.ops.definition import Family, Op
from kernwright.ops.registry import find_op, op_names


@dataclass(frozen=True, slots=True)
class OpSummary:
    name: str
    family: Family
    inputs: tuple[str, ...]
    attributes: tuple[str, ...]


def list_ops() -> list[OpSummary]:
    """Family by family."""
    ops = sorted(map(find_op, op_names()), key=lambda op: get_args(Family).index(op.family))
    return [OpSummary(op.name, op.family, op.inputs + op.folded, _attributes(op)) for op in ops]


def _attributes(op: Op) -> tuple[str, ...]:
    if op.attributes:
        return op.attributes
    parameters = inspect.signature(op.outputs).parameters.values()
    return tuple(x.name for x in parameters if x.kind is x.KEYWORD_ONLY and x.name not in op.folded)
