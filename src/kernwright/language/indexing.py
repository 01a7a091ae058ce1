"""Subscripts: loads from and stores to tensors, and views of values."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from kernwright import dtypes
from kernwright.errors import KernelError
from kernwright.ir import nodes as ir
from kernwright.language import arithmetic, axes
from kernwright.language.context import Context
from kernwright.language.source import NotCompilableError
from kernwright.language.symbols import (
    Dynamic,
    Span,
    Symbol,
    TensorRef,
    TileIndex,
    describe,
    is_static,
)

_ATOMIC_DTYPES = (dtypes.float32, dtypes.int32, dtypes.uint32, dtypes.int64)
_FULL = slice(None)


def load(context: Context, x: Any, subscript: Any, mask: Any = None, other: Any = 0) -> Dynamic:
    tensor = _tensor(x)
    shape, indices = _resolve(context, tensor, subscript, masked=mask is not None)
    builder, dtype = context.builder, tensor.tensor.type.dtype
    guard = _mask(context, mask, shape)
    value: ir.Value = builder.add(ir.Load(dtype, shape, tensor.tensor, indices, guard))
    if guard is not None:
        fill = builder.cast(arithmetic.number(other).value, dtype)
        if not (isinstance(fill, ir.Constant) and repr(fill.value) in ("0", "0.0", "False")):
            fill = axes.spread(context, fill, shape, "fill") if fill.shape else fill
            chosen = arithmetic.where(context, Dynamic(guard), Dynamic(value), Dynamic(fill))
            value = builder.cast(chosen.value, dtype)
    return Dynamic(value)


def store(
    context: Context, x: Any, subscript: Any, value: Any, mask: Any = None, atomic: bool = False
) -> None:
    tensor = _tensor(x)
    dtype = tensor.tensor.type.dtype
    if atomic and dtype not in _ATOMIC_DTYPES:
        raise KernelError(
            f"kw.atomic_add cannot add to {tensor.tensor.name}, which is {dtypes.NAMES[dtype]}",
            "Accumulate in a float32, int32, uint32 or int64 tensor.",
        )
    shape, indices = _resolve(context, tensor, subscript, masked=mask is not None)
    stored = context.builder.cast(arithmetic.number(value).value, dtype)
    if stored.shape:
        stored = axes.spread(context, stored, shape, "store")
    guard = _mask(context, mask, shape)
    context.builder.add(ir.Store(tensor.tensor, shape, indices, stored, guard, atomic))


def view(context: Context, tile: Dynamic, subscript: Any) -> Dynamic:
    source = tile.value
    shape: list[ir.Axis] = []
    indices: list[ir.Index] = []
    for item in _expand(subscript, len(source.shape), "this tile"):
        if item is None:
            shape.append(ir.UNIT)
            continue
        axis = source.shape[len(indices)]
        if isinstance(item, slice) and is_static(item) and item == _FULL:
            indices.append(ir.Index(ir.ZERO, len(shape), 1))
            shape.append(axis)
            continue
        if axis.kind != "static" or axis.capacity is None:
            raise KernelError(
                f"the axis {axis.name} of a tile can be indexed only with ':'",
                "Its length is not constant. Index the tensor instead, or use kw.static.",
            )
        positions = _static_positions(item, axis.capacity)
        if isinstance(positions, int):
            indices.append(ir.Index(ir.integer(positions)))
        else:
            indices.append(
                ir.Index(ir.integer(max(positions.start, 0)), len(shape), positions.step)
            )
            shape.append(ir.static_axis(len(positions)))
    return Dynamic(context.builder.add(ir.View(source.dtype, tuple(shape), source, tuple(indices))))


def _static_positions(item: Any, length: int) -> int | range:
    role = "an index into a tile"
    if isinstance(item, slice):
        parts = (item.start, item.stop)
        start, stop = (x if x is None else arithmetic.constant_integer(x, role) for x in parts)
        return range(length)[start : stop : _step(item)]
    position = arithmetic.constant_integer(item, role)
    if not -length <= position < length:
        raise KernelError(f"index {position} is out of range", f"The axis has length {length}.")
    return position % length


def _tensor(x: Any) -> TensorRef:
    if not isinstance(x, TensorRef):
        remedy = "Only kw.Tensor parameters can; build a new tile with kw.where instead."
        error = KernelError if isinstance(x, Symbol | None) else NotCompilableError
        raise error(f"cannot load from or store to {describe(x)}", remedy)
    return x


def _mask(context: Context, mask: Any, shape: ir.Shape) -> ir.Value | None:
    if mask is None:
        return None
    value = context.builder.cast(arithmetic.number(mask).value, dtypes.bool_)
    return axes.spread(context, value, shape, "mask with") if value.shape else value


def _expand(subscript: Any, rank: int, name: str) -> list[Any]:
    """One item for each axis, and None for each new one."""
    items: list[Any] = []
    for item in subscript if isinstance(subscript, tuple) else (subscript,):
        items += item if isinstance(item, tuple) else (item,)
    given = sum(item is not None and item is not ... for item in items)
    if given > rank:
        raise KernelError(
            f"{name} has {rank} {'axis' if rank == 1 else 'axes'} but is given {given} "
            f"{'index' if given == 1 else 'indices'}",
            "Check the rank of the argument, or use fewer indices.",
        )
    dots = [position for position, item in enumerate(items) if item is ...] or [len(items)]
    if len(dots) > 1:
        raise KernelError("a subscript can hold only one '...'", "Write the other axes out.")
    return items[: dots[0]] + [_FULL] * (rank - given) + items[dots[0] + 1 :]


@dataclass(frozen=True, slots=True)
class _Part:
    """What one item of a subscript gives: an index into the tensor, a result axis, or both."""

    index: ir.Index | None
    axis: ir.Axis | None


def _resolve(
    context: Context, tensor: TensorRef, subscript: Any, masked: bool
) -> tuple[ir.Shape, tuple[ir.Index, ...]]:
    items = _expand(subscript, len(tensor.sizes), tensor.tensor.name)
    # A check on a single element costs less than a specialisation that would avoid it.
    prove = any(isinstance(item, TileIndex | slice) for item in items)
    parts, dimension = [], 0
    for item in items:
        if item is None:
            parts.append(_Part(None, ir.UNIT))
            continue
        size = context.pinned.get(tensor.sizes[dimension], tensor.sizes[dimension])
        if isinstance(item, slice):
            parts.append(_slice(context, item, size))
        elif isinstance(item, TileIndex):
            label = f"{tensor.tensor.name}.shape[{dimension}]"
            parts.append(_tile(context, item, size, label, masked))
        else:
            parts.append(_position(context, item, size, prove))
        dimension += 1
    return _arrange(context, parts)


def _arrange(context: Context, parts: list[_Part]) -> tuple[ir.Shape, tuple[ir.Index, ...]]:
    """Order the result's axes. As in NumPy, gathered axes come first unless they are adjacent."""
    gathers = [part.index.start.shape for part in parts if part.index and part.index.start.shape]
    gathered = axes.common_shape(gathers, "index with") if gathers else ()
    advanced = [position for position, part in enumerate(parts) if part.axis is None]
    place = advanced[0] if advanced and advanced[-1] - advanced[0] < len(advanced) else 0
    kept = [part.axis for part in parts if part.axis]
    shape = (*kept[:place], *gathered, *kept[place:])
    if len(shape) > dtypes.MAX_RANK:
        raise KernelError(f"a tile has at most {dtypes.MAX_RANK} axes", "Index with fewer.")

    indices, count = [], 0
    for part in parts:
        index = part.index
        if index and index.start.shape:
            start = axes.spread(context, index.start, gathered, "index with")
            start = context.builder.view(start, shape, [*range(place, place + len(gathered))])
            index = replace(index, start=start)
        elif index and part.axis:
            index = replace(index, axis=count + (len(gathered) if count >= place else 0))
        count += part.axis is not None
        if index:
            indices.append(index)
    return shape, tuple(indices)


