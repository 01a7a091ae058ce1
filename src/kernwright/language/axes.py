"""The axes of tiles: where they come from, and which of them mix."""

from collections import Counter
from collections.abc import Sequence

from kernwright import dtypes
from kernwright.errors import KernelError
from kernwright.ir import nodes as ir
from kernwright.language.context import Context
from kernwright.language.symbols import describe_shape


def axis_of_length(
    context: Context, extent: ir.Value, within: ir.Value | None = None, capacity: int | None = None
) -> ir.Axis:
    """The axis with a non-negative `extent`, which `within` or `capacity` may bound."""
    extent = context.pinned.get(extent, extent)
    if isinstance(extent, ir.Constant):
        return ir.static_axis(int(extent.value))
    if extent in context.axes:
        return context.axes[extent]
    bound = extent if context.builder.known_at_launch(extent) else within
    if capacity is not None and (bound is None or capacity <= max(context.size_classes)):
        bound = ir.integer(capacity)
    elif bound is None:
        raise KernelError(
            "the length of this tile is not known at launch",
            "Use a tile index, a constant, or arithmetic on shapes and int parameters.",
        )
    else:
        capacity = size_class(context, bound)
    context.axes[extent] = ir.Axis(_name(extent), "slice", extent, bound, capacity)
    return context.axes[extent]


def size_class(context: Context, length: ir.Value) -> int | None:
    """The smallest of the device's classes that holds a length which is known at launch."""
    compute = context.builder.arithmetic
    return next((x for x in context.size_classes if context.decide(compute("le", length, x))), None)


def _name(extent: ir.Value) -> str:
    if isinstance(extent, ir.Size):
        return f"{extent.tensor.name}.shape[{extent.axis}]"
    return "slice"


def largest_difference(context: Context, high: ir.Value, low: ir.Value) -> int | None:
    """A constant that bounds `high - low`, if their linear forms show that it is not negative."""
    terms: Counter[ir.Value | None] = Counter()
    pending = [(high, 1), (low, -1)]
    for _ in range(64):
        if not pending:
            break
        match pending.pop():
            case ir.Constant(value=value), factor:
                terms[None] += factor * int(value)
            case ir.Elementwise(op="add" | "sub" as op, operands=(left, right)), factor:
                pending += [(left, factor), (right, factor if op == "add" else -factor)]
            case (
                ir.Elementwise(op="mul", operands=(ir.Constant(value=scale), other))
                | ir.Elementwise(op="mul", operands=(other, ir.Constant(value=scale))),
                factor,
            ):
                pending.append((other, factor * int(scale)))
            case atom, factor:
                terms[atom] += factor
    total = terms.pop(None, 0)
    if total < 0:
        return None
    for term, factor in terms.items():
        if factor < 0 or (factor and term not in context.tile_capacities):
            return None
        total += factor * context.tile_capacities.get(term or ir.ZERO, 0)
    return total if not pending and total < 1 << 31 else None


def broadcast(context: Context, values: Sequence[ir.Value], verb: str) -> list[ir.Value]:
    """The values over their common shape. Scalars stay scalars."""
    shape = common_shape([value.shape for value in values], verb)
    return [spread(context, value, shape, verb) if value.shape else value for value in values]


def common_shape(shapes: Sequence[ir.Shape], verb: str) -> ir.Shape:
    rank = max(map(len, shapes))
    result = []
    for position in range(-rank, 0):
        owners = [shape for shape in shapes if len(shape) >= -position]
        best = min(owners, key=lambda shape: _preference(shape[position]))
        for shape in owners:
            if shape[position] is not ir.UNIT:
                _check_kinds(shape[position], best[position], verb, *_in_order(shapes, shape, best))
        result.append(best[position])
    return tuple(result)


def _in_order(order: Sequence[ir.Shape], *shapes: ir.Shape) -> list[ir.Shape]:
    return sorted(shapes, key=order.index)


def _preference(axis: ir.Axis) -> tuple[bool, bool, bool, bool]:
    sliced = axis.kind == "slice"
    return axis is ir.UNIT, sliced and axis.capacity == 1, sliced, axis.capacity is None


def spread(context: Context, value: ir.Value, shape: ir.Shape, verb: str) -> ir.Value:
    """`value` broadcast to exactly `shape`."""
    offset = len(shape) - len(value.shape)
    follows: list[int | None] = []
    for position, axis in enumerate(value.shape, offset):
        target = shape[position] if position >= 0 else ir.UNIT
        if position >= 0 and axis is target:
            follows.append(position)
        elif axis is ir.UNIT:
            follows.append(None)
        elif position < 0:
            raise KernelError(
                f"cannot {verb} a tile over {describe_shape(value.shape)} where "
                f"{describe_shape(shape)} is wanted",
                "It has too many axes: reduce it, or index the other side with more.",
            )
        elif axis.kind == "slice" and axis.capacity == 1 and target.capacity != 1:
            require_equal(context, axis, ir.UNIT, verb, shape, value.shape)
            follows.append(None)
        else:
            require_equal(context, target, axis, verb, shape, value.shape)
            follows.append(position)
    return context.builder.view(value, shape, follows)


def require_equal(
    context: Context, first: ir.Axis, second: ir.Axis, verb: str, left: ir.Shape, right: ir.Shape
) -> None:
    """Make sure that two axes have one length, now if their kinds tell, and else at run time."""
    if first is second:
        return
    if not (ir.UNIT in (first, second) and "tile" in (first.kind, second.kind)):
        _check_kinds(first, second, verb, left, right)
    context.require(
        context.builder.elementwise("eq", dtypes.bool_, first.extent, second.extent),
        f"cannot {verb} tiles of different lengths",
        f"The two sides are {describe_shape(left)} and {describe_shape(right)}. "
        "Check the shapes of the arguments.",
        ((first.name, first.extent), (second.name, second.extent)),
    )


def _check_kinds(
    first: ir.Axis, second: ir.Axis, verb: str, left: ir.Shape, right: ir.Shape
) -> None:
    if first is second or "slice" in (first.kind, second.kind):
        return
    remedy = (
        f"The left side is {describe_shape(left)} but the right side is {describe_shape(right)}."
    )
    tiles = [axis for axis in (first, second) if axis.kind == "tile"]
    if len(tiles) == 1:
        name = tiles[0].name
        remedy += (
            f" The last tile of {name} is short, so give both sides that axis: write {name} for "
            f"its size in kw.zeros, and {name}.index for kw.arange."
        )
    elif tiles and len(left) != len(right):
        remedy += " Add an axis with [:, None] or keepdims=True."
    elif tiles and left == right[::-1]:
        remedy += " Transpose one side with .T."
    elif tiles:
        remedy += f" Index both with {first.name}, or both with {second.name}."
    else:
        remedy += " Give them the same lengths."
    raise KernelError(f"cannot {verb} tiles over different axes", remedy)
