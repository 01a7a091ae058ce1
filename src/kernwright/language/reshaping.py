"""`reshape`, as a view whose indices are computed from the result's positions."""

import math
from typing import Any

from kernwright import dtypes
from kernwright.errors import KernelError
from kernwright.ir import nodes as ir
from kernwright.language import tile_operations
from kernwright.language.context import Context
from kernwright.language.symbols import Dynamic, describe_shape


def reshape(context: Context, tile: Dynamic, *sizes: Any) -> Dynamic:
    """Regroup the static axes that lie between the same leading and trailing other axes."""
    source = tile.value
    items = sizes[0] if len(sizes) == 1 and isinstance(sizes[0], tuple) else sizes
    wanted = [
        None if isinstance(x, int) and x == -1 else tile_operations.axis_of(context, x)
        for x in items
    ]
    shape = _infer_missing(wanted, source.shape)
    old, new = _static_groups(source.shape), _static_groups(shape)
    same_others = [a for a in source.shape if a.kind != "static"] == [
        a for a in shape if a.kind != "static"
    ]
    if not same_others or [math.prod(g.values()) for g in old] != [
        math.prod(g.values()) for g in new
    ]:
        raise KernelError(
            f"cannot reshape {describe_shape(source.shape)} to {describe_shape(shape)}",
            "Only neighbouring axes of constant length can be split or joined, and their product "
            "must stay the same. kw.static fixes a length.",
        )
    others = iter(position for position, axis in enumerate(shape) if axis.kind != "static")
    indices = {
        p: ir.Index(ir.ZERO, next(others), 1)
        for p, a in enumerate(source.shape)
        if a.kind != "static"
    }
    for before, after in zip(old, new, strict=True):
        indices |= _regroup(context, before, after, shape)
    ordered = tuple(indices[position] for position in range(len(source.shape)))
    return Dynamic(context.builder.add(ir.View(source.dtype, shape, source, ordered)))


def _infer_missing(wanted: list[ir.Axis | None], old: ir.Shape) -> ir.Shape:
    if wanted.count(None) > 1 or len(wanted) > dtypes.MAX_RANK:
        remedy = f"Use at most one -1, and at most {dtypes.MAX_RANK} axes."
        raise KernelError("cannot reshape to this shape", remedy)
    left_over = [axis for axis in old if axis.kind != "static" and axis not in wanted]
    total, given = (
        math.prod(axis.capacity or 0 for axis in group if axis and axis.kind == "static")
        for group in (old, wanted)
    )
    missing = left_over[0] if left_over else ir.static_axis(total // max(given, 1))
    return tuple(axis or missing for axis in wanted)


def _static_groups(shape: ir.Shape) -> list[dict[int, int]]:
    """The runs of static axes, each as lengths by position."""
    groups: list[dict[int, int]] = [{}]
    for position, axis in enumerate(shape):
        if axis.kind == "static":
            groups[-1][position] = axis.capacity or 0
        else:
            groups.append({})
    return groups


def _regroup(
    context: Context, before: dict[int, int], after: dict[int, int], shape: ir.Shape
) -> dict[int, ir.Index]:
    builder = context.builder

    def apply(op: str, value: ir.Value, operand: int) -> ir.Value:
        return builder.elementwise(op, dtypes.int32, value, ir.Constant(dtypes.int32, (), operand))

    flat: ir.Value | None = None
    for position, length in after.items():
        if length != 1:
            iota = builder.view(
                builder.add(ir.Iota(dtypes.int32, (shape[position],))), shape, [position]
            )
            scaled = flat and apply("mul", flat, length)
            flat = builder.elementwise("add", dtypes.int32, scaled, iota) if scaled else iota
    indices = dict.fromkeys(before, ir.Index(ir.ZERO))
    long = [position for position, length in before.items() if length != 1]
    for position in reversed(long):
        assert flat is not None
        last = position == long[0]
        indices[position] = ir.Index(flat if last else apply("mod", flat, before[position]))
        flat = apply("floordiv", flat, before[position])
    return indices
