"""Operations on whole tiles: making, converting, reducing and multiplying them."""

from typing import Any, Literal

from kernwright import dtypes
from kernwright.dtypes import DType
from kernwright.errors import ArgumentError, KernelError
from kernwright.ir import nodes as ir
from kernwright.language import arithmetic, axes
from kernwright.language.arithmetic import constant_integer, number
from kernwright.language.context import Context
from kernwright.language.symbols import Dynamic, TileIndex, describe, describe_shape


def dtype_of(thing: Any) -> DType:
    try:
        return dtypes.as_dtype(thing)
    except ArgumentError:
        raise KernelError(
            f"{getattr(thing, '__name__', None) or describe(thing)} is not a dtype of the language",
            f"Use x.dtype, or one of kw.{', kw.'.join(dtypes.BY_NAME)}.",
        ) from None


def axis_of(context: Context, item: Any) -> ir.Axis:
    if isinstance(item, TileIndex):
        return item.axis
    if isinstance(item, Dynamic) and item.axis:
        return item.axis
    length = arithmetic.integer(context, item, "a size")
    if isinstance(length, ir.Constant) and length.value < 0:
        raise KernelError(f"a size cannot be {length.value}", "Sizes are zero or more.")
    if isinstance(length, ir.Constant | ir.Size):
        return axes.axis_of_length(context, length)
    capacity = axes.largest_difference(context, length, ir.ZERO)
    extent = context.builder.arithmetic("max", length, 0)
    return axes.axis_of_length(context, extent, capacity=capacity)


def full(context: Context, shape: Any, value: Any, dtype: Any) -> Dynamic:
    items = shape if isinstance(shape, tuple) else (shape,)
    if len(items) > dtypes.MAX_RANK:
        raise KernelError(f"a tile has at most {dtypes.MAX_RANK} axes", "Give it fewer.")
    fill = number(value)
    wanted = arithmetic.default_dtype(fill) if dtype is None else dtype_of(dtype)
    axes_wanted = tuple(axis_of(context, item) for item in items)
    converted = context.builder.cast(fill.value, wanted)
    return Dynamic(axes.spread(context, converted, axes_wanted, "fill with"))


def positions(context: Context, axis: ir.Axis, start: ir.Value, step: int = 1) -> Dynamic:
    builder = context.builder
    value: ir.Value = builder.add(ir.Iota(dtypes.int32, (axis,)))
    for op, operand, neutral in (("mul", ir.integer(step), 1), ("add", start, 0)):
        if not (isinstance(operand, ir.Constant) and operand.value == neutral):
            value = builder.elementwise(
                op, dtypes.int32, value, builder.cast(operand, dtypes.int32)
            )
    return Dynamic(value)


