"""Control flow that is decided at run time: grids, loops and branches."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, TypeAlias

from kernwright import dtypes
from kernwright.errors import KernelError
from kernwright.ir import nodes as ir
from kernwright.language import arithmetic, axes, merging
from kernwright.language.context import Context
from kernwright.language.symbols import (
    Dynamic,
    GridLoop,
    SequentialLoop,
    Span,
    TileIndex,
    Unavailable,
)

Scope: TypeAlias = dict[str, Any]
Body: TypeAlias = Callable[[Scope, Any], None]
"""Translates a loop's body in a scope, given what the loop yields."""

# Up to this block, tiles get buffers of constant size. A larger block often means "all of it".
_LARGEST_CONSTANT_BOUND = 4096


def _tile_index(
    context: Context,
    name: str,
    variable: ir.Variable,
    bounds: Span,
    block: ir.Value,
    span: Span | None,
) -> TileIndex:
    compute = context.builder.arithmetic
    length = compute("sub", bounds.high, bounds.low)
    extent = compute("min", compute("sub", bounds.high, variable), block)
    if not (isinstance(bounds.low, ir.Constant) and bounds.low.value >= 0):
        extent = compute("where", compute("lt", extent, 0), block, extent)  # The distance wrapped.
    elif isinstance(length, ir.Constant) and length.value > 0:
        block = length if length.value == 1 else compute("min", block, length)
        if isinstance(block, ir.Constant) and length.value % block.value == 0:
            extent = block
    capacity = _capacity(context, block)
    bound = block
    if span and not (isinstance(block, ir.Constant) and block.value <= _LARGEST_CONSTANT_BOUND):
        widest = compute("sub", span.high, span.low)
        bound = compute("where", compute("ge", widest, 0), compute("min", widest, block), block)
    if capacity is not None:
        context.tile_capacities[extent] = capacity
    axis = ir.Axis(name, "tile", extent, bound, capacity)
    return TileIndex(axis, variable, span, may_overrun=span != bounds)


def _capacity(context: Context, block: ir.Value) -> int | None:
    """A constant that bounds a block: itself, the 256 of `min(block, 256)`, or its size class."""
    if isinstance(block, ir.Constant):
        return int(block.value)
    if isinstance(block, ir.Elementwise) and block.op == "min":
        for operand in block.operands:
            if isinstance(operand, ir.Constant) and operand.value <= _LARGEST_CONSTANT_BOUND:
                return int(operand.value)
    return axes.size_class(context, block)


def _gone(problem: str, remedy: str) -> Unavailable:
    return Unavailable(KernelError(problem, remedy))


def grid(
    context: Context,
    loop: GridLoop,
    names: Sequence[str],
    assigned: set[str],
    scope: Scope,
    body: Body,
) -> None:
    if context.in_grid:
        raise KernelError(
            "a grid cannot stand inside another grid",
            "Give one kw.grid a tuple of sizes, or use kw.tiles or range for the inner loop.",
        )
    for name in assigned:
        scope[name] = _gone(
            f"{name} is assigned in a grid, whose steps run in parallel and share no variables",
            "Assign it before reading it in each step. To combine steps, store to a tensor, use "
            "kw.atomic_add, or loop with kw.tiles.",
        )
    builder = context.builder
    variables = tuple(ir.Variable(dtypes.int64, (), name) for name in names)
    context.in_grid = True
    try:
        with builder.block() as nodes:
            indices: list[Any] = []
            for variable, size, block in zip(variables, loop.sizes, loop.blocks, strict=True):
                whole = Span(ir.ZERO, size)
                span = whole if builder.known_at_launch(size) else None
                if block is None:
                    indices.append(Dynamic(variable, weak=True, span=span))
                else:
                    indices.append(
                        _tile_index(context, variable.name, variable, whole, block, span)
                    )
            body(dict(scope), tuple(indices) if loop.yields_tuple else indices[0])
    finally:
        context.in_grid = False
    builder.add(
        ir.Grid(variables, loop.sizes, tuple(b or ir.integer(1) for b in loop.blocks), tuple(nodes))
    )


def _loop_span(context: Context, loop: SequentialLoop, bounds: Span, step: ir.Value) -> Span | None:
    ascending = loop.block is not None or (isinstance(step, ir.Constant) and step.value > 0)
    low, high = _limit(context, bounds.low, "max"), _limit(context, bounds.high, "min")
    # As in `range(m.start, m.stop)`.
    if not low and isinstance(loop.start, Dynamic) and loop.start.span:
        low = loop.start.span.low
    if not high and isinstance(loop.stop, Dynamic) and loop.stop.span:
        high = context.builder.arithmetic("sub", loop.stop.span.high, 1)
    return Span(low, high) if ascending and low and high else None


def _limit(context: Context, value: ir.Value, op: str) -> ir.Value | None:
    """A value known at launch that bounds this one: from below for "max", from above for "min"."""
    if context.builder.known_at_launch(value):
        return value
    if not (isinstance(value, ir.Elementwise) and value.op == op):
        return None
    first, second = (_limit(context, operand, op) for operand in value.operands)
    return context.builder.arithmetic(op, first, second) if first and second else first or second


