"""Scalar arithmetic outside a device: constant folding, and values that are known at launch."""

import math
import operator
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from kernwright import dtypes
from kernwright.dtypes import DType
from kernwright.ir import nodes as ir

_RULES: dict[str, Callable[..., Any]] = {
    "add": operator.add,
    "sub": operator.sub,
    "mul": operator.mul,
    "floordiv": lambda a, b: a // b if b else 0,
    "mod": lambda a, b: a % b if b else 0,
    "min": min,
    "max": max,
    "neg": operator.neg,
    "abs": abs,
    "and": operator.and_,
    "or": operator.or_,
    "xor": operator.xor,
    "not": lambda a: not a if isinstance(a, bool) else ~a,
    "where": lambda condition, a, b: a if condition else b,
    "cast": lambda a: a,
    **{name: getattr(operator, name) for name in ir.COMPARISONS},
}


def convert(value: ir.Number, dtype: DType) -> ir.Number:
    """A Python number as a dtype holds it: integers wrap, floats round or saturate."""
    if dtype == dtypes.bool_:
        return bool(value)
    if dtypes.is_float(dtype):
        if isinstance(value, int) and value.bit_length() > 128:
            value = math.inf if value > 0 else -math.inf
        with np.errstate(over="ignore"):
            return float(np.array(float(value), np.float32).astype(dtype))
    count = 1 << 8 * dtype.itemsize
    low = -count // 2 if dtype.kind == "i" else 0
    if isinstance(value, float):
        return 0 if math.isnan(value) else int(min(max(value, low), low + count - 1))
    return (int(value) - low) % count + low


def can_fold(op: str, dtype: DType, operands: Sequence[ir.Value]) -> bool:
    """Whether `fold` knows this operation. It knows no floats: devices may round them apart."""
    return (
        op in _RULES
        and not dtypes.is_float(dtype)
        and not any(dtypes.is_float(operand.dtype) for operand in operands)
    )


def fold(op: str, dtype: DType, numbers: Sequence[ir.Number]) -> ir.Number:
    return convert(_RULES[op](*numbers), dtype)


def evaluate(value: ir.Value, arguments: Mapping[ir.Tensor | ir.Scalar, Any]) -> ir.Number | None:
    """A value for these arguments, or None where it is not known at launch."""
    return _evaluate(value, arguments, {})


# Not a closure, whose cycle would hold the arrays' memory until the garbage is collected.
def _evaluate(
    node: ir.Value, arguments: Mapping[Any, Any], known: dict[ir.Value, ir.Number | None]
) -> ir.Number | None:
    if node in known:
        return known[node]
    result = None
    match node:
        case ir.Constant():
            result = node.value
        case ir.Scalar():
            result = convert(arguments[node], node.dtype)
        case ir.Size():
            result = int(arguments[node.tensor].shape[node.axis])
        case ir.Elementwise(shape=()) if can_fold(node.op, node.dtype, node.operands):
            found = (_evaluate(operand, arguments, known) for operand in node.operands)
            numbers = [number for number in found if number is not None]
            if len(numbers) == len(node.operands):
                result = fold(node.op, node.dtype, numbers)
    known[node] = result
    return result