def _inside(context: Context, span: Span, size: ir.Value) -> ir.Value:
    """The condition that a span lies in an axis. `low <= high` also rules out a wrapped sum."""
    compute = context.builder.arithmetic
    if span.low is ir.ZERO:
        return compute("le", span.high, size)
    ordered = compute("and", compute("ge", span.low, 0), compute("le", span.low, span.high))
    return compute("and", ordered, compute("le", span.high, size))


def _tile(context: Context, item: TileIndex, size: ir.Value, label: str, masked: bool) -> _Part:
    checked = True
    if item.span is not None:
        inside = _inside(context, item.span, size)
        if item.may_overrun or masked or context.branch_depth:
            checked = not context.decide(inside)
        else:
            checked = False
            name = item.axis.name
            context.require(
                inside,
                f"the tile index {name} is out of range",
                "Check the shapes of the arguments, or loop over the smaller size.",
                ((f"the end of {name}", item.span.high), (label, size)),
            )
    return _Part(ir.Index(item.start, None, 1, checked), item.axis)


def _position(context: Context, item: Any, size: ir.Value, prove: bool) -> _Part:
    if not isinstance(item, Dynamic | int | np.integer):
        raise KernelError(
            f"cannot index with {describe(item)}",
            "Use a tile index, a slice, an integer, None or a tile of integers.",
        )
    index = arithmetic.number(item)
    if not dtypes.is_integer(index.value.dtype):
        remedy = "Convert with .astype(kw.int32), or divide with //."
        if index.value.dtype == dtypes.bool_:
            remedy = "Use kw.where, or the mask= of kw.load and kw.store."
        raise KernelError(f"cannot index with {describe(item)}", remedy)
    if index.value.shape:
        return _Part(ir.Index(index.value, checked=True), None)
    builder = context.builder
    start, span = builder.cast(index.value, dtypes.int64), index.span
    if not isinstance(item, Dynamic) and item < 0:
        start = builder.arithmetic("add", size, start)
    if isinstance(start, ir.Constant):
        span = Span(start, builder.arithmetic("add", start, 1))
    inside = span and _inside(context, span, size)
    proven = inside and (prove or isinstance(inside, ir.Constant)) and context.decide(inside)
    return _Part(ir.Index(start, checked=not proven), None)