def arange(context: Context, start: Any, stop: Any, step: Any) -> Dynamic:
    stride = constant_integer(step, "the step of kw.arange")
    if stride == 0:
        raise KernelError("the step of kw.arange cannot be 0", "Use a positive or negative one.")
    if stop is None and stride == 1 and isinstance(start, Dynamic):
        return positions(context, axis_of(context, start), ir.ZERO)
    bounds = (0, start) if stop is None else (start, stop)
    first, last = (arithmetic.integer(context, x, "a bound of kw.arange") for x in bounds)
    low, high = (first, last) if stride > 0 else (last, first)
    compute = context.builder.arithmetic
    distance = compute("max", compute("sub", high, low), 0)
    extent = compute(
        "max", compute("floordiv", compute("add", distance, abs(stride) - 1), abs(stride)), 0
    )
    widest = axes.largest_difference(context, high, low)
    capacity = None if widest is None else -(-widest // abs(stride))
    return positions(context, axes.axis_of_length(context, extent, None, capacity), first, stride)


def astype(context: Context, x: Any, dtype: Any) -> Dynamic:
    return Dynamic(context.builder.cast(number(x).value, dtype_of(dtype)))


def bitcast(context: Context, x: Any, dtype: Any) -> Dynamic:
    operand, wanted = number(x), dtype_of(dtype)
    value = context.builder.cast(operand.value, arithmetic.default_dtype(operand))
    if value.dtype.itemsize != wanted.itemsize or dtypes.bool_ in (value.dtype, wanted):
        raise KernelError(
            f"cannot bitcast {dtypes.NAMES[value.dtype]} to {dtypes.NAMES[wanted]}",
            "Both must be numbers of the same size; .astype converts the value instead.",
        )
    return Dynamic(context.builder.elementwise("bitcast", wanted, value))


def transpose(context: Context, tile: Dynamic) -> Dynamic:
    shape = tile.value.shape
    return Dynamic(context.builder.view(tile.value, shape[::-1], [*range(len(shape))][::-1]))


def _accumulator(dtype: DType) -> DType:
    if dtypes.is_float(dtype):
        return dtypes.float32
    return dtype if dtype in (dtypes.uint32, dtypes.int64) else dtypes.int32


def _axis_numbers(axis: Any, shape: ir.Shape, name: str, several: bool) -> list[int]:
    rank = len(shape)
    items = range(rank) if axis is None else axis if isinstance(axis, tuple) else (axis,)
    numbers = [constant_integer(item, "an axis") for item in items]
    if any(not -rank <= n < rank for n in numbers) or len({n % rank for n in numbers}) < len(
        numbers
    ):
        raise KernelError(
            f"axis {axis} does not fit {describe_shape(shape)}",
            f"Name each axis once, from 0 to {rank - 1}." if rank else "A scalar has no axes.",
        )
    if not several and len(numbers) != 1:
        raise KernelError(f"kw.{name} works along one axis", "Name it, as in axis=-1.")
    return sorted(n % rank for n in numbers)


def reduce(
    context: Context, op: Literal["sum", "max", "min", "argmax"], x: Any, axis: Any, keepdims: Any
) -> Dynamic:
    if not isinstance(keepdims, bool | int):
        raise KernelError("keepdims must be True or False", "Give it at compile time.")
    builder, value = context.builder, number(x).value
    shape = value.shape
    reduced = _axis_numbers(axis, shape, op, several=op != "argmax")
    dtype = _accumulator(value.dtype)
    result = value.dtype if op in ("max", "min") and dtype != dtypes.float32 else dtype
    value = builder.cast(value, dtype)
    for position in reversed(reduced):
        if op != "sum" and shape[position].kind != "tile":
            context.require(
                builder.arithmetic("gt", shape[position].extent, 0),
                f"kw.{op} of an empty axis has no value",
                "Skip empty tensors before the launch, or with an `if`.",
            )
        kept = value.shape[:position] + value.shape[position + 1 :]
        value = builder.add(
            ir.Reduce(dtypes.int32 if op == "argmax" else dtype, kept, op, value, position)
        )
    if op != "argmax":
        value = builder.cast(value, result)
    if keepdims:
        with_units = tuple(ir.UNIT if p in reduced else a for p, a in enumerate(shape))
        value = builder.view(value, with_units, [p for p in range(len(shape)) if p not in reduced])
    return Dynamic(value)


def cumsum(context: Context, x: Any, axis: Any) -> Dynamic:
    value = number(x).value
    (position,) = _axis_numbers(axis, value.shape, "cumsum", several=False)
    value = context.builder.cast(value, _accumulator(value.dtype))
    return Dynamic(context.builder.add(ir.Scan(value.dtype, value.shape, value, position)))


def dot(context: Context, a: Any, b: Any) -> Dynamic:
    left, right = number(a), number(b)
    for side in (left, right):
        if len(side.value.shape) != 2:
            raise KernelError(
                f"kw.dot needs 2-D tiles, not {describe(side)}",
                "Add an axis with [None, :] or [:, None], index batch axes with integers, "
                "or use kw.sum(a * b).",
            )
    builder, dtype = context.builder, _accumulator(arithmetic.promote((left, right)))
    (rows, inner), (other, columns) = shapes = left.value.shape, right.value.shape
    if inner is not other and inner.kind == other.kind == "tile":
        remedy = (
            "Transpose the right side with .T." if columns is inner else "Use one index for both."
        )
        raise KernelError(
            "kw.dot sums over different axes",
            f"The left side is {describe_shape(shapes[0])} but the right side is "
            f"{describe_shape(shapes[1])}, and the inner axes must be the same. {remedy}",
        )
    axes.require_equal(context, inner, other, "take the dot product of", *shapes)
    inner = other if inner.kind == "slice" and other.kind != "slice" else inner
    first = builder.view(builder.cast(left.value, dtype), (rows, inner), [0, 1])
    second = builder.view(builder.cast(right.value, dtype), (inner, columns), [0, 1])
    return Dynamic(builder.add(ir.Dot(dtype, (rows, columns), first, second)))