def sequential(
    context: Context, loop: SequentialLoop, name: str, assigned: set[str], scope: Scope, body: Body
) -> None:
    builder = context.builder
    start, stop, step = (
        arithmetic.integer(context, x, "a loop's bound") for x in (loop.start, loop.stop, loop.step)
    )
    context.require(builder.arithmetic("ne", step, 0), "a range's step is 0", "Use another step.")
    bounds = Span(start, stop)
    span = _loop_span(context, loop, bounds, step)
    carried = _Carried(context, scope, assigned)
    variable = ir.Variable(dtypes.int64, (), name)
    while True:
        with builder.block() as nodes:
            inner = carried.enter()
            if loop.block is None:
                body(inner, Dynamic(variable, weak=True, span=span))
            else:
                body(inner, _tile_index(context, name, variable, bounds, loop.block, span))
            if carried.settle(inner):
                following = carried.following(inner)
                break
    builder.add(ir.Loop(variable, start, stop, step, tuple(nodes), carried.leave(following)))


class _Carried:
    """Finds the types of a loop's carried variables, by translating its body until they settle."""

    def __init__(self, context: Context, scope: Scope, assigned: set[str]) -> None:
        self.context = context
        self.scope = scope
        self.current: dict[str, list[Dynamic]] = {}
        self.lost: dict[str, Unavailable] = {}
        for name in sorted(assigned):
            leaves = merging.leaves(scope.get(name))
            if all(map(merging.is_number, leaves)):
                self.current[name] = [merging.joint_type(name, x, x, "") for x in leaves]
            else:
                self.lost[name] = _gone(
                    f"{name} is assigned in a loop, and has no value from before it to carry",
                    "Only tiles and numbers are carried. Give it a first value before the loop.",
                )

    def enter(self) -> Scope:
        values = {n: merging.rebuild(self.scope[n], list(v)) for n, v in self.current.items()}
        return self.scope | self.lost | values

    def settle(self, inner: Scope) -> bool:
        """Whether the body left each variable as it found it; if not, widen and try again."""
        settled = True
        for name, current in list(self.current.items()):
            try:
                if isinstance(inner[name], Unavailable):
                    raise inner[name].error
                before = merging.rebuild(self.scope[name], list(current))
                pairs = merging.paired(name, before, inner[name], "in a loop")
                joint = [merging.joint_type(name, a, b, "in a loop") for a, b in pairs]
            except KernelError as error:
                error.location = error.location or self.context.assigned_at.get(name)
                if any(x.value in self.context.read for x in current):
                    raise
                # The body only reuses the name, which is a mistake only if it is read later.
                self.lost[name] = Unavailable(error)
                del self.current[name]
                continue
            if [(x.value.dtype, x.weak) for x in joint] != [
                (x.value.dtype, x.weak) for x in current
            ]:
                self.current[name], settled = joint, False
        return settled

    def following(self, inner: Scope) -> list[ir.Value]:
        return [
            merging.hand_over(self.context, leaf, variable.value)
            for name, current in self.current.items()
            for leaf, variable in zip(merging.leaves(inner[name]), current, strict=True)
        ]

    def leave(self, following: list[ir.Value]) -> tuple[ir.Carry, ...]:
        carries = []
        for name, current in self.current.items():
            results = []
            for leaf, variable in zip(merging.leaves(self.scope[name]), current, strict=True):
                assert isinstance(variable.value, ir.Variable)
                initial, result = (
                    merging.hand_over(self.context, leaf, variable.value),
                    replace(variable.value),
                )
                carries.append(ir.Carry(initial, variable.value, following.pop(0), result))
                results.append(Dynamic(result, variable.weak))
                self.context.read.add(arithmetic.number(leaf).value)
            self.scope[name] = merging.rebuild(self.scope[name], results)
        self.scope.update(self.lost)
        return tuple(carries)


def branch(
    context: Context, condition: ir.Value, scope: Scope, arms: Sequence[Callable[[Scope], None]]
) -> None:
    builder = context.builder
    blocks, scopes = [], [dict(scope), dict(scope)]
    context.branch_depth += 1
    try:
        for arm, inner in zip(arms, scopes, strict=True):
            with builder.block() as nodes:
                arm(inner)
            blocks.append(nodes)
    finally:
        context.branch_depth -= 1

    merges = []

    def merge(name: str, pair: tuple[Any, Any]) -> Any:
        if pair[0] is pair[1]:
            return pair[0]
        joint = merging.joint_type(name, *pair, "between the arms of a condition")
        assert isinstance(joint.value, ir.Variable)
        values = []
        for block, thing in zip(blocks, pair, strict=True):
            with builder.reopen(block):
                values.append(merging.hand_over(context, thing, joint.value))
            context.read.add(arithmetic.number(thing).value)
        merges.append(ir.Merge(joint.value, *values))
        return joint

    for name in sorted(scopes[0].keys() | scopes[1].keys()):
        if all(name in inner and not isinstance(inner[name], Unavailable) for inner in scopes):
            first, second = (inner[name] for inner in scopes)
            try:
                pairs = merging.paired(name, first, second, "between the arms of a condition")
                scope[name] = merging.rebuild(first, [merge(name, pair) for pair in pairs])
            except KernelError as error:
                scope[name] = Unavailable(error)
        elif scopes[0].get(name) is not scopes[1].get(name):
            problem = f"{name} has a value in only one arm of an `if`"
            scope[name] = _gone(problem, "Assign it before the `if`, or in both arms.")
    builder.add(ir.If(condition, tuple(blocks[0]), tuple(blocks[1]), tuple(merges)))
