"""Elementwise operations: promotion, broadcasting and weak scalars."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from kernwright import dtypes
from kernwright.dtypes import DType
from kernwright.errors import KernelError
from kernwright.ir import nodes as ir
from kernwright.ir import scalars
from kernwright.language import axes
from kernwright.language.context import Context
from kernwright.language.symbols import (
    Dynamic,
    NeedsConstantError,
    Span,
    TensorRef,
    TileIndex,
    describe,
)

_VERBS = {"add": "add", "sub": "subtract", "mul": "multiply", "div": "divide"}
_ON_BOOLS = {"add": "or", "max": "or", "mul": "and", "min": "and"}
_LARGEST_UNROLLED_POWER = 8


def number(thing: Any) -> Dynamic:
    """A tile, a scalar or a Python number as a value of the IR."""
    if isinstance(thing, Dynamic):
        return thing
    if isinstance(thing, np.generic) and thing.dtype in dtypes.NAMES:
        return Dynamic(ir.Constant(dtypes.as_dtype(thing.dtype), (), thing.item()))
    if isinstance(thing, bool):
        return Dynamic(ir.Constant(dtypes.bool_, (), thing), weak=True)
    if isinstance(thing, int):
        if not -(1 << 63) <= thing < 1 << 63:
            raise KernelError("this integer does not fit in 64 bits", "Write it as a float.")
        return Dynamic(ir.integer(thing), weak=True)
    if isinstance(thing, float):
        return Dynamic(
            ir.Constant(dtypes.float32, (), scalars.convert(thing, dtypes.float32)), True
        )
    remedy = "Use a tile or a number here."
    if isinstance(thing, TensorRef):
        remedy = (
            f"Load a tile of it first, as in {thing.tensor.name}[m] or {thing.tensor.name}[...]."
        )
    elif isinstance(thing, TileIndex):
        remedy = f"Use {thing.axis.name}.index for its positions, or {thing.axis.name}.start."
    elif isinstance(thing, np.ndarray):
        remedy = "Pass the array as a kw.Tensor parameter."
    raise KernelError(f"cannot compute with {describe(thing)}", remedy)


def integer(context: Context, thing: Any, role: str) -> ir.Value:
    """An integer scalar of any kind, as int64."""
    if isinstance(thing, Dynamic | int | np.integer):
        value = number(thing).value
        if not value.shape and not dtypes.is_float(value.dtype):
            return context.builder.cast(value, dtypes.int64)
    remedy = "Use an integer scalar; divide with // rather than /."
    if isinstance(thing, TileIndex):
        remedy = f"Use {thing.axis.name}.start or {thing.axis.name}.stop."
    raise KernelError(f"{role} must be an integer, not {describe(thing)}", remedy)


def constant_integer(thing: Any, role: str) -> int:
    if isinstance(thing, Dynamic) and dtypes.is_integer(thing.value.dtype):
        if isinstance(thing.value, ir.Constant):
            return int(thing.value.value)
        raise NeedsConstantError(
            f"{role} must be known at compile time",
            "Make it a kw.Const[int] parameter, or fix a size with kw.static(...).",
        )
    if isinstance(thing, bool) or not isinstance(thing, int | np.integer):
        raise KernelError(f"{role} must be an integer, not {describe(thing)}", "Use an int.")
    return int(thing)


def condition(context: Context, thing: Any) -> ir.Value:
    """The truth of a scalar."""
    value = number(thing).value
    if value.shape:
        raise KernelError(
            f"a condition must be a scalar, not {describe(thing)}",
            "Choose per element with kw.where, &, | and ~, or reduce it with kw.max.",
        )
    return context.builder.cast(value, dtypes.bool_)


def promote(operands: Sequence[Dynamic]) -> DType:
    """The dtype that an operation on these computes in."""
    kinds = {operand.value.dtype for operand in operands}
    if any(map(dtypes.is_float, kinds)):
        return dtypes.float32
    strong = {operand.value.dtype for operand in operands if not operand.weak} - {dtypes.bool_}
    if strong:
        promoted = np.result_type(*strong)
        return dtypes.as_dtype(promoted) if promoted in dtypes.NAMES else dtypes.int32
    if kinds == {dtypes.bool_}:
        return dtypes.bool_
    return dtypes.int64 if all(operand.weak for operand in operands) else dtypes.int32


def default_dtype(operand: Dynamic) -> DType:
    """The dtype that a weak scalar takes where nothing else decides."""
    weak_integer = operand.weak and operand.value.dtype == dtypes.int64
    return dtypes.int32 if weak_integer else operand.value.dtype


def binary(context: Context, op: str, left: Any, right: Any) -> Dynamic | TileIndex:
    if op in ("add", "sub") and isinstance(left, TileIndex):
        return _shift(context, op, left, right)
    if op == "add" and isinstance(right, TileIndex):
        return _shift(context, op, right, left)
    a, b = number(left), number(right)
    weak = a.weak and b.weak
    dtype = dtypes.float32 if op == "div" else promote((a, b))
    if op in ir.COMPARISONS and any(_would_wrap(x, dtype) for x in (a, b)):
        if dtype != dtypes.int64 and (a.value.shape or b.value.shape):
            return Dynamic(_compare_in(context, op, a, b, dtype))
        dtype = dtypes.int64
    elif dtype == dtypes.bool_ and op not in ("and", "or", "xor", *ir.COMPARISONS):
        if weak and op not in ("min", "max"):
            dtype = dtypes.int64
        elif op in _ON_BOOLS:
            op = _ON_BOOLS[op]
        elif op == "sub":
            raise KernelError("cannot subtract bools", "Use ^, or convert with .astype(kw.int32).")
        else:
            dtype = dtypes.int8
    if op in ir.BITWISE and dtype == dtypes.float32:
        remedy = (
            "Use kw.bitcast or .astype first; put comparisons in parentheses: (a > 0) & (b > 0)."
        )
        raise KernelError("bit operations need integers or bools", remedy)
    builder = context.builder
    values = [builder.cast(a.value, dtype), builder.cast(b.value, dtype)]
    if op == "pow" and (power := _constant_power(context, *values)):
        return Dynamic(power, weak)
    values = axes.broadcast(context, values, _VERBS.get(op, "combine"))
    result = builder.elementwise(op, dtypes.bool_ if op in ir.COMPARISONS else dtype, *values)
    span = None
    if weak and dtype == dtypes.int64 and op in ("add", "sub"):
        span = _move(context, op, a.span, values[1])
        span = span or (_move(context, op, b.span, values[0]) if op == "add" else None)
    return Dynamic(result, weak, span)


def _would_wrap(operand: Dynamic, dtype: DType) -> bool:
    value = operand.value
    if not (operand.weak and value.dtype == dtypes.int64 and dtypes.is_integer(dtype)):
        return False
    return not isinstance(value, ir.Constant) or scalars.convert(value.value, dtype) != value.value


def _compare_in(context: Context, op: str, a: Dynamic, b: Dynamic, dtype: DType) -> ir.Value:
    """Compare a tile with a weak integer exactly, without widening its every element.

    The integer is clipped to the dtype. That misjudges only elements equal to the clipped value,
    and comparing that value with the true one, once, corrects them.
    """
    builder, limits = context.builder, np.iinfo(dtype)
    compute, scalar = builder.arithmetic, b.value if a.value.shape else a.value
    clipped = compute("min", compute("max", scalar, limits.min), limits.max)
    narrow = (builder.cast(clipped if x.value is scalar else x.value, dtype) for x in (a, b))
    result = builder.elementwise(op, dtypes.bool_, *narrow)
    at_limit = compute(op, *(scalar if x.value is scalar else clipped for x in (a, b)))
    join = "and" if op in ("le", "ge", "eq") else "or"
    return builder.elementwise(join, dtypes.bool_, result, at_limit)


def _shift(context: Context, op: str, index: TileIndex, offset: Any) -> TileIndex:
    amount = integer(context, offset, f"the shift of {index.axis.name}")
    start = context.builder.arithmetic(op, index.start, amount)
    return TileIndex(index.axis, start, _move(context, op, index.span, amount), may_overrun=True)


def _move(context: Context, op: str, span: Span | None, amount: ir.Value) -> Span | None:
    builder = context.builder
    if span is None or not builder.known_at_launch(amount):
        return None
    return Span(builder.arithmetic(op, span.low, amount), builder.arithmetic(op, span.high, amount))


def _constant_power(context: Context, base: ir.Value, exponent: ir.Value) -> ir.Value | None:
    if not isinstance(exponent, ir.Constant):
        return None
    builder, dtype = context.builder, base.dtype
    if exponent.value == 0.5:
        return builder.elementwise("sqrt", dtype, base)
    if exponent.value == -1 and dtype == dtypes.float32:
        return builder.elementwise("div", dtype, ir.Constant(dtype, (), 1.0), base)
    if exponent.value not in range(1, _LARGEST_UNROLLED_POWER + 1):
        return None
    result = base
    for bit in f"{int(exponent.value):b}"[1:]:
        result = builder.elementwise("mul", dtype, result, result)
        if bit == "1":
            result = builder.elementwise("mul", dtype, result, base)
    return result


def unary(context: Context, op: str, operand: Any) -> Dynamic:
    x = number(operand)
    dtype = promote((x,))
    if op in ("floor", "round") and dtype != dtypes.float32:
        return x
    if op in ir.FLOAT_FUNCTIONS or op == "isnan":
        value = context.builder.cast(x.value, dtypes.float32)
        result = dtypes.bool_ if op == "isnan" else dtypes.float32
        return Dynamic(context.builder.elementwise(op, result, value))
    if dtype == dtypes.bool_ and x.weak:
        dtype = dtypes.int64
    elif dtype == dtypes.bool_ and op == "neg":
        raise KernelError("cannot negate bools", "Use ~, or convert with .astype(kw.int32).")
    if op == "not" and dtype == dtypes.float32:
        raise KernelError("~ needs integers or bools", "Use kw.bitcast or .astype first.")
    value = context.builder.cast(x.value, dtype)
    if op == "pos" or (op == "abs" and dtype.kind in "ub"):
        return Dynamic(value, x.weak)
    return Dynamic(context.builder.elementwise(op, dtype, value), x.weak)


def where(context: Context, condition: Any, x: Any, y: Any) -> Dynamic:
    a, b = number(x), number(y)
    dtype = promote((a, b))
    if dtype == dtypes.int64 and a.weak and b.weak:
        dtype = dtypes.int32
    builder = context.builder
    values = [builder.cast(number(condition).value, dtypes.bool_)]
    values += [builder.cast(a.value, dtype), builder.cast(b.value, dtype)]
    return Dynamic(builder.elementwise("where", dtype, *axes.broadcast(context, values, "combine")))
