"""Variables where control flow joins: after a branch, and round a loop."""

from typing import Any

from kernwright import dtypes
from kernwright.errors import KernelError
from kernwright.ir import nodes as ir
from kernwright.language import arithmetic, axes
from kernwright.language.context import Context
from kernwright.language.symbols import Dynamic, describe


def is_number(thing: Any) -> bool:
    return isinstance(thing, Dynamic | int | float)


def joint_type(name: str, first: Any, second: Any, where: str) -> Dynamic:
    """A variable that can hold either value.

    Types must agree, except that a Python number adopts the other's and 16-bit floats widen:
    neither changes what the plain Python function computes.
    """
    if is_number(first) and is_number(second):
        a, b = arithmetic.number(first), arithmetic.number(second)
        dtype = a.value.dtype if a.value.dtype == b.value.dtype else arithmetic.promote((a, b))
        keeps = all(
            x.weak or x.value.dtype == dtype or dtypes.is_float(x.value.dtype) for x in (a, b)
        )
        if keeps and _same_axes(a.value.shape, b.value.shape):
            variable = ir.Variable(dtype, a.value.shape, name)
            return Dynamic(variable, weak=a.weak and b.weak)
    raise KernelError(
        f"{name} changes its type {where}",
        f"It is {describe(first)}, and then {describe(second)}. A carried value keeps its dtype "
        "and axes: start it with kw.zeros or kw.full of the final ones, or use another name.",
    )


def _same_axes(first: ir.Shape, second: ir.Shape) -> bool:
    return len(first) == len(second) and all(
        a is b or "slice" in (a.kind, b.kind) for a, b in zip(first, second, strict=True)
    )


def hand_over(context: Context, thing: Any, variable: ir.Value) -> ir.Value:
    """`thing` with exactly the variable's type."""
    builder = context.builder
    value = builder.cast(arithmetic.number(thing).value, variable.dtype)
    for mine, wanted in zip(value.shape, variable.shape, strict=True):
        axes.require_equal(context, wanted, mine, "carry", variable.shape, value.shape)
    value = builder.view(value, variable.shape, [*range(len(value.shape))])
    if value.shape and value is not variable and isinstance(value, ir.Variable):
        # Carried tiles may swap, so a back end needs a node at which to take the old one's copy.
        value = builder.elementwise("copy", value.dtype, value)
    return value


def leaves(thing: Any) -> list[Any]:
    """The items of nested tuples."""
    return [leaf for item in thing for leaf in leaves(item)] if type(thing) is tuple else [thing]


def rebuild(like: Any, flat: list[Any]) -> Any:
    """Nested tuples shaped as `like`, taking their items from the front of `flat`."""
    return tuple(rebuild(item, flat) for item in like) if type(like) is tuple else flat.pop(0)


def paired(name: str, first: Any, second: Any, where: str) -> list[tuple[Any, Any]]:
    """The leaves of two values that must be nested alike."""
    ours, theirs = leaves(first), leaves(second)
    if rebuild(first, [0] * len(ours)) != rebuild(second, [0] * len(theirs)):
        joint_type(name, first, second, where)  # Raises: one of them is a tuple.
    return list(zip(ours, theirs, strict=True))