def _step(item: slice) -> int:
    step = 1 if item.step is None else arithmetic.constant_integer(item.step, "a slice's step")
    if not 0 < abs(step) < 1 << 31:
        raise KernelError(
            f"a slice's step cannot be {step}", "Use a small positive or negative one."
        )
    return step


def _slice(context: Context, item: slice, size: ir.Value) -> _Part:
    compute, step = context.builder.arithmetic, _step(item)
    start, stop = (
        None if x is None else arithmetic.integer(context, x, "a slice's bound")
        for x in (item.start, item.stop)
    )
    lowest, highest = (ir.ZERO, size) if step > 0 else (ir.integer(-1), compute("sub", size, 1))
    if start is None and stop is None and abs(step) == 1:
        first = lowest if step > 0 else highest
        return _Part(ir.Index(first, None, step), axes.axis_of_length(context, size))

    def clip(bound: ir.Value) -> ir.Value:
        if isinstance(bound, ir.Constant) and bound.value >= 0:
            return bound if context.decide(compute("le", bound, highest)) else highest
        from_end = compute("max", compute("add", bound, size), lowest)
        return compute("where", compute("lt", bound, 0), from_end, compute("min", bound, highest))

    # Walking backwards, `stop` is the low end and `start` the high one.
    low, high = (start, stop) if step > 0 else (stop, start)
    low_end, high_end = (clip(low) if low else lowest), (clip(high) if high else highest)
    distance = compute("max", compute("sub", high_end, low_end), 0)
    extent = compute("floordiv", compute("add", distance, abs(step) - 1), abs(step))
    widest = axes.largest_difference(context, high, low) if low and high else None
    if high is None and isinstance(low, ir.Constant) and low.value < 0:
        widest = -int(low.value)
    capacity = None if widest is None else -(-widest // abs(step))
    axis = axes.axis_of_length(context, extent, size, capacity)
    return _Part(ir.Index(low_end if step > 0 else high_end, None, step), axis)
